/* Threads read random ranges through caches that share a folder, as processes would. */
#include "io/cache/cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/random.h"
#include "io/cache/checksum.h"
#include "tests/support/suite.h"

enum { CACHES = 2, THREADS = 4, ROUNDS = 30, READS_AT_ONCE = 6, SHARDS = 4, PAGES_MAX = 1024 };

static struct hr_shard shards[SHARDS] = {
    {.size_bytes = 3 * HR_MIB + 777, .modified_ns = 1},
    {.size_bytes = 2 * HR_MIB, .modified_ns = 1},
    {.size_bytes = 5000, .modified_ns = 1},
    {.size_bytes = 1, .modified_ns = 1},
};

/* Relaxed: they are read once the threads have been joined. */
static _Atomic unsigned fetches[SHARDS][PAGES_MAX];
static _Atomic unsigned whole_fetches;

static uint64_t identify(const struct hr_shard *shard)
{
    return (uint64_t)(shard - shards);
}

static uint8_t byte_at(const struct hr_shard *shard, uint64_t offset)
{
    return (uint8_t)((offset * 2654435761U >> 13) + identify(shard));
}

static uint64_t bytes_in(const struct hr_read *read)
{
    return hr_min(read->size, read->shard->size_bytes - read->offset);
}

struct thread {
    pthread_t id;
    struct hr_cache *cache;
    struct hr_random random;
    bool fetches_fail;
    bool has_wrong_byte;
};

static const struct hr_error refusal = {.status = HR_IO};

static void fetch(struct thread *thread, struct hr_mailbox *mailbox, struct hr_read *read)
{
    read->cause = thread->fetches_fail && !hr_random_below(&thread->random, 4) ? &refusal : NULL;
    read->received = read->cause ? 0 : bytes_in(read);
    for (uint64_t i = 0; i < read->received; i++) {
        uint64_t offset = read->offset + i;
        read->data[i] = byte_at(read->shard, offset);
        if (!i || offset % HR_PAGE_BYTES == 0)
            atomic_fetch_add_explicit(&fetches[identify(read->shard)][offset / HR_PAGE_BYTES], 1,
                                      memory_order_relaxed);
    }
    atomic_fetch_add_explicit(&whole_fetches, !read->whole, memory_order_relaxed);
    hr_cache_store(read);
    read->next = mailbox->returned;
    mailbox->returned = read;
}

/* Each has a buffer of just its size, so that a sanitizer sees a byte out of place. */
static struct hr_read draw_read(struct hr_random *random)
{
    struct hr_read read = {.shard = &shards[hr_random_below(random, SHARDS)]};
    read.offset = hr_random_below(random, read.shard->size_bytes);
    read.size = 1 + hr_random_below(random, UINT64_C(1) << hr_random_below(random, 22));
    if (!hr_random_below(random, 3)) {
        read.offset -= read.offset % HR_PAGE_BYTES;
        read.size = hr_round_up(read.size, HR_PAGE_BYTES);
    }
    read.data = malloc(read.size);
    return read;
}

static void check(struct thread *thread, const struct hr_read *read)
{
    if (read->cause) {
        thread->has_wrong_byte |= !thread->fetches_fail;
        return;
    }
    thread->has_wrong_byte |= read->received != bytes_in(read);
    for (uint64_t i = 0; i < read->received; i++)
        thread->has_wrong_byte |= read->data[i] != byte_at(read->shard, read->offset + i);
}

static void *read_at_random(void *argument)
{
    struct thread *thread = argument;
    struct hr_mailbox mailbox = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct hr_read reads[READS_AT_ONCE];
        struct hr_read *fresh = NULL;
        for (int i = 0; i < READS_AT_ONCE; i++) {
            reads[i] = draw_read(&thread->random);
            reads[i].next = fresh;
            fresh = &reads[i];
        }
        for (int left = READS_AT_ONCE; left; fresh = NULL) {
            struct hr_read *unsent;
            const struct hr_read *over =
                hr_cache_exchange(thread->cache, &mailbox, fresh, false, &unsent);
            for (; over; over = over->next, left--)
                check(thread, over);
            for (struct hr_read *next; unsent; unsent = next) {
                next = unsent->next;
                fetch(thread, &mailbox, unsent);
            }
            if (left && !mailbox.returned)
                hr_event_wait(&mailbox.event, 0, hr_cache_prepare_sleep(&mailbox));
        }
        for (int i = 0; i < READS_AT_ONCE; i++)
            free(reads[i].data);
    }
    return NULL;
}

