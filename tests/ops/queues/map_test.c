/* What the conformance cases cannot show: several threads, many keys, sharing and bad arguments. */
#include "base/random.h"
#include "tests/ops/queues/queueing.h"

static void *stage(void *argument)
{
    struct call *call = argument;
    call->status =
        hr_map_stage(call->map, call->number, NULL, &call->input, 1, HR_WAIT_FOREVER, NULL);
    return NULL;
}

static void *unstage(void *argument)
{
    struct call *call = argument;
    call->status =
        hr_map_unstage(call->map, call->number, NULL, &call->output, 1, HR_WAIT_FOREVER, NULL);
    return NULL;
}

START_TEST(the_first_reader_gets_the_key_and_close_ends_the_rest)
{
    struct hr_map *map = make_map(map_attributes(1, 0, 0));
    struct call first = {.map = map, .number = 1};
    struct call second = first;
    start(&first, unstage);
    start(&second, unstage);
    assert_ok(hr_map_stage(map, 1, NULL, &VECTOR(5), 1, 0, &error));
    assert_ok(hr_map_stage(map, 2, NULL, &VECTOR(6), 1, 0, &error));
    hr_map_close(map);
    assert_ok(finish(&first));
    assert_items(first.output, VECTOR(5));
    ck_assert_int_eq(finish(&second), HR_END);
    assert_fails(hr_map_stage(map, 3, NULL, &VECTOR(7), 1, 0, &error), HR_CANCELLED, "closed");
    assert_ok(hr_map_unstage(map, 2, NULL, &second.output, 1, 0, &error));
    assert_items(second.output, VECTOR(6));
    hr_map_release(map);
}
END_TEST

START_TEST(only_parts_of_known_keys_pass_a_stage_that_waits_for_memory)
{
    struct hr_map *map = make_map(map_attributes(2, 0, 24));
    assert_ok(hr_map_stage(map, 1, NULL, &VECTOR(1), 1, 0, &error));
    struct call large = {.map = map, .number = 2, .input = VECTOR(1, 2, 3)};
    start(&large, stage);
    assert_fails(hr_map_stage(map, 3, NULL, &VECTOR(1), 1, 0, &error), HR_TIMEOUT, "key 3");
    assert_ok(hr_map_stage(map, 1, (int64_t[]){1}, &VECTOR(1), 1, 0, &error));
    hr_map_clear(map);
    assert_ok(finish(&large));
    assert_fails(hr_map_stage(map, 2, (int64_t[]){1}, &VECTOR(1), 1, 0, &error), HR_LIMIT,
                 "would hold 32 bytes");
    hr_map_release(map);
}
END_TEST

START_TEST(many_keys_come_out_smallest_first_or_oldest_first)
{
    enum { KEYS = 100000 };
    struct hr_map_attributes attributes = map_attributes(1, 0, 0);
    attributes.ordered = _i;
    struct hr_map *map = make_map(attributes);
    struct hr_permutation order = hr_permutation(KEYS, 1);
    struct hr_tensor *value;
    size_t wrong = 0; /* Counted, because each of Check's assertions is a system call. */
    for (uint64_t i = 0; i < KEYS; i++) {
        int64_t key = (int64_t)hr_permute(&order, i) - KEYS / 2;
        wrong += hr_map_stage(map, key, NULL, &VECTOR(key), 1, 0, NULL) != HR_OK;
    }
    for (int64_t key = -KEYS / 2; key < KEYS / 2; key += 2) {
        wrong += hr_map_unstage(map, key, NULL, &value, 1, 0, NULL) != HR_OK;
        hr_tensor_free(value);
    }
    for (uint64_t i = 0; i < KEYS; i++) {
        int64_t expected = (int64_t)(attributes.ordered ? i : hr_permute(&order, i)) - KEYS / 2;
        if (expected % 2 == 0)
            continue;
        int64_t key;
        wrong += hr_map_unstage_no_key(map, &key, NULL, &value, 1, 0, NULL) != HR_OK ||
                 key != expected || *(int64_t *)value->data != key;
        hr_tensor_free(value);
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(hr_map_size(map), 0);
    hr_map_release(map);
}
END_TEST

START_TEST(bad_arguments_leave_the_map_usable)
{
    struct hr_map *map = make_map(map_attributes(1, 0, 0));
    assert_ok(hr_map_stage(map, 1, NULL, &VECTOR(5), 1, 0, &error));
    struct hr_tensor huge = {HR_INT64, 1, (int64_t[]){INT64_MAX}, &huge};
    assert_fails(hr_map_stage(map, 2, NULL, &huge, 1, 0, &error), HR_INVALID, "overflows");
    assert_fails(hr_map_stage(map, 2, NULL, NULL, 1, 0, &error), HR_INVALID, "values is NULL");
    assert_fails(hr_map_stage(NULL, 2, NULL, &huge, 1, 0, &error), HR_INVALID, "map is NULL");
    int64_t key;
    struct hr_tensor *values[2];
    assert_fails(hr_map_peek(map, 1, NULL, values, 2, 0, &error), HR_INVALID, "count is 2");
    assert_fails(hr_map_unstage_no_key(map, NULL, NULL, values, 1, 0, &error), HR_INVALID,
                 "key is");
    assert_fails(hr_map_unstage_no_key(map, &key, (int64_t[]){1}, values, 1, 0, &error), HR_INVALID,
                 "indices[0] is 1");
    assert_ok(hr_map_unstage(map, 1, NULL, values, 1, 0, &error));
    assert_items(values[0], VECTOR(5));
    hr_map_release(map);
}
END_TEST

START_TEST(maps_are_shared_by_name)
{
    struct hr_map_attributes attributes = map_attributes(1, 0, 64);
    attributes.shared_name = "m";
    struct hr_map *maps[3] = {make_map(attributes), make_map(attributes)};
    ck_assert_ptr_eq(maps[0], maps[1]);
    attributes.memory_limit = 8;
    assert_fails(hr_map_acquire(&attributes, &maps[2], &error), HR_INVALID,
                 "memory_limit is 8, but is 64 in the existing map \"m\"");
    attributes.ordered = true;
    maps[2] = make_map(attributes);
    ck_assert_ptr_ne(maps[0], maps[2]);
    struct call waiting = {.map = maps[0]};
    start(&waiting, unstage);
    assert_ok(hr_container_reset(NULL, &error));
    ck_assert_int_eq(finish(&waiting), HR_END);
    for (int i = 0; i < 3; i++)
        hr_map_release(maps[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_first_reader_gets_the_key_and_close_ends_the_rest);
    tcase_add_test(tests, only_parts_of_known_keys_pass_a_stage_that_waits_for_memory);
    tcase_add_loop_test(tests, many_keys_come_out_smallest_first_or_oldest_first, 0, 2);
    tcase_add_test(tests, bad_arguments_leave_the_map_usable);
    tcase_add_test(tests, maps_are_shared_by_name);
}
