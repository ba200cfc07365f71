/*
 * A scanner joins an input, which gives a shard's bytes, to a format, which finds records in them.
 * Each phase has a function that works on the bytes at hand. It returns HR_POLL_DONE to go straight
 * on to the next phase, and HR_POLL_MOVED to hand the caller a run, which may be empty.
 */
#include "io/scan/scanner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "io/format/choice.h"
#include "io/format/hooks.h"
#include "io/scan/fault.h"

#define CHUNK_BYTES_MIN (8 * HR_KIB)

enum phase {
    DETECTING,
    LOADING, /* In the format's hook load(). */
    TAKING,
    SKIPPING,  /* The rest of a bad place, up to resume_offset. */
    SEARCHING, /* For the end of a run of broken framing. */
    ENDED
};

struct hr_scanner {
    enum hr_cpu_level level;
    struct hr_format_options options;
    struct hr_expectation expected;
    void (*on_taken)(void *context, const struct hr_taken *taken); /* May be NULL. */
    void *taken_context;
    void (*on_head)(void *context, const struct hr_head *head, const struct hr_framing *framing);
    void *head_context;

    /* The results of the current call of hr_scanner_next(). */
    struct hr_run *run;
    struct hr_error *error;

    enum phase phase;
    const struct hr_format *format; /* NULL until the shard's head has been seen. */
    const struct hr_format *shown;
    const struct hr_scan_hooks *hooks; /* Never NULL. scan.state is theirs. */
    uint64_t shift;                    /* As in struct hr_range. */
    uint64_t resume_offset;
    bool has_met_damage;
    bool in_oversized; /* The place that is being skipped was never looked at. */
    struct hr_search search;
    struct hr_sidecar sidecar;
    struct hr_sidecar_summary summary;
    struct hr_scan scan;
};

static const struct hr_scan_hooks no_hooks;

/* ---- Setting up ---- */

static bool bears_any_mark(const uint8_t *head, size_t size)
{
    return hr_format_detect(head, size) != NULL;
}

enum hr_status hr_scanner_create(const struct hr_scan_config *config, struct hr_scanner **scanner,
                                 struct hr_error *error)
{
    *scanner = NULL;
    const struct hr_format *stated;
    enum hr_status status = hr_format_find(config->format, &stated, error);
    struct hr_input_config input = {
        .memory = config->memory,
        .chunk_bytes = hr_round_up(hr_max(config->chunk_bytes, CHUNK_BYTES_MIN), HR_PAGE_BYTES),
        .side_by_side = hr_max(config->side_by_side, 1),
        .is_brief = config->is_brief,
        .detects_codec = strcmp(config->compression, "auto") == 0,
        .bears_format_mark = stated && stated->detect ? stated->detect : bears_any_mark,
        .is_stated_text = stated && stated->is_text,
        .is_stated_binary = stated && !stated->is_text,
        .expects_tokens = config->options.token_type != HR_BOOL,
    };
    if (status == HR_OK && !input.detects_codec)
        status = hr_codec_find(config->compression, &input.codec, error);
    if (status != HR_OK)
        return status;
    struct hr_scanner *made = *scanner = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->level = hr_cpu_level();
    made->options = config->options;
    made->expected = (struct hr_expectation){stated, config->usual, config->model};
    made->on_head = config->on_head;
    made->head_context = config->head_context;
    made->phase = ENDED;
    made->hooks = &no_hooks;
    made->scan.record_size_limit = config->record_size_limit;
    made->scan.input.config = input;
    return HR_OK;
}

size_t hr_scanner_bytes(void)
{
    return sizeof(struct hr_scanner);
}

static void set_format(struct hr_scanner *scanner, const struct hr_format *format,
                       struct hr_framing framing)
{
    const struct hr_scan_hooks *hooks = format->hooks ? format->hooks : &no_hooks;
    if (scanner->scan.state && hooks != scanner->hooks) {
        scanner->hooks->destroy(scanner->scan.state);
        scanner->scan.state = NULL;
    }
    scanner->hooks = hooks;
    scanner->format = format;
    /* The tokens before the first row are passed over as a header is. */
    framing.start_offset += scanner->shift * hr_type_size(framing.token_type);
    scanner->scan.framing = framing;
}

