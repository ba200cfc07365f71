#include "ops/text/frame.h"

static void add_id(struct hr_reading *reading, const json_t *id, struct hr_frame *frame)
{
    if (frame->count == HR_FRAME_IDS_MAX)
        hr_reading_fail(reading, HR_UNSUPPORTED, "it adds more than %d tokens", HR_FRAME_IDS_MAX);
    else
        frame->ids[frame->count++] = hr_read_id(reading, id);
}

/* Version 2.0 has the ids in the piece, and 1.0 has a name for them. */
static const json_t *ids_of(struct hr_reading *reading, const json_t *json, const json_t *piece)
{
    if (reading->is_version_2)
        return hr_read_array(reading, piece, "ids");
    const char *name = hr_read_name(reading, hr_read_object(reading, piece, "SpecialToken"), "id");
    const json_t *tokens = hr_read_object(reading, json, "special_tokens");
    return hr_read_array(reading, hr_read_object(reading, tokens, name), "ids");
}

static void read_template(struct hr_reading *reading, const json_t *json, struct hr_frame *frame)
{
    const json_t *pieces = hr_read_array(reading, json, "single");
    size_t text_count = 0;
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const json_t *piece = json_array_get(pieces, i);
        const json_t *text = reading->is_version_2 ? piece : json_object_get(piece, "Sequence");
        const char *key = reading->is_version_2 ? "seq" : "id";
        if (json_object_get(text, key)) {
            if (!hr_is_named(hr_read_name(reading, text, key), "A"))
                hr_reading_fail(reading, HR_INVALID, "the template for one text names a second");
            frame->opening_count = frame->count;
            text_count++;
            continue;
        }
        const json_t *ids = ids_of(reading, json, piece);
        for (size_t k = 0; reading->status == HR_OK && k < json_array_size(ids); k++)
            add_id(reading, json_array_get(ids, k), frame);
    }
    if (text_count != 1)
        hr_reading_fail(reading, HR_UNSUPPORTED,
                        "a template that has the text %zu times is not implemented", text_count);
}

static void read_processor(struct hr_reading *reading, const json_t *json, struct hr_frame *frame)
{
    const char *type = hr_read_name(reading, json, "type");
    if (hr_is_named(type, "ByteLevel")) /* It changes only offsets. */
        return;
    if (hr_is_named(type, "Sequence")) {
        const json_t *parts = hr_read_array(reading, json, "processors");
        for (size_t i = 0; i < json_array_size(parts); i++)
            read_processor(reading, json_array_get(parts, i), frame);
    } else if (frame->count) {
        hr_reading_fail(reading, HR_UNSUPPORTED,
                        "%.80s after another processor that adds tokens is not implemented", type);
    } else if (hr_is_named(type, "TemplateProcessing")) {
        read_template(reading, json, frame);
    } else if (hr_is_named(type, "BertProcessing") || hr_is_named(type, "RobertaProcessing")) {
        add_id(reading, json_array_get(hr_read_array(reading, json, "cls"), 1), frame);
        add_id(reading, json_array_get(hr_read_array(reading, json, "sep"), 1), frame);
        frame->opening_count = 1;
    } else {
        hr_reading_refuse(
            reading, type,
            "TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel and Sequence");
    }
}

void hr_frame_read(struct hr_reading *reading, const json_t *json, struct hr_frame *frame)
{
    if (json)
        read_processor(reading, json, frame);
    hr_reading_note(reading, (uint64_t)frame->count << 32 | frame->opening_count);
    for (uint32_t i = 0; i < frame->count; i++)
        hr_reading_note(reading, frame->ids[i]);
}
