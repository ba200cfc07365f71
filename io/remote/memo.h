/*
 * Answers that outlast the pipeline which asked for them, in the process's memory. One run opens
 * many pipelines, and the Hub counts every request. Any thread may call these. Without memory, an
 * answer is not kept or not found.
 */
#ifndef HR_IO_REMOTE_MEMO_H
#define HR_IO_REMOTE_MEMO_H

#include "io/keys/identity.h"

/* A digest of the identity's token. Its keys are prepared, and the caller has the remote's lock. */
uint64_t hr_memo_asker(struct hr_identity *identity, const char *url);

/* asker tells apart those who may get different answers. A NULL answer forgets the one kept. */
void hr_memo_put(uint64_t asker, const char *url, const char *answer);

/* A copy that the caller frees, or NULL. */
char *hr_memo_get(uint64_t asker, const char *url);

#endif
