#include "perf/harness/job_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "perf/harness/keep.h"

enum { FILE_BYTES_MAX = 1 << 20, LINE_BYTES_MAX = 1 << 16 };

/*
 * inih's dialect is fixed when it is built, and it tells neither line numbers nor empty sections.
 * So it is handed one line at a time, in a form that every build reads alike.
 */
struct reading {
    const char *path;
    const char *rest;
    unsigned line;
    bool key_stands_alone;
    bool awaits_entry; /* inih was handed a line that should give one. */
    int status;

    struct jobs *jobs;
    struct job global;
    struct job *section;
    unsigned layer;
};

static bool names_data(const struct entry *entry)
{
    const char *name = entry->key->name;
    return !strcmp(name, "files") || !strcmp(name, "source") || !strcmp(name, "generate");
}

static bool displaces(const struct entry *later, const struct entry *earlier)
{
    if (later->layer != earlier->layer)
        return later->key == earlier->key || (names_data(later) && names_data(earlier));
    return later->key == earlier->key &&
           (!later->key->repeatable || later->is_swept || earlier->is_swept);
}

void job_add(struct job *job, const struct entry *entry)
{
    /* A new array, because jobs share what they inherit. */
    struct entry *entries = keep((job->entry_count + 1) * sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < job->entry_count; i++)
        if (!displaces(entry, &job->entries[i]))
            entries[count++] = job->entries[i];
    entries[count++] = *entry;
    job->entries = entries;
    job->entry_count = count;
}

const struct entry *job_find(const struct job *job, const char *key)
{
    for (size_t i = job->entry_count; i-- > 0;)
        if (strcmp(job->entries[i].key->name, key) == 0)
            return &job->entries[i];
    return NULL;
}

static const char *place_of(const struct reading *reading)
{
    return keep_text("%s:%u", reading->path, reading->line);
}

/* Replace each ${NAME} and ${NAME:-DEFAULT}. */
static int expand(const char *place, const char **text)
{
    const char *done = "";
    const char *rest = *text;
    for (const char *start; (start = strstr(rest, "${")); rest = strchr(start, '}') + 1) {
        if (!strchr(start, '}'))
            return fail(EXIT_USAGE, "%s: \"%s\" lacks its closing brace", place, start);
        char *name = trimmed(start + 2, strcspn(start + 2, "}"));
        char *fallback = strstr(name, ":-");
        if (fallback)
            *fallback = '\0';
        const char *value = getenv(name);
        if (fallback && (!value || !*value))
            value = fallback + 2;
        if (!value)
            return fail(EXIT_USAGE, "%s: $%s is not set; set it, or write ${%s:-DEFAULT}", place,
                        name, name);
        done = keep_text("%s%.*s%s", done, (int)(start - rest), rest, value);
    }
    *text = keep_text("%s%s", done, rest);
    return EXIT_DONE;
}

static const char *unquoted(const char *value)
{
    const char *end = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    return end && !end[1] ? keep_text("%.*s", (int)(end - value - 1), value + 1) : value;
}

static int add_entry(struct reading *reading, const char *name, const char *value)
{
    const char *place = place_of(reading);
    if (!reading->section)
        return fail(EXIT_USAGE, "%s: \"%s\" comes before any section; put [global] above it", place,
                    name);
    value = unquoted(value);
    struct entry entry;
    int status = expand(place, &value);
    if (status == EXIT_DONE)
        status = entry_make(place, name, reading->key_stands_alone ? NULL : value, &entry);
    entry.layer = reading->layer;
    if (status == EXIT_DONE)
        job_add(reading->section, &entry);
    return status;
}

static int on_entry(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    struct reading *reading = context;
    reading->awaits_entry = false;
    reading->status = add_entry(reading, name, value);
    return reading->status == EXIT_DONE;
}

