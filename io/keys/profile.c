#include "io/keys/profile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "io/keys/settings.h"

#define BLANKS " \t\r\n"

/* A key that is nested under another is spelled with a dot here. */
static const struct {
    const char *key;
    enum hr_setting setting;
} keys[] = {
    {"aws_access_key_id", HR_SETTING_KEY_ID},
    {"aws_secret_access_key", HR_SETTING_SECRET},
    {"aws_session_token", HR_SETTING_TOKEN},
    {"aws_security_token", HR_SETTING_OLD_TOKEN},
    {"credential_process", HR_SETTING_PROCESS},
    {"role_arn", HR_SETTING_ROLE},
    {"web_identity_token_file", HR_SETTING_WEB_IDENTITY},
    {"sso_session", HR_SETTING_SIGN_ON},
    {"sso_start_url", HR_SETTING_SIGN_ON},
    {"sso_account_id", HR_SETTING_SIGN_ON_ROLE},
    {"sso_role_name", HR_SETTING_SIGN_ON_ROLE},
    {"login_session", HR_SETTING_LOGIN},
    {"region", HR_SETTING_REGION},
    {"endpoint_url", HR_SETTING_ENDPOINT},
    {"ignore_configured_endpoint_urls", HR_SETTING_IGNORES_ENDPOINTS},
    {"s3.endpoint_url", HR_SETTING_S3_ENDPOINT},
    {"s3.addressing_style", HR_SETTING_ADDRESSING},
    {"ca_bundle", HR_SETTING_CA_BUNDLE},
    {"services", HR_SETTING_SERVICES},
};

/* The reading of one section. Its heading is "[kind name]", or "[name]" if that may_be_bare. */
struct reader {
    const char *kind; /* May be NULL. */
    const char *name;
    bool may_be_bare;
    struct hr_profile_section *wanted;

    struct hr_profile_section defaults; /* [DEFAULT], which every section inherits. */
    struct hr_profile_section *current; /* NULL in any other section. */
    char key[48];                       /* The last that was not nested; empty after a heading. */
    size_t key_indent;
    bool key_has_value;
};

