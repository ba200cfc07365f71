/* The "feature" option that makes pixels or tokens of a key, where its values look like that. */
#include <stdlib.h>

#include "ops/survey/tally.h"
#include "ops/survey/wording.h"

enum { DOCUMENT_BYTES_MIN = 200 };

/* The sizes of single values are not kept, so this goes by the usual names of documents. */
static bool holds_documents(const struct hr_survey *survey, const struct tally *tally)
{
    const struct hr_feature_info *info = &tally->info;
    return (strcmp(info->name, "text") == 0 || strcmp(info->name, "content") == 0) && info->type &&
           strcmp(info->type, "bytes") == 0 && info->length_max == 1 && !info->images &&
           survey->totals.payload_bytes >= DOCUMENT_BYTES_MIN * survey->totals.records;
}

static bool holds_images(const struct tally *tally)
{
    return tally->suggestion && tally->info.length_max == 1 && !tally->info.is_list &&
           tally->info.images > tally->info.present / 2;
}

/* Whether two keys differ only in an image's ending, and no sample has both. */
static bool are_alternatives(const struct tally *a, const struct tally *b)
{
    return holds_images(a) && holds_images(b) && !a->has_sibling && !b->has_sibling &&
           hr_are_same_but_for_ending(a->key, b->key);
}

static bool is_beside_photos(const struct hr_survey *survey, const struct tally *tally)
{
    for (size_t i = 0; i < survey->listed_count; i++) {
        const struct tally *other = survey->tallies[i];
        const struct hr_picture_tally *seen = &other->pictures;
        if (other != tally && holds_images(other) && !are_alternatives(tally, other) &&
            seen->with_palette + seen->flat <= seen->count / 2)
            return true;
    }
    return false;
}

/*
 * A grey PNG may as well be a scan or an X-ray, unless its name or a photo beside it tells. A few
 * strays among masks are better refused by name than a reason to blend them all.
 */
static bool holds_masks(const struct hr_survey *survey, const struct tally *tally,
                        const struct hr_picture_tally *seen)
{
    if (seen->with_palette == seen->count)
        return true;
    if (seen->with_palette + seen->grey <= seen->count / 2)
        return false;
    bool are_flat = seen->with_palette + seen->flat > seen->count / 2;
    return hr_key_names_mask(tally->key) ||
           (!seen->deep && seen->with_palette + seen->grey == seen->count &&
            (tally->has_sibling || (are_flat && is_beside_photos(survey, tally))));
}

/* The key and its alternatives, as if they were one. Returns how many there are. */
static size_t join_alternatives(const struct hr_survey *survey, const struct tally *tally,
                                struct tally *joined)
{
    size_t count = 0;
    *joined = (struct tally){.key = tally->key};
    for (size_t i = 0; i < survey->listed_count; i++) {
        const struct tally *other = survey->tallies[i];
        if (other != tally && !are_alternatives(tally, other))
            continue;
        count++;
        joined->info.present += other->info.present;
        joined->pictures.count += other->pictures.count;
        joined->pictures.with_palette += other->pictures.with_palette;
        joined->pictures.pngs += other->pictures.pngs;
        joined->pictures.flat += other->pictures.flat;
        joined->pictures.grey += other->pictures.grey;
        joined->pictures.deep += other->pictures.deep;
    }
    return count;
}

static void put_alternatives(FILE *out, const struct hr_survey *survey, const struct tally *tally)
{
    const char *separator = ",from=";
    for (size_t i = 0; i < survey->listed_count; i++) {
        const struct tally *other = survey->tallies[i];
        if (!are_alternatives(tally, other))
            continue;
        hr_put(out, "%s", separator);
        hr_put_name(out, other->text, other->key.size);
        separator = ";";
    }
}

/* Returns what the images are, in the words of struct hr_feature_info. */
static const char *put_pixels(FILE *out, const struct hr_survey *survey, const struct tally *tally,
                              const struct hr_picture_tally *seen)
{
    if (holds_masks(survey, tally, seen)) {
        hr_put(out, ":int64[224,224],image=labels");
        return "masks";
    }
    if (seen->pngs == seen->count && hr_key_names_mask(tally->key)) {
        hr_put(out, ":uint8[224,224,3],image,filter=nearest");
        return "masks";
    }
    if (2 * seen->deep >= seen->count) {
        hr_put(out, ":uint16[224,224%s],image", seen->grey == seen->count ? "" : ",3");
        return "16-bit images";
    }
    hr_put(out, ":uint8[224,224,3],image");
    return "images";
}

static char *name_of_alternatives(const struct hr_survey *survey, const struct tally *tally)
{
    struct hr_bytes stem;
    (void)hr_key_has_image_ending(tally->key, &stem);
    char *start = strndup(tally->text, stem.size);
    char *name = start ? hr_unused_name(survey, start, "image") : NULL;
    free(start);
    return name;
}

/* False if memory is refused. */
static bool put_image_feature(FILE *out, const struct hr_survey *survey, struct tally *tally)
{
    struct tally joined;
    bool has_alternatives = join_alternatives(survey, tally, &joined) > 1;
    char *name =
        has_alternatives ? name_of_alternatives(survey, tally) : hr_column_name(survey, tally);
    if (!name)
        return false;
    hr_put_name(out, name, strlen(name));
    tally->info.hint_kind = put_pixels(out, survey, tally, &joined.pictures);
    /* Every hint has the same crop and flip, which keeps a photo and its mask aligned. */
    hr_put(out, ",random_crop,flip");
    if (has_alternatives) {
        put_alternatives(out, survey, tally);
    } else if (strcmp(name, tally->text) != 0) {
        hr_put(out, ",from=");
        hr_put_name(out, tally->text, tally->key.size);
    }
    bool is_done = true;
    if (joined.info.present < survey->totals.records) {
        hr_put(out, ",default=0");
        is_done = hr_put_marker(out, survey, name, "_present");
    }
    free(name);
    return is_done;
}

bool hr_survey_hint(const struct hr_survey *survey, struct tally *tally)
{
    if (!holds_images(tally) && !holds_documents(survey, tally))
        return true;
    size_t size;
    FILE *out = open_memstream(&tally->hint, &size);
    if (!out)
        return false;
    bool is_done = true;
    if (holds_images(tally)) {
        is_done = put_image_feature(out, survey, tally);
    } else {
        tally->info.hint_kind = "tokens";
        hr_put(out, "ids:int32[-1],from=%s,tokenize", tally->text);
    }
    is_done &= !ferror(out);
    is_done &= fclose(out) == 0;
    tally->info.hint = tally->hint;
    return is_done && tally->hint;
}
