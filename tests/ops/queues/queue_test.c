/* What the conformance cases cannot show: several threads, sharing and bad arguments. */
#include "base/clock.h"
#include "tests/ops/queues/queueing.h"

static void *dequeue_many(void *argument)
{
    struct call *call = argument;
    call->status =
        hr_queue_dequeue_many(call->queue, call->number, HR_WAIT_FOREVER, &call->output, 1, NULL);
    return NULL;
}

static void *enqueue(void *argument)
{
    struct call *call = argument;
    call->status = hr_queue_enqueue(call->queue, &call->input, 1, HR_WAIT_FOREVER, NULL);
    return NULL;
}

static void *close_queue(void *argument)
{
    struct call *call = argument;
    call->status = hr_queue_close(call->queue, HR_WAIT_FOREVER, NULL);
    return NULL;
}

static void put(struct hr_queue *queue, int64_t item)
{
    assert_ok(hr_queue_enqueue(queue, &VECTOR(item), 1, 0, &error));
}

static void assert_next(struct hr_queue *queue, int64_t item)
{
    struct hr_tensor *value;
    assert_ok(hr_queue_dequeue(queue, 0, &value, 1, &error));
    assert_items(value, VECTOR(item));
}

START_TEST(consumers_are_served_in_order_and_beyond_the_capacity)
{
    struct hr_queue *queue = make_queue(queue_attributes(1, 1));
    struct call large = {.queue = queue, .number = 3};
    struct call small = {.queue = queue, .number = 1};
    start(&large, dequeue_many);
    start(&small, dequeue_many);
    for (int64_t item = 1; item <= 4; item++) {
        put(queue, item);
        ck_assert_uint_eq(hr_queue_size(queue), 0);
    }
    assert_ok(finish(&large));
    assert_ok(finish(&small));
    assert_items(large.output, VECTOR(1, 2, 3));
    assert_items(small.output, VECTOR(4));
    hr_queue_release(queue);
}
END_TEST

START_TEST(a_close_waits_behind_producers_and_a_cancel_does_not)
{
    bool cancels = _i;
    struct hr_queue *queue = make_queue(queue_attributes(1, 1));
    put(queue, 1);
    struct call early = {.queue = queue, .input = VECTOR(2)};
    struct call closer = {.queue = queue};
    struct call late = {.queue = queue, .input = VECTOR(3)};
    start(&early, enqueue);
    assert_fails(hr_queue_close(queue, 0, &error), HR_TIMEOUT, "still open");
    start(&closer, close_queue);
    start(&late, enqueue);
    ck_assert(!hr_queue_is_closed(queue));
    if (cancels)
        hr_queue_cancel(queue);
    assert_next(queue, 1);
    ck_assert_int_eq(finish(&early), cancels ? HR_CANCELLED : HR_OK);
    ck_assert_int_eq(finish(&closer), cancels ? HR_CANCELLED : HR_OK);
    ck_assert_int_eq(finish(&late), HR_CANCELLED);
    ck_assert_uint_eq(hr_queue_size(queue), !cancels);
    hr_queue_release(queue);
}
END_TEST

START_TEST(timeouts_lose_nothing)
{
    struct hr_queue *queue = make_queue(queue_attributes(1, 2));
    struct hr_tensor rows = {HR_INT64, 2, (int64_t[]){3, 1}, (int64_t[]){1, 2, 3}};
    int64_t enqueued;
    assert_fails(hr_queue_enqueue_many(queue, &rows, 1, 0, &enqueued, &error), HR_TIMEOUT,
                 "first 2 of 3");
    ck_assert_int_eq(enqueued, 2);
    struct hr_tensor *batch;
    uint64_t start_ns = hr_now_ns();
    assert_fails(hr_queue_dequeue_many(queue, 3, HR_MILLISECOND_NS, &batch, 1, &error), HR_TIMEOUT,
                 "3 wanted, 2 in");
    ck_assert_uint_ge(hr_now_ns() - start_ns, HR_MILLISECOND_NS);
    assert_next(queue, 1);
    assert_next(queue, 2);
    hr_queue_release(queue);
}
END_TEST

