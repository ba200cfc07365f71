/* Reports of skipped records, and the log in which they wait for the user. */
#ifndef HR_ENGINE_SOURCE_SKIPS_H
#define HR_ENGINE_SOURCE_SKIPS_H

#include <headrace.h>
#include <pthread.h>

/* A struct hr_error, without its spare room. */
struct hr_skip {
    struct hr_skip *next;
    enum hr_status status;
    int64_t record;
    int64_t offset;
    size_t shard_at;
    char text[]; /* The message, and at shard_at the shard. */
};

/* Zeroed, it is empty. */
struct hr_skip_list {
    struct hr_skip *first;
    struct hr_skip *last;
    uint64_t count;
};

/* Returns the new report, or NULL if memory is refused. */
const struct hr_skip *hr_skip_list_add(struct hr_skip_list *list, const struct hr_error *error);
void hr_skip_list_clear(struct hr_skip_list *list);

/* Stands for a failure whose own report could not be allocated. */
extern const struct hr_skip hr_skip_no_memory;

void hr_skip_expand(const struct hr_skip *skip, struct hr_error *error);

/* It takes a lock, but only when a record has been skipped. */
struct hr_skip_log {
    pthread_mutex_t lock;
    struct hr_skip_list waiting;
    uint64_t waiting_max;
};

void hr_skip_log_init(struct hr_skip_log *log, uint64_t waiting_max);
void hr_skip_log_destroy(struct hr_skip_log *log);

/* Move reports into the log. The list is left empty, and what has no room is freed. */
void hr_skip_log_put(struct hr_skip_log *log, struct hr_skip_list *list);

bool hr_skip_log_take(struct hr_skip_log *log, struct hr_error *error);

#endif
