#include "tests/faults/jobs.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"

#define STREAM " shuffle=stream shuffle_buffer=70"
#define BLOCKS " shuffle=blocks shuffle_buffer=70"
#define TOKENIZED " tokenizer=data/tokenizer.json feature=ids:int32[-1],from=line,tokenize"
#define TOKENS " feature=values:int32[-1]"
#define PIXELS " feature=pixels:float32[3,16,16],from=image,image,random_crop,flip"

const char *const jobs[] = {
    "files=data/none " ALL_FEATURES,
    "files=data/gzip " ALL_FEATURES STREAM,
    "files=data/none " ALL_FEATURES BLOCKS,
    "files=data/zstd " ALL_FEATURES " shuffle=full",
    "files=data/zstd " ALL_FEATURES " shuffle=auto shuffle_buffer=40KiB on_error=skip",
    "files=data/zlib " ALL_FEATURES STREAM " rank=1 world_size=2 splits=4 remainder=pad",
    "files=data/none feature=id:int64 feature=values:int64[-1],pad_to=4000 batch_size=100",
    "files=data/none" TOKENS STREAM " pack=best_fit pack_length=64 batch_size=4",
    "files=data/zstd" TOKENS BLOCKS " pack=split pack_length=64 batch_size=4",
    "files=data/gzip " ALL_FEATURES STREAM " bucket_boundaries=5,12 batch_size=8",
    "source=data/gzip,weight=3,shuffle=stream source=data/none,shuffle=blocks " ALL_FEATURES
    " shuffle_buffer=70",
    "files=data/tar feature=txt:bytes" BLOCKS,
    "files=data/tar feature=txt:bytes,ragged" STREAM,
    "files=data/lines" STREAM,
    "files=data/lines shuffle=full",
    "files=data/flat format=flat token_type=uint16 sequence_length=50" BLOCKS,
    "source=data/zstd,weight=3 source=data/none" TOKENS
    " shuffle=stream shuffle_buffer=70 pack=best_fit pack_length=64 batch_size=4",
    /* Its epochs are counted by replays. */
    "files=data/none" TOKENS BLOCKS " bucket_boundaries=5,12 batch_size=8 splits=2 epochs=2"
    " remainder=pad",
    "files=data/gzip " ALL_FEATURES STREAM " where=id>=25 where=text!=null subset=0:0.8",
    "files=data/zstd " ALL_FEATURES BLOCKS " where=id>=25 splits=2 epochs=2 remainder=pad",
    "source=data/zstd,weight=3,where=id>=25 source=data/none,subset=0.5:1" TOKENS BLOCKS
    " pack=best_fit pack_length=64 batch_size=4",
    "files=data/zstd map" TOKENS BLOCKS,
    /* Its replays read the data. */
    "files=data/gzip map map_version=1" TOKENS STREAM
    " pack=split pack_length=16 batch_size=4 splits=2 remainder=drop",
    "files=data/parquet " ALL_FEATURES BLOCKS,
    "files=data/parquet " ALL_FEATURES STREAM " where=id>=25 subset=0:0.9 splits=2 remainder=pad",
    "files=data/parquet map" TOKENS " shuffle=full pack=split pack_length=16 batch_size=4",
    "files=data/arrow " ALL_FEATURES " shuffle=full",
    "files=data/csv format=csv feature=id:int64 feature=text:bytes" BLOCKS,
    "files=data/fields " ALL_FEATURES " feature=about.score:float32" STREAM " where=id>=25",
    "files=data/array " ALL_FEATURES BLOCKS,
    "files=data/fields" TOKENS BLOCKS " pack=best_fit pack_length=64 batch_size=4 on_error=skip",
    /* The records that lack a score are bad. */
    "files=data/fields feature=id:int64 feature=score:float32 on_error=replace" BLOCKS,
    "source=data/parquet,weight=2 source=data/arrow " ALL_FEATURES BLOCKS,
#if defined HAVE_SNAPPY && defined HAVE_BROTLI && defined HAVE_LZ4
    "files=data/snappy " ALL_FEATURES STREAM,
#endif
#ifdef HAVE_LZ4
    "files=data/feather " ALL_FEATURES BLOCKS,
    "files=data/lz4 " ALL_FEATURES STREAM,
#endif
#ifdef HAVE_LZMA
    "files=data/xz " ALL_FEATURES STREAM,
#endif
#ifdef HAVE_BZIP2
    "files=data/bzip2 " ALL_FEATURES STREAM,
#endif
#ifdef HAVE_JPEG
    "files=data/jpeg" PIXELS ",rand_augment,color_jitter=0.4,random_erase on_error=replace" BLOCKS,
#endif
#ifdef HAVE_SPNG
    "files=data/png" PIXELS " feature=mask:int32[16,16],image=labels,random_crop,flip" STREAM,
#endif
#ifdef HAVE_WEBP
    "files=data/webp" PIXELS ",trivial_augment check_images=image shuffle=full",
#endif
#ifdef HAVE_TOKENIZER
    "files=data/parquet tokenizer=data/tokenizer.json feature=ids:int32[-1],from=text,tokenize"
    " where=id>=25" BLOCKS " pack=best_fit pack_length=2048 batch_size=4",
    "files=data/lines" TOKENIZED STREAM " pack=split pack_length=512 batch_size=4",
    "files=data/lines" TOKENIZED BLOCKS " feature=line:bytes",
#endif
    "files=data/tree feature=bytes:bytes feature=label:int64 shuffle=full",
    "files=data/tree feature=bytes:uint8[-1],raw=uint8 feature=path:bytes where=label!=1 splits=2"
    " remainder=pad",
};

const int job_count = HR_COUNT_OF(jobs);
const int first_tree_job = HR_COUNT_OF(jobs) - 2;

void remove_folder(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        (void)unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    ck_assert_int_eq(rmdir(folder), 0);
}

bool follows(const struct run *run, const struct run *reference, size_t first)
{
    bool same = first + run->batch_count <= reference->batch_count;
    for (size_t i = 0; same && i < run->batch_count; i++) {
        const struct seen_batch *seen = &run->batches[i];
        const struct seen_batch *expected = &reference->batches[first + i];
        same = seen->digest == expected->digest && seen->step == expected->step;
    }
    return same && (run->status != HR_END || first + run->batch_count == reference->batch_count);
}

uint64_t seed_count(uint64_t usual)
{
    const char *text = getenv("HEADRACE_TEST_SEEDS");
    return text ? strtoull(text, NULL, 10) : usual;
}
