/* A scanner's steps: detecting the format, taking records, and getting past bad places. */
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "io/format/tar/tar.h"
#include "io/scan/fault.h"
#include "io/scan/scanner_state.h"

/* One call's arguments. */
struct call {
    struct hr_record *records;
    uint32_t capacity;
    struct hr_run *run;
    struct hr_error *error;
    struct hr_reader *reader;
    enum hr_need need;
};

enum step {
    STEP_AGAIN,
    STEP_STARVED,
    STEP_NEEDS_SIDECAR,
    STEP_WAITING,
    STEP_NO_ROOM,
    STEP_RECORDS,
    STEP_DAMAGE,
    STEP_FAILED
};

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

/* ---- Tar archives ---- */

/* Note the key of the sample that is so many places ahead. STEP_RECORDS lets it pass. */
static enum step note_key(struct hr_scanner *scanner, const struct call *call,
                          struct hr_bytes sample, uint32_t ahead, uint64_t offset)
{
    struct hr_input *input = &scanner->input;
    struct hr_error cause;
    uint64_t place = scanner->place + ahead;
    enum hr_status status = scanner->has_sought
                                ? HR_OK
                                : hr_tar_keys_note(&scanner->keys, sample, place, offset,
                                                   input->config.memory, call->need, &cause);
    if (status == HR_OK || status == HR_LIMIT)
        return status == HR_OK ? STEP_RECORDS : STEP_NO_ROOM;
    if (status == HR_NO_MEMORY)
        (void)hr_fail_no_memory(&cause);
    hr_error_locate(&cause, input->fetch.shard->path, (int64_t)place, (int64_t)offset);
    /* A later sample fails again in its turn, after those before it have been yielded. */
    if (!ahead)
        hr_error_copy(&input->error, &cause);
    return STEP_FAILED;
}

/* Cut the samples that were taken from a view down to those that pass. */
static enum step note_keys(struct hr_scanner *scanner, const struct call *call,
                           const struct hr_view *view, uint32_t *count)
{
    for (uint32_t i = 0; i < *count; i++) {
        struct hr_bytes sample = {call->records[i].data, call->records[i].size};
        uint64_t offset = view->offset + (uint64_t)(sample.data - view->data);
        enum step step = note_key(scanner, call, sample, i, offset);
        if (step != STEP_RECORDS) {
            scanner->input.offset = offset;
            *count = i;
            return i ? STEP_RECORDS : step;
        }
    }
    return STEP_RECORDS;
}

/* The view starts with a sample that has links. One that is passed over needs no targets. */
static enum step take_linked(struct hr_scanner *scanner, struct call *call, struct hr_bytes sample)
{
    struct hr_input *input = &scanner->input;
    struct hr_tar_links *links = &scanner->links;
    struct hr_error cause;
    bool silent = scanner->place < scanner->first_place;
    links->is_vouched = scanner->has_sought && !scanner->choice.framing.has_tangled_links;
    enum hr_link_result result =
        silent ? HR_LINK_FOLLOWED
               : hr_tar_links_follow(links, input, sample.size, scanner->record_size_limit,
                                     call->reader, call->need, &cause);
    scanner->choice.framing.has_tangled_links |= links->is_tangled;
    switch (result) {
    case HR_LINK_MOVED:
        return STEP_RECORDS;
    case HR_LINK_WAITING:
        return STEP_WAITING;
    case HR_LINK_NO_ROOM:
        return STEP_NO_ROOM;
    case HR_LINK_FAILED:
        hr_error_copy(&input->error, &cause);
        return STEP_FAILED;
    case HR_LINK_BROKEN:
    case HR_LINK_OVERSIZED:
        scanner->choice.framing.linked_count++;
        hr_error_copy(call->error, &cause);
        scanner->in_oversized = result == HR_LINK_OVERSIZED;
        return report(scanner, call, SKIPPING, sample.size);
    case HR_LINK_FOLLOWED:
        break;
    }
    enum step step = note_key(scanner, call, sample, 0, input->offset);
    if (step != STEP_RECORDS)
        return step;
    if (!silent) {
        struct hr_bytes record = links->record.bytes;
        call->records[0] = (struct hr_record){record.data, record.size, HR_RECORD_SAMPLE};
        *call->run = (struct hr_run){.chunk = links->record.buffer,
                                     .first_place = scanner->place,
                                     .count = 1,
                                     .anchor = record.data,
                                     .offset = input->offset};
    }
    input->offset += sample.size;
    scanner->choice.framing.linked_count++;
    scanner->place++;
    return STEP_RECORDS;
}

/* ---- Places that are no plain records ---- */

