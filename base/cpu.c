#include "base/cpu.h"

#include <stdlib.h>
#include <string.h>

static enum hr_cpu_level supported_level(void)
{
#ifdef __x86_64__
    /* The builtin also checks that the system saves the wide registers. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("sse4.2") ||
        !__builtin_cpu_supports("pclmul") || !__builtin_cpu_supports("popcnt") ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
        return HR_CPU_PORTABLE;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl") ||
        !__builtin_cpu_supports("avx512vbmi") || !__builtin_cpu_supports("avx512vbmi2"))
        return HR_CPU_AVX2;
    return HR_CPU_AVX512;
#else
    return HR_CPU_PORTABLE;
#endif
}

enum hr_cpu_level hr_cpu_level(void)
{
    enum hr_cpu_level supported = supported_level();
    const char *cap = getenv("HEADRACE_CPU");
    for (enum hr_cpu_level level = HR_CPU_PORTABLE; cap && level < supported; level++) {
        if (strcmp(cap, hr_cpu_level_name(level)) == 0)
            return level;
    }
    return supported;
}

const char *hr_cpu_level_name(enum hr_cpu_level level)
{
    static const char *const names[] = {"portable", "avx2", "avx512"};
    return names[level];
}
