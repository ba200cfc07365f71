/* A column's dictionary, decoded. It is kept for as long as the batches that follow share it. */
#ifndef HR_IO_ARROW_DICTIONARY_H
#define HR_IO_ARROW_DICTIONARY_H

#include "io/arrow/rows.h"

/* What a record batch needs of it. */
struct hr_arrow_dictionary_request {
    const struct hr_table_column *column;
    int64_t id;
    const struct hr_arrow_array *arrays; /* Those after the indexes. */
    uint32_t array_count;
    const struct hr_arrow_piece *pieces; /* Of this dictionary and others. */
    uint32_t piece_count;
};

/* Zeroed, it is empty. */
struct hr_arrow_dictionary {
    struct hr_arrow_entries entries;
    struct hr_buffer *items;
    struct hr_buffer *is_null;
    struct hr_buffer *text;
    uint64_t text_bytes;
    bool has_nulls;

    /* What has been decoded: so many pieces of that shard, which start with the one at that offset.
     */
    const struct hr_shard *shard;
    uint64_t first_offset;
    uint32_t piece_count;

    /* The piece that is being decoded. */
    enum { HR_ARROW_PIECE_UNREAD, HR_ARROW_PIECE_LOCATED, HR_ARROW_PIECE_LOADED } stage;
    uint64_t next_row;
    struct hr_fetch metadata;
    struct hr_arrow_rows rows;
};

/* Make entries what the request says. Ask again until it is done, or stop it. */
enum hr_poll hr_arrow_dictionary_load(struct hr_arrow_dictionary *dictionary,
                                      const struct hr_table_call *call,
                                      const struct hr_arrow_dictionary_request *request);

/* Give up any load that is under way. It must not be busy. */
void hr_arrow_dictionary_stop(struct hr_arrow_dictionary *dictionary);

bool hr_arrow_dictionary_busy(const struct hr_arrow_dictionary *dictionary);

void hr_arrow_dictionary_close(struct hr_arrow_dictionary *dictionary);

#endif
