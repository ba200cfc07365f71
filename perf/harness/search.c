#include "perf/harness/search.h"

#include "cli/console.h"
#include "cli/wording.h"
#include "perf/harness/result.h"

/* Double until a count fails, and then halve the gap. */
static uint64_t next_count(uint64_t passed, uint64_t failed, uint64_t limit)
{
    if (failed <= limit)
        return (passed + failed) / 2;
    return 2 * passed < limit ? 2 * passed : limit;
}

static void note_trial(json_t *trials, const json_t *result)
{
    json_t *trial = json_object();
    set_count(trial, "accelerators", count_in(result, "rank_count"));
    set_real(trial, "utilization", number_in(result, "utilization"));
    set_real(trial, "records_per_s", number_in(result, "records_per_s"));
    size_t at = 0;
    while (at < json_array_size(trials) &&
           count_in(json_array_get(trials, at), "accelerators") < count_in(trial, "accelerators"))
        at++;
    json_array_insert_new(trials, at, trial);
}

int search_run(const struct run *run, struct launch *launch, json_t **results)
{
    const uint64_t limit = run->keys.accelerators_limit;
    uint64_t passed = 0;
    uint64_t failed = limit + 1;
    json_t *trials = json_array();
    struct run trial = *run;
    int status = EXIT_DONE;
    *results = NULL;
    for (trial.ranks = 1; passed + 1 < failed; trial.ranks = next_count(passed, failed, limit)) {
        json_t *latest;
        status = group_run(&trial, 1, launch, &latest);
        if (status != EXIT_DONE || interrupted()) {
            json_decref(latest);
            break;
        }
        const json_t *result = json_array_get(latest, 0);
        double utilization = number_in(result, "utilization");
        note_trial(trials, result);
        if (launch->process == 0)
            say("[%s]: %s, %.1f%% busy", run->name,
                format_count(count_in(result, "rank_count"), "accelerator").text,
                100 * utilization);
        bool passes = utilization >= run->keys.utilization;
        *(passes ? &passed : &failed) = trial.ranks;
        if (passes || !*results) {
            json_decref(*results);
            *results = json_incref(latest);
        }
        json_decref(latest);
    }
    json_t *best = json_array_get(*results, 0);
    if (best) {
        set_count(best, "accelerators_max", passed ? count_in(best, "rank_count") : 0);
        /* If no count failed, more might have passed. */
        json_object_set_new(best, "accelerators_max_is_exact",
                            json_boolean(passed + 1 == failed && failed <= limit));
        json_object_set(best, "trials", trials);
    }
    json_decref(trials);
    return status;
}
