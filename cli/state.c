#include "cli/state.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/console.h"

/* Far more than the cursors of a million splits; it stops a dataset from being read by mistake. */
#define STATE_BYTES_MAX ((size_t)256 << 20)

int state_load(const char *path, char **position)
{
    *position = NULL;
    FILE *file = fopen(path, "re");
    bool read = file != NULL;
    size_t size = 0;
    for (size_t room = HR_POSITION_BYTES; read && room <= STATE_BYTES_MAX; room *= 2) {
        char *grown = realloc(*position, room + 1);
        read = grown != NULL;
        if (!grown)
            break;
        *position = grown;
        size += fread(grown + size, 1, room - size, file);
        grown[size] = '\0';
        read = !ferror(file);
        if (size < room)
            break;
    }
    int status = read
                     ? EXIT_DONE
                     : fail(EXIT_FAILED, "%s: cannot read the position: %s", path, strerror(errno));
    if (file)
        (void)fclose(file);
    return status;
}

static bool write_line(const char *path, const char *mode, const char *line, bool durable)
{
    FILE *file = fopen(path, mode);
    if (!file)
        return false;
    bool written = fprintf(file, "%s\n", line) > 0 && fflush(file) == 0 &&
                   (!durable || fsync(fileno(file)) == 0);
    return fclose(file) == 0 && written;
}

static bool replace_with_line(const char *path, const char *line)
{
    /* Ranks on several machines may save to one path at once. */
    unsigned long tag = (unsigned long)getpid();
    if (getrandom(&tag, sizeof tag, 0) < 0)
        tag ^= now_ns();
    char temporary[PATH_MAX + 32];
    (void)snprintf(temporary, sizeof temporary, "%s.%016lx.tmp", path, tag);
    if (write_line(temporary, "wxe", line, true) && rename(temporary, path) == 0)
        return true;
    int cause = errno;
    (void)unlink(temporary);
    errno = cause;
    return false;
}

bool save_line(const char *path, const char *line)
{
    /* A link, pipe or device, such as /dev/stdout, is written through and not replaced. */
    struct stat existing;
    bool special = lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode);
    return special ? write_line(path, "we", line, false) : replace_with_line(path, line);
}

int state_save(const char *path, struct hr_pipeline *pipeline)
{
    size_t size = hr_pipeline_position(pipeline, NULL, 0) + 1;
    char *position = malloc(size);
    if (!position)
        return fail(EXIT_FAILED, "%s: cannot save the position: out of memory", path);
    hr_pipeline_position(pipeline, position, size);
    int status = EXIT_DONE;
    if (!save_line(path, position))
        status = fail(EXIT_FAILED, "%s: cannot save the position: %s. It is: %s", path,
                      strerror(errno), position);
    free(position);
    return status;
}
