#include "io/format.h"

#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

static const struct hr_format *const formats[] = {&hr_format_tfrecord};

static const struct {
    size_t offset;
    const char *magic;
    const char *description;
} foreign_files[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer, which stands in for the data; fetch that with `git lfs pull`"},
    {0, "PAR1", "a Parquet file"},
    {0, "ARROW1", "an Arrow file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89HDF", "an HDF5 file"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {0, "PK\x03\x04", "a zip archive; unpack it first"},
    {0, "BZh", "compressed with bzip2; decompress it first"},
    {0, "\xfd\x37zXZ", "compressed with xz; decompress it first"},
    {0, "\x04\x22\x4d\x18", "compressed with LZ4; decompress it first"},
    {257, "ustar", "a tar archive"},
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
        if (formats[i]->detect(head, size))
            return formats[i];
    }
    return NULL;
}

static bool is_text(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (head[i] < ' ' && head[i] != '\t' && head[i] != '\n' && head[i] != '\r')
            return false;
    }
    /* A few such bytes are as likely to be what a cut has left of something else. */
    return size > 3;
}

const char *hr_format_describe_foreign(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < HR_COUNT_OF(foreign_files); i++) {
        size_t offset = foreign_files[i].offset;
        size_t length = strlen(foreign_files[i].magic);
        if (offset + length <= size && memcmp(head + offset, foreign_files[i].magic, length) == 0)
            return foreign_files[i].description;
    }
    return is_text(head, size) ? "text" : NULL;
}