static void run(int seed, struct hr_cache_config config, uint64_t memory_bytes, bool fetches_fail)
{
    config.patience_ns = UINT64_C(1) << 50;
    config.identify = identify;
    assert_ok(hr_memory_create(memory_bytes, false, &config.memory, &error));
    struct hr_cache *caches[CACHES];
    for (int i = 0; i < CACHES; i++) {
        assert_ok(hr_cache_open("cache", &config, &caches[i], &error));
        assert_ok(hr_cache_keep(caches[i], &(struct hr_shards){.items = shards, .count = SHARDS},
                                &error));
    }
    struct thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        threads[i] = (struct thread){.cache = caches[i % CACHES],
                                     .random = {hr_derive((uint64_t)seed, (uint64_t)i)},
                                     .fetches_fail = fetches_fail};
        ck_assert_int_eq(pthread_create(&threads[i].id, NULL, read_at_random, &threads[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i].id, NULL);
        ck_assert(!threads[i].has_wrong_byte);
    }
    for (int i = 0; i < CACHES; i++)
        hr_cache_close(caches[i]);
    ck_assert_uint_eq(hr_memory_usage(config.memory).used_bytes, 0);
    hr_memory_close(config.memory);
}

static unsigned most_fetches_of_a_page(void)
{
    unsigned most = 0;
    for (int shard = 0; shard < SHARDS; shard++) {
        for (int page = 0; page < PAGES_MAX; page++)
            most = (unsigned)hr_max(most, fetches[shard][page]);
    }
    return most;
}

START_TEST(a_page_is_fetched_once_however_few_files_may_be_open)
{
    run(_i, (struct hr_cache_config){.descriptors_max = _i % 2 ? 1 : 16}, 64 * HR_MIB, false);
    ck_assert_uint_eq(most_fetches_of_a_page(), 1);
}
END_TEST

START_TEST(a_failed_fetch_stores_nothing_and_ends_its_claim)
{
    run(_i, (struct hr_cache_config){.descriptors_max = 16}, 64 * HR_MIB, true);
    run(_i, (struct hr_cache_config){.descriptors_max = 16}, 64 * HR_MIB, false);
    ck_assert_uint_eq(most_fetches_of_a_page(), 1);
}
END_TEST

START_TEST(a_read_may_be_partly_in_a_full_cache)
{
    struct hr_cache_config config = {.limit_bytes = 3 * HR_MIB, .descriptors_max = 16};
    run(_i, config, 64 * HR_MIB, false);
    ck_assert_uint_gt(most_fetches_of_a_page(), 1);
    ck_assert_uint_eq(whole_fetches, 0);
}
END_TEST

START_TEST(a_read_that_is_refused_memory_goes_to_the_storage)
{
    run(_i, (struct hr_cache_config){.descriptors_max = 16}, 16 * HR_KIB, false);
    ck_assert_uint_gt(whole_fetches, 0);
}
END_TEST

START_TEST(the_kernels_agree_and_notice_every_flipped_bit)
{
    struct hr_page_hasher best;
    struct hr_page_hasher portable;
    hr_page_hasher_init(&best, false);
    hr_page_hasher_init(&portable, true);
    struct hr_random random = {1};
    uint8_t page[HR_PAGE_BYTES];
    for (size_t i = 0; i < sizeof page; i++)
        page[i] = _i == 0 ? 0 : _i == 1 ? 0xff : (uint8_t)hr_random_bits(&random);
    size_t size = _i == 3 ? 1001 : sizeof page;
    uint64_t hash = hr_page_hash(&best, page, size);
    ck_assert_uint_eq(hr_page_hash(&portable, page, size), hash);
    size_t missed = 0;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        page[bit / 8] ^= (uint8_t)(1 << bit % 8);
        missed += hr_page_hash(&best, page, size) == hash;
        page[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    ck_assert_uint_eq(missed, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_kernels_agree_and_notice_every_flipped_bit, 0, 4);
    add_seeded_test(tests, a_page_is_fetched_once_however_few_files_may_be_open, 8);
    add_seeded_test(tests, a_failed_fetch_stores_nothing_and_ends_its_claim, 2);
    add_seeded_test(tests, a_read_may_be_partly_in_a_full_cache, 2);
    add_seeded_test(tests, a_read_that_is_refused_memory_goes_to_the_storage, 2);
}
