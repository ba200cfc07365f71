#include "perf/harness/host.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perf/harness/keys.h"

const char *host_name(void)
{
    static char name[HOST_NAME_MAX + 1];
    if (!*name)
        (void)gethostname(name, HOST_NAME_MAX);
    return name;
}

const char *host_first_line(const char *path)
{
    char line[512];
    FILE *file = fopen(path, "re");
    if (!file)
        return "";
    bool has_line = fgets(line, sizeof line, file);
    (void)fclose(file);
    return has_line ? trimmed(line, strlen(line)) : "";
}

bool host_read_numbers(const char *line, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtoull(line, &end, 10);
        if (end == line)
            return false;
        line = end;
    }
    return true;
}