static int start_section(struct reading *reading, const char *line)
{
    const char *place = place_of(reading);
    size_t size = strlen(line);
    const char *name = trimmed(line + 1, size > 2 ? size - 2 : 0);
    if (line[size - 1] != ']' || !*name)
        return fail(EXIT_USAGE, "%s: a section is a name in brackets, not %s", place, line);
    reading->layer++;
    if (strcasecmp(name, "global") == 0) {
        reading->section = &reading->global;
        return EXIT_DONE;
    }
    int status = expand(place, &name);
    struct jobs *jobs = reading->jobs;
    for (size_t i = 0; status == EXIT_DONE && i < jobs->count; i++)
        if (strcmp(jobs->items[i].name, name) == 0)
            return fail(EXIT_USAGE, "%s: there is a job [%s] already, at %s; rename one", place,
                        name, jobs->items[i].place);
    jobs->items = keep_growing(jobs->items, jobs->count, sizeof *jobs->items);
    reading->section = &jobs->items[jobs->count++];
    *reading->section = reading->global;
    reading->section->name = name;
    reading->section->place = place;
    reading->global.starts_file = false;
    return status;
}

/* The next line, without its comment and the spaces around it. */
static char *take_line(struct reading *reading)
{
    const char *start = reading->rest;
    size_t size = strcspn(start, "\r\n");
    reading->rest += size + (strncmp(start + size, "\r\n", 2) == 0 ? 2 : start[size] != '\0');
    reading->line++;
    for (size_t i = 0; i < size; i++) {
        bool may_start = i == 0 || isspace((unsigned char)start[i - 1]);
        if (may_start && (start[i] == ';' || start[i] == '#'))
            size = i;
    }
    return trimmed(start, size);
}

static char *next_line(char *buffer, int room, void *context)
{
    struct reading *reading = context;
    if (reading->awaits_entry)
        reading->status = fail(EXIT_USAGE, "%s: this is not KEY=VALUE", place_of(reading));
    while (reading->status == EXIT_DONE && *reading->rest) {
        const char *line = take_line(reading);
        if (*line == '[')
            reading->status = start_section(reading, line);
        if (!*line || *line == '[')
            continue;
        reading->key_stands_alone = !strpbrk(line, "=:");
        const char *ending = reading->key_stands_alone ? "=\n" : "\n";
        reading->awaits_entry = snprintf(buffer, (size_t)room, "%s%s", line, ending) < room - 1;
        if (reading->awaits_entry)
            return buffer;
        reading->status = fail(EXIT_USAGE, "%s: the line is longer than the %d bytes allowed",
                               place_of(reading), room - 4);
    }
    return NULL;
}

static int load(const char *path, const char **text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *bytes = keep(FILE_BYTES_MAX + 1);
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    size_t size = file ? fread(bytes, 1, FILE_BYTES_MAX, file) : 0;
    int failure = !file || ferror(file) ? errno : 0;
    if (file && file != stdin)
        (void)fclose(file);
    if (failure)
        return fail(EXIT_USAGE, "%s: cannot read the job file: %s", path, strerror(failure));
    if (size == FILE_BYTES_MAX || strlen(bytes) < size)
        return fail(EXIT_USAGE,
                    "%s is no job file: one is text in UTF-8 (not UTF-16), below 1 MiB. Give "
                    "shards with --files",
                    path);
    *text = bytes + (strncmp(bytes, byte_order_mark, 3) == 0 ? 3 : 0);
    return EXIT_DONE;
}

int job_file_read(const char *path, struct jobs *jobs)
{
#if HAVE_DECL_INI_MAX_LINE
    /* Debian's build can take more than the usual 200 bytes. */
    ini_max_line = LINE_BYTES_MAX;
#endif
    struct reading reading = {.path = path, .jobs = jobs, .global.starts_file = true};
    size_t count_before = jobs->count;
    reading.status = load(path, &reading.rest);
    if (reading.status == EXIT_DONE &&
        ini_parse_stream(next_line, &reading, on_entry, &reading) < 0)
        return fail_out_of_memory();
    if (reading.status == EXIT_DONE && jobs->count == count_before)
        return fail(EXIT_USAGE, "%s has no job; add a section other than [global]", path);
    return reading.status;
}
