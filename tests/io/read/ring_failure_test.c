/* When a ring failed, the buffers of its reads went back to the pool while the kernel had them. */
#include <errno.h>
#include <liburing.h>

#include "tests/support/reading.h"
#include "tests/support/suite.h"

int __real_io_uring_submit(struct io_uring *ring);
int __wrap_io_uring_submit(struct io_uring *ring);

static bool ring_fails;

/* The kernel gets the reads, and the caller an error. */
int __wrap_io_uring_submit(struct io_uring *ring)
{
    int result = __real_io_uring_submit(ring);
    return ring_fails ? -EBADF : result;
}

/* Returns whether the read's buffer is handed out again. */
static bool reuses_buffer(struct hr_reader *reader, struct hr_memory *memory, int failure)
{
    static const uint8_t contents[HR_READ_ALIGNMENT] = {1};
    struct hr_shard shard = store_shard("shard", contents, sizeof contents);
    struct hr_buffer *buffer;
    assert_ok(hr_memory_take(memory, HR_POOL_READ, sizeof contents, HR_NEED_NOW, &buffer));
    const uint8_t *address = buffer->data;
    struct hr_read read = {
        .shard = &shard, .buffer = buffer, .data = buffer->data, .size = sizeof contents};
    hr_reader_submit(reader, &read);
    while (hr_reader_pending(reader))
        hr_reader_wait(reader);
    ck_assert_int_eq(read.failure, failure);
    hr_buffer_release(buffer);

    assert_ok(hr_memory_take(memory, HR_POOL_READ, sizeof contents, HR_NEED_NOW, &buffer));
    bool is_same = buffer->data == address;
    hr_buffer_release(buffer);
    return is_same;
}

START_TEST(a_buffer_that_the_kernel_may_write_is_never_used_again)
{
    /* Static, so that a leak checker still reaches the buffer that is leaked on purpose. */
    static struct hr_memory *memory;
    assert_ok(hr_memory_create(1 << 20, false, &memory, &error));
    struct hr_reader *reader = open_reader(WAY_URING, 1, NULL);
    ck_assert(reuses_buffer(reader, memory, 0));
    ring_fails = true;
    ck_assert(!reuses_buffer(reader, memory, EBADF));
    /* The kernel never hears of later reads. */
    ck_assert(reuses_buffer(reader, memory, EBADF));
    hr_reader_close(reader);
    hr_memory_close(memory);
}
END_TEST

void add_tests(TCase *tests)
{
    struct hr_reader_choice choice;
    if (hr_reader_choose("io_uring", &choice, &error) != HR_OK)
        skip_suite("io_uring is refused here");
    tcase_add_test(tests, a_buffer_that_the_kernel_may_write_is_never_used_again);
}
