#include <pthread.h>

#include "base/sync/mpmc.h"
#include "base/sync/ring.h"
#include "tests/support/suite.h"

enum { SIDES = 4, VALUES_EACH = 50000 };

static struct hr_mpmc queue;
static void *ring_slots[64];
static struct hr_ring ring = {.slots = ring_slots, .capacity = 64};

/* Relaxed: read only after the threads are joined. */
static _Atomic uint8_t times_popped[SIDES * VALUES_EACH];

START_TEST(the_queue_is_first_in_first_out_and_bounded)
{
    ck_assert(hr_mpmc_init(&queue, 3));
    uint32_t value;
    for (uint32_t lap = 0; lap < 5; lap++) {
        ck_assert(!hr_mpmc_pop(&queue, &value));
        for (uint32_t i = 0; i < 3; i++)
            ck_assert(hr_mpmc_push(&queue, lap + i));
        ck_assert(!hr_mpmc_push(&queue, 0));
        for (uint32_t i = 0; i < 3; i++)
            ck_assert(hr_mpmc_pop(&queue, &value) && value == lap + i);
    }
    hr_mpmc_destroy(&queue);
}
END_TEST

/* The state that a producer leaves when it stops between writing its slot and moving tail. */
START_TEST(a_frozen_producer_holds_up_nobody)
{
    ck_assert(hr_mpmc_init(&queue, 2));
    ck_assert(hr_mpmc_push(&queue, 7));
    queue.tail--;
    uint32_t value;
    ck_assert(hr_mpmc_pop(&queue, &value) && value == 7);
    ck_assert(hr_mpmc_push(&queue, 8) && hr_mpmc_push(&queue, 9));
    ck_assert(hr_mpmc_pop(&queue, &value) && value == 8);
    hr_mpmc_destroy(&queue);
}
END_TEST

static void *produce(void *side)
{
    for (uint32_t i = 0; i < VALUES_EACH; i++) {
        while (!hr_mpmc_push(&queue, *(uint32_t *)side * VALUES_EACH + i))
            sched_yield();
    }
    return NULL;
}

/* Returns NULL if each producer's values came in order. */
static void *consume(void *side)
{
    uint32_t least[SIDES] = {0};
    bool ordered = true;
    for (uint32_t i = 0; i < VALUES_EACH; i++) {
        uint32_t value;
        while (!hr_mpmc_pop(&queue, &value))
            sched_yield();
        ordered &= value >= least[value / VALUES_EACH];
        least[value / VALUES_EACH] = value;
        atomic_fetch_add_explicit(&times_popped[value], 1, memory_order_relaxed);
    }
    return ordered ? NULL : side;
}

START_TEST(many_threads_lose_and_repeat_nothing)
{
    ck_assert(hr_mpmc_init(&queue, 5 + 100 * (uint64_t)_i));
    pthread_t threads[2 * SIDES];
    uint32_t sides[2 * SIDES];
    for (uint32_t i = 0; i < 2 * SIDES; i++) {
        sides[i] = i / 2;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, i % 2 ? produce : consume, &sides[i]),
                         0);
    }
    for (uint32_t i = 0; i < 2 * SIDES; i++) {
        void *disorder;
        pthread_join(threads[i], &disorder);
        ck_assert_ptr_null(disorder);
    }
    size_t once = 0;
    for (size_t i = 0; i < HR_COUNT_OF(times_popped); i++)
        once += times_popped[i] == 1;
    ck_assert_uint_eq(once, HR_COUNT_OF(times_popped));
    hr_mpmc_destroy(&queue);
}
END_TEST

static void *fill_ring(void *items)
{
    for (uint32_t i = 0; i < VALUES_EACH; i++) {
        ((uint32_t *)items)[i] = i;
        while (!hr_ring_push(&ring, (uint32_t *)items + i))
            sched_yield();
    }
    return NULL;
}

START_TEST(the_ring_hands_over_items_in_order)
{
    static uint32_t items[VALUES_EACH];
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, fill_ring, items), 0);
    uint32_t in_order = 0;
    for (uint32_t i = 0; i < VALUES_EACH; i++) {
        const uint32_t *item;
        while (!(item = hr_ring_pop(&ring)))
            sched_yield();
        in_order += *item == i;
    }
    pthread_join(thread, NULL);
    ck_assert_uint_eq(in_order, VALUES_EACH);
    ck_assert_ptr_null(hr_ring_pop(&ring));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_queue_is_first_in_first_out_and_bounded);
    tcase_add_test(tests, a_frozen_producer_holds_up_nobody);
    tcase_add_loop_test(tests, many_threads_lose_and_repeat_nothing, 0, 2);
    tcase_add_test(tests, the_ring_hands_over_items_in_order);
}
