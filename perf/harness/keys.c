#include "perf/harness/keys.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/arguments.h"
#include "cli/dataset.h"
#include "cli/wording.h"
#include "perf/harness/fio.h"
#include "perf/harness/keep.h"

enum kind { TRUTH, NUMBER, NUMBER_OR_AUTO, SIZE, TIME, PERCENT, CHOICE, TEXT };
enum { RANKS_MAX = 4096 };

#define FIELD(name) #name, offsetof(struct job_keys, name)

/* How each of the harness's keys is read. Their defaults and help are in flags.c. */
static const struct rule {
    const char *name;
    size_t offset;
    enum kind kind;
    uint64_t most;
} rules[] = {
    {FIELD(runtime), TIME, 0},
    {FIELD(time_based), TRUTH, 0},
    {FIELD(ramp_time), TIME, 0},
    {FIELD(loops), NUMBER, UINT32_MAX},
    {FIELD(numjobs), NUMBER, RANKS_MAX},
    {FIELD(stonewall), TRUTH, 0},
    {FIELD(invalidate), TRUTH, 0},
    {FIELD(pre_read), TRUTH, 0},
    {FIELD(description), TEXT, 0},
    {FIELD(generate), CHOICE, 0},
    {FIELD(directory), TEXT, 0},
    {FIELD(records), NUMBER, INT64_MAX},
    {FIELD(shards), NUMBER, DATASET_SHARDS_MAX},
    {FIELD(record_size), SIZE, DATASET_RECORD_BYTES_MAX},
    {FIELD(compress), CHOICE, 0},
    {FIELD(compute_time), TIME, 0},
    {FIELD(accelerators), NUMBER_OR_AUTO, RANKS_MAX},
    {FIELD(accelerators_limit), NUMBER, RANKS_MAX},
    {FIELD(utilization), PERCENT, 0},
};

char *trimmed(const char *text, size_t size)
{
    for (; size > 0 && isspace((unsigned char)*text); size--)
        text++;
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    return keep_text("%.*s", (int)size, text);
}

/* Returns what follows the number and its spaces; NULL if there is no number. */
static const char *read_decimal(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    bool is_plain = end > text && (isdigit((unsigned char)*text) || *text == '.');
    return is_plain ? end + strspn(end, " ") : NULL;
}

bool read_time(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9},    {"us", 1e3}, {"usec", 1e3}, {"ms", 1e6},   {"msec", 1e6}, {"s", 1e9},
                 {"sec", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
    double value;
    const char *unit = read_decimal(text, &value);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0 && value * units[i].ns < 0x1p60) {
            *ns = (uint64_t)(value * units[i].ns + 0.5);
            return true;
        }
    }
    return false;
}

bool read_percent(const char *text, double *fraction)
{
    const char *rest = read_decimal(text, fraction);
    *fraction /= 100;
    return rest && (!*rest || strcmp(rest, "%") == 0) && *fraction <= 1;
}

/* These two return NULL, or else what the value must be. */
static const char *read_choice(const char *choices, const char *text, const char **choice)
{
    struct guess guess = {.typed = text};
    char *rest = keep_text("%s", choices);
    while ((*choice = strsep(&rest, "|"))) {
        if (strcasecmp(*choice, text) == 0)
            return NULL;
        guess_consider(&guess, *choice);
    }
    return keep_text("one of %s%s", choices,
                     guess.best ? keep_text("; did you mean %s?", guess.best) : "");
}

static const char *read_value(struct job_keys *keys, const struct hr_option_info *key,
                              const char *text)
{
    const struct rule *rule = rules;
    while (strcmp(rule->name, key->name) != 0)
        rule++;
    void *field = (char *)keys + rule->offset;
    uint64_t *number = field;
    switch (rule->kind) {
    case TRUTH:
        return read_truth(text, field) ? NULL : "true or false";
    case NUMBER:
    case NUMBER_OR_AUTO:
        if (rule->kind == NUMBER_OR_AUTO && strcasecmp(text, "auto") == 0)
            *number = ACCELERATORS_AUTO;
        else if (!read_number(text, 1, rule->most, number))
            return keep_text("a whole number from 1 to %" PRIu64 "%s", rule->most,
                             rule->kind == NUMBER ? "" : ", or auto");
        return NULL;
    case SIZE:
        if (read_size(text, number) && *number > 0 && *number <= rule->most)
            return NULL;
        return keep_text("a size such as 4096 or 2MiB, up to %s", format_size(rule->most).text);
    case TIME:
        return read_time(text, number) ? NULL : "a time such as 30, 1.5s, 250ms or 2m";
    case PERCENT:
        return read_percent(text, field) ? NULL : "a percentage from 0 to 100";
    case CHOICE:
        return read_choice(key->value_name, text, field);
    case TEXT:
        break;
    }
    *(const char **)field = text;
    return NULL;
}

static bool find_key(const char *name, struct entry *entry)
{
    for (size_t i = 0; (entry->key = command_flag(&bench_command, i)); i++) {
        const char *alias = entry->key->alias;
        entry->is_option = i >= command_own_flag_count(&bench_command);
        if (strcmp(entry->key->name, name) == 0 || (alias && strcmp(alias, name) == 0))
            return true;
    }
    return false;
}

void job_keys_set(struct job_keys *keys, const char *name, const char *value)
{
    struct entry entry;
    if (find_key(name, &entry))
        (void)read_value(keys, entry.key, value);
}

