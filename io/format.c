#include "io/format.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"

#define LFS_MAGIC "version https://git-lfs"

static const struct hr_format *const formats[] = {
    &hr_format_tfrecord, &hr_format_tar,      &hr_format_jsonl, &hr_format_lines,
    &hr_format_npy,      &hr_format_megatron, &hr_format_flat};

static const struct {
    const char *magic;
    const char *description;
} foreign_files[] = {
    {LFS_MAGIC, "a Git LFS pointer, which stands in for the data; fetch that with `git lfs pull`"},
    {"PAR1", "a Parquet file"},
    {"ARROW1", "an Arrow file"},
    {"MMIDIDX", "a Megatron index, which needs its .bin file beside it"},
    {"\xff\xfe", "text in UTF-16; convert it to UTF-8"},
    {"\xfe\xff", "text in UTF-16; convert it to UTF-8"},
    {"\x89HDF", "an HDF5 file"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"PK\x03\x04", "a zip archive; unpack it first"},
    {"BZh9", "compressed with bzip2; decompress it first"},
    {"\xfd\x37zXZ", "compressed with xz; decompress it first"},
    {"\x04\x22\x4d\x18", "compressed with LZ4; decompress it first"},
};

const struct hr_format *hr_format_at(size_t index)
{
    return index < HR_COUNT_OF(formats) ? formats[index] : NULL;
}

enum hr_status hr_format_find(const char *name, const struct hr_format **format,
                              struct hr_error *error)
{
    for (size_t i = 0; (*format = hr_format_at(i)); i++) {
        if (strcmp(name, (*format)->name) == 0)
            return HR_OK;
    }
    if (strcmp(name, "auto") == 0)
        return HR_OK;
    hr_error_set(error, HR_INVALID, "unknown format \"%s\"; choose from auto", name);
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++)
        hr_error_append(error, ", %s", formats[i]->name);
    return HR_INVALID;
}

const struct hr_format *hr_format_detect(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++) {
        if (formats[i]->detect && formats[i]->detect(head, size))
            return formats[i];
    }
    return NULL;
}

static bool starts_with(struct hr_bytes head, const char *magic)
{
    return strlen(magic) <= head.size && memcmp(head.data, magic, strlen(magic)) == 0;
}

const char *hr_format_describe_foreign(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < HR_COUNT_OF(foreign_files); i++) {
        if (starts_with((struct hr_bytes){head, size}, foreign_files[i].magic))
            return foreign_files[i].description;
    }
    return NULL;
}

bool hr_is_lfs_pointer(struct hr_bytes head)
{
    return starts_with(head, LFS_MAGIC);
}

uint64_t hr_format_derive(uint64_t key, const struct hr_format *format,
                          const struct hr_format_options *options)
{
    if (!format || !format->open)
        return key;
    if (format->is_text)
        return hr_derive(key, options->keeps_blank_lines);
    key = hr_derive(key, format == &hr_format_flat ? options->token_type : HR_BOOL);
    key = hr_derive(hr_derive(key, options->sequence_length), options->overlap);
    return options->splits_at_token ? hr_derive(key, options->split_at_token) : key;
}

void hr_place_note(struct hr_place *place, const char *format, ...)
{
    size_t used = strlen(place->note);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(place->note + used, sizeof place->note - used, format, arguments);
    va_end(arguments);
}
