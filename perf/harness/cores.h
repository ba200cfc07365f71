/* What took the CPUs that a run may use, besides the run itself. */
#ifndef HR_PERF_HARNESS_CORES_H
#define HR_PERF_HARNESS_CORES_H

#include <jansson.h>
#include <stdint.h>

/* Running totals, over the CPUs that this process may use. */
struct core_times {
    uint64_t busy_ns;      /* In any process. Interrupts are left out, since reads cause them. */
    uint64_t steal_ns;     /* Given by a hypervisor to other machines. */
    uint64_t throttled_ns; /* Held back by the quota of the process's cgroup, or of one above it. */
};

struct core_times cores_read(void);

/* Note in a rank's row what its CPUs have done since then. */
void cores_note(json_t *rank, struct core_times before);

/* Work out the result's shares of lost CPU time from its ranks' rows, if they allow it. */
void cores_derive(json_t *result);

#endif
