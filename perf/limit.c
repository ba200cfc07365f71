/*
 * What this machine can do on a reference workload with no engine at all. Each thread takes files
 * of its own through reading, both checksums, a shuffle inside a window, a parse that trusts the
 * data, and a copy into a batch. There is no queue, no order between threads and no care for bad
 * input: it is a yardstick for perf/compare.py, and only for the data of perf/make_data.py.
 *
 *   perf/limit WORKLOAD THREADS SHARD...
 */
#include <err.h>
#include <fcntl.h>
#include <immintrin.h>
#include <inttypes.h>
#include <isa-l.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"
#include "ops/fields/example/varint.h"

enum {
    THREADS_MAX = 256,
    READ_BYTES = 256 << 10,
    LENGTH_BYTES = 8,
    CRC_BYTES = 4,
    HEADER_BYTES = LENGTH_BYTES + CRC_BYTES,
    SHORT_CRC_BYTES_MAX = 512,
    PREFETCH_ROWS = 4,
    PREFETCH_BYTES = 512,
    PADDED_TOKENS = 1024,
    BYTES_LIST_TAG = 0x0a,
    FLOAT_LIST_TAG = 0x12,

    /* Where the columns lie in a batch, after those of single integers. */
    SEQUENCES_OFFSET = 1 << 20,
    FLOATS_OFFSET = 2 << 20
};

enum kind { UNPARSED, SCALARS, TOKENS };

/* A window holds about as many records as the shuffle buffer in perf/workloads.py. */
static const struct workload {
    const char *name;
    enum kind kind;
    bool is_gzip;
    size_t batch_rows;
    size_t window_bytes;
} workloads[] = {
    {"raw", UNPARSED, false, 1024, 2 * HR_MIB},     {"tokens", TOKENS, false, 256, 5 * HR_MIB},
    {"tokens-gzip", TOKENS, true, 256, 5 * HR_MIB}, {"clicks", SCALARS, false, 4096, 8 * HR_MIB},
    {"blobs", SCALARS, false, 400, 144 * HR_MIB},
};

struct span {
    const uint8_t *data;
    uint32_t size;
};

struct thread {
    pthread_t id;
    struct workload workload;
    size_t (*decode_tokens)(const uint8_t *bytes, size_t size, int64_t *values);
    char **shards; /* It takes the first, and from there every thread_count-th. */
    int shard_count, thread_count;

    uint8_t *window, *compressed, *batch;
    struct span *rows;
    struct inflate_state *inflater;
    uint64_t random;

    uint64_t records;
    uint64_t checksum; /* Of values that were decoded, so that the compiler keeps the work. */
};

