#include "perf/harness/launch.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/state.h"
#include "cli/wording.h"
#include "perf/harness/keep.h"
#include "perf/harness/result.h"

#define POLL_NS (2 * NS_PER_MILLISECOND)
#define NO_DEADLINE UINT64_MAX

/* A file in the room for as long as no process has failed. */
#define OPEN_NAME "open"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

int launch_find(struct launch *launch)
{
    struct hr_launch found;
    struct hr_error error;
    if (hr_find_launch(&found, &error) != HR_OK)
        return fail(EXIT_USAGE, "%s", error.message);
    *launch = (struct launch){.process = found.rank,
                              .process_count = found.world_size,
                              .node_processes = found.node_ranks};
    return EXIT_DONE;
}

/* These are torchrun's variables, which the library asks first. */
void launch_share_node(const struct launch *launch, uint64_t rank, uint64_t ranks)
{
    (void)setenv("RANK", keep_text("%" PRIu64, rank), true);
    (void)setenv("WORLD_SIZE", keep_text("%" PRIu64, launch->process_count * ranks), true);
    (void)setenv("LOCAL_WORLD_SIZE", keep_text("%" PRIu64, launch->node_processes * ranks), true);
}

/* ---- Notes ---- */

struct path {
    char text[PATH_MAX + 64];
};

/* Rank 0's note is its answer. */
static struct path note_path(const char *room, uint64_t meeting, uint64_t process)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%" PRIu64 "-%" PRIu64, room, meeting, process);
    return path;
}

static bool save_json(const char *path, const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    bool saved = save_line(path, text);
    int failure = errno;
    free(text);
    errno = failure;
    return saved;
}

static int post(const struct launch *launch, const json_t *note)
{
    struct path path = note_path(launch->room, launch->meetings, launch->process);
    if (save_json(path.text, note))
        return EXIT_DONE;
    return fail(EXIT_FAILED, "cannot write %s: %s", path.text,
                errno == ENOENT ? "another rank has stopped" : strerror(errno));
}

/* NULL while it is not there. Opening the folder makes NFS look again. */
static json_t *look_for(const char *folder, const char *path)
{
    int listing = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listing >= 0)
        (void)close(listing);
    return json_load_file(path, JSON_DECODE_ANY, NULL);
}

static int pause_for(const char *folder, uint64_t process, uint64_t deadline_ns)
{
    if (interrupted())
        return fail(EXIT_FAILED, "interrupted");
    if (now_ns() > deadline_ns)
        return fail(EXIT_FAILED,
                    "rank %" PRIu64 " did not answer in %s; give --meet a folder that all ranks "
                    "share, or none, or raise --meet-timeout",
                    process, folder);
    sleep_ns(POLL_NS);
    return EXIT_DONE;
}

static int await_note(const struct launch *launch, uint64_t process, uint64_t deadline_ns,
                      json_t **note)
{
    struct path path = note_path(launch->room, launch->meetings, process);
    struct path open_path;
    (void)snprintf(open_path.text, sizeof open_path.text, "%s/" OPEN_NAME, launch->room);
    int status = EXIT_DONE;
    while (status == EXIT_DONE && !(*note = look_for(launch->room, path.text)))
        status = access(open_path.text, F_OK) == 0
                     ? pause_for(launch->room, process, deadline_ns)
                     : fail(EXIT_FAILED, "stopping, because another rank has");
    return status;
}

/* ---- Joining ---- */

static int make_room(struct launch *launch, const char *folder)
{
    char *room = keep_text("%s-XXXXXX", launch->sign);
    if (mkdtemp(room))
        launch->room = room;
    json_t *suffix = json_string(room + strlen(launch->sign));
    bool made = launch->room && save_line(keep_text("%s/" OPEN_NAME, room), "") &&
                save_json(launch->sign, suffix);
    int failure = errno;
    json_decref(suffix);
    return made ? EXIT_DONE
                : fail(EXIT_FAILED, "the ranks cannot meet in %s: %s; give --meet another folder",
                       folder, strerror(failure));
}

static int welcome_all(struct launch *launch, const char *folder, uint64_t deadline_ns)
{
    int status = make_room(launch, folder);
    json_t *tickets = json_pack("[n]");
    for (uint64_t process = 1; status == EXIT_DONE && process < launch->process_count; process++) {
        json_t *ticket;
        status = await_note(launch, process, deadline_ns, &ticket);
        json_array_append_new(tickets, ticket);
    }
    if (status == EXIT_DONE)
        status = post(launch, tickets);
    json_decref(tickets);
    return status;
}

