#include "cli/console.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/wording.h"

/* Relaxed throughout: it publishes nothing but itself. */
static atomic_int caught_signal;

static int output_errno;
static bool status_line_is_shown;

void status_line_show(const char *text)
{
    /* Wrapping is off meanwhile, or a narrow terminal would scroll at every update. */
    (void)fprintf(stderr, "\r\033[?7l%s\033[K\033[?7h", text);
    (void)fflush(stderr);
    status_line_is_shown = true;
}

void status_line_clear(void)
{
    if (status_line_is_shown) {
        (void)fputs("\r\033[K", stderr);
        (void)fflush(stderr);
    }
    status_line_is_shown = false;
}

static void flush_output(void)
{
    (void)fflush(stdout);
    (void)output_is_open();
}

__attribute__((format(printf, 1, 0))) static void say_list(const char *format, va_list values)
{
    status_line_clear();
    /* Where both streams go to one place, a message must follow the data that came before it. */
    flush_output();
    char *message = NULL;
    bool worded = vasprintf(&message, format, values) >= 0;
    (void)fputs("headrace: ", stderr);
    write_escaped(stderr, worded ? remove_secrets(message) : "out of memory");
    (void)fputc('\n', stderr);
    if (worded)
        free(message);
}

void say(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say_list(format, values);
    va_end(values);
}

int fail(int exit_status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say_list(format, values);
    va_end(values);
    return exit_status;
}

int fail_with(const struct hr_error *error)
{
    return fail(error->status == HR_INVALID ? EXIT_USAGE : EXIT_FAILED, "%s", error->message);
}

int fail_out_of_memory(void)
{
    return fail(EXIT_FAILED, "out of memory");
}

void console_start(void)
{
    /* A message goes out in one piece, even beside those of other ranks. */
    (void)setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}

bool output_is_open(void)
{
    if (!output_errno && ferror(stdout))
        output_errno = errno ? errno : EIO;
    return !output_errno;
}

static void note_signal(int number)
{
    atomic_store_explicit(&caught_signal, number, memory_order_relaxed);
}

void catch_interrupts(void)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    const struct sigaction once = {.sa_handler = note_signal,
                                   .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction inherited;
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            (void)sigaction(numbers[i], &once, NULL);
    }
}

bool interrupted(void)
{
    return atomic_load_explicit(&caught_signal, memory_order_relaxed) != 0;
}

int console_finish(int exit_status)
{
    status_line_clear();
    flush_output();
    /* A reader that leaves early, such as head(1), has all that it wanted. */
    if (output_errno && output_errno != EPIPE)
        exit_status =
            fail(EXIT_FAILED, "cannot write to standard output: %s", strerror(output_errno));
    if (interrupted())
        (void)raise(atomic_load_explicit(&caught_signal, memory_order_relaxed));
    return exit_status;
}

uint64_t now_ns(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void sleep_ns(uint64_t ns)
{
    struct timespec time = {(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    (void)nanosleep(&time, NULL);
}
