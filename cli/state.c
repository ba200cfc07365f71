#include "cli/state.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/console.h"

int state_load(const char *path, char position[HR_POSITION_BYTES])
{
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(position, 1, HR_POSITION_BYTES - 1, file) : 0;
    position[size] = '\0';
    int status = EXIT_DONE;
    if (!file || ferror(file))
        status = fail(EXIT_FAILED, "%s: cannot read the position: %s", path, strerror(errno));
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
    char position[HR_POSITION_BYTES];
    hr_pipeline_position(pipeline, position, sizeof position);
    if (save_line(path, position))
        return EXIT_DONE;
    return fail(EXIT_FAILED, "%s: cannot save the position: %s. It is: %s", path, strerror(errno),
                position);
}