START_TEST(loans_come_back_in_order_and_hold_off_the_end)
{
    struct hr_queue *queue = make_queue(queue_attributes(1, -1));
    for (int64_t item = 0; item < 4; item++)
        put(queue, item);
    hr_queue_cancel(queue);
    struct hr_loan loans[2];
    assert_ok(hr_queue_borrow(queue, 2, false, 0, &loans[0], &error));
    assert_ok(hr_queue_borrow(queue, 2, false, 0, &loans[1], &error));
    struct call all = {.queue = queue, .number = 4};
    start(&all, dequeue_many);
    hr_queue_end_loan(queue, loans[_i], false);
    hr_queue_end_loan(queue, loans[1 - _i], false);
    assert_ok(finish(&all));
    assert_items(all.output, VECTOR(0, 1, 2, 3));
    hr_queue_release(queue);
}
END_TEST

START_TEST(a_batch_whose_size_overflows_stays_in_the_queue)
{
    struct hr_queue_attributes attributes = queue_attributes(1, -1);
    attributes.shapes = &(struct hr_shape){2, any_size};
    struct hr_queue *queue = make_queue(attributes);
    const int64_t shapes[] = {1L << 40, 0, 1L << 40};
    for (int i = 0; i < 2; i++)
        assert_ok(hr_queue_enqueue(queue, &(struct hr_tensor){HR_INT64, 2, shapes + i, NULL}, 1, 0,
                                   &error));
    struct hr_tensor *batch;
    assert_fails(hr_queue_dequeue_many(queue, 2, 0, &batch, 1, &error), HR_LIMIT, "overflows");
    ck_assert_uint_eq(hr_queue_size(queue), 2);
    hr_queue_release(queue);
}
END_TEST

START_TEST(with_no_shapes_ranks_may_differ)
{
    struct hr_queue_attributes attributes = queue_attributes(1, -1);
    attributes.shape_count = 0;
    struct hr_queue *queue = make_queue(attributes);
    assert_ok(hr_queue_enqueue(queue, &(struct hr_tensor){HR_INT64, 0, NULL, &(int64_t){7}}, 1, 0,
                               &error));
    put(queue, 8);
    struct hr_tensor *batch;
    assert_fails(hr_queue_dequeue_up_to(queue, 1, 0, &batch, 1, &error), HR_INVALID, "no shapes");
    assert_next(queue, 7);
    assert_next(queue, 8);
    hr_queue_release(queue);
}
END_TEST

