#include "io/write/convert/copier.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "io/codec/transcoder.h"

enum { RUN_RECORDS_MAX = 1024 };

enum hr_status hr_copier_open(struct hr_copier *copier, const struct hr_copy_config *config,
                              struct hr_io_counters *counters, struct hr_error *error)
{
    copier->config = config;
    copier->format = config->scan.usual ? config->scan.usual : hr_format_fallback();
    copier->rewriter = hr_rewriter_of(copier->format);
    copier->draft.memory = config->scan.memory;
    enum hr_status status = hr_reader_open(&config->reading, counters, &copier->reader, error);
    return status == HR_OK ? hr_scanner_create(&config->scan, &copier->scanner, error) : status;
}

void hr_copier_close(struct hr_copier *copier)
{
    hr_reader_close(copier->reader);
    hr_scanner_destroy(copier->scanner);
    hr_draft_clear(&copier->draft);
    hr_buffer_release(copier->draft.csv_start);
}

/* ---- Pieces ---- */

static void put(struct hr_copier *copier, const struct hr_taken *taken, const uint8_t *start,
                const uint8_t *end, const struct hr_record *record)
{
    struct hr_input_piece piece = {.bytes = {start, (size_t)(end - start)},
                                   .record = record,
                                   .offset = taken->offset + (uint64_t)(start - taken->bytes.data),
                                   .starts_input = copier->is_at_input_start};
    copier->is_at_input_start = false;
    if (copier->failure.status == HR_OK)
        copier->failure.status = copier->rewriter->put(&copier->draft, &piece, &copier->failure);
}

/* Cut what the scanner took into pieces, at the start of each record's framing. */
static void put_pieces(void *context, const struct hr_taken *taken)
{
    struct hr_copier *copier = context;
    copier->draft.kind = hr_scanner_kind(copier->scanner);
    copier->result.replaced_links |= taken->is_assembled;
    const uint8_t *end = taken->bytes.data + taken->bytes.size;
    const uint8_t *start = taken->bytes.data;
    for (uint32_t i = 0; i <= taken->count; i++) {
        const uint8_t *next =
            i < taken->count ? taken->records[i].data - copier->format->leading_bytes : end;
        if (i > 0 || next > start)
            put(copier, taken, start, next, i > 0 ? &taken->records[i - 1] : NULL);
        start = next;
    }
}

/* ---- Inputs ---- */

static bool is_stopped(const struct hr_copier *copier)
{
    return atomic_load_explicit(copier->config->stop, memory_order_relaxed);
}

/* HR_OK if the damage, which error describes, may be left out. */
static enum hr_status judge_damage(const struct hr_copier *copier, struct hr_error *error)
{
    const struct hr_copy_config *config = copier->config;
    if (!config->skips_damage)
        return error->status;
    if (copier->format->holds_tokens) {
        hr_error_append(error, "; a token file would not agree with its header or index if a part "
                               "were skipped, so add --output-format tfrecord to save the rest");
        return error->status;
    }
    if (copier->skipped < config->skip_limit)
        return HR_OK;
    hr_error_append(error,
                    "; stopping, because more than skip_limit=%" PRIu64
                    " records of one input would be skipped",
                    config->skip_limit);
    return error->status;
}

enum hr_status hr_copier_check(struct hr_copier *copier, const struct hr_shard *input,
                               struct hr_error *error)
{
    hr_scanner_on_taken(copier->scanner, NULL, NULL);
    copier->skipped = 0;
    enum hr_scan_result result = hr_scanner_detect(copier->scanner, input, copier->reader, error);
    if (result == HR_SCAN_DAMAGE)
        return judge_damage(copier, error);
    if (result == HR_SCAN_FAILED)
        return error->status;
    const struct hr_format *format = hr_scanner_kind(copier->scanner).format;
    if (format == copier->format)
        return HR_OK;
    hr_error_set(error, HR_MISMATCH,
                 "it is %s %s file, but the first and the largest inputs show no format; leave "
                 "those out, or set format",
                 hr_format_article(format), format->title);
    hr_error_locate(error, input->path, -1, -1);
    return HR_MISMATCH;
}

void hr_copier_start_input(struct hr_copier *copier, const struct hr_shard *input)
{
    hr_scanner_on_taken(copier->scanner, put_pieces, copier);
    hr_scanner_start(copier->scanner, input, 0);
    copier->draft.input = input;
    copier->draft.input_has_ended = false;
    copier->is_at_input_start = true;
    copier->skipped = 0;
}

static void end_input(struct hr_copier *copier)
{
    struct hr_shard_kind kind = copier->draft.kind = hr_scanner_kind(copier->scanner);
    copier->draft.input_has_ended = true;
    copier->result.made_utf8 |= kind.codec == &hr_codec_utf16 || kind.codec == &hr_codec_utf32;
    copier->result.made_c_order |= (kind.framing.layout & HR_LAYOUT_FORTRAN) != 0;
    copier->result.has_uncut_tokens |= kind.framing.cut == HR_CUT_ASSUMED_ROWS;
}

static enum hr_status skip(struct hr_copier *copier, struct hr_error *damage)
{
    enum hr_status status = judge_damage(copier, damage);
    copier->skipped++;
    if (status == HR_OK && copier->draft.shard.output)
        copier->config->on_skipped(copier->config->context, damage);
    return status;
}

enum hr_status hr_copier_copy(struct hr_copier *copier, uint64_t count, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    while (status == HR_OK && count && !copier->draft.input_has_ended) {
        if (is_stopped(copier))
            return hr_fail(error, HR_CANCELLED, "converting was cancelled");
        struct hr_record records[RUN_RECORDS_MAX];
        struct hr_run run;
        enum hr_scan_result result =
            hr_scanner_wait_next(copier->scanner, copier->reader, records,
                                 (uint32_t)hr_min(count, RUN_RECORDS_MAX), &run, error);
        if (copier->failure.status != HR_OK)
            return hr_error_copy(error, &copier->failure);
        if (result == HR_SCAN_RECORDS) {
            count -= run.count;
            copier->records += run.count;
        } else if (result == HR_SCAN_DAMAGE) {
            status = skip(copier, error);
        } else if (result == HR_SCAN_END) {
            end_input(copier);
        } else {
            status = error->status;
        }
    }
    return status;
}

/* ---- New shards ---- */

enum hr_status hr_copier_start_shard(struct hr_copier *copier, const char *path,
                                     struct hr_error *error)
{
    hr_draft_clear(&copier->draft);
    copier->records = 0;
    if (!path)
        return HR_OK;
    return hr_output_open(path, copier->config->compression, &copier->draft.shard.output, error);
}

enum hr_status hr_copier_finish_shard(struct hr_copier *copier, struct hr_error *error)
{
    struct hr_draft *draft = &copier->draft;
    enum hr_status status =
        copier->rewriter->finish ? copier->rewriter->finish(draft, error) : HR_OK;
    if (status != HR_OK || !draft->shard.output)
        return status;
    status = hr_output_commit(draft->shard.output, error);
    if (status == HR_OK && draft->kind.framing.cut != HR_CUT_ASSUMED_ROWS)
        copier->result.records += copier->records;
    return status;
}
