#include "io/keys/settings.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"

#define BLANKS " \t\r\n"

/* A key that is nested under another is spelled with a dot here. */
static const struct {
    const char *key;
    enum hr_setting setting;
} keys[] = {
    {"aws_access_key_id", HR_SETTING_KEY_ID},
    {"aws_secret_access_key", HR_SETTING_SECRET},
    {"aws_session_token", HR_SETTING_TOKEN},
    {"credential_process", HR_SETTING_PROCESS},
    {"region", HR_SETTING_REGION},
    {"endpoint_url", HR_SETTING_ENDPOINT},
    {"s3.endpoint_url", HR_SETTING_S3_ENDPOINT},
    {"s3.addressing_style", HR_SETTING_ADDRESSING},
    {"ca_bundle", HR_SETTING_CA_BUNDLE},
    {"services", HR_SETTING_SERVICES},
    {"role_arn", HR_SETTING_ROLE},
    {"sso_session", HR_SETTING_SIGN_ON},
    {"sso_start_url", HR_SETTING_SIGN_ON},
};

/* The reading of one section. Its heading is "[kind name]", or "[name]" if that may_be_bare. */
struct section {
    const char *kind;
    const char *name;
    bool may_be_bare;
    struct hr_profile *profile;

    bool is_inside;
    char parent[32]; /* The last key, if it had no value of its own. */
    size_t parent_indent;
};

char **hr_environment_copy(void)
{
    size_t count = 0;
    size_t text_bytes = 0;
    for (; environ && environ[count]; count++)
        text_bytes += strlen(environ[count]) + 1;
    char **copy = malloc((count + 1) * sizeof *copy + text_bytes);
    if (!copy)
        return NULL;
    char *text = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = text;
        text = stpcpy(text, environ[i]) + 1;
    }
    copy[count] = NULL;
    return copy;
}

const char *hr_environment_get(char *const *environment, const char *names)
{
    for (size_t size; (size = strcspn(names, " ")); names += size + (names[size] == ' ')) {
        for (char *const *entry = environment; *entry; entry++) {
            if (strncmp(*entry, names, size) == 0 && (*entry)[size] == '=' && (*entry)[size + 1])
                return *entry + size + 1;
        }
    }
    return NULL;
}

static char *trim(char *text, const char *unwanted)
{
    text += strspn(text, unwanted);
    for (size_t size = strlen(text); size && strchr(unwanted, text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

static void read_heading(struct section *section, char *heading)
{
    heading[strcspn(heading, "]")] = '\0';
    heading = trim(heading, BLANKS);
    size_t size = strlen(section->kind);
    bool has_kind = strcspn(heading, BLANKS) == size && strncmp(heading, section->kind, size) == 0;
    section->is_inside =
        (section->may_be_bare && strcmp(heading, section->name) == 0) ||
        (has_kind && strcmp(trim(heading + size, BLANKS "\"'"), section->name) == 0);
    section->profile->is_missing &= !section->is_inside;
    *section->parent = '\0';
}

/* False if memory is refused. */
static bool read_line(struct section *section, char *line)
{
    size_t indent = strspn(line, BLANKS);
    line += indent;
    if (*line == '[')
        read_heading(section, line + 1);
    char *value = strpbrk(line, "=:");
    if (!section->is_inside || !value || strchr("[#;", *line))
        return true;
    *value = '\0';
    value = trim(value + 1, BLANKS);
    bool is_nested = *section->parent && indent > section->parent_indent;
    char key[64];
    (void)snprintf(key, sizeof key, "%s%s", is_nested ? section->parent : "", trim(line, BLANKS));
    if (!is_nested) {
        *section->parent = '\0';
        if (!*value)
            (void)snprintf(section->parent, sizeof section->parent, "%.16s.", key);
        section->parent_indent = indent;
    }
    for (size_t i = 0; *value && i < HR_COUNT_OF(keys); i++) {
        if (strcasecmp(key, keys[i].key) != 0)
            continue;
        char **kept = &section->profile->values[keys[i].setting];
        free(*kept);
        *kept = strdup(value);
        return *kept;
    }
    return true;
}

static enum hr_status read_section(const char *path, struct section section, struct hr_error *error)
{
    /* In a container, the home is often another user's, and a missing mount is an empty folder. */
    struct stat facts;
    if (stat(path, &facts) != 0 || S_ISDIR(facts.st_mode))
        return HR_OK;
    FILE *file = fopen(path, "re");
    if (!file)
        return hr_fail_system(error, errno, "open", path);
    char *line = NULL;
    size_t capacity = 0;
    enum hr_status status = HR_OK;
    while (status == HR_OK && getline(&line, &capacity, file) >= 0)
        status = read_line(&section, line) ? HR_OK : hr_fail_no_memory(error);
    if (status == HR_OK && ferror(file))
        status = hr_fail_system(error, errno, "read", path);
    free(line);
    (void)fclose(file);
    return status;
}

/* The path is empty if it would be in a home folder, and there is none. */
static void find_file(char *const *environment, const char *variable, const char *usual,
                      char path[PATH_MAX])
{
    const char *chosen = hr_environment_get(environment, variable);
    const char *home = hr_environment_get(environment, "HOME");
    chosen = chosen ? chosen : usual;
    *path = '\0';
    if (strncmp(chosen, "~/", 2) != 0)
        (void)snprintf(path, PATH_MAX, "%s", chosen);
    else if (home)
        (void)snprintf(path, PATH_MAX, "%s%s", home, chosen + 1);
}

enum hr_status hr_profile_read(char *const *environment, struct hr_profile *profile,
                               struct hr_error *error)
{
    const char *name = hr_environment_get(environment, "AWS_PROFILE AWS_DEFAULT_PROFILE");
    name = name ? name : "default";
    bool is_default = strcmp(name, "default") == 0;
    *profile = (struct hr_profile){.name = name, .is_missing = !is_default};
    struct section section = {"profile", name, is_default, .profile = profile};
    char path[PATH_MAX];
    find_file(environment, "AWS_CONFIG_FILE", "~/.aws/config", path);
    enum hr_status status = read_section(path, section, error);

    char *services = profile->values[HR_SETTING_SERVICES];
    profile->values[HR_SETTING_SERVICES] = NULL;
    if (status == HR_OK && services)
        status =
            read_section(path, (struct section){"services", services, .profile = profile}, error);
    free(services);

    find_file(environment, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", path);
    section.may_be_bare = true;
    return status == HR_OK ? read_section(path, section, error) : status;
}

void hr_profile_free(struct hr_profile *profile)
{
    for (size_t i = 0; i < HR_SETTING_COUNT; i++)
        free(profile->values[i]);
    *profile = (struct hr_profile){0};
}
