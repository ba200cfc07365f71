/* Batch memory that the program supplies. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "tests/support/runs.h"

#define JOB "files=data " ALL_FEATURES " batch_size=50 shuffle=stream shuffle_buffer=300"

enum { BLOCKS_MAX = 4096 };

struct arena {
    size_t capacity_bytes;
    size_t lead_bytes; /* How far past a page each block starts. */
    _Atomic size_t calls, live_bytes;
    struct hr_bytes blocks[BLOCKS_MAX];
};

static void *allocate(void *context, size_t size)
{
    struct arena *arena = context;
    if (arena->live_bytes + size > arena->capacity_bytes)
        return NULL;
    arena->live_bytes += size;
    uint8_t *block =
        (uint8_t *)aligned_alloc(HR_PAGE_BYTES, size + HR_PAGE_BYTES) + arena->lead_bytes;
    arena->blocks[arena->calls++ % BLOCKS_MAX] = (struct hr_bytes){block, size};
    return memset(block, 0xa5, size);
}

static void free_block(void *context, void *block, size_t size)
{
    struct arena *arena = context;
    arena->live_bytes -= size;
    free((uint8_t *)block - arena->lead_bytes);
}

static struct hr_pipeline *open_in(struct arena *arena, const char *more)
{
    struct hr_options *options = make_options(JOB " %s", more);
    struct hr_pipeline *pipeline;
    assert_ok(hr_options_set_allocator(options, allocate, free_block, arena, &error));
    assert_ok(hr_pipeline_open(options, &pipeline, &error));
    hr_options_destroy(options);
    return pipeline;
}

static struct run run_in(struct arena *arena, const char *more)
{
    struct hr_pipeline *pipeline = open_in(arena, more);
    struct run run = drain(pipeline);
    hr_pipeline_close(pipeline);
    ck_assert_uint_eq(arena->live_bytes, 0);
    return run;
}

START_TEST(batches_are_the_same_and_blocks_are_pooled)
{
    static const char *const settings[] = {"epochs=40 threads=1", "epochs=40 threads=2",
                                           "epochs=40 threads=16 memory_limit=3MiB"};
    make_even_shards("data", 2, 1000, "none", 10);
    struct arena arena = {.capacity_bytes = _i == 2 ? 3 * HR_MIB : SIZE_MAX, .lead_bytes = 64};
    struct run expected = run_pipeline(JOB " epochs=40");
    struct run run = run_in(&arena, settings[_i]);
    assert_same_batches(&run, &expected);
    ck_assert_uint_gt(arena.calls, 0);
    if (_i < 2)
        ck_assert_uint_lt(arena.calls, run.batch_count / 50);
    free_run(&run);
    free_run(&expected);
}
END_TEST

START_TEST(a_batch_keeps_its_blocks_after_the_pipeline_closes)
{
    make_even_shards("data", 1, 500, "none", 10);
    struct arena arena = {.capacity_bytes = SIZE_MAX};
    struct hr_pipeline *pipeline = open_in(&arena, "threads=2");
    struct hr_batch *batch;
    assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error));
    hr_pipeline_close(pipeline);
    ck_assert_uint_gt(arena.live_bytes, 0);
    for (size_t i = 0; i < hr_batch_info(batch)->column_count; i++) {
        uintptr_t data = (uintptr_t)hr_batch_info(batch)->columns[i].values.data;
        bool inside = false;
        for (size_t k = 0; k < arena.calls; k++)
            inside |= data - (uintptr_t)arena.blocks[k].data < arena.blocks[k].size;
        ck_assert(inside);
    }
    hr_batch_release(batch);
    ck_assert_uint_eq(arena.live_bytes, 0);
}
END_TEST

START_TEST(a_refusal_or_a_misaligned_block_is_named)
{
    make_even_shards("data", 1, 500, "none", 10);
    struct arena arena = {.capacity_bytes = _i ? SIZE_MAX : 0, .lead_bytes = 8};
    struct run run = run_in(&arena, "");
    assert_fails(run.status, HR_NO_MEMORY, _i ? "not aligned to 64" : "allocator refused");
    free_run(&run);
}
END_TEST

START_TEST(idle_blocks_are_freed_before_a_refusal_counts)
{
    struct arena arena = {.capacity_bytes = HR_MIB};
    struct hr_memory *memory;
    struct hr_buffer *buffer;
    assert_ok(hr_memory_create(64 * HR_MIB, false, &memory, &error));
    hr_memory_use_allocator(memory, (struct hr_allocator){allocate, free_block, &arena});
    for (size_t size = HR_PAGE_BYTES; size <= HR_MIB; size *= 2) {
        assert_ok(hr_memory_take(memory, HR_POOL_COLUMN, size, HR_NEED_NOW, &buffer));
        ck_assert_uint_eq(hr_memory_usage(memory).used_bytes, size);
        hr_buffer_release(buffer);
    }
    hr_memory_close(memory);
    ck_assert_uint_eq(arena.live_bytes, 0);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    struct hr_options *options = make_options("threads=1");
    assert_fails(hr_options_set_allocator(options, allocate, NULL, NULL, &error), HR_INVALID,
                 "both");
    assert_fails(hr_options_set_allocator(NULL, allocate, free_block, NULL, &error), HR_INVALID,
                 "needs options");
    assert_ok(hr_options_set_allocator(options, NULL, NULL, NULL, &error));
    hr_options_destroy(options);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, batches_are_the_same_and_blocks_are_pooled, 0, 3);
    tcase_add_test(tests, a_batch_keeps_its_blocks_after_the_pipeline_closes);
    tcase_add_loop_test(tests, a_refusal_or_a_misaligned_block_is_named, 0, 2);
    tcase_add_test(tests, idle_blocks_are_freed_before_a_refusal_counts);
    tcase_add_test(tests, bad_arguments_are_refused);
}
