#include "io/table/catalog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"

/* One allocation: this, the columns, their nodes, the numbers of those read, and their texts. */
struct entry {
    struct hr_table_layout layout;
    uint64_t digest;
    struct entry *next;
    struct hr_table_column columns[];
};

struct key {
    struct hr_bytes name;
    bool is_shown;
};

struct hr_catalog {
    enum hr_table_use use;
    bool shows_all;
    struct key *keys;
    size_t key_count;

    pthread_mutex_t lock; /* It guards the list. */
    struct entry *entries;

    _Atomic uint64_t footer_bytes; /* Relaxed: it steers the speed, and guards no data. */
};

struct hr_catalog *hr_catalog_create(enum hr_table_use use)
{
    struct hr_catalog *catalog = malloc(sizeof *catalog);
    if (catalog)
        *catalog = (struct hr_catalog){.use = use, .lock = PTHREAD_MUTEX_INITIALIZER};
    return catalog;
}

static bool add_key(struct hr_catalog *catalog, struct hr_bytes key, bool is_shown)
{
    struct key *keys = reallocarray(catalog->keys, catalog->key_count + 1, sizeof *keys);
    if (!keys)
        return false;
    catalog->keys = keys;
    uint8_t *copy = malloc(key.size + 1);
    if (copy)
        keys[catalog->key_count++] =
            (struct key){{memcpy(copy, key.data, key.size), key.size}, is_shown};
    return copy != NULL;
}

bool hr_catalog_want(struct hr_catalog *catalog, struct hr_bytes key)
{
    return add_key(catalog, key, false);
}

bool hr_catalog_show(struct hr_catalog *catalog, struct hr_bytes key)
{
    catalog->shows_all |= !key.data;
    catalog->use = catalog->shows_all ? HR_TABLE_ALL : HR_TABLE_KEYS;
    return !key.data || add_key(catalog, key, true);
}

enum hr_table_use hr_catalog_use(const struct hr_catalog *catalog)
{
    return catalog->use;
}

bool hr_catalog_has_keys(const struct hr_catalog *catalog)
{
    return catalog->key_count > 0 && !catalog->shows_all;
}

uint64_t hr_catalog_keys_digest(const struct hr_catalog *catalog)
{
    uint64_t digest = catalog->shows_all;
    for (const struct key *key = catalog->keys; key < catalog->keys + catalog->key_count; key++)
        digest += hr_derive_bytes(key->is_shown, key->name.data, key->name.size);
    return digest;
}

