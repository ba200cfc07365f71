#include "io/codec.h"

#include "base/error.h"
#include "base/numbers.h"

extern const struct hr_codec hr_codec_gzip;
extern const struct hr_codec hr_codec_zstd;
extern const struct hr_codec hr_codec_zlib;

/* zlib is last because its header is the easiest to meet by chance. */
static const struct hr_codec *const codecs[] = {&hr_codec_gzip, &hr_codec_zstd, &hr_codec_zlib};

const struct hr_codec *hr_codec_at(size_t index)
{
    return index < HR_COUNT_OF(codecs) ? codecs[index] : NULL;
}

/* Not strcasecmp(): in a Turkish locale, "GZIP" is not "gzip". */
static bool spells(const char *typed, const char *name)
{
    for (; *name; typed++, name++) {
        if (*typed != *name && *typed != *name - 'a' + 'A')
            return false;
    }
    return !*typed;
}

enum hr_status hr_codec_find(const char *name, const struct hr_codec **codec,
                             struct hr_error *error)
{
    *codec = NULL;
    if (!*name || spells(name, "none"))
        return HR_OK;
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++) {
        if (spells(name, codecs[i]->name)) {
            *codec = codecs[i];
            return HR_OK;
        }
    }
    hr_error_set(error, HR_INVALID, "unknown compression \"%s\"; choose from none", name);
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++)
        hr_error_append(error, ", %s", codecs[i]->name);
    return HR_INVALID;
}