static char *trim(char *text, const char *unwanted)
{
    text += strspn(text, unwanted);
    for (size_t size = strlen(text); size && strchr(unwanted, text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

static void clear(struct hr_profile_section *section)
{
    for (size_t i = 0; i < HR_SETTING_COUNT; i++)
        free(section->values[i]);
    *section = (struct hr_profile_section){0};
}

static bool is_wanted(const struct reader *reader, char *heading)
{
    if (reader->may_be_bare && strcmp(heading, reader->name) == 0)
        return true;
    size_t size = strcspn(heading, BLANKS);
    return reader->kind && strncmp(heading, reader->kind, strlen(reader->kind)) == 0 &&
           strcmp(trim(heading + size, BLANKS "\"'"), reader->name) == 0;
}

static void read_heading(struct reader *reader, char *heading)
{
    *reader->key = '\0';
    reader->current = NULL;
    if (strcmp(heading, "DEFAULT") == 0) {
        reader->current = &reader->defaults;
    } else if (is_wanted(reader, heading)) {
        /* Of [default] and [profile default], only the later counts. */
        clear(reader->wanted);
        reader->wanted->exists = true;
        reader->current = reader->wanted;
    }
}

/* With goes_on, the value is a further line of the one that is kept. False without memory. */
static bool keep(struct reader *reader, const char *key, const char *value, bool goes_on)
{
    for (size_t i = 0; reader->current && *value && i < HR_COUNT_OF(keys); i++) {
        if (strcasecmp(key, keys[i].key) != 0)
            continue;
        char **kept = &reader->current->values[keys[i].setting];
        const char *joint = keys[i].setting == HR_SETTING_PROCESS ? " " : "\n";
        char *joined;
        if (asprintf(&joined, "%s%s%s", goes_on ? *kept : "", goes_on ? joint : "", value) < 0)
            return false;
        free(*kept);
        *kept = joined;
    }
    return true;
}

/* A line that is indented further than the last key belongs to that key, whatever it holds. */
static bool read_indented(struct reader *reader, char *line)
{
    if (reader->key_has_value)
        return keep(reader, reader->key, line, true);
    char *value = strpbrk(line, "=:");
    if (!value)
        return true;
    *value = '\0';
    char key[2 * sizeof reader->key];
    (void)snprintf(key, sizeof key, "%s.%.40s", reader->key, trim(line, BLANKS));
    return keep(reader, key, trim(value + 1, BLANKS), false);
}

/* False without memory. */
static bool read_line(struct reader *reader, char *line)
{
    line += hr_bom_bytes((const uint8_t *)line, strlen(line));
    size_t indent = strspn(line, BLANKS);
    line = trim(line, BLANKS);
    if (!*line || *line == '#' || *line == ';')
        return true;
    if (*reader->key && indent > reader->key_indent)
        return read_indented(reader, line);
    char *end = *line == '[' ? strrchr(line, ']') : strpbrk(line, "=:");
    if (end)
        *end = '\0';
    if (*line == '[')
        read_heading(reader, line + 1);
    if (*line == '[' || !end)
        return true;
    const char *value = trim(end + 1, BLANKS);
    (void)snprintf(reader->key, sizeof reader->key, "%s", trim(line, BLANKS));
    reader->key_indent = indent;
    reader->key_has_value = *value;
    return keep(reader, reader->key, value, false);
}

static void inherit_defaults(struct reader *reader)
{
    for (size_t i = 0; reader->wanted->exists && i < HR_SETTING_COUNT; i++) {
        if (!reader->wanted->values[i]) {
            reader->wanted->values[i] = reader->defaults.values[i];
            reader->defaults.values[i] = NULL;
        }
    }
    clear(&reader->defaults);
}

static enum hr_status read_section(const char *path, struct reader reader, struct hr_error *error)
{
    /* In a container, the home is often another user's, and a missing mount is an empty folder. */
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return HR_OK;
    FILE *file = fopen(path, "re");
    if (!file)
        return hr_fail_system(error, errno, "open", path);
    char *line = NULL;
    size_t capacity = 0;
    enum hr_status status = HR_OK;
    while (status == HR_OK && getline(&line, &capacity, file) >= 0)
        status = read_line(&reader, line) ? HR_OK : hr_fail_no_memory(error);
    if (status == HR_OK && ferror(file))
        status = hr_fail_system(error, errno, "read", path);
    inherit_defaults(&reader);
    free(line);
    (void)fclose(file);
    return status;
}

enum hr_status hr_profile_read(char *const *environment, const char *name,
                               struct hr_profile *profile, struct hr_error *error)
{
    const char *naming = "aws_profile";
    if (!name) {
        bool has_older = hr_environment_get(environment, "AWS_DEFAULT_PROFILE");
        naming = has_older ? "AWS_DEFAULT_PROFILE" : "AWS_PROFILE";
        name = hr_environment_get(environment, naming);
    }
    name = name ? name : "default";
    bool is_default = strcmp(name, "default") == 0;
    *profile = (struct hr_profile){.name = name};

    char path[PATH_MAX];
    hr_environment_path(environment, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", path);
    enum hr_status status = read_section(
        path, (struct reader){NULL, name, true, .wanted = &profile->credentials}, error);
    hr_environment_path(environment, "AWS_CONFIG_FILE", "~/.aws/config", path);
    if (status == HR_OK)
        status = read_section(
            path, (struct reader){"profile", name, is_default, .wanted = &profile->config}, error);
    const char *services = hr_profile_get(profile, HR_SETTING_SERVICES);
    if (status == HR_OK && services)
        status = read_section(
            path, (struct reader){"services", services, .wanted = &profile->services}, error);
    if (status != HR_OK || is_default || profile->config.exists || profile->credentials.exists)
        return status;
    return hr_fail(error, HR_INVALID,
                   "%s names \"%s\", but the AWS config file has no [profile %s], and the "
                   "credentials file no [%s]",
                   naming, name, name, name);
}

void hr_profile_free(struct hr_profile *profile)
{
    clear(&profile->credentials);
    clear(&profile->config);
    clear(&profile->services);
}

const char *hr_profile_get(const struct hr_profile *profile, enum hr_setting setting)
{
    const char *value = profile->credentials.values[setting];
    return value ? value : profile->config.values[setting];
}
