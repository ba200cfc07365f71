/* Counting records and their tokens, from the cells that a build has measured anyway. */
#include "ops/build/build.h"

/* A record of a token file is nothing but tokens. Any other has none without a shape that varies.
 */
static uint64_t stored_tokens(struct hr_record record)
{
    if (record.kind < HR_RECORD_TOKENS)
        return 0;
    return record.size / hr_type_size(hr_record_token_type(record));
}

/* cell is the counted feature's, if there is one. A packed record counts with its first extract. */
static inline void add_record(const struct hr_builder *builder, struct hr_record record,
                              const struct hr_cell *cell, const struct hr_extract *extract,
                              struct hr_tally *tally)
{
    if (extract)
        tally->tokens += extract->count;
    else if (builder->counted)
        tally->tokens += hr_cell_first_length(builder->counted->spec, cell);
    else
        tally->tokens += stored_tokens(record);
    if (extract && extract->first > 0)
        return;
    tally->records++;
    tally->tokens_truncated += builder->counted ? cell->truncated : 0;
    if (builder->counted && record.kind == HR_RECORD_PREPARED)
        tally->tokens_truncated += cell->field.truncated;
}

static inline void add_row(const struct build *build, size_t row, struct hr_tally *tally)
{
    const struct hr_builder *builder = build->builder;
    if (build->states[row] == ROW_GOOD)
        add_record(builder, build->records[row],
                   builder->counted ? cell_at(build, builder->counted, row) : NULL,
                   builder->packs ? &build->hooks->packed->extracts[row] : NULL, tally);
}

/* The records of one tally all have one format. */
static bool has_tokens(const struct build *build)
{
    size_t row = first_good_row(build);
    return build->builder->counted ||
           (row < build->rows && build->records[row].kind >= HR_RECORD_TOKENS);
}

void hr_tally_rows(const struct build *build)
{
    const struct hr_build_hooks *hooks = build->hooks;
    if (hooks->tally_numbers) {
        for (size_t row = 0; row < build->rows; row++)
            add_row(build, row, &hooks->tallies[hooks->tally_numbers[row]]);
    } else if (has_tokens(build)) {
        /* A copy can stay in registers. */
        struct hr_tally sum = *hooks->tallies;
        for (size_t row = 0; row < build->rows; row++)
            add_row(build, row, &sum);
        *hooks->tallies = sum;
    } else {
        hooks->tallies->records += build->built->records;
    }
}

static bool measure_counted(struct hr_builder *builder, struct hr_record record,
                            struct hr_cell *cell)
{
    if (!builder->counted || builder->fields || !hr_finder_open(&builder->finder, record))
        return false;
    hr_finder_get(&builder->finder, (size_t)(builder->counted - builder->features), &cell->field);
    return hr_cell_measure(&builder->item_scratch, builder->counted->spec, cell, NULL);
}

void hr_builder_tally(struct hr_builder *builder, struct hr_record record,
                      const struct hr_extract *extract, struct hr_tally *tally)
{
    struct hr_cell cell;
    if ((extract && extract->first > 0) || !measure_counted(builder, record, &cell))
        cell = (struct hr_cell){0};
    add_record(builder, record, &cell, extract, tally);
}
