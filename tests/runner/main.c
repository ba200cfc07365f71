/* Runs a folder of conformance cases through the library. See tests/cases/README.md. */
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "tests/runner/trial.h"

enum { EXIT_USAGE = 2 };

/* A case is known by its content, so files may have any name. The first row that fits is taken. */
static const struct kind {
    const char *name;
    const char *key; /* One that the case has; NULL if its "op" is the name. */
    void (*run)(struct trial *trial);
} kinds[] = {
    {"example", NULL, run_example},
    {"example_batch", NULL, run_example},
    {"sequence_example", NULL, run_example},
    {"padded_batch", NULL, run_padded_batch},
    {"bucket", NULL, run_bucket},
    {"batch", "components", run_batch},
    {"squeeze", "axis", run_squeeze},
    {"tfrecord", "compression", run_tfrecord},
    {"staging_map", "ordered", run_staging_map},
    {"padding_queue", "steps", run_padding_queue},
};

struct tally {
    size_t passed, failed;
};

static const struct kind *find_kind(json_t *input)
{
    bool has_op = field_is_set(input, "op");
    for (const struct kind *kind = kinds; kind < kinds + HR_COUNT_OF(kinds); kind++) {
        if (kind->key ? !has_op && field_is_set(input, kind->key)
                      : field_is(input, "op", kind->name))
            return kind;
    }
    return NULL;
}

static void run_line(const char *file_name, size_t line_number, const char *line, size_t size,
                     struct tally *tally)
{
    json_error_t syntax;
    struct trial trial = {.input = json_loadb(line, size, JSON_REJECT_DUPLICATES, &syntax)};
    if (!trial.input)
        trial_fail(&trial, "unreadable: %s", syntax.text);
    const char *id = json_string_value(read_field(&trial, trial.input, "id", JSON_STRING));
    const struct kind *kind = find_kind(trial.input);
    if (!kind)
        trial_fail(&trial, "unreadable: it is no known kind of case");
    else if (!trial.failed)
        kind->run(&trial);

    if (!kind || trial.failed) {
        printf("%s:%zu: FAILED %s: %s\n", file_name, line_number, id ? id : "(no id)", trial.why);
        tally->failed++;
    } else {
        tally->passed++;
    }
    trial_end(&trial);
}

static struct tally run_file(const char *folder, const char *name)
{
    struct tally tally = {0};
    char path[PATH_MAX + NAME_MAX + 1];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size;
    for (size_t number = 1; file && (size = getline(&line, &capacity, file)) >= 0; number++) {
        if (strspn(line, " \t\r\n") < (size_t)size)
            run_line(name, number, line, (size_t)size, &tally);
    }
    if (!file || !feof(file)) {
        printf("%s: FAILED: cannot read it: %m\n", name);
        tally.failed++;
    }
    free(line);
    if (file)
        (void)fclose(file);
    return tally;
}

static void print_tally(const struct tally *tally)
{
    printf("%zu passed, %zu failed\n", tally->passed, tally->failed);
}

static int holds_cases(const struct dirent *entry)
{
    return fnmatch("*.jsonl", entry->d_name, FNM_PERIOD) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        (void)fputs("usage: conformance FOLDER\nRuns the cases in FOLDER/*.jsonl.\n", stderr);
        return EXIT_USAGE;
    }
    struct dirent **entries;
    int entry_count = scandir(argv[1], &entries, holds_cases, alphasort);
    if (entry_count < 0) {
        (void)fprintf(stderr, "conformance: cannot list %s: %m\n", argv[1]);
        return EXIT_FAILURE;
    }
    /* If a case crashes, the output so far says where. */
    setlinebuf(stdout);

    struct tally total = {0};
    for (int i = 0; i < entry_count; i++) {
        struct tally tally = run_file(argv[1], entries[i]->d_name);
        printf("%s: ", entries[i]->d_name);
        print_tally(&tally);
        total.passed += tally.passed;
        total.failed += tally.failed;
        free(entries[i]);
    }
    free(entries);

    bool found_none = total.passed + total.failed == 0;
    if (found_none)
        (void)fprintf(stderr, "conformance: no *.jsonl file in %s holds a case\n", argv[1]);
    print_tally(&total);
    return total.failed || found_none ? EXIT_FAILURE : EXIT_SUCCESS;
}
