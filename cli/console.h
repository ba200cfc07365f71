/* What the process shares with its user: messages, standard output, signals and the clock. */
#ifndef HR_CLI_CONSOLE_H
#define HR_CLI_CONSOLE_H

#include <headrace.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* Write one line to standard error. */
PRINTF_LIKE(1) void say(const char *format, ...);

/* Each of these explains a failure and returns the exit status for it. */
PRINTF_LIKE(2) int fail(int exit_status, const char *format, ...);
int fail_with(const struct hr_error *error);
int fail_out_of_memory(void);

/* Show a line on the terminal until the next one, or until a message replaces it. */
void status_line_show(const char *text);
void status_line_clear(void);

/* Make a closed pipe or a file size limit fail the write instead of killing the process. */
void console_start(void);

/* False once standard output has refused a write. Call it right after writing. */
bool output_is_open(void);

/* From now on, the first SIGINT or SIGTERM only makes interrupted() true. */
void catch_interrupts(void);
bool interrupted(void);

/*
 * Flush standard output and return the final exit status. After an interrupt the process dies
 * of that signal instead, so that a shell loop around it stops too.
 */
int console_finish(int exit_status);

#define NS_PER_SECOND UINT64_C(1000000000)
#define NS_PER_MILLISECOND UINT64_C(1000000)

uint64_t now_ns(void);

/* A signal cuts it short. */
void sleep_ns(uint64_t ns);

#endif
