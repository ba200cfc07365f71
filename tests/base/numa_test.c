/* Threads get buffers of their own NUMA node. The machine's nodes are made up. */
#include "base/memory.h"
#include "base/numbers.h"
#include "tests/support/suite.h"

static unsigned current_node;

unsigned __wrap_hr_machine_nodes(void);
unsigned __wrap_hr_machine_node(void);

unsigned __wrap_hr_machine_nodes(void)
{
    return 2;
}

unsigned __wrap_hr_machine_node(void)
{
    return current_node;
}

static struct hr_buffer *take_on(unsigned node, struct hr_memory *memory, uint64_t size)
{
    struct hr_buffer *buffer;
    current_node = node;
    assert_ok(hr_memory_take(memory, HR_POOL_READ, size, HR_NEED_NOW, &buffer));
    return buffer;
}

START_TEST(a_buffer_goes_back_to_its_own_node)
{
    struct hr_memory *memory;
    assert_ok(hr_memory_create(4096 * HR_MIB, false, &memory, &error));
    struct hr_buffer *first = take_on(0, memory, HR_MIB);
    current_node = 1;
    hr_buffer_release(first);
    struct hr_buffer *second = take_on(1, memory, HR_MIB);
    ck_assert_ptr_ne(second, first);
    hr_buffer_release(second);
    ck_assert_ptr_eq(take_on(0, memory, HR_MIB), first);
    hr_buffer_release(first);
    hr_memory_close(memory);
}
END_TEST

START_TEST(idle_memory_of_another_node_is_used_before_more_is_taken)
{
    struct hr_memory *memory;
    assert_ok(hr_memory_create(4096 * HR_MIB, false, &memory, &error));
    struct hr_buffer *large = take_on(0, memory, 256 * HR_MIB);
    hr_buffer_release(large);
    ck_assert_ptr_eq(take_on(1, memory, 256 * HR_MIB), large);
    hr_buffer_release(large);
    hr_memory_close(memory);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_buffer_goes_back_to_its_own_node);
    tcase_add_test(tests, idle_memory_of_another_node_is_used_before_more_is_taken);
}
