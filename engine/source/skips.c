#include "engine/source/skips.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

const struct hr_skip hr_skip_no_memory = {.status = HR_NO_MEMORY};

static void append(struct hr_skip_list *list, struct hr_skip *skip)
{
    skip->next = NULL;
    *(list->first ? &list->last->next : &list->first) = skip;
    list->last = skip;
    list->count++;
}

static struct hr_skip *remove_first(struct hr_skip_list *list)
{
    struct hr_skip *skip = list->first;
    if (skip) {
        list->first = skip->next;
        list->count--;
    }
    return skip;
}

const struct hr_skip *hr_skip_list_add(struct hr_skip_list *list, const struct hr_error *error)
{
    size_t message_size = strlen(error->message) + 1;
    size_t shard_size = strlen(error->shard) + 1;
    struct hr_skip *skip = malloc(sizeof *skip + message_size + shard_size);
    if (!skip)
        return NULL;
    *skip = (struct hr_skip){NULL, error->status, error->record, error->offset, message_size};
    memcpy(skip->text, error->message, message_size);
    memcpy(skip->text + message_size, error->shard, shard_size);
    append(list, skip);
    return skip;
}

void hr_skip_list_clear(struct hr_skip_list *list)
{
    while (list->first)
        free(remove_first(list));
}

void hr_skip_expand(const struct hr_skip *skip, struct hr_error *error)
{
    if (skip == &hr_skip_no_memory) {
        (void)hr_fail_no_memory(error);
        return;
    }
    error->status = skip->status;
    error->record = skip->record;
    error->offset = skip->offset;
    (void)snprintf(error->message, sizeof error->message, "%s", skip->text);
    (void)snprintf(error->shard, sizeof error->shard, "%s", skip->text + skip->shard_at);
}

void hr_skip_log_init(struct hr_skip_log *log, uint64_t waiting_max)
{
    *log = (struct hr_skip_log){.lock = PTHREAD_MUTEX_INITIALIZER, .waiting_max = waiting_max};
}

void hr_skip_log_destroy(struct hr_skip_log *log)
{
    hr_skip_list_clear(&log->waiting);
}

void hr_skip_log_put(struct hr_skip_log *log, struct hr_skip_list *list)
{
    if (!list->first)
        return;
    pthread_mutex_lock(&log->lock);
    while (list->first && log->waiting.count < log->waiting_max)
        append(&log->waiting, remove_first(list));
    pthread_mutex_unlock(&log->lock);
    hr_skip_list_clear(list);
}

bool hr_skip_log_take(struct hr_skip_log *log, struct hr_error *error)
{
    pthread_mutex_lock(&log->lock);
    struct hr_skip *skip = remove_first(&log->waiting);
    pthread_mutex_unlock(&log->lock);
    if (!skip)
        return false;
    if (error)
        hr_skip_expand(skip, error);
    free(skip);
    return true;
}
