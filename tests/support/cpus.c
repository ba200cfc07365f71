/*
 * The suites see at least 8 CPUs. Otherwise, on a small machine, a run that asks for many threads
 * would have most of them stand by, and would test few races.
 */
#include "base/numbers.h"

uint64_t __real_hr_machine_cpus(void);
uint64_t __wrap_hr_machine_cpus(void);

uint64_t __wrap_hr_machine_cpus(void)
{
    return hr_max(__real_hr_machine_cpus(), 8);
}
