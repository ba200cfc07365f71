/* The pages of one column chunk, in turn: fetched, checked and decompressed. One is held at a time.
 */
#ifndef HR_IO_PARQUET_PAGES_H
#define HR_IO_PARQUET_PAGES_H

#include "io/parquet/values.h"

struct hr_page_header {
    int64_t type, decompressed_bytes, stored_bytes, checksum;
    bool has_checksum;
    int64_t entries, encoding;
    int64_t definition_encoding, repetition_encoding; /* In version 1. */
    int64_t definition_bytes, repetition_bytes;       /* In version 2, as is the next. */
    int64_t is_compressed;
    uint64_t body_offset;
};

/* Zeroed, it is ready to be started. */
struct hr_parquet_pages {
    /* Of the data page that has been loaded. */
    uint32_t entry_count;
    const uint8_t *repetitions; /* NULL outside lists. */
    const uint8_t *definitions; /* NULL if every entry has a value. */
    struct hr_parquet_values values;

    /* The rest is its own. */
    struct hr_parquet_chunk chunk;
    uint64_t offset; /* Of the next header. */
    struct hr_page_header header;
    bool has_header;
    uint64_t header_bytes_wanted;
    bool has_dictionary;
    struct hr_fetch fetch;
    struct hr_buffer *body, *levels, *plain, *dictionary_body, *dictionary_items;
};

/* Give back all memory, and turn to a chunk. leaf is borrowed. It must not be fetching. */
void hr_parquet_pages_start(struct hr_parquet_pages *pages, const struct hr_parquet_leaf *leaf,
                            struct hr_parquet_chunk chunk);

void hr_parquet_pages_close(struct hr_parquet_pages *pages);

static inline struct hr_table_levels hr_parquet_levels_at(const struct hr_parquet_pages *pages,
                                                          uint32_t entry)
{
    return (struct hr_table_levels){pages->repetitions ? pages->repetitions[entry] : 0,
                                    pages->definitions
                                        ? pages->definitions[entry]
                                        : (uint8_t)pages->values.leaf->defined_level};
}

/* Whether no page is left. */
static inline bool hr_parquet_pages_ended(const struct hr_parquet_pages *pages)
{
    return !pages->chunk.trouble && pages->offset - pages->chunk.offset >= pages->chunk.size;
}

/*
 * Get the header of the next data page. On the way it loads the dictionary, with HR_POLL_MOVED.
 * After HR_POLL_DAMAGE no later page can be found.
 */
enum hr_poll hr_parquet_find_page(struct hr_parquet_pages *pages, const struct hr_table_call *call);

/* Move past the page that was found. */
void hr_parquet_pass_page(struct hr_parquet_pages *pages);

/* Load that page. With HR_POLL_DONE or HR_POLL_DAMAGE, it has then been passed. */
enum hr_poll hr_parquet_load_page(struct hr_parquet_pages *pages, const struct hr_table_call *call);

#endif