static bool is_welcome(const struct launch *launch, const char *room, const json_t *ticket)
{
    json_t *tickets = look_for(room, note_path(room, 0, 0).text);
    bool is_listed = json_equal(json_array_get(tickets, launch->process), ticket);
    json_decref(tickets);
    return is_listed;
}

/* The sign may be one that a killed launch left. Only an answer with a new ticket proves a room. */
static int enter(struct launch *launch, const char *folder, uint64_t deadline_ns)
{
    uint64_t number = now_ns();
    if (getrandom(&number, sizeof number, 0) < 0)
        number ^= (uint64_t)getpid();
    json_t *ticket = json_integer((json_int_t)(number >> 1));
    const char *room = NULL;
    int status = EXIT_DONE;
    while (status == EXIT_DONE && !(room && is_welcome(launch, room, ticket))) {
        json_t *sign = look_for(folder, launch->sign);
        const char *suffix = json_string_value(sign);
        if (suffix && !strchr(suffix, '/') &&
            (!room || strcmp(room + strlen(launch->sign), suffix) != 0)) {
            room = keep_text("%s%s", launch->sign, suffix);
            if (!save_json(note_path(room, 0, launch->process).text, ticket))
                room = NULL;
        }
        json_decref(sign);
        status = pause_for(folder, 0, deadline_ns);
    }
    json_decref(ticket);
    launch->room = status == EXIT_DONE ? room : NULL;
    return status;
}

int launch_join(struct launch *launch, const char *folder, uint64_t timeout_ns)
{
    if (launch->process_count == 1)
        return EXIT_DONE;
    /* Whichever of these the launcher sets keeps apart launches that share a folder. */
    char *name = keep_text("%.16s%.16s%.64s", variable("MASTER_PORT"), variable("SLURM_JOB_ID"),
                           variable("PMIX_NAMESPACE"));
    for (char *letter = name; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    launch->sign = keep_text("%s/.headrace-meeting%s%s", folder, *name ? "-" : "", name);
    uint64_t deadline_ns = now_ns() + timeout_ns;
    int status = launch->process == 0 ? welcome_all(launch, folder, deadline_ns)
                                      : enter(launch, folder, deadline_ns);
    launch->meetings++;
    /* Else one could fail and clear the room before another had seen that it was the right one. */
    return status == EXIT_DONE ? launch_meet(launch, NULL) : status;
}

/* ---- Meeting and leaving ---- */

static int gather(const struct launch *launch, json_t *results)
{
    int status = EXIT_DONE;
    for (uint64_t process = 1; status == EXIT_DONE && process < launch->process_count; process++) {
        json_t *note;
        status = await_note(launch, process, NO_DEADLINE, &note);
        if (status == EXIT_DONE)
            status = results_merge(results, note, keep_text("rank %" PRIu64, process));
        json_decref(note);
        (void)unlink(note_path(launch->room, launch->meetings, process).text);
    }
    return status;
}

int launch_meet(struct launch *launch, json_t **results)
{
    if (!launch->room)
        return EXIT_DONE;
    json_t *note = results ? *results : json_null();
    int status = launch->process == 0 ? gather(launch, note) : EXIT_DONE;
    if (status == EXIT_DONE)
        status = post(launch, note);
    json_t *answer = NULL;
    if (status == EXIT_DONE && launch->process > 0)
        status = await_note(launch, 0, NO_DEADLINE, &answer);
    if (answer && results) {
        *results = answer;
        answer = note;
    }
    json_decref(answer);
    launch->meetings++;
    return status;
}

static void clear_room(const struct launch *launch)
{
    (void)unlink(keep_text("%s/" OPEN_NAME, launch->room));
    (void)unlink(launch->sign);
    DIR *listing = opendir(launch->room);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        (void)unlinkat(dirfd(listing), entry->d_name, 0);
    (void)closedir(listing);
    (void)rmdir(launch->room);
}

void launch_leave(struct launch *launch, bool has_failed)
{
    if (!launch->room)
        return;
    /* A last note, with no answer, says that the answer before it has been read. */
    if (!has_failed && launch->process > 0 && post(launch, json_null()) == EXIT_DONE)
        return;
    if (!has_failed && launch->process == 0)
        (void)gather(launch, json_null());
    clear_room(launch);
}
