#include "io/scanner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#define CHUNK_BYTES_MIN (8 * HR_KIB)

enum phase {
    DETECTING,
    TAKING,
    SKIPPING,  /* The rest of a bad place, up to resume_offset. */
    SEARCHING, /* For the end of a stretch of broken framing. */
    ENDED
};

struct hr_scanner {
    uint64_t record_size_limit;
    enum hr_cpu_level level;

    enum phase phase;
    const struct hr_format *format;
    uint64_t place; /* The number of the next. */
    uint64_t first_place;
    uint64_t resume_offset;
    bool in_oversized; /* The place that is being skipped was never looked at. */
    struct hr_input input;
};

/* One call's arguments, and what its latest step found. */
struct call {
    struct hr_record *records;
    uint32_t capacity;
    struct hr_run *run;
    struct hr_error *error;
    uint64_t wanted_bytes; /* With STEP_STARVED: the view that the next step needs. */
};

enum step { STEP_AGAIN, STEP_STARVED, STEP_RECORDS, STEP_DAMAGE };

enum hr_status hr_scanner_create(const struct hr_scan_config *config, struct hr_scanner **scanner,
                                 struct hr_error *error)
{
    *scanner = NULL;
    struct hr_input_config input = {
        .memory = config->memory,
        .chunk_bytes = hr_round_up(hr_max(config->chunk_bytes, CHUNK_BYTES_MIN), HR_PAGE_BYTES),
        .side_by_side = hr_max(config->side_by_side, 1),
        .detects_codec = strcmp(config->compression, "auto") == 0,
    };
    enum hr_status status = hr_format_find(config->format, &input.format, error);
    if (status == HR_OK && !input.detects_codec)
        status = hr_codec_find(config->compression, &input.codec, error);
    if (status != HR_OK)
        return status;
    *scanner = calloc(1, sizeof **scanner);
    if (!*scanner)
        return hr_fail_no_memory(error);
    (*scanner)->record_size_limit = config->record_size_limit;
    (*scanner)->level = hr_cpu_level();
    (*scanner)->phase = ENDED;
    (*scanner)->input.config = input;
    return HR_OK;
}

bool hr_scanner_busy(const struct hr_scanner *scanner)
{
    return hr_fetch_busy(&scanner->input.fetch);
}

void hr_scanner_start(struct hr_scanner *scanner, const struct hr_shard *shard,
                      uint64_t first_place)
{
    hr_input_start(&scanner->input, shard);
    scanner->phase = DETECTING;
    scanner->format = NULL;
    scanner->place = 0;
    scanner->first_place = first_place;
    scanner->in_oversized = false;
}

void hr_scanner_seek(struct hr_scanner *scanner, const struct hr_shard_kind *kind,
                     struct hr_frame frame, uint64_t offset)
{
    hr_input_seek(&scanner->input, kind, frame);
    scanner->phase = SKIPPING;
    scanner->format = kind->format;
    scanner->place = scanner->first_place;
    scanner->resume_offset = offset;
}

void hr_scanner_aim(struct hr_scanner *scanner, uint64_t stored_end)
{
    scanner->input.fetch.goal_offset = stored_end + HR_RECORD_SLACK_BYTES;
}

void hr_scanner_on_frame(struct hr_scanner *scanner,
                         void (*on_frame)(void *context, struct hr_frame frame), void *context)
{
    scanner->input.config.on_frame = on_frame;
    scanner->input.config.context = context;
}

bool hr_scanner_next_offset(const struct hr_scanner *scanner, uint64_t *offset)
{
    *offset = scanner->input.offset;
    return scanner->phase == TAKING;
}

void hr_scanner_stop(struct hr_scanner *scanner)
{
    hr_input_stop(&scanner->input);
    scanner->phase = ENDED;
}

void hr_scanner_destroy(struct hr_scanner *scanner)
{
    if (scanner)
        hr_scanner_stop(scanner);
    free(scanner);
}

const char *hr_scanner_format(const struct hr_scanner *scanner)
{
    return scanner->format ? scanner->format->name : NULL;
}

const char *hr_scanner_compression(const struct hr_scanner *scanner)
{
    if (!scanner->input.identified)
        return NULL;
    return scanner->input.codec ? scanner->input.codec->name : "none";
}

struct hr_shard_kind hr_scanner_kind(const struct hr_scanner *scanner)
{
    const struct hr_input *input = &scanner->input;
    return (struct hr_shard_kind){scanner->format, input->codec, input->decoder_bytes};
}

uint64_t hr_scanner_decoded_bytes(const struct hr_scanner *scanner)
{
    const struct hr_input *input = &scanner->input;
    return input->codec ? input->end_offset : input->fetch.shard->size_bytes;
}

/* ---- Bad places ---- */