/* Give back what the format holds of the current shard. */
static void leave_shard(struct hr_scanner *scanner)
{
    if (scanner->scan.state)
        scanner->hooks->leave_shard(scanner->scan.state);
    hr_sidecar_start(&scanner->sidecar, NULL);
}

bool hr_scanner_busy(const struct hr_scanner *scanner)
{
    return hr_input_busy(&scanner->scan.input) || hr_sidecar_busy(&scanner->sidecar) ||
           (scanner->scan.state && scanner->hooks->is_busy(scanner->scan.state));
}

void hr_scanner_start(struct hr_scanner *scanner, const struct hr_shard *shard,
                      uint64_t first_place)
{
    struct hr_scan *scan = &scanner->scan;
    leave_shard(scanner);
    hr_input_start(&scan->input, shard);
    hr_sidecar_start(&scanner->sidecar, shard->sidecar);
    scanner->phase = DETECTING;
    scanner->format = scanner->shown = NULL;
    scanner->summary = (struct hr_sidecar_summary){0};
    scanner->has_met_damage = scanner->in_oversized = scan->has_sought = false;
    scan->framing = (struct hr_framing){0};
    scanner->shift = scan->place = scan->wanted_bytes = 0;
    scan->first_place = first_place;
}

void hr_scanner_shift_rows(struct hr_scanner *scanner, uint64_t tokens)
{
    scanner->shift = tokens;
}

void hr_scanner_seek(struct hr_scanner *scanner, const struct hr_shard_kind *kind,
                     struct hr_frame frame, uint64_t offset)
{
    hr_input_seek(&scanner->scan.input, kind->codec, kind->decoder_bytes, frame);
    set_format(scanner, kind->format, kind->framing);
    scanner->phase = SKIPPING;
    scanner->resume_offset = offset;
    scanner->scan.place = scanner->scan.first_place;
    scanner->scan.has_sought = true;
}

void hr_scanner_stop(struct hr_scanner *scanner)
{
    hr_input_stop(&scanner->scan.input);
    leave_shard(scanner);
    scanner->phase = ENDED;
}

void hr_scanner_destroy(struct hr_scanner *scanner)
{
    if (!scanner)
        return;
    hr_scanner_stop(scanner);
    if (scanner->scan.state)
        scanner->hooks->destroy(scanner->scan.state);
    free(scanner);
}

/* ---- Bad places ---- */

/* Count the place that starts at the view, whose cause is already in the error. */
static enum hr_poll report(struct hr_scanner *scanner, enum phase next, uint64_t extent_bytes)
{
    const struct hr_input *input = &scanner->scan.input;
    uint64_t place = scanner->scan.place++;
    scanner->phase = next;
    scanner->has_met_damage = true;
    scanner->search = (struct hr_search){0};
    scanner->resume_offset = hr_add_saturating(input->offset, extent_bytes);
    if (place < scanner->scan.first_place)
        return HR_POLL_MOVED;
    hr_error_locate(scanner->error, input->shard->path, (int64_t)place, (int64_t)input->offset);
    *scanner->run = (struct hr_run){.first_place = place,
                                    .count = 1,
                                    .oversized = scanner->in_oversized,
                                    .offset = input->offset};
    return HR_POLL_DAMAGE;
}

/*
 * End the shard. Bytes that could not be decompressed count as one last place, unless they cut a
 * place that was already reported as oversized, or is being searched past in a format with gaps.
 * Otherwise the number of places would depend on record_size_limit.
 */
static enum hr_poll end(struct hr_scanner *scanner)
{
    bool is_counted =
        scanner->in_oversized || (scanner->phase == SEARCHING && scanner->format->has_gaps);
    scanner->phase = ENDED;
    if (!scanner->scan.input.damaged || is_counted)
        return HR_POLL_DONE;
    hr_error_copy(scanner->error, &scanner->scan.input.error);
    return report(scanner, ENDED, 0);
}

static enum hr_poll starve(struct hr_scanner *scanner, uint64_t wanted_bytes)
{
    scanner->scan.wanted_bytes = wanted_bytes;
    return HR_POLL_STARVED;
}

/* A wanted_bytes of 0 tells hr_scanner_next() to load the sidecar, and not the shard. */
static enum hr_poll starve_for_sidecar(struct hr_scanner *scanner)
{
    return starve(scanner, 0);
}

