/* Text for people. Use the functions that return a struct as format_size(n).text. */
#ifndef HR_CLI_WORDING_H
#define HR_CLI_WORDING_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct short_text {
    char text[64];
};

struct short_text format_number(uint64_t number);                 /* "12,345" */
struct short_text format_count(uint64_t count, const char *noun); /* "1 shard", "2 batches" */
struct short_text format_size(uint64_t bytes);                    /* "1.5 GiB" */
struct short_text format_duration(uint64_t ns);                   /* "12.3 ms" */

/* Print words from the start of a line, indented and wrapped, and end the line. */
void print_wrapped(int indent, const char *text);

/* The bytes of the control character that text starts with: 1, 2 for U+0080 to U+009F, or 0. */
size_t control_bytes(const char *text);

/* Write a name from the data, with control characters as \xNN. Returns the columns used. */
int write_escaped(FILE *file, const char *text);
int print_escaped(const char *text);

/* Take the login and the query out of every URL in the text, which is returned. */
char *remove_secrets(char *text);

/* Print a word so that a shell reads it back unchanged. */
void print_shell_word(const char *word);

/* Finds the name that a mistyped one most likely meant. Start it as {.typed = NAME}. */
struct guess {
    const char *typed;
    const char *best; /* NULL while no candidate is near enough. */
    size_t edits;
};

void guess_consider(struct guess *guess, const char *candidate);

#endif
