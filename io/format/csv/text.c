#include "io/format/csv/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"

#define HIGH_BITS 0x8080808080808080U

enum { NUMBERED_NAME_BYTES = sizeof "column_4294967295" };

/* ---- Encodings ---- */

bool hr_csv_decoder_open(struct hr_csv_decoder *decoder, const char *encoding)
{
    *decoder = (struct hr_csv_decoder){0};
    if (!encoding || strcasecmp(encoding, "utf-8") == 0 || strcasecmp(encoding, "utf8") == 0)
        return true;
    decoder->takes_any_bytes = strcmp(encoding, "bytes") == 0;
    if (decoder->takes_any_bytes)
        return true;
    /* Python's usual name for it is not among iconv's. */
    decoder->converter = iconv_open("UTF-8", strcasecmp(encoding, "latin-1") ? encoding : "latin1");
    decoder->converts = (intptr_t)decoder->converter != -1;
    return decoder->converts;
}

void hr_csv_decoder_close(struct hr_csv_decoder *decoder)
{
    if (decoder->converts)
        iconv_close(decoder->converter);
    decoder->converts = false;
}

static bool convert(const struct hr_csv_decoder *decoder, struct hr_bytes *text, uint8_t *room)
{
    char *in = (char *)text->data;
    char *out = (char *)room;
    size_t in_left = text->size;
    size_t out_left = HR_CSV_GROWTH_MAX * text->size;
    bool is_sound = iconv(decoder->converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    /* Some encodings hold a letter back, in case an accent follows. */
    is_sound &= iconv(decoder->converter, NULL, NULL, &out, &out_left) != (size_t)-1;
    *text = (struct hr_bytes){room, (size_t)((uint8_t *)out - room)};
    return is_sound;
}

enum hr_status hr_csv_encoding_check(const char *encoding, struct hr_error *error)
{
    static const char ascii[] = "a1\t;,|\"+\r\n";
    struct hr_csv_decoder decoder;
    /* iconv reads the locale for an empty name, and drops bad bytes if told so after a slash. */
    if (!*encoding || strchr(encoding, '/') || !hr_csv_decoder_open(&decoder, encoding))
        return hr_fail(error, HR_INVALID,
                       "unknown encoding \"%s\"; choose utf-8, bytes, or one that `iconv -l` "
                       "lists, such as windows-1252",
                       encoding);
    uint8_t room[HR_CSV_GROWTH_MAX * sizeof ascii];
    struct hr_bytes text = {(const uint8_t *)ascii, strlen(ascii)};
    bool extends_ascii = (!decoder.converts || convert(&decoder, &text, room)) &&
                         text.size == strlen(ascii) && memcmp(text.data, ascii, text.size) == 0;
    hr_csv_decoder_close(&decoder);
    if (extends_ascii)
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "%s does not extend ASCII; UTF-16 and UTF-32 are known by their byte order "
                   "mark and need no option, and any other such file must be converted",
                   encoding);
}

/* ---- Cells ---- */

bool hr_csv_is_ascii(struct hr_bytes text)
{
    uint64_t bits = 0;
    size_t at = 0;
    for (; at + sizeof bits <= text.size; at += sizeof bits)
        bits |= hr_load64(text.data + at);
    bits |= hr_load64(text.data + at) & (((uint64_t)1 << 8 * (text.size - at)) - 1);
    return !(bits & HIGH_BITS);
}

/* Only the pattern of leading and continuation bytes, which other encodings seldom keep to. */
static bool is_utf8(struct hr_bytes text)
{
    for (size_t at = 0; at < text.size;) {
        if (at + sizeof(uint64_t) <= text.size && !(hr_load64(text.data + at) & HIGH_BITS)) {
            at += sizeof(uint64_t);
            continue;
        }
        uint8_t lead = text.data[at++];
        if (lead < 0x80)
            continue;
        size_t end = at + 1 + (lead >= 0xe0) + (lead >= 0xf0);
        if (lead < 0xc2 || lead > 0xf4 || end > text.size)
            return false;
        for (; at < end; at++) {
            if ((text.data[at] & 0xc0) != 0x80)
                return false;
        }
    }
    return true;
}

