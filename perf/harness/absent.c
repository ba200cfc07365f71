#include "cli/console.h"
#include "perf/harness/bench.h"

int bench_main(const struct arguments *arguments)
{
    (void)arguments;
    return fail(EXIT_FAILED, "bench needs inih and Jansson, and this build lacks one of them; on "
                             "Debian, install libinih-dev and libjansson-dev and configure again");
}

const char *bench_explain_foreign(const char *name)
{
    (void)name;
    return NULL;
}
