#include "io/keys/key_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define RUN_SECONDS_MAX 60
#define BLANKS " \t\r\n"

/* Returns 0 or an errno value. It gets a process group, so that its children can be ended too. */
static int spawn(pid_t *id, const char *command, char *const *environment, int output)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    int failure = ENOMEM;
    if (!posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) &&
        !posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0))
        failure = posix_spawn(id, "/bin/sh", &files, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

enum hr_status hr_key_process_start(struct hr_key_process *process, const char *name,
                                    const char *command, char *const *environment,
                                    struct hr_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return hr_fail(error, HR_IO, "cannot run %s: %m", name);
    int failure = fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0
                      ? errno
                      : spawn(&process->id, command, environment, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        process->id = 0;
        errno = failure;
        return hr_fail(error, HR_IO, "cannot run %s: %m", name);
    }
    process->name = name;
    process->pipe = ends[0];
    process->size = 0;
    process->deadline_ns = hr_deadline_ns(RUN_SECONDS_MAX * HR_SECOND_NS);
    return HR_OK;
}

void hr_key_process_stop(struct hr_key_process *process)
{
    if (!process->id)
        return;
    /* If the host has reaped the process, its id may belong to another by now: do not kill that. */
    if (waitpid(process->id, NULL, WNOHANG) == 0 && kill(-process->id, SIGKILL) == 0)
        (void)waitpid(process->id, NULL, 0);
    close(process->pipe);
    process->id = 0;
}

/* Copy a JSON object's string member, which is ASCII. Empty if absent; false if malformed. */
static bool read_member(const char *json, const char *name, char *value, size_t capacity)
{
    char quoted[32];
    (void)snprintf(quoted, sizeof quoted, "\"%s\"", name);
    const char *at = strstr(json, quoted);
    *value = '\0';
    if (!at)
        return true;
    at += strlen(quoted);
    at += strspn(at, BLANKS ":");
    if (*at != '"')
        return strncmp(at, "null", 4) == 0;
    size_t size = 0;
    for (at++; *at != '"'; at++) {
        char byte = *at;
        if (strncmp(at, "\\u00", 4) == 0 && at[4] && at[5]) {
            byte = (char)strtol((char[]){at[4], at[5], '\0'}, NULL, 16);
            at += 5;
        } else if (byte == '\\' && at[1] && strchr("\\\"/", at[1])) {
            byte = *++at;
        }
        if ((unsigned char)byte < ' ' || size + 1 == capacity)
            return false;
        value[size++] = byte;
    }
    value[size] = '\0';
    return true;
}

/* RFC 3339, such as 2030-01-02T03:04:05.678+01:00. */
static bool read_time(const char *text, time_t *moment)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && *rest ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (!rest)
        return false;
    rest += strspn(rest, ".0123456789");
    if (*rest && !strptime(rest, "%z", &parts))
        return false;
    long offset = parts.tm_gmtoff;
    *moment = timegm(&parts) - offset;
    return true;
}

enum hr_status hr_keys_parse(const char *json, struct hr_keys *keys, struct hr_error *error)
{
    char expiry[64];
    keys->expiry = 0;
    if (!read_member(json, "AccessKeyId", keys->id, sizeof keys->id) ||
        !read_member(json, "SecretAccessKey", keys->secret, sizeof keys->secret) ||
        !read_member(json, "SessionToken", keys->token, sizeof keys->token) || !*keys->id ||
        !*keys->secret)
        return hr_fail(
            error, HR_IO,
            "credential_process did not print JSON with AccessKeyId and SecretAccessKey");
    if (!read_member(json, "Expiration", expiry, sizeof expiry) ||
        (*expiry && !read_time(expiry, &keys->expiry)))
        return hr_fail(error, HR_IO, "credential_process gave an Expiration that is not a time");
    if (*expiry && keys->expiry <= time(NULL))
        return hr_fail(error, HR_IO, "credential_process gave keys that expired at %s", expiry);
    return HR_OK;
}

enum hr_status hr_key_process_poll(struct hr_key_process *process, struct hr_error *error)
{
    int outcome = 0;
    /* A host that reaps every child, or ignores them, leaves only the output to judge by. */
    bool has_ended = waitpid(process->id, &outcome, WNOHANG) != 0;
    size_t capacity = sizeof process->output - 1;
    ssize_t size;
    while ((size = read(process->pipe, process->output + process->size, capacity - process->size)) >
           0)
        process->size += (size_t)size;
    process->output[process->size] = '\0';
    if (!has_ended && hr_now_ns() < process->deadline_ns)
        return HR_TIMEOUT;
    if (!has_ended) {
        hr_key_process_stop(process);
        return hr_fail(error, HR_IO, "%s did not finish in %d s", process->name, RUN_SECONDS_MAX);
    }
    close(process->pipe);
    process->id = 0;
    if (outcome)
        return hr_fail(error, HR_IO, "%s failed with %s %d; run it yourself to see why",
                       process->name, WIFEXITED(outcome) ? "status" : "signal",
                       WIFEXITED(outcome) ? WEXITSTATUS(outcome) : WTERMSIG(outcome));
    return HR_OK;
}
