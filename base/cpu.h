/* Which kernels this processor can run. Each user chooses once, when it is created. */
#ifndef HR_BASE_CPU_H
#define HR_BASE_CPU_H

/* Each level includes those before it. */
enum hr_cpu_level {
    HR_CPU_PORTABLE,
    HR_CPU_AVX2,  /* With SSE4.2, PCLMULQDQ, POPCNT, BMI1 and BMI2. */
    HR_CPU_AVX512 /* F, BW, DQ, VL, VBMI and VBMI2. */
};

#define HR_TARGET_AVX2 __attribute__((target("avx2,sse4.2,pclmul,popcnt,bmi,bmi2")))
#define HR_TARGET_AVX512                                                                           \
    __attribute__((target("avx2,sse4.2,pclmul,popcnt,bmi,bmi2,avx512f,avx512bw,avx512dq,"          \
                          "avx512vl,avx512vbmi,avx512vbmi2")))

/* The best level that the processor and the system support, capped by $HEADRACE_CPU. */
enum hr_cpu_level hr_cpu_level(void);

const char *hr_cpu_level_name(enum hr_cpu_level level);

#endif
