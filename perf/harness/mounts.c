#include "perf/harness/mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/wording.h"
#include "perf/harness/host.h"
#include "perf/harness/keep.h"
#include "perf/harness/members.h"

enum { PROBE_BYTES = 4096 };

/* ---- The mount and the device of a file ---- */

static bool lies_under(const char *path, const char *folder)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

/* A deeper mount hides what is under it, and so does a later one at the same place. */
static void note_mount(json_t *row, const char *path)
{
    char real[PATH_MAX];
    FILE *table = realpath(path, real) ? setmntent("/proc/self/mounts", "re") : NULL;
    if (!table)
        return;
    size_t longest = 0;
    for (const struct mntent *mount; (mount = getmntent(table));) {
        if (!lies_under(real, mount->mnt_dir) || strlen(mount->mnt_dir) < longest)
            continue;
        longest = strlen(mount->mnt_dir);
        set_text(row, "mount", mount->mnt_dir);
        set_text(row, "file_system", mount->mnt_type);
        set_text(row, "source", remove_secrets(keep_text("%s", mount->mnt_fsname)));
        set_text(row, "options", mount->mnt_opts);
    }
    (void)endmntent(table);
}

/* A partition has its queue and its model in the folder of its disk, which is the one above. */
static const char *disk_setting(const char *folder, const char *name)
{
    bool is_partition = access(keep_text("%s/partition", folder), F_OK) == 0;
    return host_first_line(keep_text("%s/%s%s", folder, is_partition ? "../" : "", name));
}

static void note_device(json_t *row, dev_t number)
{
    /* The files of Btrfs have a device number that belongs to no block device. */
    struct stat source;
    const char *source_path = text_in(row, "source");
    if (major(number) == 0 && *source_path == '/' && stat(source_path, &source) == 0 &&
        S_ISBLK(source.st_mode))
        number = source.st_rdev;
    char folder[PATH_MAX];
    if (!realpath(keep_text("/sys/dev/block/%u:%u", major(number), minor(number)), folder))
        return;
    set_text(row, "device", strrchr(folder, '/') + 1);
    set_text(row, "model", disk_setting(folder, "device/model"));
    /* The file lists the schedulers, with the one in use in brackets. */
    const char *chosen = strchr(disk_setting(folder, "queue/scheduler"), '[');
    set_text(row, "scheduler",
             chosen ? keep_text("%.*s", (int)strcspn(chosen + 1, "]"), chosen + 1) : "none");
    set_count(row, "read_ahead_bytes",
              1024 * strtoull(disk_setting(folder, "queue/read_ahead_kb"), NULL, 10));
}

/* Some file systems fetch bytes without telling the kernel. One direct read shows whether this one
 * does, and leaves the page cache as it was. */
static bool direct_read_is_accounted(const char *path)
{
    static _Alignas(PROBE_BYTES) char bytes[PROBE_BYTES];
    int file = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (file < 0)
        return false;
    struct rusage before, after;
    (void)getrusage(RUSAGE_SELF, &before);
    bool has_read = read(file, bytes, sizeof bytes) > 0;
    (void)getrusage(RUSAGE_SELF, &after);
    (void)close(file);
    return has_read && after.ru_inblock > before.ru_inblock;
}

bool mount_is_memory(const json_t *row)
{
    const char *type = text_in(row, "file_system");
    return strcmp(type, "tmpfs") == 0 || strcmp(type, "ramfs") == 0;
}

/* ---- Rows ---- */

static json_t *find_row(const json_t *rows, const char *host, const char *mount)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (strcmp(text_in(row, "host"), host) == 0 && strcmp(text_in(row, "mount"), mount) == 0)
            return row;
    }
    return NULL;
}

/* Takes the row, and returns the one of its mount that the rows then have. */
static json_t *add_row(json_t *rows, json_t *row)
{
    set_text(row, "host", host_name());
    json_t *earlier = find_row(rows, text_in(row, "host"), text_in(row, "mount"));
    if (!earlier)
        json_array_append(rows, row);
    json_decref(row);
    return earlier ? earlier : row;
}

static json_t *row_of_url(json_t *rows, const char *url)
{
    char *origin = remove_secrets(keep_text("%s", url));
    char *scheme_end = strstr(origin, "://");
    *strchrnul(scheme_end + strlen("://"), '/') = '\0';
    json_t *row = json_object();
    set_text(row, "mount", origin);
    *scheme_end = '\0';
    set_text(row, "file_system", origin);
    return add_row(rows, row);
}

static json_t *row_of_file(json_t *rows, const char *path, dev_t device)
{
    json_t *row = json_object();
    note_mount(row, path);
    note_device(row, device);
    return add_row(rows, row);
}

/* Shards come in runs on one mount, so the table of mounts is read only where the device changes.
 */
json_t *mounts_find(const struct hr_report *report)
{
    json_t *rows = json_array();
    json_t *file_row = NULL;
    dev_t device = 0;
    for (size_t i = 0; i < report->shard_count; i++) {
        const struct hr_shard_info *shard = report->shards[i];
        struct stat facts;
        json_t *row = NULL;
        if (stat(shard->path, &facts) == 0) {
            if (!file_row || facts.st_dev != device)
                file_row = row_of_file(rows, shard->path, facts.st_dev);
            device = facts.st_dev;
            row = file_row;
            if (shard->size_bytes > 0 && !json_object_get(row, "is_accounted"))
                set_flag(row, "is_accounted",
                         mount_is_memory(row) || direct_read_is_accounted(shard->path));
        } else if (strstr(shard->path, "://")) {
            row = row_of_url(rows, shard->path);
        }
        add_count(row, "shards", 1);
        add_count(row, "shard_bytes", shard->size_bytes);
    }
    return rows;
}

bool mounts_are_accounted(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!flag_in(json_array_get(rows, i), "is_accounted"))
            return false;
    return json_array_size(rows) > 0;
}

void mounts_add_activity(json_t *rows, int sign)
{
    /* The columns are those of the kernel's Documentation/block/stat.rst. */
    static const struct {
        const char *name;
        size_t column;
        uint64_t unit;
    } figures[] = {{"reads", 0, 1},
                   {"read_bytes", 2, 512},
                   {"read_ns", 3, NS_PER_MILLISECOND},
                   {"write_bytes", 6, 512},
                   {"busy_ns", 9, NS_PER_MILLISECOND}};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        uint64_t columns[10];
        const char *line =
            host_first_line(keep_text("/sys/class/block/%s/stat", text_in(row, "device")));
        if (!host_read_numbers(line, columns, COUNT_OF(columns)))
            continue;
        if (!json_object_get(row, "activity"))
            json_object_set_new(row, "activity", json_object());
        json_t *activity = json_object_get(row, "activity");
        add_count(activity, "elapsed_ns", (uint64_t)sign * now_ns());
        for (size_t at = 0; at < COUNT_OF(figures); at++)
            add_count(activity, figures[at].name,
                      (uint64_t)sign * columns[figures[at].column] * figures[at].unit);
    }
}

/* Ranks on one host watch the same device, so the one that watched longest speaks for them. */
void mounts_merge(json_t *rows, const json_t *others)
{
    for (size_t i = 0; i < json_array_size(others); i++) {
        json_t *other = json_array_get(others, i);
        json_t *row = find_row(rows, text_in(other, "host"), text_in(other, "mount"));
        if (!row)
            json_array_append(rows, other);
        else if (count_in(json_object_get(other, "activity"), "elapsed_ns") >
                 count_in(json_object_get(row, "activity"), "elapsed_ns"))
            json_object_update(row, other);
    }
}
