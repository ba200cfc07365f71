#include "io/scan/scanner.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/scan/scanner_state.h"

#define CHUNK_BYTES_MIN (8 * HR_KIB)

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

size_t hr_scanner_bytes(void)
{
    return sizeof(struct hr_scanner);
}

bool hr_scanner_busy(const struct hr_scanner *scanner)
{
    return hr_fetch_busy(&scanner->input.fetch) || hr_sidecar_busy(&scanner->sidecar) ||
           hr_tar_links_busy(&scanner->links);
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
    scanner->in_oversized = scanner->has_sought = false;
    hr_scanner_leave_archive(scanner);
}

void hr_scanner_seek(struct hr_scanner *scanner, const struct hr_shard_kind *kind,
                     struct hr_frame frame, uint64_t offset)
{
    hr_input_seek(&scanner->input, kind, frame);
    scanner->phase = SKIPPING;
    scanner->choice = (struct hr_format_choice){.format = kind->format, .framing = kind->framing};
    scanner->place = scanner->first_place;
    scanner->resume_offset = offset;
    scanner->has_sought = true;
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

uint64_t hr_scanner_bytes_past_end(const struct hr_scanner *scanner)
{
    return hr_input_bytes_past_end(&scanner->input);
}

void hr_scanner_follow(struct hr_scanner *scanner, const struct hr_scanner *before,
                       struct hr_reader *reader)
{
    hr_input_follow(&scanner->input, &before->input, reader);
}

void hr_scanner_stop(struct hr_scanner *scanner)
{
    hr_input_stop(&scanner->input);
    hr_scanner_leave_archive(scanner);
    hr_sidecar_start(&scanner->sidecar, NULL);
    scanner->phase = ENDED;
}

void hr_scanner_destroy(struct hr_scanner *scanner)
{
    if (!scanner)
        return;
    hr_scanner_stop(scanner);
    hr_tar_links_free(&scanner->links);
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
