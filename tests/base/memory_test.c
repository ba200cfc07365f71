#include <pthread.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/suite.h"

static struct hr_memory *open_memory(uint64_t limit_bytes)
{
    struct hr_memory *memory;
    assert_ok(hr_memory_create(limit_bytes, false, &memory, &error));
    return memory;
}

static struct hr_buffer *take(struct hr_memory *memory, uint64_t size)
{
    struct hr_buffer *buffer;
    assert_ok(hr_memory_take(memory, HR_POOL_READ, size, HR_NEED_NOW, &buffer));
    ck_assert_uint_ge(buffer->size, size);
    return buffer;
}

START_TEST(the_buffer_released_last_is_taken_first)
{
    struct hr_memory *memory = open_memory(HR_MIB);
    struct hr_buffer *first = take(memory, 5000);
    struct hr_buffer *second = take(memory, 5000);
    hr_buffer_release(first);
    hr_buffer_release(second);
    ck_assert_ptr_eq(take(memory, 5000), second);
    hr_buffer_release(second);
    hr_memory_close(memory);
}
END_TEST

START_TEST(pooled_buffers_make_way_for_other_sizes)
{
    struct hr_memory *memory = open_memory(HR_MIB);
    struct hr_buffer *small = take(memory, 256 * HR_KIB);
    struct hr_buffer *large;
    uint64_t announcements = hr_memory_announcements(memory);
    ck_assert_int_eq(hr_memory_take(memory, HR_POOL_COLUMN, HR_MIB, HR_NEED_NOW, &large), HR_LIMIT);
    hr_buffer_release(small);
    hr_memory_announce_room(memory);
    ck_assert_uint_ne(hr_memory_announcements(memory), announcements);
    assert_ok(hr_memory_take(memory, HR_POOL_COLUMN, HR_MIB, HR_NEED_NOW, &large));
    ck_assert_uint_eq(hr_memory_usage(memory).peak_bytes, HR_MIB);
    hr_buffer_release(large);
    hr_memory_close(memory);
}
END_TEST

START_TEST(work_ahead_of_need_gets_half_of_the_limit)
{
    struct hr_memory *memory = open_memory(HR_MIB);
    ck_assert(hr_memory_charge(memory, HR_MIB / 2, HR_NEED_AHEAD));
    ck_assert(!hr_memory_charge(memory, 1, HR_NEED_AHEAD));
    ck_assert(hr_memory_charge(memory, HR_MIB / 2, HR_NEED_NOW));
    ck_assert(!hr_memory_charge(memory, UINT64_MAX, HR_NEED_NOW));
    hr_memory_refund(memory, HR_MIB);
    ck_assert_uint_eq(hr_memory_usage(memory).used_bytes, 0);
    hr_memory_close(memory);
}
END_TEST

START_TEST(a_buffer_outlives_its_memory)
{
    struct hr_memory *memory = open_memory(HR_MIB);
    struct hr_buffer *buffer = take(memory, 100);
    buffer->data[99] = 7;
    hr_memory_close(memory);
    ck_assert_int_eq(buffer->data[99], 7);
    hr_buffer_release(buffer);
}
END_TEST

/* Returns NULL unless a buffer was handed to two threads at once. */
static void *churn(void *memory)
{
    struct hr_random random = {(uintptr_t)&random};
    for (int i = 0; i < 20000; i++) {
        struct hr_buffer *buffer;
        uint64_t size = hr_random_below(&random, 64 * HR_KIB);
        if (hr_memory_take(memory, HR_POOL_READ, size, HR_NEED_NOW, &buffer) != HR_OK)
            continue;
        memcpy(buffer->data, &random, sizeof random);
        if (i % 16 == 0)
            sched_yield();
        if (hr_load64(buffer->data) != random.state)
            return buffer;
        hr_buffer_release(buffer);
    }
    return NULL;
}

START_TEST(threads_never_share_a_buffer_or_pass_the_limit)
{
    struct hr_memory *memory = open_memory(256 * HR_KIB);
    pthread_t threads[8];
    for (size_t i = 0; i < HR_COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, memory), 0);
    for (size_t i = 0; i < HR_COUNT_OF(threads); i++) {
        void *shared;
        pthread_join(threads[i], &shared);
        ck_assert_ptr_null(shared);
    }
    ck_assert_uint_eq(hr_memory_usage(memory).used_bytes, 0);
    ck_assert_uint_le(hr_memory_usage(memory).peak_bytes, 256 * HR_KIB);
    hr_memory_close(memory);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_buffer_released_last_is_taken_first);
    tcase_add_test(tests, pooled_buffers_make_way_for_other_sizes);
    tcase_add_test(tests, work_ahead_of_need_gets_half_of_the_limit);
    tcase_add_test(tests, a_buffer_outlives_its_memory);
    tcase_add_test(tests, threads_never_share_a_buffer_or_pass_the_limit);
}
