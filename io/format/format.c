#include "io/format/format.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"
#include "io/codec/codec.h"

/* Its records are whole files, so it has no framing. See io/folder/. */
const struct hr_format hr_format_folder = {"folder", "folder", .has_columns = true};

static const struct hr_format *const formats[] = {
    &hr_format_tfrecord, &hr_format_tar,      &hr_format_jsonl, &hr_format_lines,
    &hr_format_npy,      &hr_format_megatron, &hr_format_flat,  &hr_format_parquet,
    &hr_format_arrow,    &hr_format_json,     &hr_format_csv,   &hr_format_folder};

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

const struct hr_format *hr_format_of_table_name(const char *path)
{
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++) {
        if (formats[i]->table && hr_path_ends_with(path, formats[i]->endings))
            return formats[i];
    }
    return NULL;
}

const struct hr_format *hr_format_fallback(void)
{
    return &hr_format_tfrecord;
}

uint64_t hr_format_derive(uint64_t key, const struct hr_format *format,
                          const struct hr_format_options *options)
{
    if (!format || !format->open)
        return key;
    if (format == &hr_format_csv) {
        const struct hr_csv_options *csv = &options->csv;
        const uint64_t facts[] = {csv->header, csv->usual_header, csv->delimiter, csv->quoting,
                                  csv->skip_lines};
        key = hr_derive_bytes(key, facts, sizeof facts);
    }
    if (format->is_text)
        return hr_derive(key, options->keeps_blank_lines);
    key = hr_derive(key, format->accepts_any_bytes ? options->token_type : HR_BOOL);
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
