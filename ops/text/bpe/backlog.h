/*
 * The words whose ids were not at hand. They are put off, and then looked up in the cache's ring or
 * merged all together, so that their waits for memory overlap. Their ids are then inserted among
 * those that were written meanwhile.
 */
#ifndef HR_OPS_TEXT_BPE_BACKLOG_H
#define HR_OPS_TEXT_BPE_BACKLOG_H

#include "ops/text/bpe/cache.h"
#include "ops/text/bpe/model.h"

#define HR_BACKLOG_USES_MAX 128

/* Zeroed, it is empty. */
struct hr_backlog {
    enum hr_cpu_level level;

    /* Each word is here once. */
    struct hr_cached_word words[HR_SHORT_WORDS_MAX];
    uint32_t word_count;
    uint8_t recent[256]; /* By a few bits of its bucket, the word that was added last. */

    struct {
        uint32_t *place; /* The ids from here on are to move up. */
        uint32_t word;
    } uses[HR_BACKLOG_USES_MAX];
    uint32_t use_count;

    struct hr_short_word results[HR_SHORT_WORDS_MAX];
};

static inline void hr_backlog_clear(struct hr_backlog *backlog)
{
    backlog->word_count = backlog->use_count = 0;
}

static inline bool hr_backlog_is_full(const struct hr_backlog *backlog)
{
    return backlog->word_count == HR_SHORT_WORDS_MAX || backlog->use_count == HR_BACKLOG_USES_MAX;
}

/* The word has at most the model's short_bytes_max. place is the end of the ids so far. */
void hr_backlog_add(struct hr_backlog *backlog, const struct hr_cached_word *word, uint32_t *place);

/* Insert the ids of its words among those before end, and clear it. Returns their new end. */
uint32_t *hr_backlog_settle(struct hr_backlog *backlog, const struct hr_bpe *model,
                            struct hr_word_cache *cache, uint32_t *end);

#endif
