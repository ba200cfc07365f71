/* Writing documents as token files, from text that a pipeline tokenizes or from stored ids. */
#ifndef HR_CLI_TO_TOKENS_H
#define HR_CLI_TO_TOKENS_H

#include "cli/dataset.h"

/* The dataset has its folder, its inputs and its count of shards. Returns an exit status. */
int convert_to_tokens(struct dataset dataset, const struct arguments *arguments, bool is_megatron);

#endif