static void *map_huge(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

/* ---- Parsing ---- */

HR_TARGET_AVX2 static inline uint64_t take_varint(const uint8_t **at)
{
    if (__builtin_expect(**at < 0x80, 1))
        return *(*at)++;
    uint64_t word = hr_load64(*at);
    uint64_t ends = ~word & 0x8080808080808080U;
    *at += (__builtin_ctzll(ends) >> 3) + 1;
    return _pext_u64(word & (ends ^ (ends - 1)), 0x7f7f7f7f7f7f7f7fU);
}

/* Take a length-delimited field, whatever its tag. */
HR_TARGET_AVX2 static inline struct span take_field(const uint8_t **at)
{
    ++*at;
    uint32_t size = (uint32_t)take_varint(at);
    struct span body = {*at, size};
    *at += size;
    return body;
}

/* Decodes 16 values a step. It counts on none having more than 4 bytes. */
HR_TARGET_AVX512 static size_t decode_tokens_avx512(const uint8_t *bytes, size_t size,
                                                    int64_t *values)
{
    const __m512i positions = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    const __m512i lane_of_byte =
        _mm512_and_si512(_mm512_srli_epi16(positions, 2), _mm512_set1_epi8(15));
    size_t count = 0;
    while (size) {
        uint64_t live = size >= 64 ? UINT64_MAX : ((uint64_t)1 << size) - 1;
        __m512i block = _mm512_maskz_loadu_epi8(live, bytes);
        uint64_t ends = ~_mm512_movepi8_mask(block) & live;
        int found = __builtin_popcountll(ends);
        int used = 64 - __builtin_clzll(ends);
        __m512i starts = _mm512_maskz_compress_epi8(ends << 1 | 1, positions);
#pragma GCC unroll 4
        for (int done = 0; done < 64 && done < found; done += 16) {
            /* Give each value a 32-bit lane with the 4 bytes from its start. */
            __m512i wanted = _mm512_add_epi8(_mm512_set1_epi8((char)done), lane_of_byte);
            __m512i shuffle = _mm512_add_epi8(_mm512_permutexvar_epi8(wanted, starts),
                                              _mm512_set1_epi32(0x03020100));
            __m512i lanes = _mm512_permutexvar_epi8(shuffle, block);

            /* Clear the bytes after its end, and join the low 7 bits of the others. */
            __m512i stops = _mm512_andnot_si512(lanes, _mm512_set1_epi8((char)0x80));
            __m512i kept = _mm512_xor_si512(stops, _mm512_sub_epi32(stops, _mm512_set1_epi32(1)));
            __m512i digits =
                _mm512_and_si512(_mm512_and_si512(lanes, kept), _mm512_set1_epi8(0x7f));
            __m512i pairs = _mm512_maddubs_epi16(_mm512_set1_epi16((short)0x8001), digits);
            __m512i joined = _mm512_madd_epi16(pairs, _mm512_set1_epi32(0x40000001));

            int64_t *out = values + count + done;
            _mm512_storeu_si512(out, _mm512_cvtepu32_epi64(_mm512_castsi512_si256(joined)));
            _mm512_storeu_si512(out + 8,
                                _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(joined, 1)));
        }
        count += (size_t)found;
        bytes += used;
        size -= (size_t)used;
    }
    return count;
}

/* Features go to columns in their stored order, and keys are not looked at. Returns a checksum. */
HR_TARGET_AVX2 static inline uint64_t parse_example(const struct thread *thread, const uint8_t *at,
                                                    size_t row, uint8_t **strings)
{
    uint8_t *batch = thread->batch;
    size_t batch_rows = thread->workload.batch_rows;
    bool has_tokens = thread->workload.kind == TOKENS;
    /* The margin keeps the columns out of each other's cache sets. */
    size_t stride = batch_rows + HR_CACHE_LINE / sizeof(float);

    uint64_t checksum = 0;
    struct span features = take_field(&at);
    at = features.data;
    for (size_t item = row; at < features.data + features.size; item += stride) {
        const uint8_t *entry = take_field(&at).data;
        take_field(&entry); /* The key. */
        const uint8_t *feature = take_field(&entry).data;
        uint8_t tag = *feature;
        const uint8_t *list = take_field(&feature).data;
        struct span values = take_field(&list);

        if (tag == BYTES_LIST_TAG) {
            *strings = mempcpy(*strings, values.data, values.size);
        } else if (tag == FLOAT_LIST_TAG) {
            memcpy((float *)(batch + FLOATS_OFFSET) + item, values.data, sizeof(float));
        } else if (has_tokens && values.size >= sizeof(int64_t)) {
            int64_t *tokens = (int64_t *)(batch + SEQUENCES_OFFSET) + row * PADDED_TOKENS;
            size_t count = thread->decode_tokens(values.data, values.size, tokens);
            memset(tokens + count, 0, (PADDED_TOKENS - count) * sizeof *tokens);
            checksum += (uint64_t)tokens[count - 1];
        } else {
            uint64_t value = take_varint(&values.data);
            ((uint64_t *)batch)[item] = value;
            checksum += value;
        }
    }
    return checksum;
}