/* The view starts with something other than a whole, good record. */
static enum step examine(struct hr_scanner *scanner, struct call *call, const struct hr_view *view,
                         bool ends)
{
    const struct hr_input *input = &scanner->input;
    struct hr_place place = scanner->choice.format->examine(view, scanner->record_size_limit);
    if (hr_tar_is_linked(&place))
        return take_linked(scanner, call, (struct hr_bytes){view->data, place.extent_bytes});
    struct hr_fault fault = {input->fetch.shard, scanner->choice.format, input->codec, view,
                             &place};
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

static enum step fail(struct hr_scanner *scanner, const struct hr_error *cause)
{
    struct hr_input *input = &scanner->input;
    hr_error_copy(&input->error, cause);
    hr_error_locate(&input->error, input->fetch.shard->path, -1, -1);
    return STEP_FAILED;
}

static enum step detect(struct hr_scanner *scanner, struct call *call, const struct hr_view *view)
{
    struct hr_input *input = &scanner->input;
    struct hr_sidecar *sidecar = &scanner->sidecar;
    const struct hr_shard *shard = input->fetch.shard;
    bool is_short = view->size < HR_FORMAT_HEAD_BYTES;
    if (is_short && !view->ends)
        return starve(scanner, HR_FORMAT_HEAD_BYTES);
    if (!hr_sidecar_learn(sidecar))
        return STEP_NEEDS_SIDECAR;
    struct hr_head head = {.bytes = {view->data, hr_min(view->size, HR_FORMAT_HEAD_BYTES)},
                           .path = shard->path,
                           .size_bytes = input->codec ? HR_UNKNOWN_END : shard->size_bytes,
                           .megatron = sidecar->is_megatron ? &sidecar->megatron : NULL,
                           .options = &scanner->options};
    if (hr_format_minds_json(&scanner->expected, &scanner->options))
        head.json = hr_json_file_judge((struct hr_bytes){view->data, view->size},
                                       view->ends && !input->damaged);
    if (head.json == HR_JSON_UNDECIDED && !view->ends)
        return starve(scanner, hr_min(2 * view->size, HR_JSON_LOOK_BYTES_MAX));
    /* Decompression failed before there was an answer, and that is the fault to report. */
    if (head.json == HR_JSON_UNDECIDED)
        head.json = HR_JSON_NONE;
    struct hr_error cause;
    enum hr_status status = hr_format_choose(&head, &scanner->expected, &scanner->choice, &cause);
    if (status == HR_OK) {
        scanner->phase = scanner->choice.framing.layout & HR_LAYOUT_FORTRAN ? TRANSPOSING : TAKING;
        return STEP_AGAIN;
    }
    if (is_short && input->damaged)
        return end(scanner, call);
    if (status != HR_DAMAGED)
        return fail(scanner, &cause);
    hr_error_copy(call->error, &cause);
    return report(scanner, call, ENDED, 0);
}

static enum step transpose(struct hr_scanner *scanner, struct call *call,
                           const struct hr_view *view)
{
    const struct hr_input *input = &scanner->input;
    uint64_t size = scanner->choice.framing.end_offset;
    /* Whoever wants no record only asks for the format. */
    if (!call->capacity)
        return STEP_RECORDS;
    if (view->size < size && view->ends && input->damaged)
        return end(scanner, call);
    if (input->codec ? view->size < size && view->ends : input->fetch.shard->size_bytes < size) {
        hr_error_set(call->error, HR_DAMAGED,
                     "it is a NumPy array in Fortran order that is cut short, so none of its rows "
                     "is whole; fetch it again");
        return report(scanner, call, ENDED, 0);
    }
    struct hr_error cause;
    if (hr_scanner_admit_fortran(scanner, &cause) != HR_OK)
        return fail(scanner, &cause);
    if (view->size < size)
        return starve(scanner, size);
    enum hr_status status = hr_scanner_transpose(scanner, call->need);
    if (status == HR_LIMIT)
        return STEP_NO_ROOM;
    if (status != HR_OK) {
        (void)hr_fail_no_memory(&cause);
        return fail(scanner, &cause);
    }
    scanner->phase = TAKING;
    return STEP_AGAIN;
}

static enum step take(struct hr_scanner *scanner, struct call *call, struct hr_view whole)
{
    struct hr_input *input = &scanner->input;
    const struct hr_format *format = scanner->choice.format;
    struct hr_view view = format_view(scanner, whole);
    if (view.framing->cut == HR_CUT_LISTED &&
        !hr_sidecar_lengths(&scanner->sidecar, view.framing, scanner->place, &view.lengths))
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
    enum step step =
        format == &hr_format_tar ? note_keys(scanner, call, &whole, &count) : STEP_RECORDS;
    if (step != STEP_RECORDS)
        return step;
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
        else if (scanner->phase == TRANSPOSING)
            step = transpose(scanner, call, &view);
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
        hr_scanner_leave_archive(scanner);
        hr_sidecar_start(&scanner->sidecar, NULL);
    }
    return result;
}

enum hr_scan_result hr_scanner_next(struct hr_scanner *scanner, struct hr_reader *reader,
                                    enum hr_need need, struct hr_record *records, uint32_t capacity,
                                    struct hr_run *run, struct hr_error *error)
{
    struct hr_io_counters *counters = hr_reader_counters(reader);
    struct call call = {records, capacity, run, error, reader, need};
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
    if (step == STEP_WAITING || step == STEP_NO_ROOM)
        return step == STEP_WAITING ? HR_SCAN_WAITING : HR_SCAN_NO_ROOM;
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