/* A format sees no end where decompression failed, or it would take half a line for the last. */
static struct hr_view format_view(const struct hr_scanner *scanner, struct hr_view view)
{
    view.ends &= !scanner->scan.input.damaged;
    view.framing = &scanner->scan.framing;
    return view;
}

/* Keep the cause of a failure until no read is in flight. Other results pass through. */
static enum hr_poll keep_cause(struct hr_scanner *scanner, enum hr_poll step,
                               const struct hr_error *cause)
{
    if (step == HR_POLL_FAILED)
        hr_error_copy(&scanner->scan.input.error, cause);
    return step;
}

/* The view starts with a whole place whose record does not lie in it as it is. */
static enum hr_poll assemble(struct hr_scanner *scanner, struct hr_bytes stored)
{
    struct hr_scan *scan = &scanner->scan;
    struct hr_buffer *buffer = NULL;
    struct hr_error cause;
    enum hr_poll step = scanner->hooks->assemble(scan, stored, &buffer, &cause);
    if (step == HR_POLL_DAMAGE) {
        scanner->in_oversized = hr_error_copy(scanner->error, &cause) == HR_LIMIT;
        return report(scanner, SKIPPING, stored.size);
    }
    if (step != HR_POLL_DONE)
        return keep_cause(scanner, step, &cause);
    if (scan->place >= scan->first_place)
        *scanner->run = (struct hr_run){.chunk = buffer,
                                        .first_place = scan->place,
                                        .count = 1,
                                        .anchor = scan->records[0].data,
                                        .offset = scan->input.offset};
    if (scanner->on_taken && scan->place >= scan->first_place)
        scanner->on_taken(scanner->taken_context,
                          &(struct hr_taken){.bytes = {scan->records->data, scan->records->size},
                                             .offset = scan->input.offset,
                                             .records = scan->records,
                                             .count = 1,
                                             .is_assembled = true});
    scan->input.offset += stored.size;
    scan->place++;
    return HR_POLL_MOVED;
}

/* The view starts with something other than a whole, good record. */
static enum hr_poll examine(struct hr_scanner *scanner, const struct hr_view *view, bool ends)
{
    const struct hr_input *input = &scanner->scan.input;
    struct hr_place place = scanner->format->examine(view, scanner->scan.record_size_limit);
    if (place.needs_assembly)
        return assemble(scanner, (struct hr_bytes){view->data, place.extent_bytes});
    struct hr_fault fault = {input->shard, scanner->format, input->codec, view, &place};
    uint64_t left_bytes = input->codec ? view->size : input->shard->size_bytes - input->offset;
    bool is_cut =
        !input->codec && !place.fault && place.record_bytes && place.extent_bytes > left_bytes;
    enum phase next = place.lost ? SEARCHING : SKIPPING;
    if (!is_cut && place.record_bytes > scanner->scan.record_size_limit) {
        hr_fault_say_oversized(&place, scanner->scan.record_size_limit, scanner->error);
        scanner->in_oversized = true;
        return report(scanner, next, place.extent_bytes);
    }
    if (place.fault) {
        hr_fault_say(&fault, scanner->error);
        return report(scanner, next, place.extent_bytes);
    }
    /* Growing by halves keeps the work on a long record in proportion to its length. */
    uint64_t more_bytes = 1 + (place.is_open_ended ? view->size / 2 : 0);
    if (!is_cut && !ends)
        return starve(scanner, hr_max(place.extent_bytes, view->size + more_bytes));
    if (input->damaged || (!is_cut && !view->size && !place.is_owed))
        return end(scanner);
    hr_fault_say_cut(&fault, left_bytes, scanner->error);
    return report(scanner, ENDED, 0);
}

/* Pass over what is left of a place that has been reported. */
static enum hr_poll recover(struct hr_scanner *scanner, struct hr_view whole)
{
    struct hr_view view = format_view(scanner, whole);
    uint64_t view_end = view.offset + view.size;
    hr_view_advance(&view, hr_clamp(scanner->resume_offset, view.offset, view_end) - view.offset);
    scanner->search.skip_bytes = 0;
    bool found = scanner->resume_offset <= view_end &&
                 (scanner->phase == SKIPPING || scanner->format->search(&view, &scanner->search));
    scanner->scan.input.offset = view.offset;
    if (found) {
        scanner->in_oversized = false;
        scanner->phase = TAKING;
        return HR_POLL_DONE;
    }
    if (scanner->search.skip_bytes) {
        scanner->resume_offset = view.offset + scanner->search.skip_bytes;
        return HR_POLL_DONE;
    }
    return whole.ends ? end(scanner) : starve(scanner, view.size + 1);
}