/* Count the place that starts at the view, whose cause is already in the error. */
static enum step report(struct hr_scanner *scanner, struct call *call, enum phase next,
                        uint64_t extent_bytes)
{
    const struct hr_input *input = &scanner->input;
    uint64_t place = scanner->place++;
    scanner->phase = next;
    scanner->resume_offset = hr_add_saturating(input->offset, extent_bytes);
    if (place < scanner->first_place)
        return STEP_RECORDS;
    hr_error_locate(call->error, input->fetch.shard->path, (int64_t)place, (int64_t)input->offset);
    *call->run = (struct hr_run){.first_place = place,
                                 .count = 1,
                                 .oversized = scanner->in_oversized,
                                 .offset = input->offset};
    return STEP_DAMAGE;
}

/* A fault at the very start more often means the wrong file than a damaged one. */
static void say_if_foreign(const struct hr_scanner *scanner, const struct hr_view *view,
                           struct hr_error *error)
{
    size_t size = hr_min(view->size, HR_FORMAT_HEAD_BYTES);
    if (scanner->input.offset > 0 || scanner->format->detect(view->data, size))
        return;
    const char *title = scanner->format->title;
    const char *foreign = hr_format_describe_foreign(view->data, size);
    const struct hr_codec *codec = hr_input_detect_codec(view->data, size);
    if (foreign)
        hr_error_set(error, HR_DAMAGED, "this is not a %s file: it is %s", title, foreign);
    else if (codec && scanner->input.codec)
        hr_error_append(error, "; it seems to be compressed twice, first with %s", codec->name);
    else if (codec)
        hr_error_append(error, "; it looks like %s data, so try compression=auto", codec->name);
    else
        hr_error_append(error, "; it may not be a %s file", title);
}

static enum step report_cut(struct hr_scanner *scanner, struct call *call,
                            const struct hr_view *view, const struct hr_place *place,
                            uint64_t left_bytes)
{
    hr_error_set(call->error, HR_DAMAGED,
                 "the shard is cut short: it ends %" PRIu64 " byte%s into this record", left_bytes,
                 left_bytes == 1 ? "" : "s");
    if (place->record_bytes)
        hr_error_append(call->error, ", which takes %" PRIu64, place->extent_bytes);
    say_if_foreign(scanner, view, call->error);
    return report(scanner, call, ENDED, 0);
}

/*
 * Whatever could not be decompressed is one last place. An oversized record that it cuts has been
 * counted as that place, so that the count does not depend on record_size_limit.
 */
static enum step end(struct hr_scanner *scanner, struct call *call)
{
    scanner->phase = ENDED;
    if (!scanner->input.damaged || scanner->in_oversized)
        return STEP_AGAIN;
    hr_error_copy(call->error, &scanner->input.error);
    return report(scanner, call, ENDED, 0);
}

static enum step starve(struct call *call, uint64_t wanted_bytes)
{
    call->wanted_bytes = wanted_bytes;
    return STEP_STARVED;
}

/* The view starts with something other than a whole, good record. */
static enum step examine(struct hr_scanner *scanner, struct call *call, const struct hr_view *view)
{
    const struct hr_input *input = &scanner->input;
    struct hr_place place = scanner->format->examine(view);
    uint64_t left_bytes = input->fetch.shard->size_bytes - input->offset;
    if (!input->codec && !place.fault && place.record_bytes && place.extent_bytes > left_bytes)
        return report_cut(scanner, call, view, &place, left_bytes);
    if (place.record_bytes > scanner->record_size_limit) {
        hr_error_set(call->error, HR_LIMIT,
                     "it declares %" PRIu64 " bytes, but record_size_limit is %" PRIu64
                     "; raise that option if the size is real",
                     place.record_bytes, scanner->record_size_limit);
        scanner->in_oversized = true;
        return report(scanner, call, SKIPPING, place.extent_bytes);
    }
    if (place.fault) {
        hr_error_set(call->error, HR_DAMAGED, "%s", place.fault);
        if (place.lost)
            say_if_foreign(scanner, view, call->error);
        return report(scanner, call, place.lost ? SEARCHING : SKIPPING, place.extent_bytes);
    }
    if (!view->ends)
        return starve(call, hr_max(place.extent_bytes, view->size + 1));
    if (input->damaged || !view->size)
        return end(scanner, call);
    return report_cut(scanner, call, view, &place, view->size);
}

/* Pass over what is left of a place that has been reported. */
static enum step recover(struct hr_scanner *scanner, struct call *call, struct hr_view view)
{
    struct hr_input *input = &scanner->input;
    uint64_t view_end = input->offset + view.size;
    size_t skipped = hr_clamp(scanner->resume_offset, input->offset, view_end) - input->offset;
    view.data += skipped;
    view.size -= skipped;
    bool found = scanner->resume_offset <= view_end &&
                 (scanner->phase == SKIPPING || scanner->format->search(&view));
    input->offset = view_end - view.size;
    if (found) {
        scanner->in_oversized = false;
        scanner->phase = TAKING;
        return STEP_AGAIN;
    }
    return view.ends ? end(scanner, call) : starve(call, view.size + 1);
}

/* ---- Scanning ---- */

