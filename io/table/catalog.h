/*
 * The keys that are wanted of a source's tables, and a layout of rows for each schema that its
 * shards turn out to have. Any thread may use it.
 */
#ifndef HR_IO_TABLE_CATALOG_H
#define HR_IO_TABLE_CATALOG_H

#include "base/table_row.h"

#define HR_TABLE_COLUMNS_MAX 100000

struct hr_catalog;

enum hr_table_use {
    HR_TABLE_KEYS, /* Rows hold the columns that have been asked for by hr_catalog_want(). */
    HR_TABLE_ALL,  /* Rows hold every column that can be read. */
    HR_TABLE_JSON  /* Likewise, and each is then written as a line of JSON. */
};

/* NULL if there is no memory. */
struct hr_catalog *hr_catalog_create(enum hr_table_use use);

/* Before the first layout. The key is copied. False if there is no memory. */
HR_MUST_CHECK bool hr_catalog_want(struct hr_catalog *catalog, struct hr_bytes key);

/*
 * The same for a map. Rows get every column under the key, or all if its data is NULL, with the
 * levels that show how they nest.
 */
HR_MUST_CHECK bool hr_catalog_show(struct hr_catalog *catalog, struct hr_bytes key);

enum hr_table_use hr_catalog_use(const struct hr_catalog *catalog);

/* Whether some key has been named, and not all are shown. */
bool hr_catalog_has_keys(const struct hr_catalog *catalog);

/* Of the keys that are wanted, in any order. */
uint64_t hr_catalog_keys_digest(const struct hr_catalog *catalog);

/* Whether a column of that name has been asked for. */
bool hr_catalog_has_key(const struct hr_catalog *catalog, struct hr_bytes name);

/* Whether rows are to hold a column of that name. */
bool hr_catalog_wants(const struct hr_catalog *catalog, struct hr_bytes name);

/*
 * The layout for these columns, which are copied. Equal columns give the same address, which lasts
 * as long as the catalog. It takes a lock, so keep the result. NULL if there is no memory.
 */
const struct hr_table_layout *hr_catalog_layout(struct hr_catalog *catalog,
                                                const struct hr_table_column *columns,
                                                uint32_t count);

/* The size of the footers that have been read lately. Both calls accept a NULL catalog. */
uint64_t hr_catalog_footer_bytes(const struct hr_catalog *catalog);
void hr_catalog_note_footer(struct hr_catalog *catalog, uint64_t size);

/* Accepts NULL. */
void hr_catalog_destroy(struct hr_catalog *catalog);

#endif