/* ---- Scanning ---- */

/* False if the sidecar's window must be loaded first. */
static bool summarize_sidecar(struct hr_scanner *scanner)
{
    const struct hr_shard *file = scanner->sidecar.file;
    const struct hr_format *format;
    for (size_t i = 0; file && (format = hr_format_at(i)); i++) {
        if (format->sidecar && hr_path_ends_with(file->path, format->sidecar->ending))
            return format->sidecar->summarize(&scanner->sidecar, &scanner->summary);
    }
    return true;
}

static enum hr_poll detect(struct hr_scanner *scanner, const struct hr_view *view)
{
    struct hr_input *input = &scanner->scan.input;
    const struct hr_shard *shard = input->shard;
    bool is_short = view->size < HR_FORMAT_HEAD_BYTES;
    if (is_short && !view->ends)
        return starve(scanner, HR_FORMAT_HEAD_BYTES);
    if (!summarize_sidecar(scanner))
        return starve_for_sidecar(scanner);
    struct hr_head head = {.bytes = {view->data, hr_min(view->size, HR_FORMAT_HEAD_BYTES)},
                           .path = shard->path,
                           .size_bytes = input->codec ? HR_UNKNOWN_END : shard->size_bytes,
                           .sidecar = scanner->summary.format ? &scanner->summary : NULL,
                           .options = &scanner->options,
                           .start = {view->data, view->size},
                           .is_whole = view->ends && !input->damaged};
    if (hr_format_minds_json(&scanner->expected, &scanner->options))
        head.json = hr_json_file_judge(head.start, head.is_whole, head.path);
    if (head.json == HR_JSON_UNDECIDED && !view->ends)
        return starve(scanner, hr_min(2 * view->size, HR_JSON_LOOK_BYTES_MAX));
    /* Decompression failed before there was an answer, and that is the fault to report. */
    if (head.json == HR_JSON_UNDECIDED)
        head.json = HR_JSON_NONE;
    struct hr_error cause;
    struct hr_format_choice choice;
    enum hr_status status = hr_format_choose(&head, &scanner->expected, &choice, &cause);
    if (status == HR_END && !view->ends)
        return starve(scanner, 2 * view->size);
    set_format(scanner, choice.format, choice.framing);
    scanner->shown = choice.shown;
    if (status == HR_OK) {
        if (scanner->on_head)
            scanner->on_head(scanner->head_context, &head, &choice.framing);
        /* A table is only recognised here, and is read by a shard reader of its own. */
        scanner->phase = choice.format->table ? ENDED : scanner->hooks->load ? LOADING : TAKING;
        return HR_POLL_DONE;
    }
    if ((is_short || status == HR_END) && input->damaged)
        return end(scanner);
    if (status != HR_DAMAGED)
        return keep_cause(scanner, hr_input_fail(input, &cause), &cause);
    hr_error_copy(scanner->error, &cause);
    return report(scanner, ENDED, 0);
}

static enum hr_poll load(struct hr_scanner *scanner, const struct hr_view *view)
{
    struct hr_error cause;
    enum hr_poll step = scanner->hooks->load(&scanner->scan, view, &cause);
    if (step == HR_POLL_DONE)
        scanner->phase = TAKING;
    if (step != HR_POLL_DAMAGE)
        return keep_cause(scanner, step, &cause);
    /* If decompression failed, that is the fault to report. */
    if (scanner->scan.input.damaged)
        return end(scanner);
    hr_error_copy(scanner->error, &cause);
    return report(scanner, ENDED, 0);
}

/* Report what the input's offset has moved over since the view was made. */
static void report_taken(const struct hr_scanner *scanner, const struct hr_view *view,
                         uint32_t count)
{
    const struct hr_scan *scan = &scanner->scan;
    struct hr_bytes bytes = {view->data, scan->input.offset - view->offset};
    if (scanner->on_taken && (count || bytes.size))
        scanner->on_taken(scanner->taken_context,
                          &(struct hr_taken){bytes, view->offset, scan->records, count, false});
}

