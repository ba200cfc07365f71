/* Job files. An input is one. They are only read: no job is run. */
#include <stdio.h>
#include <unistd.h>

#include "perf/harness/job_file.h"
#include "perf/harness/keep.h"
#include "tests/fuzz/fuzz.h"

/* What is accepted can be used as it stands. */
static void check_entry(const struct entry *entry)
{
    struct job_keys keys = job_keys_default();
    struct hr_options *options;
    require(entry->value_count > 0);
    require_ok(hr_options_create(&options, &cause));
    for (size_t i = 0; i < entry->value_count; i++) {
        if (entry->is_option)
            require_ok(hr_options_set(options, entry->key->name, entry->values[i], &cause));
        else
            job_keys_set(&keys, entry->key->name, entry->values[i]);
    }
    hr_options_destroy(options);
}

void fuzz_jobs(struct hr_bytes input)
{
    static char *variables[] = {"SET=1", NULL};
    char **own_variables = environ;
    FILE *own_stderr = stderr;
    char *said;
    size_t said_size;
    struct jobs jobs = {0};
    store_file("job.ini", input);
    environ = variables;
    stderr = open_memstream(&said, &said_size);
    int status = job_file_read("job.ini", &jobs);
    require(fclose(stderr) == 0);
    stderr = own_stderr;
    environ = own_variables;

    require(status == EXIT_DONE ? jobs.count > 0 : strstr(said, "job.ini") != NULL);
    for (size_t i = 0; status == EXIT_DONE && i < jobs.count; i++) {
        for (size_t entry = 0; entry < jobs.items[i].entry_count; entry++)
            check_entry(&jobs.items[i].entries[entry]);
    }
    free(said);
    keep_nothing();
}