static int compare_bytes(struct hr_bytes a, struct hr_bytes b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

static bool shows(const struct hr_catalog *catalog, struct hr_bytes name)
{
    bool is_shown = catalog->shows_all;
    for (size_t i = 0; !is_shown && i < catalog->key_count; i++)
        is_shown = catalog->keys[i].is_shown && hr_table_name_is_under(name, catalog->keys[i].name);
    return is_shown;
}

bool hr_catalog_has_key(const struct hr_catalog *catalog, struct hr_bytes name)
{
    bool is_wanted = shows(catalog, name);
    for (size_t i = 0; !is_wanted && i < catalog->key_count; i++)
        is_wanted = compare_bytes(catalog->keys[i].name, name) == 0;
    return is_wanted;
}

bool hr_catalog_wants(const struct hr_catalog *catalog, struct hr_bytes name)
{
    return catalog->use != HR_TABLE_KEYS || hr_catalog_has_key(catalog, name);
}

uint64_t hr_catalog_footer_bytes(const struct hr_catalog *catalog)
{
    return catalog ? atomic_load_explicit(&catalog->footer_bytes, memory_order_relaxed) : 0;
}

/* It rises at once and falls slowly, since a guess that falls short costs a second request. */
void hr_catalog_note_footer(struct hr_catalog *catalog, uint64_t size)
{
    uint64_t known = hr_catalog_footer_bytes(catalog);
    if (catalog)
        atomic_store_explicit(&catalog->footer_bytes, hr_max(size, known - known / 32),
                              memory_order_relaxed);
}

/* ---- Making a layout ---- */

/* Among columns of one name, the one that a key means comes first. */
static int compare_claims(const void *left, const void *right, void *context)
{
    const struct hr_table_column *columns = context;
    const struct hr_table_column *a = &columns[*(const uint32_t *)left];
    const struct hr_table_column *b = &columns[*(const uint32_t *)right];
    int order = compare_bytes(a->name, b->name);
    if (order == 0)
        order = a->is_field - b->is_field;
    return order ? order : a < b ? -1 : 1;
}

static void hide_namesakes(struct hr_table_column *columns, uint32_t count, uint32_t *scratch)
{
    for (uint32_t i = 0; i < count; i++)
        scratch[i] = i;
    qsort_r(scratch, count, sizeof *scratch, compare_claims, columns);
    for (uint32_t i = 1; i < count; i++)
        columns[scratch[i]].is_hidden =
            compare_bytes(columns[scratch[i]].name, columns[scratch[i - 1]].name) == 0;
}

static size_t slot_bytes(const struct hr_table_column *column)
{
    return hr_table_column_has_span(column) ? sizeof(struct hr_table_span)
                                            : hr_type_size(column->type);
}

/* The widest slots come first, so that all are aligned. */
static void place_slots(const struct hr_catalog *catalog, struct entry *entry)
{
    struct hr_table_layout *layout = &entry->layout;
    size_t offset = HR_TABLE_NULLS_OFFSET + hr_round_up(layout->read_count, 64) / 8;
    for (uint32_t i = 0; i < layout->read_count; i++) {
        struct hr_table_column *column = &entry->columns[layout->read[i]];
        if (column->node_count > 1 && shows(catalog, column->name)) {
            column->levels_slot = (uint32_t)offset;
            offset += sizeof(struct hr_table_span);
        }
    }
    for (size_t size = sizeof(uint64_t); size > 0; size /= 2) {
        for (uint32_t i = 0; i < layout->read_count; i++) {
            struct hr_table_column *column = &entry->columns[layout->read[i]];
            if (slot_bytes(column) != size)
                continue;
            column->slot = (uint32_t)offset;
            column->null_bit = i;
            offset += size;
        }
    }
    layout->fixed_bytes = (uint32_t)hr_round_up(offset, sizeof(uint64_t));
}

static size_t text_bytes(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const char *copy_text(const char *text, char **out)
{
    if (!text)
        return NULL;
    const char *copy = *out;
    *out = stpcpy(*out, text) + 1;
    return copy;
}

/* A map sees the struct a's field b beside a column named a.b, which hides it from features. */
static bool is_read(const struct hr_catalog *catalog, const struct hr_table_column *column)
{
    if (column->unreadable)
        return false;
    return column->is_hidden ? column->node_count && shows(catalog, column->name)
                             : hr_catalog_wants(catalog, column->name);
}

static struct entry *make_entry(const struct hr_catalog *catalog,
                                const struct hr_table_column *columns, uint32_t count)
{
    size_t size = sizeof(struct entry) + count * (sizeof *columns + sizeof(uint32_t));
    size_t node_count = 0;
    for (const struct hr_table_column *column = columns; column < columns + count; column++) {
        size += column->name.size + 1 + text_bytes(column->unreadable) + text_bytes(column->format);
        node_count += column->node_count;
    }
    struct entry *entry = calloc(1, size + node_count * sizeof *columns->nodes);
    if (!entry)
        return NULL;
    struct hr_table_node *nodes = (struct hr_table_node *)(entry->columns + count);
    uint32_t *read = (uint32_t *)(nodes + node_count);
    char *text = (char *)(read + count);
    for (uint32_t i = 0; i < count; i++) {
        struct hr_table_column *copy = &entry->columns[i];
        *copy = columns[i];
        copy->is_hidden = false;
        copy->slot = copy->null_bit = copy->levels_slot = 0;
        if (copy->node_count)
            copy->nodes = memcpy(nodes, copy->nodes, copy->node_count * sizeof *nodes);
        nodes += copy->node_count;
        if (copy->name.size)
            memcpy(text, copy->name.data, copy->name.size);
        copy->name.data = (const uint8_t *)text;
        text += copy->name.size + 1;
        copy->unreadable = copy_text(copy->unreadable, &text);
        copy->format = copy_text(copy->format, &text);
    }
    hide_namesakes(entry->columns, count, read);
    entry->layout = (struct hr_table_layout){entry->columns, count, .read = read};
    for (uint32_t i = 0; i < count; i++) {
        if (is_read(catalog, &entry->columns[i]))
            read[entry->layout.read_count++] = i;
    }
    place_slots(catalog, entry);
    return entry;
}

static uint64_t digest_of(const struct hr_table_column *columns, uint32_t count)
{
    uint64_t digest = count;
    for (const struct hr_table_column *column = columns; column < columns + count; column++) {
        const uint8_t facts[] = {column->type,
                                 column->declared,
                                 column->depth,
                                 column->is_field,
                                 column->is_text,
                                 column->is_untyped,
                                 column->has_decimal_comma};
        digest = hr_derive_bytes(digest, facts, sizeof facts);
        digest = hr_derive_bytes(digest, column->name.size ? column->name.data : facts,
                                 column->name.size);
        if (column->unreadable)
            digest = hr_derive_bytes(digest, column->unreadable, text_bytes(column->unreadable));
        if (column->format)
            digest = hr_derive_bytes(digest, column->format, text_bytes(column->format));
        if (column->node_count)
            digest =
                hr_derive_bytes(digest, column->nodes, column->node_count * sizeof *column->nodes);
    }
    return digest;
}

/* A digest can be forged, and a wrong layout would have rows written out of bounds. */
static bool has_shape_of(const struct entry *entry, const struct hr_table_column *columns,
                         uint32_t count)
{
    bool is_same = entry->layout.column_count == count;
    for (uint32_t i = 0; is_same && i < count; i++)
        is_same = entry->columns[i].type == columns[i].type &&
                  entry->columns[i].depth == columns[i].depth &&
                  entry->columns[i].node_count == columns[i].node_count &&
                  !entry->columns[i].unreadable == !columns[i].unreadable;
    return is_same;
}

const struct hr_table_layout *
hr_catalog_layout(struct hr_catalog *catalog, const struct hr_table_column *columns, uint32_t count)
{
    uint64_t digest = digest_of(columns, count);
    pthread_mutex_lock(&catalog->lock);
    struct entry *entry = catalog->entries;
    while (entry && !(entry->digest == digest && has_shape_of(entry, columns, count)))
        entry = entry->next;
    if (!entry && (entry = make_entry(catalog, columns, count))) {
        entry->digest = digest;
        entry->next = catalog->entries;
        catalog->entries = entry;
    }
    pthread_mutex_unlock(&catalog->lock);
    return entry ? &entry->layout : NULL;
}

void hr_catalog_destroy(struct hr_catalog *catalog)
{
    if (!catalog)
        return;
    for (struct entry *next; catalog->entries; catalog->entries = next) {
        next = catalog->entries->next;
        free(catalog->entries);
    }
    for (size_t i = 0; i < catalog->key_count; i++)
        free((void *)catalog->keys[i].name.data);
    free(catalog->keys);
    pthread_mutex_destroy(&catalog->lock);
    free(catalog);
}