static enum hr_poll take(struct hr_scanner *scanner, struct hr_view whole)
{
    struct hr_scan *scan = &scanner->scan;
    const struct hr_format *format = scanner->format;
    struct hr_view view = format_view(scanner, whole);
    if (format->sidecar && !format->sidecar->read_lengths(&scanner->sidecar, scan->place, &view))
        return starve_for_sidecar(scanner);
    bool is_passed_over = scan->place < scan->first_place;
    uint32_t capacity = scan->capacity;
    if (is_passed_over)
        capacity = (uint32_t)hr_min(capacity, scan->first_place - scan->place);
    uint32_t count =
        format->take(&view, scanner->level, scan->record_size_limit, scan->records, capacity);
    scan->input.offset = view.offset;
    if (!count) {
        report_taken(scanner, &whole, 0);
        return capacity ? examine(scanner, &view, whole.ends) : HR_POLL_MOVED;
    }
    struct hr_error cause;
    enum hr_poll step =
        scanner->hooks->check ? scanner->hooks->check(scan, &whole, &count, &cause) : HR_POLL_DONE;
    report_taken(scanner, &whole, count);
    if (!count)
        return keep_cause(scanner, step, &cause);
    if (!is_passed_over) {
        *scanner->run = (struct hr_run){.chunk = scan->input.chunk.buffer,
                                        .first_place = scan->place,
                                        .count = count,
                                        .anchor = whole.data + format->leading_bytes,
                                        .offset = whole.offset};
        hr_run_skip_gap(scanner->run, scan->records);
    }
    scan->place += count;
    return HR_POLL_MOVED;
}

/* Get as far as the bytes at hand allow. HR_POLL_DONE means that the shard has ended. */
static enum hr_poll scan_view(struct hr_scanner *scanner)
{
    enum hr_poll step = HR_POLL_DONE;
    while (step == HR_POLL_DONE && scanner->phase != ENDED) {
        struct hr_view view = hr_input_view(&scanner->scan.input);
        if (view.size >= scanner->scan.wanted_bytes || view.ends)
            scanner->scan.wanted_bytes = 0;
        if (scanner->scan.wanted_bytes)
            step = HR_POLL_STARVED;
        else if (scanner->phase == TAKING)
            step = take(scanner, view);
        else if (scanner->phase == DETECTING)
            step = detect(scanner, &view);
        else if (scanner->phase == LOADING)
            step = load(scanner, &view);
        else
            step = recover(scanner, view);
    }
    return step;
}

/* The caller is likely to start another shard next, so reads must finish first. */
static enum hr_scan_result conclude(struct hr_scanner *scanner, enum hr_scan_result result,
                                    struct hr_error *error)
{
    if (hr_scanner_busy(scanner))
        return HR_SCAN_WAITING;
    if (result == HR_SCAN_FAILED) {
        hr_error_copy(error, &scanner->scan.input.error);
    } else {
        hr_input_drop_buffers(&scanner->scan.input);
        leave_shard(scanner);
    }
    return result;
}

enum hr_scan_result hr_scanner_next(struct hr_scanner *scanner, struct hr_reader *reader,
                                    enum hr_need need, struct hr_record *records, uint32_t capacity,
                                    struct hr_run *run, struct hr_error *error)
{
    struct hr_scan *scan = &scanner->scan;
    struct hr_input *input = &scan->input;
    scan->reader = reader;
    scan->need = need;
    scan->records = records;
    scan->capacity = capacity;
    scanner->run = run;
    scanner->error = error;
    *run = (struct hr_run){.first_place = hr_max(scan->place, scan->first_place)};

    enum hr_poll step = scan_view(scanner);
    if (step == HR_POLL_STARVED) {
        step = scan->wanted_bytes ? hr_input_extend(input, reader, need, scan->wanted_bytes)
                                  : hr_sidecar_load(&scanner->sidecar, reader, input->config.memory,
                                                    need, &input->error);
        if (step == HR_POLL_MOVED)
            step = scan_view(scanner);
    }
    switch (step) {
    case HR_POLL_DONE:
        return conclude(scanner, HR_SCAN_END, error);
    case HR_POLL_FAILED:
        return conclude(scanner, HR_SCAN_FAILED, error);
    case HR_POLL_WAITING:
        return HR_SCAN_WAITING;
    case HR_POLL_NO_ROOM:
        return HR_SCAN_NO_ROOM;
    case HR_POLL_DAMAGE:
        return HR_SCAN_DAMAGE;
    default:
        return HR_SCAN_RECORDS;
    }
}