START_TEST(bad_arguments_leave_the_queue_usable)
{
    struct hr_queue *queue = make_queue(queue_attributes(1, -1));
    put(queue, 1);
    int64_t items[1] = {0};
    const struct {
        struct hr_tensor value;
        const char *message;
    } bad[] = {
        {{HR_INT32, 1, (int64_t[]){1}, items}, "is int32, but must be int64"},
        {{HR_INT64, 0, NULL, items}, "has shape [], but the queue takes [-1]"},
        {{HR_INT64, 1, NULL, items}, "NULL shape"},
        {{HR_INT64, 1, (int64_t[]){1}, NULL}, "NULL data"},
        {{HR_INT64, 1, (int64_t[]){-1}, items}, "negative"},
        {{HR_INT64, 1, (int64_t[]){INT64_MAX}, items}, "overflows"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(bad); i++)
        assert_fails(hr_queue_enqueue(queue, &bad[i].value, 1, 0, &error), HR_INVALID,
                     bad[i].message);
    int64_t enqueued;
    struct hr_tensor endless = {HR_INT64, 2, (int64_t[]){INT64_MAX, 0}, NULL};
    assert_fails(hr_queue_enqueue_many(queue, &endless, 1, 0, &enqueued, &error), HR_LIMIT,
                 "overflows");
    assert_fails(hr_queue_enqueue_many(queue, &endless, 1, 0, NULL, &error), HR_INVALID,
                 "enqueued");
    assert_fails(hr_queue_enqueue(queue, NULL, 1, 0, &error), HR_INVALID, "values is NULL");
    struct hr_tensor *values[2];
    assert_fails(hr_queue_dequeue(NULL, 0, values, 1, &error), HR_INVALID, "queue is NULL");
    assert_fails(hr_queue_dequeue(queue, 0, values, 2, &error), HR_INVALID, "value_count is 2");
    assert_fails(hr_queue_close(NULL, 0, &error), HR_INVALID, "queue is NULL");
    assert_next(queue, 1);
    hr_queue_release(queue);
}
END_TEST

static void assert_refused(struct hr_queue_attributes attributes, const char *message)
{
    struct hr_queue *queue;
    assert_fails(hr_queue_acquire(&attributes, &queue, &error), HR_INVALID, message);
    ck_assert_ptr_null(queue);
}

static struct hr_queue_attributes named(const char *container, const char *name, int64_t capacity)
{
    struct hr_queue_attributes attributes = queue_attributes(1, capacity);
    attributes.container = container;
    attributes.shared_name = name;
    return attributes;
}

START_TEST(bad_and_differing_attributes_are_named)
{
    assert_refused((struct hr_queue_attributes){0}, "attributes->size is 0");
    assert_refused(queue_attributes(0, 1), "type_count is 0");
    assert_refused(named("a b", "q", 1), "container \"a b\"");
    assert_refused(named("a", "_q", 1), "must not start");
    hr_queue_release(make_queue(named("a", "q", -5)));
    assert_refused(named("a", "q", 2), "capacity is 2, but is -1 in the existing queue \"q\"");
    struct hr_queue_attributes attributes = named("a", "q", -1);
    attributes.shapes = &(struct hr_shape){2, any_size};
    assert_refused(attributes, "shapes[0] is [-1,-1], but is [-1]");
    attributes.shapes = &(struct hr_shape){1, (int64_t[]){-2}};
    assert_refused(attributes, "below -1");
    attributes.shapes = &(struct hr_shape){1, (int64_t[]){3}};
    hr_queue_release(make_queue(attributes));
    attributes.types = (enum hr_type[]){HR_BYTES};
    assert_refused(attributes, "types[0] is bytes, but is int64");
    assert_ok(hr_container_reset("a", &error));
}
END_TEST

START_TEST(a_name_lasts_until_its_container_is_reset)
{
    struct hr_queue *first = make_queue(named("a", "q", -1));
    put(first, 1);
    hr_queue_release(first);
    struct hr_queue *same = make_queue(named("a", "q", -1));
    struct hr_queue *other = make_queue(named(NULL, "q", -1));
    ck_assert_uint_eq(hr_queue_size(other), 0);
    struct call waiting = {.queue = same, .number = 2};
    start(&waiting, dequeue_many);
    assert_ok(hr_container_reset("a", &error));
    ck_assert_int_eq(finish(&waiting), HR_END);
    ck_assert(!hr_queue_is_closed(other));
    struct hr_queue *fresh = make_queue(named("a", "q", 9));
    ck_assert_uint_eq(hr_queue_size(fresh), 0);
    assert_next(same, 1);
    hr_queue_release(same);
    hr_queue_release(other);
    hr_queue_release(fresh);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, consumers_are_served_in_order_and_beyond_the_capacity);
    tcase_add_loop_test(tests, a_close_waits_behind_producers_and_a_cancel_does_not, 0, 2);
    tcase_add_test(tests, timeouts_lose_nothing);
    tcase_add_loop_test(tests, loans_come_back_in_order_and_hold_off_the_end, 0, 2);
    tcase_add_test(tests, a_batch_whose_size_overflows_stays_in_the_queue);
    tcase_add_test(tests, with_no_shapes_ranks_may_differ);
    tcase_add_test(tests, bad_arguments_leave_the_queue_usable);
    tcase_add_test(tests, bad_and_differing_attributes_are_named);
    tcase_add_test(tests, a_name_lasts_until_its_container_is_reset);
}