struct job_keys job_keys_default(void)
{
    struct job_keys keys = {0};
    for (const struct hr_option_info *key = bench_command.flags; key->name; key++)
        if (key->group && key->default_value)
            (void)read_value(&keys, key, key->default_value);
    return keys;
}

static int refuse_name(const char *place, const char *typed, const char *name)
{
    const char *advice = fio_advice(name);
    if (advice)
        return fail(EXIT_USAGE, "%s: %s is an fio key that has no meaning here; %s", place, typed,
                    advice);
    if (strpbrk(name, " \t"))
        return fail(EXIT_USAGE, "%s: \"%s\" is not KEY=VALUE, a [section] or a comment", place,
                    typed);
    struct guess guess = {.typed = name};
    const struct hr_option_info *key;
    for (size_t i = 0; (key = command_flag(&bench_command, i)); i++)
        if (key->group)
            guess_consider(&guess, key->name);
    if (guess.best)
        return fail(EXIT_USAGE, "%s: there is no key \"%s\"; did you mean %s?", place, typed,
                    guess.best);
    return fail(EXIT_USAGE, "%s: there is no key \"%s\"; 'headrace bench --help' lists them", place,
                typed);
}

static int choose_key(const char *typed, struct entry *entry)
{
    char *name = keep_text("%s", typed);
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : tolower((unsigned char)*letter));
    if (!find_key(name, entry))
        return refuse_name(entry->place, typed, name);
    if (!entry->key->group)
        return fail(EXIT_USAGE, "%s: %s is no key; give %s on the command line", entry->place,
                    typed, flag_spelling(entry->key).text);
    return EXIT_DONE;
}

/* NULL if the value is sound. */
static const char *complaint_about(const struct entry *entry, const char *value)
{
    if (!entry->is_option) {
        const char *wanted = read_value(&(struct job_keys){0}, entry->key, value);
        return wanted ? keep_text("%s is \"%s\", but must be %s", entry->key->name, value, wanted)
                      : NULL;
    }
    struct hr_options *options = NULL;
    struct hr_error error;
    bool is_sound = hr_options_create(&options, &error) == HR_OK &&
                    hr_options_set(options, entry->key->name, value, &error) == HR_OK;
    hr_options_destroy(options);
    return is_sound ? NULL : keep_text("%s", error.message);
}

/* typed is the key as it was written, which may be one of fio's names. */
static int add_value(struct entry *entry, const struct hr_option_info *typed, const char *value)
{
    if (!value || (!*value && strcmp(typed->name, "description") != 0)) {
        if (value || typed->value_name)
            return fail(EXIT_USAGE, "%s: %s needs a value, as in %s=%s", entry->place, typed->name,
                        typed->name, typed->value_name ? typed->value_name : "1");
        value = "true";
    }
    const char *name = entry->spelling = typed->name;
    const char *complaint = fio_translate(&name, &value);
    (void)find_key(name, entry);
    if (!complaint)
        complaint = complaint_about(entry, value);
    if (!complaint) {
        entry->values = keep_growing(entry->values, entry->value_count, sizeof *entry->values);
        entry->values[entry->value_count++] = value;
        return EXIT_DONE;
    }
    const char *first = trimmed(value, strcspn(value, ","));
    if (!entry->is_swept && !typed->repeatable && strchr(value, ',') &&
        !complaint_about(entry, first))
        complaint =
            keep_text("%s; to run each in turn, write sweep=%s=%s", complaint, typed->name, value);
    if (entry->key != typed)
        complaint = keep_text("%s: %s", typed->name, complaint);
    return fail(EXIT_USAGE, "%s: %s", entry->place, complaint);
}

/* Take one value from the front of a list. Returns what follows it: a comma, or the end. */
static const char *take_item(const char *list, const char **item)
{
    list += strspn(list, " \t");
    const char *quote = *list == '"' ? strchr(list + 1, '"') : NULL;
    const char *after = quote ? quote + 1 + strspn(quote + 1, " \t") : NULL;
    if (after && (*after == ',' || !*after)) {
        *item = trimmed(list + 1, (size_t)(quote - list - 1));
        return after;
    }
    *item = trimmed(list, strcspn(list, ","));
    return list + strcspn(list, ",");
}

static int make_sweep(const char *text, struct entry *entry)
{
    const char *list = text ? strchr(text, '=') : NULL;
    if (!list)
        return fail(EXIT_USAGE, "%s: a sweep is a key and its values, as in sweep=threads=1,2,4",
                    entry->place);
    entry->is_swept = true;
    int status = choose_key(trimmed(text, (size_t)(list - text)), entry);
    const struct hr_option_info *typed = entry->key;
    if (status == EXIT_DONE && strcmp(typed->name, "sweep") == 0)
        return fail(EXIT_USAGE, "%s: a sweep cannot be swept", entry->place);
    while (status == EXIT_DONE && *list) {
        const char *item;
        list = take_item(list + 1, &item);
        status = add_value(entry, typed, item);
    }
    return status;
}

int entry_make(const char *place, const char *name, const char *value, struct entry *entry)
{
    *entry = (struct entry){.place = place};
    int status = choose_key(name, entry);
    if (status != EXIT_DONE)
        return status;
    if (strcmp(entry->key->name, "sweep") == 0)
        return make_sweep(value, entry);
    return add_value(entry, entry->key, value);
}

const char *entry_shown(const struct entry *entry)
{
    return remove_secrets(keep_text("%s", entry->values[0]));
}
