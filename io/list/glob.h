/*
 * What a glob means, on a disk or in a bucket. A path is matched one name at a time, so that a walk
 * need only enter the folders that can match.
 *
 * A part "**" stands for any number of folders. A glob that ends at a folder takes the files in it,
 * and in its key=value folders. A companion matches only a part that is itself spelled like one.
 */
#ifndef HR_IO_LIST_GLOB_H
#define HR_IO_LIST_GLOB_H

#include <stdbool.h>
#include <stddef.h>

#define HR_WILDCARDS "*?["

/* Where a match stands, after some names of a path. Start it as {pattern}. */
struct hr_glob {
    const char *rest;    /* The parts that are still to be matched. */
    bool expects_folder; /* A slash followed the part that was matched last. */
    bool in_tree;        /* A "**" was passed, so a folder at the end does not give its files. */
    unsigned depth;    /* How many names lie past the glob's end, less leading key=value folders. */
    bool in_partition; /* All of those names are key=value. */
};

/* The ways in which a match can go on after a name: a "**" may take it or not. */
struct hr_glob_ways {
    struct hr_glob items[2];
    unsigned count;
    bool is_left_out; /* There would be another way, if the name were no companion. */
};

struct hr_glob_ways hr_glob_step(struct hr_glob glob, const char *name);

/* The better outcome is the greater. */
enum hr_glob_outcome {
    HR_GLOB_MISSED,
    HR_GLOB_LEFT_OUT,
    HR_GLOB_FURTHER_DOWN,
    HR_GLOB_IN_SUB_FOLDER, /* Of a folder that was matched. */
    HR_GLOB_MATCHED
};

/* What becomes of a file whose path has led here. */
enum hr_glob_outcome hr_glob_judge_file(struct hr_glob glob);

/* Step through a whole path, and judge the file at its end. */
enum hr_glob_outcome hr_glob_match(struct hr_glob glob, const char *path);

/* Whether a folder of this name is a partition of a dataset. */
bool hr_is_key_value(const char *name, size_t size);

/* A bucket's keys are 1,024 bytes at most, and a disk's names fewer. */
#define HR_PART_BYTES 1025

/* Copy the first name of a path or part of a glob, and return what follows it and its slash. */
const char *hr_take_part(const char *path, char part[HR_PART_BYTES]);

#endif
