#include "io/codec/codec.h"

#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/transcoder.h"

extern const struct hr_codec hr_codec_gzip;
extern const struct hr_codec hr_codec_zstd;
extern const struct hr_codec hr_codec_zlib;
extern const struct hr_codec hr_codec_xz;
extern const struct hr_codec hr_codec_bzip2;
extern const struct hr_codec hr_codec_lz4;

static const struct hr_codec *const codecs[] = {&hr_codec_gzip,  &hr_codec_zstd,  &hr_codec_zlib,
                                                &hr_codec_xz,    &hr_codec_bzip2, &hr_codec_lz4,
                                                &hr_codec_utf16, &hr_codec_utf32};

const struct hr_codec *hr_codec_at(size_t index)
{
    return index < HR_COUNT_OF(codecs) ? codecs[index] : NULL;
}

/* Not strcasecmp(): in a Turkish locale, "GZIP" is not "gzip". */
static bool starts_with(const char *typed, const char *name)
{
    for (; *name; typed++, name++) {
        if (*typed != *name && !(*name >= 'a' && *typed == *name - 'a' + 'A'))
            return false;
    }
    return true;
}

static bool spells(const char *typed, const char *name)
{
    return starts_with(typed, name) && !typed[strlen(name)];
}

enum hr_status hr_codec_find(const char *name, const struct hr_codec **codec,
                             struct hr_error *error)
{
    *codec = NULL;
    if (!*name || spells(name, "none"))
        return HR_OK;
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++) {
        if (codecs[i]->detect && spells(name, codecs[i]->name)) {
            *codec = codecs[i];
            return hr_codec_require(*codec, error);
        }
    }
    hr_error_set(error, HR_INVALID, "unknown compression \"%s\"; choose from none", name);
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++) {
        if (codecs[i]->detect)
            hr_error_append(error, ", %s", codecs[i]->name);
    }
    return HR_INVALID;
}

enum hr_status hr_codec_require(const struct hr_codec *codec, struct hr_error *error)
{
    if (!codec->missing_package)
        return HR_OK;
    return hr_fail(error, HR_UNSUPPORTED,
                   "this Headrace was built without %s compression; install its library (on "
                   "Debian, %s) and build again",
                   codec->name, codec->missing_package);
}

bool hr_has_ending(const char *path, size_t size, const char *ending)
{
    return strlen(ending) <= size && starts_with(path + size - strlen(ending), ending);
}

const struct hr_codec *hr_codec_strip_ending(const char *path, size_t *size)
{
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++) {
        const char *const *endings = codecs[i]->endings;
        for (size_t j = 0; j < HR_COUNT_OF(codecs[i]->endings) && endings[j]; j++) {
            if (hr_has_ending(path, *size, endings[j])) {
                *size -= strlen(endings[j]);
                return codecs[i];
            }
        }
    }
    return NULL;
}

size_t hr_path_decoded_length(const char *path)
{
    size_t size = strlen(path);
    (void)hr_codec_strip_ending(path, &size);
    return size;
}

bool hr_path_ends_with(const char *path, const char *endings)
{
    size_t size = hr_path_decoded_length(path);
    while (*endings) {
        size_t length = strcspn(endings, " ");
        if (length <= size && strncasecmp(path + size - length, endings, length) == 0)
            return true;
        endings += length + (endings[length] == ' ');
    }
    return false;
}

const struct hr_codec *hr_codec_detect(struct hr_bytes head)
{
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++) {
        if (codecs[i]->detect && codecs[i]->detect(head.data, head.size))
            return codecs[i];
    }
    return NULL;
}
