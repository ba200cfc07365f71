/* Telling a file that is one JSON value from JSON Lines, and from text that starts with "[". */
#ifndef HR_IO_FORMAT_JSON_H
#define HR_IO_FORMAT_JSON_H

#include <headrace.h>

#include "base/numbers.h"

/*
 * An array that is still open after so much of the first line is taken for the whole file. Under a
 * name that ends in .json, the smaller size is enough.
 */
#define HR_JSON_LOOK_BYTES_MAX (16 * HR_MIB)
#define HR_JSON_NAMED_LOOK_BYTES_MAX HR_MIB

enum hr_json_file {
    HR_JSON_NONE, /* It is not one value: it has a value on each line, or is no JSON. */
    HR_JSON_ARRAY,
    HR_JSON_ONE_LINE_ARRAY, /* It may also be JSON Lines with a single row. */
    HR_JSON_SPREAD_OBJECT,
    HR_JSON_UNDECIDED /* More bytes will tell. They never change any other answer. */
};

/* start is the file's first bytes, at least HR_FORMAT_HEAD_BYTES unless they are the whole. */
enum hr_json_file hr_json_file_judge(struct hr_bytes start, bool is_whole, const char *path);

#endif
