/*
 * The processes that torchrun, Slurm or mpirun started, meeting in a folder that they share.
 *
 * Rank 0 makes a new room there, and a sign that names it. At each meeting every other process
 * leaves a note in the room, and rank 0 answers once it has them all.
 */
#ifndef HR_PERF_HARNESS_LAUNCH_H
#define HR_PERF_HARNESS_LAUNCH_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct launch {
    uint64_t process; /* The launcher's rank. With numjobs, a process runs several of ours. */
    uint64_t process_count;
    uint64_t node_processes;

    const char *sign;
    const char *room; /* NULL for a process that meets no other. */
    uint64_t meetings;
};

/* Read the launcher's variables. Without any, this is the one process. */
int launch_find(struct launch *launch);

/* Wait for every process to appear. */
int launch_join(struct launch *launch, const char *folder, uint64_t timeout_ns);

/* Wait for every process. Each brings a list of results, or NULL, and gets them all merged. */
int launch_meet(struct launch *launch, json_t **results);

/* Clear the room. After a failure, that tells the others to stop. */
void launch_leave(struct launch *launch, bool has_failed);

/* In a rank's own process: have the library share the node among ranks ranks of each process. */
void launch_share_node(const struct launch *launch, uint64_t rank, uint64_t ranks);

#endif