static enum step detect(struct hr_scanner *scanner, struct call *call, const struct hr_view *view)
{
    if (view->size < HR_FORMAT_HEAD_BYTES && !view->ends)
        return starve(call, HR_FORMAT_HEAD_BYTES);
    scanner->format = scanner->input.config.format;
    if (!scanner->format)
        scanner->format = hr_format_detect(view->data, hr_min(view->size, HR_FORMAT_HEAD_BYTES));
    /* Its start may be all that is damaged. */
    if (!scanner->format)
        scanner->format = hr_format_at(0);
    scanner->phase = TAKING;
    return STEP_AGAIN;
}

static enum step take(struct hr_scanner *scanner, struct call *call, struct hr_view view)
{
    struct hr_input *input = &scanner->input;
    bool silent = scanner->place < scanner->first_place;
    uint32_t capacity = call->capacity;
    if (silent)
        capacity = (uint32_t)hr_min(capacity, scanner->first_place - scanner->place);
    size_t size = view.size;
    uint32_t count = scanner->format->take(&view, scanner->level, scanner->record_size_limit,
                                           call->records, capacity);
    if (!count)
        return capacity ? examine(scanner, call, &view) : STEP_RECORDS;
    if (!silent) {
        *call->run = (struct hr_run){.chunk = input->chunk.buffer,
                                     .first_place = scanner->place,
                                     .count = count,
                                     .anchor = call->records[0].data,
                                     .offset = input->offset};
    }
    scanner->place += count;
    input->offset += size - view.size;
    return STEP_RECORDS;
}

/* Get as far as the bytes at hand allow. STEP_AGAIN means that the shard has ended. */
static enum step scan_view(struct hr_scanner *scanner, struct call *call,
                           struct hr_io_counters *counters)
{
    uint64_t start_ns = hr_now_ns();
    enum step step = STEP_AGAIN;
    while (step == STEP_AGAIN && scanner->phase != ENDED) {
        struct hr_view view = hr_input_view(&scanner->input);
        if (scanner->phase == TAKING)
            step = take(scanner, call, view);
        else if (scanner->phase == DETECTING)
            step = detect(scanner, call, &view);
        else
            step = recover(scanner, call, view);
    }
    hr_counter_add(&counters->check_ns, hr_now_ns() - start_ns);
    return step;
}

/* The caller is likely to start another shard next, so reads must finish first. */
static enum hr_scan_result conclude(struct hr_scanner *scanner, enum hr_scan_result result,
                                    struct hr_error *error)
{
    if (hr_scanner_busy(scanner))
        return HR_SCAN_WAITING;
    if (result == HR_SCAN_FAILED)
        hr_error_copy(error, &scanner->input.error);
    else
        hr_input_drop_buffers(&scanner->input);
    return result;
}

enum hr_scan_result hr_scanner_next(struct hr_scanner *scanner, struct hr_reader *reader,
                                    enum hr_need need, struct hr_record *records, uint32_t capacity,
                                    struct hr_run *run, struct hr_error *error)
{
    struct hr_io_counters *counters = hr_reader_counters(reader);
    struct call call = {.records = records, .capacity = capacity, .run = run, .error = error};
    *run = (struct hr_run){.first_place = hr_max(scanner->place, scanner->first_place)};
    enum step step = scan_view(scanner, &call, counters);
    if (step == STEP_STARVED) {
        switch (hr_input_extend(&scanner->input, reader, need, call.wanted_bytes)) {
        case HR_INPUT_WAITING:
            return HR_SCAN_WAITING;
        case HR_INPUT_NO_ROOM:
            return HR_SCAN_NO_ROOM;
        case HR_INPUT_FAILED:
            return conclude(scanner, HR_SCAN_FAILED, error);
        case HR_INPUT_MOVED:
            step = scan_view(scanner, &call, counters);
        }
    }
    if (step == STEP_AGAIN)
        return conclude(scanner, HR_SCAN_END, error);
    return step == STEP_DAMAGE ? HR_SCAN_DAMAGE : HR_SCAN_RECORDS;
}

enum hr_scan_result hr_scanner_wait_next(struct hr_scanner *scanner, struct hr_reader *reader,
                                         struct hr_record *records, uint32_t capacity,
                                         struct hr_run *run, struct hr_error *error)
{
    enum hr_scan_result result;
    while ((result = hr_scanner_next(scanner, reader, HR_NEED_NOW, records, capacity, run,
                                     error)) == HR_SCAN_WAITING)
        hr_reader_wait(reader);
    if (result != HR_SCAN_NO_ROOM)
        return result;
    hr_scanner_settle(scanner, reader);
    const struct hr_input *input = &scanner->input;
    struct hr_memory_usage usage = hr_memory_usage(input->config.memory);
    hr_error_set(error, HR_LIMIT,
                 "reading it needs %s more, but memory_limit is %s; raise that option",
                 hr_format_size(usage.refused_bytes).text, hr_format_size(usage.limit_bytes).text);
    hr_error_locate(error, input->fetch.shard->path, (int64_t)scanner->place,
                    (int64_t)input->offset);
    return HR_SCAN_FAILED;
}

void hr_scanner_settle(struct hr_scanner *scanner, struct hr_reader *reader)
{
    while (hr_scanner_busy(scanner))
        hr_reader_wait(reader);
}
