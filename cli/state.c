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

/* The standard stream that writes to this file, as for /dev/stdout; or NULL. */
static FILE *stream_to(const struct stat *file)
{
    FILE *const streams[] = {stdout, stderr};
    for (size_t i = 0; i < sizeof streams / sizeof(FILE *); i++) {
        struct stat facts;
        if (fstat(fileno(streams[i]), &facts) == 0 && facts.st_dev == file->st_dev &&
            facts.st_ino == file->st_ino)
            return streams[i];
    }
    return NULL;
}

bool save_line(const char *path, const char *line)
{
    struct stat existing;
    if (lstat(path, &existing) != 0)
        return replace_with_line(path, line);
    bool leads_somewhere = stat(path, &existing) == 0;
    /* Opening it again would cut off, or write over, what the stream has written. */
    FILE *stream = leads_somewhere ? stream_to(&existing) : NULL;
    if (stream)
        return fprintf(stream, "%s\n", line) > 0 && fflush(stream) == 0;
    /* A link stays, and its target is replaced. Pipes, devices and descriptors are written to. */
    char target[PATH_MAX];
    bool is_file = S_ISREG(existing.st_mode) && strncmp(path, "/dev/fd/", strlen("/dev/fd/")) != 0;
    return is_file && realpath(path, target) ? replace_with_line(target, line)
                                             : write_line(path, "we", line, false);
}

int state_check_replaceable(const char *path)
{
    static const char heading[] = "headrace-position";
    struct stat existing;
    if (stat(path, &existing) != 0 || !S_ISREG(existing.st_mode) || stream_to(&existing))
        return EXIT_DONE;
    FILE *file = fopen(path, "re");
    if (!file)
        return EXIT_DONE;
    char start[sizeof heading - 1];
    size_t size = fread(start, 1, sizeof start, file);
    (void)fclose(file);
    if (memcmp(start, heading, size) == 0)
        return EXIT_DONE;
    return fail(EXIT_USAGE, "--save-state would replace %s, which is not a position", path);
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
