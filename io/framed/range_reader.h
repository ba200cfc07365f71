/*
 * Reads one stretch of a shard with a scanner. With an index it starts at the stretch's offset if
 * the shard can seek, reads little beyond it, and fails unless it ends where the index says.
 */
#ifndef HR_IO_FRAMED_RANGE_READER_H
#define HR_IO_FRAMED_RANGE_READER_H

#include "io/index/seek.h"

#define HR_PASSAGE_SPARES_MAX 32

enum hr_passage_phase { HR_PASSAGE_IDLE, HR_PASSAGE_DUE, HR_PASSAGE_SCANNING };

struct hr_passage {
    const struct hr_shards *shards;
    bool damage_is_fatal;
    struct hr_seeker seeker; /* Its index may be NULL. */
    struct hr_scanner *scanner;

    /* With URLs, spare scanners start on the next shards while this one ends its own. */
    unsigned spare_count;
    unsigned foreseen; /* How many have started. */
    struct hr_spare {
        struct hr_scanner *scanner;
        const struct hr_shard *shard;
    } spares[HR_PASSAGE_SPARES_MAX];

    enum hr_passage_phase phase;
    struct hr_range left;
    bool is_in_doubt; /* The shard's index must be confirmed before the stretch goes on. */
    /* Where the index says that it ends, if that is inside a seekable shard. */
    uint64_t end_offset;
};

/* The passage must be zeroed. The arguments are borrowed, and index may be NULL. */
HR_MUST_CHECK enum hr_status
hr_passage_open(struct hr_passage *passage, const struct hr_shards *shards,
                const struct hr_index *index, const struct hr_scan_config *config,
                bool damage_is_fatal, unsigned spare_count, struct hr_error *error);
void hr_passage_close(struct hr_passage *passage);

/* The stretch has at least one place. It may be busy with an earlier one. */
void hr_passage_start(struct hr_passage *passage, const struct hr_range *stretch);

/*
 * As hr_scanner_next(), and HR_SCAN_END once the stretch is done and has been checked, for which
 * capacity may be 0. With damage_is_fatal, HR_SCAN_DAMAGE becomes HR_SCAN_FAILED.
 */
enum hr_scan_result hr_passage_next(struct hr_passage *passage, struct hr_reader *reader,
                                    enum hr_need need, struct hr_record *records, uint32_t capacity,
                                    struct hr_run *run, struct hr_error *error);

/* Whether every place has been given, but HR_SCAN_END has not. */
static inline bool hr_passage_is_closing(const struct hr_passage *passage)
{
    return passage->phase != HR_PASSAGE_IDLE && passage->left.count == 0;
}

/* Whether it is time to tell it the stretch that comes after those that it has foreseen. */
bool hr_passage_looks_ahead(const struct hr_passage *passage);

/* False if that stretch cannot be started early. */
bool hr_passage_foresee(struct hr_passage *passage, const struct hr_range *next,
                        struct hr_reader *reader);

bool hr_passage_busy(const struct hr_passage *passage);

/* Give up the shards that it has foreseen. It must not be busy. */
void hr_passage_forget(struct hr_passage *passage);

/* Leave the stretch and give back all memory. It must not be busy. */
void hr_passage_stop(struct hr_passage *passage);

#endif
