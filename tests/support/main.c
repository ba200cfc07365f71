#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/suite.h"

enum { AUTOMAKE_SKIPPED = 77, TEST_SECONDS_MAX = 300, OPEN_FOLDERS_MAX = 16 };

/* A prime, since tests choose their options by a seed's remainders. */
enum { SEED_STRIDE = UNDER_TSAN ? 7 : 1 };

struct hr_error error;
const char *source_folder;
static char scratch[4096];

void skip_suite(const char *reason)
{
    printf("skipped: %s\n", reason);
    exit(AUTOMAKE_SKIPPED);
}

void skip_suite_if_quick(void)
{
    if (getenv("HEADRACE_TEST_QUICK"))
        skip_suite("it is slow; run scripts/test --all");
}

void add_seeded_test(TCase *tests, const TTest *test, int count)
{
    for (int seed = 0; seed < count; seed += SEED_STRIDE)
        tcase_add_loop_test(tests, test, seed, seed + 1);
}

static void enter_own_folder(void)
{
    char folder[] = "test-XXXXXX";
    ck_assert(chdir(scratch) == 0 && mkdtemp(folder) && chdir(folder) == 0);
    /* Keeps what the library caches out of the user's home. */
    ck_assert_int_eq(setenv("XDG_CACHE_HOME", scratch, 1), 0);
    ck_assert_int_eq(unsetenv("HEADRACE_INDEX_DIR"), 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

uint64_t __real_hr_machine_cpus(void);
uint64_t __wrap_hr_machine_cpus(void);

/*
 * A suite sees at least 8 CPUs, unless it says otherwise. On a small machine, most of a run's
 * threads would else stand by, and it would test few races.
 */
__attribute__((weak)) uint64_t __wrap_hr_machine_cpus(void)
{
    uint64_t cpus = __real_hr_machine_cpus();
    return cpus > 8 ? cpus : 8;
}

int main(void)
{
    const char *stated = getenv("srcdir");
    source_folder = realpath(stated ? stated : "..", NULL);

    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, TEST_SECONDS_MAX);
    tcase_add_checked_fixture(tests, enter_own_folder, NULL);
    add_tests(tests);
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);

    const char *parent = getenv("TMPDIR");
    (void)snprintf(scratch, sizeof scratch, "%s/headrace-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(scratch)) {
        perror(scratch);
        return EXIT_FAILURE;
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    nftw(scratch, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