/* ---- For callers that can sleep ---- */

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
    const struct hr_input *input = &scanner->scan.input;
    struct hr_memory_usage usage = hr_memory_usage(input->config.memory);
    hr_error_set(error, HR_LIMIT,
                 "reading it needs %s more, but memory_limit is %s; raise that option",
                 hr_format_size(usage.refused_bytes).text, hr_format_size(usage.limit_bytes).text);
    hr_error_locate(error, input->shard->path, (int64_t)scanner->scan.place,
                    (int64_t)input->offset);
    return HR_SCAN_FAILED;
}

enum hr_scan_result hr_scanner_detect(struct hr_scanner *scanner, const struct hr_shard *shard,
                                      struct hr_reader *reader, struct hr_error *error)
{
    struct hr_record none;
    struct hr_run run;
    enum hr_scan_result result = HR_SCAN_RECORDS;
    hr_scanner_start(scanner, shard, 0);
    while (result == HR_SCAN_RECORDS && scanner->phase == DETECTING)
        result = hr_scanner_wait_next(scanner, reader, &none, 0, &run, error);
    hr_scanner_settle(scanner, reader);
    return result;
}

void hr_scanner_settle(struct hr_scanner *scanner, struct hr_reader *reader)
{
    while (hr_scanner_busy(scanner))
        hr_reader_wait(reader);
}

/* ---- Steering and asking ---- */

void hr_scanner_aim(struct hr_scanner *scanner, uint64_t stored_end)
{
    scanner->scan.input.goal_offset = stored_end + HR_RECORD_SLACK_BYTES;
}

void hr_scanner_on_frame(struct hr_scanner *scanner,
                         void (*on_frame)(void *context, struct hr_frame frame), void *context)
{
    scanner->scan.input.config.on_frame = on_frame;
    scanner->scan.input.config.context = context;
}

void hr_scanner_on_taken(struct hr_scanner *scanner,
                         void (*on_taken)(void *context, const struct hr_taken *taken),
                         void *context)
{
    scanner->on_taken = on_taken;
    scanner->taken_context = context;
}

bool hr_scanner_next_offset(const struct hr_scanner *scanner, uint64_t *offset)
{
    *offset = scanner->scan.input.offset;
    return scanner->phase == TAKING;
}

uint64_t hr_scanner_bytes_past_end(const struct hr_scanner *scanner)
{
    return hr_input_bytes_past_end(&scanner->scan.input);
}

void hr_scanner_follow(struct hr_scanner *scanner, const struct hr_scanner *before,
                       struct hr_reader *reader)
{
    hr_input_follow(&scanner->scan.input, &before->scan.input, reader);
}

const struct hr_format *hr_scanner_shown_format(const struct hr_scanner *scanner)
{
    return scanner->shown;
}

const char *hr_scanner_compression(const struct hr_scanner *scanner)
{
    if (!scanner->scan.input.identified)
        return NULL;
    return scanner->scan.input.codec ? scanner->scan.input.codec->name : "none";
}

struct hr_shard_kind hr_scanner_kind(const struct hr_scanner *scanner)
{
    const struct hr_input *input = &scanner->scan.input;
    return (struct hr_shard_kind){scanner->format, input->codec, input->decoder_bytes,
                                  scanner->scan.framing};
}

uint64_t hr_scanner_estimate_bytes(const struct hr_scanner *scanner)
{
    const struct hr_input *input = &scanner->scan.input;
    uint64_t consumed = hr_input_consumed_bytes(input);
    if (!input->codec || !consumed)
        return input->shard->size_bytes;
    return (uint64_t)((double)input->end_offset / (double)consumed *
                      (double)input->shard->size_bytes);
}

uint64_t hr_scanner_decoded_bytes(const struct hr_scanner *scanner)
{
    const struct hr_input *input = &scanner->scan.input;
    return input->codec ? input->end_offset : input->shard->size_bytes;
}

uint64_t hr_scanner_tokens_left_over(const struct hr_scanner *scanner)
{
    if (scanner->has_met_damage)
        return 0;
    return hr_framing_tokens_left_over(&scanner->scan.framing, hr_scanner_decoded_bytes(scanner));
}
