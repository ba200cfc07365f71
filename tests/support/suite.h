/* What every suite has. Each test runs in a process and a scratch folder of its own. */
#ifndef HR_TESTS_SUITE_H
#define HR_TESTS_SUITE_H

#include <check.h>
#include <headrace.h>
#include <string.h>

/* ThreadSanitizer makes a test over ten times as slow, so the longest loops are cut short. */
#ifdef __SANITIZE_THREAD__
enum { UNDER_TSAN = 1 };
#else
enum { UNDER_TSAN = 0 };
#endif

/* Each suite defines this. */
void add_tests(TCase *tests);

/* The last error, for calls under test to fill. Main thread only. */
extern struct hr_error error;

/* The absolute path of the project's sources: $srcdir, or the parent of the build folder. */
extern const char *source_folder;

#define assert_ok(call) ck_assert_msg((call) == HR_OK, "%s: %s", #call, error.message)

#define assert_says(text)                                                                          \
    ck_assert_msg(strstr(error.message, text), "\"%s\" is not in \"%s\"", text, error.message)

#define assert_fails(call, expected, text)                                                         \
    do {                                                                                           \
        ck_assert_int_eq(call, expected);                                                          \
        assert_says(text);                                                                         \
    } while (0)

/* Run a slow test with _i as each seed below count. ThreadSanitizer takes every seventh. */
void add_seeded_test(TCase *tests, const TTest *test, int count);

/* From add_tests(): end the whole suite as skipped. */
_Noreturn void skip_suite(const char *reason);

/* Likewise, if $HEADRACE_TEST_QUICK is set, as it is by scripts/test without --all. */
void skip_suite_if_quick(void);

#endif
