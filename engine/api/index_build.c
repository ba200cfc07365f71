/* Indexing with no pipeline. */
#include "base/error.h"
#include "engine/options/launcher.h"
#include "engine/source/sources.h"
#include "engine/source/upkeep.h"
#include "io/input/input.h"

enum hr_status hr_index_build(const struct hr_options *options, struct hr_error *error)
{
    if (!options)
        return hr_fail(error, HR_INVALID, "the options are NULL");
    struct hr_reader_choice choice;
    struct hr_memory *memory;
    enum hr_status status = hr_reader_choose(options->io_engine, &choice, error);
    if (status == HR_OK)
        status = hr_memory_create(hr_rank_memory_bytes(options), options->direct, &memory, error);
    if (status != HR_OK)
        return status;
    struct hr_reader_config reading = {.kind = choice.kind,
                                       .direct = options->direct,
                                       .depth = HR_INPUT_FILE_READS,
                                       .descriptors_max = 1,
                                       .may_fall_back = strcmp(options->io_engine, "auto") == 0};
    /* An index serves whichever of the files are read later. The copy borrows every string. */
    struct hr_options whole = *options;
    whole.include_held_out = true;
    struct hr_sources sources;
    status = hr_sources_create(&sources, &whole, error);
    if (status == HR_OK)
        status = hr_sources_open(&sources, memory, &reading, NULL, error);
    uint64_t rank = 0;
    uint64_t ranks = 1;
    if (status == HR_OK)
        status = hr_find_rank(options, &rank, &ranks, error);
    for (size_t i = 0; status == HR_OK && i < sources.count; i++)
        status = hr_source_index_share(&sources.items[i], rank, ranks, error);
    if (status == HR_OK)
        hr_sources_bound_index_folder(sources.items, sources.count);
    hr_sources_close(&sources);
    hr_memory_close(memory);
    return status;
}
