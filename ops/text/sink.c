#include "ops/text/sink.h"

#include "base/record.h"

/* The most that replace_briefly() puts for one byte, and so many bytes it is given at a time. */
enum { BRIEF_BYTES = 4, RUN_BYTES = 256 };

/* It has no branch on the text, since no processor can guess where the next space is. */
static size_t replace_briefly(uint8_t *out, struct hr_bytes text, uint8_t byte,
                              struct hr_bytes content)
{
    uint32_t replacement = 0;
    memcpy(&replacement, content.data, content.size);
    size_t size = 0, growth = content.size - 1;
    for (size_t i = 0; i < text.size; i++) {
        size_t mask = -(size_t)(text.data[i] == byte);
        uint32_t bytes = text.data[i] ^ ((replacement ^ byte) & (uint32_t)mask);
        memcpy(out + size, &bytes, sizeof bytes);
        size += 1 + (growth & mask);
    }
    return size;
}

void hr_sink_put_replacing(struct hr_sink *sink, struct hr_bytes text, uint8_t byte,
                           struct hr_bytes content)
{
    const uint8_t *at = text.data, *end = at + text.size;
    while (at < end && content.size <= BRIEF_BYTES &&
           sink->size + (uint64_t)RUN_BYTES * BRIEF_BYTES <= sink->capacity) {
        struct hr_bytes run = {at, hr_min((size_t)(end - at), RUN_BYTES)};
        sink->size += replace_briefly(sink->data + sink->size, run, byte, content);
        at += run.size;
    }
    for (const uint8_t *found; (found = memchr(at, byte, (size_t)(end - at))); at = found + 1) {
        hr_sink_put(sink, at, (size_t)(found - at));
        hr_sink_put(sink, content.data, content.size);
    }
    hr_sink_put(sink, at, (size_t)(end - at));
}

bool hr_sink_close(const struct hr_sink *sink, struct hr_workspace *workspace,
                   struct hr_bytes *text)
{
    uint8_t *data = hr_workspace_take(workspace, sink->size + HR_RECORD_SLACK_BYTES, 1);
    if (!data)
        return false;
    memset(data + sink->size, 0, HR_RECORD_SLACK_BYTES);
    *text = (struct hr_bytes){data, sink->size};
    return true;
}

bool hr_prepend(struct hr_bytes prefix, struct hr_bytes *text, struct hr_workspace *workspace)
{
    struct hr_sink sink = hr_sink_open(workspace);
    hr_sink_put(&sink, prefix.data, prefix.size);
    hr_sink_put(&sink, text->data, text->size);
    return hr_sink_close(&sink, workspace, text);
}