/* The thread is passed by value, so that stores to the batch do not force it to be loaded again. */
HR_TARGET_AVX2 static uint64_t build_batch(struct thread thread, const struct span *rows)
{
    size_t batch_rows = thread.workload.batch_rows;
    uint8_t *strings = thread.batch + SEQUENCES_OFFSET;
    uint64_t checksum = 0;
    for (size_t row = 0; row < batch_rows; row++) {
        if (row + PREFETCH_ROWS < batch_rows) {
#pragma GCC unroll 8
            for (size_t offset = 0; offset < PREFETCH_BYTES; offset += HR_CACHE_LINE)
                __builtin_prefetch(rows[row + PREFETCH_ROWS].data + offset);
        }
        if (thread.workload.kind == UNPARSED)
            strings = mempcpy(strings, rows[row].data, rows[row].size);
        else
            checksum += parse_example(&thread, rows[row].data, row, &strings);
    }
    return checksum + thread.batch[SEQUENCES_OFFSET];
}

/* ---- Reading ---- */

/* Check bytes against the masked CRC-32C that follows them. */
HR_TARGET_AVX2 static inline void check_crc(const uint8_t *bytes, size_t size)
{
    uint64_t state = UINT32_MAX;
    if (size > SHORT_CRC_BYTES_MAX) {
        state = crc32_iscsi((uint8_t *)bytes, (int)size, UINT32_MAX);
    } else {
        size_t done = 0;
        for (; done + 8 <= size; done += 8)
            state = _mm_crc32_u64(state, hr_load64(bytes + done));
        for (; done < size; done++)
            state = _mm_crc32_u8((uint32_t)state, bytes[done]);
    }
    uint32_t crc = ~(uint32_t)state;
    if ((crc >> 15 | crc << 17) + 0xa282ead8U != hr_load32(bytes + size))
        errx(EXIT_FAILURE, "a record's checksum is wrong");
}

/* Check and list the whole records from *scanned up to filled. Returns the end of the list. */
HR_TARGET_AVX2 static struct span *scan_records(const uint8_t **scanned, const uint8_t *filled,
                                                struct span *rows)
{
    const uint8_t *at = *scanned;
    while (at + HEADER_BYTES <= filled) {
        uint64_t size = hr_load64(at);
        if (HEADER_BYTES + size + CRC_BYTES > (size_t)(filled - at))
            break;
        check_crc(at, LENGTH_BYTES);
        check_crc(at + HEADER_BYTES, size);
        *rows++ = (struct span){at + HEADER_BYTES, (uint32_t)size};
        at += HEADER_BYTES + size + CRC_BYTES;
    }
    *scanned = at;
    return rows;
}

static size_t read_file(int file, uint8_t *out, size_t size)
{
    ssize_t count = read(file, out, size);
    if (count < 0)
        err(EXIT_FAILURE, "read");
    return (size_t)count;
}

/* Add up to size bytes of the shard at *filled. False once the shard has ended. */
static bool fill(const struct thread *thread, int file, uint8_t **filled, size_t size)
{
    if (!thread->workload.is_gzip) {
        size_t count = read_file(file, *filled, size);
        *filled += count;
        return count > 0;
    }
    struct inflate_state *inflater = thread->inflater;
    if (!inflater->avail_in) {
        inflater->next_in = thread->compressed;
        inflater->avail_in = (uint32_t)read_file(file, thread->compressed, READ_BYTES);
    }
    bool has_input = inflater->avail_in > 0;
    inflater->next_out = *filled;
    inflater->avail_out = (uint32_t)size;
    if (isal_inflate(inflater) < 0 || (!has_input && inflater->next_out == *filled))
        errx(EXIT_FAILURE, "a shard is no whole gzip file");
    *filled = inflater->next_out;
    return inflater->block_state != ISAL_BLOCK_FINISH;
}

/* Fisher-Yates, with a xorshift generator. Returns the generator's state. */
HR_TARGET_AVX2 static uint64_t shuffle(struct span *rows, size_t count, uint64_t random)
{
    for (; count > 1; count--) {
        random ^= random << 13;
        random ^= random >> 7;
        random ^= random << 17;
        size_t drawn = (size_t)((unsigned __int128)random * count >> 64);
        struct span last = rows[count - 1];
        rows[count - 1] = rows[drawn];
        rows[drawn] = last;
    }
    return random;
}

