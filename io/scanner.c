#include "io/scanner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "io/fault.h"
#include "io/format_choice.h"
#include "io/sidecar.h"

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
    struct hr_format_options options;
    struct hr_expectation expected;

    enum phase phase;
    struct hr_format_choice choice;
    uint64_t place; /* The number of the next. */
    uint64_t first_place;
    uint64_t resume_offset;
    bool in_oversized; /* The place that is being skipped was never looked at. */
    struct hr_search search;
    uint64_t wanted_bytes; /* The view that the next step needs. */
    struct hr_input input;
    struct hr_sidecar sidecar;
};

/* One call's arguments. */
struct call {
    struct hr_record *records;
    uint32_t capacity;
    struct hr_run *run;
    struct hr_error *error;
};

enum step { STEP_AGAIN, STEP_STARVED, STEP_NEEDS_SIDECAR, STEP_RECORDS, STEP_DAMAGE, STEP_FAILED };

enum hr_status hr_scanner_create(const struct hr_scan_config *config, struct hr_scanner **scanner,
                                 struct hr_error *error)
{
    *scanner = NULL;
    struct hr_input_config input = {
        .memory = config->memory,
        .chunk_bytes = hr_round_up(hr_max(config->chunk_bytes, CHUNK_BYTES_MIN), HR_PAGE_BYTES),
        .side_by_side = hr_max(config->side_by_side, 1),
        .detects_codec = strcmp(config->compression, "auto") == 0,
        .expects_tokens = config->options.token_type != HR_BOOL,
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
    (*scanner)->options = config->options;
    (*scanner)->expected = (struct hr_expectation){input.format, config->usual, config->model};
    (*scanner)->phase = ENDED;
    (*scanner)->input.config = input;
    return HR_OK;
}

bool hr_scanner_busy(const struct hr_scanner *scanner)
{
    return hr_fetch_busy(&scanner->input.fetch) || hr_sidecar_busy(&scanner->sidecar);
}

void hr_scanner_start(struct hr_scanner *scanner, const struct hr_shard *shard,
                      uint64_t first_place)
{
    hr_input_start(&scanner->input, shard);
    scanner->phase = DETECTING;
    hr_sidecar_start(&scanner->sidecar, shard->sidecar);
    scanner->choice = (struct hr_format_choice){0};
    scanner->place = scanner->wanted_bytes = 0;
    scanner->first_place = first_place;
    scanner->in_oversized = false;
}

void hr_scanner_seek(struct hr_scanner *scanner, const struct hr_shard_kind *kind,
                     struct hr_frame frame, uint64_t offset)
{
    hr_input_seek(&scanner->input, kind, frame);
    scanner->phase = SKIPPING;
    scanner->choice = (struct hr_format_choice){.format = kind->format, .framing = kind->framing};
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

bool hr_scanner_nears_end(const struct hr_scanner *scanner)
{
    return hr_input_nears_end(&scanner->input);
}

void hr_scanner_follow(struct hr_scanner *scanner, const struct hr_scanner *before,
                       struct hr_reader *reader)
{
    hr_input_follow(&scanner->input, &before->input, reader);
}

void hr_scanner_stop(struct hr_scanner *scanner)
{
    hr_input_stop(&scanner->input);
    hr_sidecar_start(&scanner->sidecar, NULL);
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
    return scanner->choice.format ? scanner->choice.format->name : NULL;
}

const struct hr_format *hr_scanner_shown_format(const struct hr_scanner *scanner)
{
    return scanner->choice.shown;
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
    return (struct hr_shard_kind){scanner->choice.format, input->codec, input->decoder_bytes,
                                  scanner->choice.framing};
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
    scanner->search = (struct hr_search){0};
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

/*
 * Whatever could not be decompressed is one last place. An oversized record that it cuts has been
 * counted as that place, so that the count does not depend on record_size_limit. So has any place
 * that is being searched past, in a format where the limit may hide another fault.
 */
static enum step end(struct hr_scanner *scanner, struct call *call)
{
    bool is_counted =
        scanner->in_oversized || (scanner->phase == SEARCHING && scanner->choice.format->has_gaps);
    scanner->phase = ENDED;
    if (!scanner->input.damaged || is_counted)
        return STEP_AGAIN;
    hr_error_copy(call->error, &scanner->input.error);
    return report(scanner, call, ENDED, 0);
}

static enum step starve(struct hr_scanner *scanner, uint64_t wanted_bytes)
{
    scanner->wanted_bytes = wanted_bytes;
    return STEP_STARVED;
}

/* A format sees no end where decompression failed, or it would take half a line for the last. */
static struct hr_view format_view(const struct hr_scanner *scanner, struct hr_view view)
{
    view.ends &= !scanner->input.damaged;
    view.framing = &scanner->choice.framing;
    return view;
}

/* The view starts with something other than a whole, good record. */
static enum step examine(struct hr_scanner *scanner, struct call *call, const struct hr_view *view,
                         bool ends)
{
    const struct hr_input *input = &scanner->input;
    struct hr_place place = scanner->choice.format->examine(view, scanner->record_size_limit);
    struct hr_fault fault = {scanner->choice.format, input->codec, view, &place};
    uint64_t left_bytes =
        input->codec ? view->size : input->fetch.shard->size_bytes - input->offset;
    bool is_cut =
        !input->codec && !place.fault && place.record_bytes && place.extent_bytes > left_bytes;
    enum phase next = place.lost ? SEARCHING : SKIPPING;
    if (!is_cut && place.record_bytes > scanner->record_size_limit) {
        hr_fault_say_oversized(&place, scanner->record_size_limit, call->error);
        scanner->in_oversized = true;
        return report(scanner, call, next, place.extent_bytes);
    }
    if (place.fault) {
        hr_fault_say(&fault, call->error);
        return report(scanner, call, next, place.extent_bytes);
    }
    /* Growing by halves keeps the work on a long record in proportion to its length. */
    uint64_t more_bytes = 1 + (place.is_open_ended ? view->size / 2 : 0);
    if (!is_cut && !ends)
        return starve(scanner, hr_max(place.extent_bytes, view->size + more_bytes));
    if (input->damaged || (!is_cut && !view->size && !place.is_owed))
        return end(scanner, call);
    hr_fault_say_cut(&fault, left_bytes, call->error);
    return report(scanner, call, ENDED, 0);
}

/* Pass over what is left of a place that has been reported. */
static enum step recover(struct hr_scanner *scanner, struct call *call, struct hr_view whole)
{
    struct hr_view view = format_view(scanner, whole);
    uint64_t view_end = view.offset + view.size;
    hr_view_advance(&view, hr_clamp(scanner->resume_offset, view.offset, view_end) - view.offset);
    scanner->search.skip_bytes = 0;
    bool found =
        scanner->resume_offset <= view_end &&
        (scanner->phase == SKIPPING || scanner->choice.format->search(&view, &scanner->search));
    scanner->input.offset = view.offset;
    if (found) {
        scanner->in_oversized = false;
        scanner->phase = TAKING;
        return STEP_AGAIN;
    }
    if (scanner->search.skip_bytes) {
        scanner->resume_offset = view.offset + scanner->search.skip_bytes;
        return STEP_AGAIN;
    }
    return whole.ends ? end(scanner, call) : starve(scanner, view.size + 1);
}

/* ---- Scanning ---- */

static enum step detect(struct hr_scanner *scanner, struct call *call, const struct hr_view *view)
{
    struct hr_input *input = &scanner->input;
    struct hr_sidecar *sidecar = &scanner->sidecar;
    bool is_short = view->size < HR_FORMAT_HEAD_BYTES;
    if (is_short && !view->ends)
        return starve(scanner, HR_FORMAT_HEAD_BYTES);
    if (!hr_sidecar_learn(sidecar))
        return STEP_NEEDS_SIDECAR;
    struct hr_head head = {{view->data, hr_min(view->size, HR_FORMAT_HEAD_BYTES)},
                           sidecar->is_megatron ? &sidecar->megatron : NULL,
                           &scanner->options};
    struct hr_error cause;
    enum hr_status status =
        hr_format_choose(input->fetch.shard, &head, &scanner->expected, &scanner->choice, &cause);
    if (status == HR_OK) {
        scanner->phase = TAKING;
        return STEP_AGAIN;
    }
    if (is_short && input->damaged)
        return end(scanner, call);
    if (status == HR_DAMAGED) {
        hr_error_copy(call->error, &cause);
        return report(scanner, call, ENDED, 0);
    }
    hr_error_copy(&input->error, &cause);
    hr_error_locate(&input->error, input->fetch.shard->path, -1, -1);
    return STEP_FAILED;
}

static enum step take(struct hr_scanner *scanner, struct call *call, struct hr_view whole)
{
    struct hr_input *input = &scanner->input;
    const struct hr_format *format = scanner->choice.format;
    struct hr_view view = format_view(scanner, whole);
    if (view.framing->cut == HR_CUT_LISTED &&
        !hr_sidecar_lengths(&scanner->sidecar, scanner->place, view.framing->listed_count,
                            &view.lengths))
        return STEP_NEEDS_SIDECAR;
    bool silent = scanner->place < scanner->first_place;
    uint32_t capacity = call->capacity;
    if (silent)
        capacity = (uint32_t)hr_min(capacity, scanner->first_place - scanner->place);
    uint32_t count =
        format->take(&view, scanner->level, scanner->record_size_limit, call->records, capacity);
    input->offset = view.offset;
    if (!count)
        return capacity ? examine(scanner, call, &view, whole.ends) : STEP_RECORDS;
    if (!silent) {
        *call->run = (struct hr_run){.chunk = input->chunk.buffer,
                                     .first_place = scanner->place,
                                     .count = count,
                                     .anchor = whole.data + format->leading_bytes,
                                     .offset = whole.offset};
        hr_run_skip_gap(call->run, call->records);
    }
    scanner->place += count;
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
        if (view.size >= scanner->wanted_bytes || view.ends)
            scanner->wanted_bytes = 0;
        if (scanner->wanted_bytes)
            step = STEP_STARVED;
        else if (scanner->phase == TAKING)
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
    if (result == HR_SCAN_FAILED) {
        hr_error_copy(error, &scanner->input.error);
    } else {
        hr_input_drop_buffers(&scanner->input);
        hr_sidecar_start(&scanner->sidecar, NULL);
    }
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
    struct hr_input *input = &scanner->input;
    if (step == STEP_STARVED || step == STEP_NEEDS_SIDECAR) {
        switch (step == STEP_STARVED ? hr_input_extend(input, reader, need, scanner->wanted_bytes)
                                     : hr_sidecar_load(&scanner->sidecar, reader,
                                                       input->config.memory, need, &input->error)) {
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
    if (step == STEP_AGAIN || step == STEP_FAILED)
        return conclude(scanner, step == STEP_AGAIN ? HR_SCAN_END : HR_SCAN_FAILED, error);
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
