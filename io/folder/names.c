#include "io/folder/names.h"

#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "io/codec/codec.h"

static bool is_among(const char *word, const char *const *words)
{
    /* The first letter rules out most, which matters with a million files. */
    while (*words && ((**words | 0x20) != (*word | 0x20) || strcasecmp(word, *words) != 0))
        words++;
    return *words;
}

enum hr_file_kind hr_file_kind_of(const char *name)
{
    static const char *const endings[HR_FILE_OTHER][12] = {
        [HR_FILE_IMAGE] = {"jpg", "jpeg", "png", "webp", "ppm", "bmp", "pgm", "tif", "tiff"},
        [HR_FILE_AUDIO] = {"wav", "flac", "mp3", "ogg", "opus", "m4a", "aac", "aif", "aiff", "au",
                           "sph"},
        [HR_FILE_VIDEO] = {"mp4", "avi", "mkv", "mov", "webm", "mpg", "mpeg", "m4v"}};
    const char *dot = strrchr(name, '.');
    for (unsigned kind = 0; dot && kind < HR_FILE_OTHER; kind++) {
        if (is_among(dot + 1, endings[kind]))
            return (enum hr_file_kind)kind;
    }
    return HR_FILE_OTHER;
}

bool hr_is_notice(const char *name)
{
    static const char *const names[] = {"README",     "README.md",   "README.txt",  "LICENSE",
                                        "LICENSE.md", "LICENSE.txt", "LICENCE.txt", NULL};
    return is_among(name, names);
}

bool hr_is_named_as_shard(const char *name)
{
    /* Hugging Face describes a folder of images in metadata.jsonl or metadata.parquet. */
    if (hr_file_kind_of(name) != HR_FILE_OTHER ||
        strncmp(name, "metadata.", strlen("metadata.")) == 0)
        return false;
    return strstr(name, "-of-") || strcasestr(name, ".tfrec") ||
           hr_path_ends_with(name, ".tar .tgz .tfr .record .records .npy .bin .ds .parquet .pq "
                                   ".arrow .arrows .feather .ipc .jsonl .ndjson");
}