static void run_shard(struct thread *thread, int file)
{
    size_t batch_rows = thread->workload.batch_rows;
    const uint8_t *window_end = thread->window + thread->workload.window_bytes;
    uint8_t *filled = thread->window;
    isal_inflate_init(thread->inflater);
    thread->inflater->crc_flag = ISAL_GZIP;
    for (bool has_more = true; has_more;) {
        const uint8_t *scanned = thread->window;
        struct span *rows_end = thread->rows;
        while (has_more && filled < window_end) {
            has_more = fill(thread, file, &filled, hr_min(window_end - filled, READ_BYTES));
            rows_end = scan_records(&scanned, filled, rows_end);
        }

        /* Rows that fill no batch wait for the next window, or at the shard's end are dropped. */
        size_t count = (size_t)(rows_end - thread->rows);
        size_t taken = count / batch_rows * batch_rows;
        const uint8_t *rest = taken < count ? thread->rows[taken].data - HEADER_BYTES : scanned;
        if (has_more && !taken)
            errx(EXIT_FAILURE, "the records are too large for this workload's window");

        thread->random = shuffle(thread->rows, taken, thread->random);
        for (size_t first = 0; first < taken; first += batch_rows)
            thread->checksum += build_batch(*thread, thread->rows + first);
        thread->records += taken;
        if (has_more) {
            memmove(thread->window, rest, (size_t)(filled - rest));
            filled -= rest - thread->window;
        }
    }
}

static void *run_thread(void *argument)
{
    struct thread *shared = argument;
    struct thread thread = *shared; /* Neighbours in an array would share cache lines. */
    struct inflate_state inflater;
    thread.inflater = &inflater;
    thread.window = map_huge(thread.workload.window_bytes + HR_MIB);
    thread.batch = map_huge(64 * HR_MIB);
    thread.compressed = map_huge(READ_BYTES);
    thread.rows = map_huge(16 * HR_MIB);
    thread.random = 88172645463325252U;
    for (int i = 0; i < thread.shard_count; i += thread.thread_count) {
        int file = open(thread.shards[i], O_RDONLY);
        if (file < 0)
            err(EXIT_FAILURE, "%s", thread.shards[i]);
        run_shard(&thread, file);
        close(file);
    }
    shared->records = thread.records;
    shared->checksum = thread.checksum;
    return NULL;
}

/* ---- The program ---- */

static struct workload find_workload(const char *name)
{
    for (size_t i = 0; i < HR_COUNT_OF(workloads); i++) {
        if (strcmp(workloads[i].name, name) == 0)
            return workloads[i];
    }
    errx(EXIT_FAILURE, "the workload must be raw, tokens, tokens-gzip, clicks or blobs");
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    long thread_count = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > THREADS_MAX)
        errx(EXIT_FAILURE, "usage: limit WORKLOAD THREADS SHARD..., with up to %d threads",
             THREADS_MAX);
    enum hr_cpu_level level = hr_cpu_level();
    if (level < HR_CPU_AVX2)
        errx(EXIT_FAILURE, "it needs a processor with AVX2");
    /* Decoding one varint at a time would be several times slower, and no limit. */
    struct thread model = {.workload = find_workload(argv[1]),
                           .decode_tokens = level == HR_CPU_AVX512
                                                ? decode_tokens_avx512
                                                : hr_varint_kernels(level)->decode,
                           .thread_count = (int)thread_count};

    static struct thread threads[THREADS_MAX];
    double start = seconds_now();
    for (int i = 0; i < thread_count; i++) {
        threads[i] = model;
        threads[i].shard_count = argc - 3 - i;
        threads[i].shards = threads[i].shard_count > 0 ? argv + 3 + i : NULL;
        if (pthread_create(&threads[i].id, NULL, run_thread, &threads[i]) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    uint64_t records = 0, checksum = 0;
    for (int i = 0; i < thread_count; i++) {
        pthread_join(threads[i].id, NULL);
        records += threads[i].records;
        checksum += threads[i].checksum;
    }
    printf("{\"records\": %" PRIu64 ", \"records_per_s\": %.0f, \"checksum\": %" PRIu64 "}\n",
           records, (double)records / (seconds_now() - start), checksum);
    return 0;
}
