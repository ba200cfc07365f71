/*
 * Text whose size is not known beforehand, written into the free end of a workspace. What does not
 * fit is still counted, so that the workspace learns how much is wanted.
 */
#ifndef HR_OPS_TEXT_SINK_H
#define HR_OPS_TEXT_SINK_H

#include <headrace.h>

#include "ops/spec/workspace.h"
#include "ops/text/unicode.h"

struct hr_sink {
    uint8_t *data;
    uint64_t size;
    uint64_t capacity;
};

/* Nothing else may be taken from the workspace until the sink is closed. */
static inline struct hr_sink hr_sink_open(const struct hr_workspace *workspace)
{
    uint64_t used = hr_min(workspace->wanted_bytes, workspace->size);
    return (struct hr_sink){.data = workspace->data + used, .capacity = workspace->size - used};
}

static inline void hr_sink_put(struct hr_sink *sink, const uint8_t *bytes, size_t size)
{
    if (size && sink->size + size <= sink->capacity)
        memcpy(sink->data + sink->size, bytes, size);
    sink->size += size;
}

/* For bytes that are followed by slack, as a record is. Most are few, and move in one step. */
static inline void hr_sink_copy(struct hr_sink *sink, const uint8_t *start, const uint8_t *end)
{
    enum { STEP = 16 };
    size_t size = (size_t)(end - start);
    if (size <= STEP && sink->size + STEP <= sink->capacity) {
        memcpy(sink->data + sink->size, start, STEP);
        sink->size += size;
    } else {
        hr_sink_put(sink, start, size);
    }
}

static inline void hr_sink_put_code(struct hr_sink *sink, uint32_t code)
{
    uint8_t bytes[16];
    hr_sink_copy(sink, bytes, bytes + hr_write_code(bytes, code));
}

/* Puts text, with content in place of each such byte. This is how spaces become "▁". */
void hr_sink_put_replacing(struct hr_sink *sink, struct hr_bytes text, uint8_t byte,
                           struct hr_bytes content);

/* The text is followed by slack. False if the workspace ran out. */
bool hr_sink_close(const struct hr_sink *sink, struct hr_workspace *workspace,
                   struct hr_bytes *text);

/* False if the workspace ran out. */
bool hr_prepend(struct hr_bytes prefix, struct hr_bytes *text, struct hr_workspace *workspace);

/* Give back what was taken since wanted_bytes was at mark, unless the caller must hear of it. */
static inline void hr_give_back(struct hr_workspace *workspace, uint64_t mark)
{
    if (!hr_workspace_ran_out(workspace))
        workspace->wanted_bytes = mark;
}

#endif
