#include "io/keys/settings.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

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

static void append(char path[PATH_MAX], const char *text, size_t size)
{
    size_t used = strlen(path);
    (void)snprintf(path + used, PATH_MAX - used, "%.*s", (int)size, text);
}

/* A service manager or a batch system may leave HOME unset. */
static bool append_home(char *const *environment, char path[PATH_MAX])
{
    const char *home = hr_environment_get(environment, "HOME");
    char text[4096];
    struct passwd user;
    struct passwd *found = NULL;
    if (!home && getpwuid_r(getuid(), &user, text, sizeof text, &found) == 0 && found)
        home = found->pw_dir;
    if (home)
        append(path, home, strlen(home));
    return home;
}

/* text starts with "$". Returns how much of it is used. A variable that is not set stays. */
static size_t append_variable(char *const *environment, const char *text, char path[PATH_MAX])
{
    size_t braces = text[1] == '{';
    size_t size = strspn(text + 1 + braces, NAME_LETTERS);
    char name[128];
    (void)snprintf(name, sizeof name, "%.*s", (int)size, text + 1 + braces);
    const char *value =
        braces && text[2 + size] != '}' ? NULL : hr_environment_get(environment, name);
    append(path, value ? value : "$", value ? strlen(value) : 1);
    return value ? 1 + size + 2 * braces : 1;
}

void hr_environment_path(char *const *environment, const char *names, const char *usual,
                         char path[PATH_MAX])
{
    const char *text = hr_environment_get(environment, names);
    text = text ? text : usual;
    *path = '\0';
    if (*text == '~' && (!text[1] || text[1] == '/') && append_home(environment, path))
        text++;
    while (*text) {
        size_t size = strcspn(text, "$");
        append(path, text, size);
        text += size ? size : append_variable(environment, text, path);
    }
}

bool hr_means_yes(const char *value)
{
    return value && strcmp(value, "0") != 0 && strcasecmp(value, "no") != 0 &&
           strcasecmp(value, "false") != 0 && strcasecmp(value, "off") != 0;
}
