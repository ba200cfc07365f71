/* What this process may use of the machine. */
#ifndef HR_BASE_MACHINE_H
#define HR_BASE_MACHINE_H

#include <stdint.h>

/* The CPUs that affinity and the cgroup allow; at least 1. */
uint64_t hr_machine_cpus(void);

/* The CPUs that the cgroup allows, which is all that the job has on this node. */
uint64_t hr_machine_job_cpus(void);

/* The memory that the machine or the cgroup has. */
uint64_t hr_machine_memory_bytes(void);

/* How many NUMA nodes the machine has, and the one that this thread is running on. */
unsigned hr_machine_nodes(void);
unsigned hr_machine_node(void);

/* The limit on open files. */
uint64_t hr_machine_descriptors(void);

#endif
