#include "io/scan/fault.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "io/format/choice.h"

static bool is_mostly_printable(struct hr_bytes head)
{
    size_t count = 0;
    for (size_t i = 0; i < head.size; i++)
        count += head.data[i] >= ' ' && head.data[i] <= '~';
    return count > head.size * 3 / 4;
}

/* A fault at the very start more often means the wrong file than a damaged one. */
static void say_if_foreign(const struct hr_fault *fault, struct hr_error *error)
{
    const struct hr_format *format = fault->format;
    struct hr_bytes head = {fault->view->data, hr_min(fault->view->size, HR_FORMAT_HEAD_BYTES)};
    if (!error || fault->view->offset > 0 || !head.size || !format->detect ||
        format->detect(head.data, head.size))
        return;
    const struct hr_codec *codec = hr_codec_detect(head);
    /* A codec's mark says more than a name. */
    struct hr_head start = {.bytes = head,
                            .path = codec ? "" : fault->shard->path,
                            .size_bytes = fault->codec ? HR_UNKNOWN_END : fault->shard->size_bytes};
    if (hr_format_blame_foreign(format, &start, error))
        return;
    struct hr_error damage;
    hr_error_copy(&damage, error);
    if (codec && fault->codec)
        hr_error_set(error, HR_DAMAGED,
                     "it seems to be compressed twice, first with %s; decompress it once",
                     codec->name);
    else if (codec)
        hr_error_set(error, HR_DAMAGED, "it looks like %s data, so try compression=auto",
                     codec->name);
    else
        hr_error_set(error, HR_DAMAGED, "it is binary data of no known format");
    if (!codec && format == hr_format_fallback())
        hr_error_append(error, "; if it is %s",
                        is_mostly_printable(head)
                            ? "text with control characters, set format=lines"
                            : "tokens with no header, set token_type, which is often uint16 or "
                              "uint32");
    hr_error_append(error, "; if it should be %s %s file, fetch it again, since %s",
                    hr_format_article(format), format->title, damage.message);
}

void hr_fault_say_cut(const struct hr_fault *fault, uint64_t left_bytes, struct hr_error *error)
{
    const struct hr_place *place = fault->place;
    hr_error_set(error, HR_DAMAGED,
                 "the shard is cut short: it ends %" PRIu64 " byte%s into this record%s",
                 left_bytes, left_bytes == 1 ? "" : "s", place->note);
    if (place->record_bytes && !*place->note)
        hr_error_append(error, ", which takes %" PRIu64, place->extent_bytes);
    say_if_foreign(fault, error);
}

void hr_fault_say_oversized(const struct hr_place *place, uint64_t limit, struct hr_error *error)
{
    if (place->lost)
        hr_error_set(error, HR_LIMIT, "it is longer than record_size_limit, which is");
    else
        hr_error_set(error, HR_LIMIT, "it declares %" PRIu64 " bytes, but record_size_limit is",
                     place->record_bytes);
    hr_error_append(error, " %" PRIu64 "; raise that option if the size is real%s", limit,
                    place->note);
}

void hr_fault_say(const struct hr_fault *fault, struct hr_error *error)
{
    hr_error_set(error, HR_DAMAGED, "%s%s", fault->place->fault, fault->place->note);
    if (fault->place->lost)
        say_if_foreign(fault, error);
}