/* room may be where the text is. */
static struct hr_bytes unescape(struct hr_bytes text, uint8_t *room)
{
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        const uint8_t *quote = memchr(text.data + at, '"', text.size - at);
        size_t part = quote ? (size_t)(quote + 1 - text.data) - at : text.size - at;
        memmove(room + size, text.data + at, part);
        size += part;
        at += part + 1;
    }
    return (struct hr_bytes){room, size};
}

bool hr_csv_decode(const struct hr_csv_decoder *decoder, struct hr_csv_dialect dialect,
                   struct hr_csv_cell *cell, uint8_t **room)
{
    bool converts = decoder->converts && !(dialect.flags & HR_CSV_HAS_BOM);
    if (converts ? !convert(decoder, &cell->text, *room)
                 : !decoder->takes_any_bytes && !is_utf8(cell->text))
        return false;
    if (cell->has_escapes)
        cell->text = unescape(cell->text, *room);
    if (converts || cell->has_escapes)
        *room += cell->text.size;
    return true;
}

/* ---- Names ---- */

static struct hr_bytes write_numbered_name(uint32_t index, uint8_t *room)
{
    int size = snprintf((char *)room, NUMBERED_NAME_BYTES, "column_%" PRIu32, index + 1);
    return (struct hr_bytes){room, (size_t)size};
}

static bool are_equal(struct hr_bytes a, struct hr_bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

bool hr_csv_is_numbered_name(struct hr_bytes name, uint32_t index)
{
    uint8_t room[NUMBERED_NAME_BYTES];
    return are_equal(name, write_numbered_name(index, room));
}

/* A hash table of column numbers, from 1. It is never full. */
struct name_set {
    const struct hr_table_column *columns;
    uint32_t *slots;
    size_t slot_count;
};

/* False if an earlier column has its name. */
static bool add_name(struct name_set *set, uint32_t column)
{
    struct hr_bytes name = set->columns[column].name;
    size_t at = hr_scale(hr_derive_bytes(0, name.data, name.size), set->slot_count);
    for (; set->slots[at]; at = (at + 1) % set->slot_count) {
        if (are_equal(set->columns[set->slots[at] - 1].name, name))
            return false;
    }
    set->slots[at] = column + 1;
    return true;
}

static struct hr_bytes trim(struct hr_bytes text)
{
    while (text.size && hr_is_space(text.data[text.size - 1]))
        text.size--;
    size_t spaces = hr_count_spaces(text.data, text.size);
    return (struct hr_bytes){text.data + spaces, text.size - spaces};
}

enum hr_status hr_csv_columns_make(const struct hr_csv_decoder *decoder,
                                   struct hr_csv_dialect dialect, struct hr_bytes header,
                                   uint32_t more_count, struct hr_table_column **columns,
                                   struct hr_error *error)
{
    size_t count = dialect.column_count;
    struct name_set set = {.slot_count = 2 * count + 1};
    *columns =
        calloc(1, (count + more_count) * sizeof **columns + set.slot_count * sizeof *set.slots +
                      count * NUMBERED_NAME_BYTES + HR_CSV_GROWTH_MAX * header.size);
    if (!*columns)
        return hr_fail_no_memory(error);
    set.columns = *columns;
    set.slots = (uint32_t *)(*columns + count + more_count);
    uint8_t *room = (uint8_t *)(set.slots + set.slot_count);
    struct hr_csv_cells cells = {0};
    if (header.data)
        cells = hr_csv_cells_of(header, dialect);
    for (uint32_t i = 0; i < count; i++) {
        struct hr_table_column *column = &(*columns)[i];
        *column = (struct hr_table_column){
            .type = HR_BYTES, .declared = HR_BYTES, .is_text = true, .is_untyped = true};
        struct hr_csv_cell cell = hr_csv_cells_next(&cells);
        if (cell.text.size && !hr_csv_decode(decoder, dialect, &cell, &room))
            return hr_fail(error, HR_DAMAGED,
                           "the name of column %" PRIu32 " is not %s; " HR_CSV_ENCODING_ADVICE,
                           i + 1, decoder->converts ? "in the given encoding" : "UTF-8");
        if (cell.text.size)
            column->name = trim(cell.text);
        if (column->name.size && add_name(&set, i))
            continue;
        column->name = write_numbered_name(i, room);
        room += column->name.size;
    }
    return HR_OK;
}
