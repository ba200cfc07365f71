/* One thread is stopped by a signal wherever it happens to be, and another must get on alone. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/sync/event.h"
#include "base/sync/mpmc.h"
#include "base/sync/ring.h"
#include "base/sync/role.h"
#include "tests/support/suite.h"

enum { FREEZES = 200, CAPACITY = 3, RUN_US = 50 };

static sem_t started;
static sem_t frozen;
static sem_t thawed;
static atomic_bool stopping; /* Carries no data. */

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void freeze(int number)
{
    (void)number;
    sem_post(&frozen);
    take(&thawed);
}

static void *repeat(void *call)
{
    sem_post(&started);
    while (!stopping)
        (*(void (**)(void))call)();
    return NULL;
}

/* If while_frozen() waits for the victim, the test runs out of time. */
static void freeze_often(void (*victim)(void), void (*while_frozen)(void))
{
    ck_assert(!sem_init(&started, 0, 0) && !sem_init(&frozen, 0, 0) && !sem_init(&thawed, 0, 0));
    ck_assert_int_eq(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = freeze}, NULL), 0);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, repeat, &victim), 0);
    take(&started); /* Until then it may hold the allocator's lock. */
    for (int i = 0; i < FREEZES; i++) {
        usleep(RUN_US);
        ck_assert_int_eq(pthread_kill(thread, SIGUSR1), 0);
        take(&frozen);
        while_frozen();
        sem_post(&thawed);
    }
    stopping = true;
    pthread_join(thread, NULL);
}

static struct hr_mpmc queue;

/* What a thread put in, less what it took out. */
static uint64_t victims_balance;
static uint64_t own_balance;

static void push_and_pop(void)
{
    static uint32_t next;
    uint32_t value;
    if (hr_mpmc_push(&queue, ++next))
        victims_balance += next;
    if (hr_mpmc_pop(&queue, &value))
        victims_balance -= value;
}

static void empty_the_queue(void)
{
    for (uint32_t value; hr_mpmc_pop(&queue, &value);)
        own_balance -= value;
}

/* Leaves a value, so that the victim may wake to find its slot written by someone else. */
static void lap_the_queue(void)
{
    empty_the_queue();
    for (uint32_t lap = 0; lap < 2; lap++) {
        uint32_t value;
        for (uint32_t i = 0; i < CAPACITY; i++)
            ck_assert(hr_mpmc_push(&queue, i));
        ck_assert(!hr_mpmc_push(&queue, 0));
        for (uint32_t i = 0; i < CAPACITY; i++)
            ck_assert(hr_mpmc_pop(&queue, &value) && value == i);
    }
    ck_assert(hr_mpmc_push(&queue, UINT32_MAX));
    own_balance += UINT32_MAX;
}

START_TEST(the_whole_queue_stays_usable)
{
    ck_assert(hr_mpmc_init(&queue, CAPACITY));
    freeze_often(push_and_pop, lap_the_queue);
    empty_the_queue();
    ck_assert_uint_eq(victims_balance + own_balance, 0);
    hr_mpmc_destroy(&queue);
}
END_TEST

enum { RING_SLOTS = 64 };
static void *ring_slots[RING_SLOTS];
static struct hr_ring ring = {.slots = ring_slots, .capacity = RING_SLOTS};
static char items[RING_SLOTS + 3];
static uint64_t pushed;
static uint64_t popped;
static uint64_t out_of_order;

static bool push_item(void)
{
    bool done = hr_ring_push(&ring, &items[pushed % sizeof items]);
    pushed += done;
    return done;
}

static bool pop_item(void)
{
    char *item = hr_ring_pop(&ring);
    if (item)
        out_of_order += item != &items[popped++ % sizeof items];
    return item != NULL;
}

static void fill_the_ring(void)
{
    while (push_item())
        continue;
}

static void empty_the_ring(void)
{
    while (pop_item())
        continue;
}

START_TEST(either_side_of_the_ring_gets_to_its_end)
{
    freeze_often(_i ? fill_the_ring : empty_the_ring, _i ? empty_the_ring : fill_the_ring);
    fill_the_ring();
    empty_the_ring();
    ck_assert_uint_eq(popped, pushed);
    ck_assert_uint_eq(out_of_order, 0);
}
END_TEST

static struct hr_event event;

static void wait_and_notify(void)
{
    hr_event_wait(&event, hr_event_read(&event), 0);
    hr_event_notify(&event, 1);
}

static void *notify(void *unused)
{
    hr_event_notify(&event, HR_WAKE_ALL);
    return unused;
}

static void be_woken(void)
{
    uint32_t seen = hr_event_read(&event);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, notify, NULL), 0);
    while (hr_event_read(&event) == seen)
        hr_event_wait(&event, seen, HR_WAIT_FOREVER);
    pthread_join(thread, NULL);
}

START_TEST(the_event_still_wakes_others)
{
    freeze_often(wait_and_notify, be_woken);
    ck_assert_uint_eq(event.sleepers, 0);
}
END_TEST

static hr_role role;
static _Atomic uint64_t requests; /* Relaxed: the role must carry it to the holder. */
static uint64_t served;

static void ask_and_serve(void)
{
    atomic_fetch_add_explicit(&requests, 1, memory_order_relaxed);
    for (uint32_t asked = hr_role_enter(&role); asked; asked = hr_role_leave(&role, asked))
        served = atomic_load_explicit(&requests, memory_order_relaxed);
}

START_TEST(asking_for_a_role_never_waits_for_its_holder)
{
    freeze_often(ask_and_serve, ask_and_serve);
    ck_assert_uint_eq(served, requests);
    ck_assert_uint_eq(role, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_whole_queue_stays_usable);
    tcase_add_loop_test(tests, either_side_of_the_ring_gets_to_its_end, 0, 2);
    tcase_add_test(tests, the_event_still_wakes_others);
    tcase_add_test(tests, asking_for_a_role_never_waits_for_its_holder);
}
