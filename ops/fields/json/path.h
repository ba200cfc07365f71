/* Following a key such as a.b.c into JSON that has been checked. */
#ifndef HR_OPS_FIELDS_JSON_PATH_H
#define HR_OPS_FIELDS_JSON_PATH_H

#include "ops/fields/json/scanner.h"

/* A value, and what is left of the path to follow from there. At the path's end its data is NULL.
 */
struct hr_json_value {
    struct hr_json json;
    struct hr_bytes path;
};

/* What is left of a path after a name that is all of it, or the part before one of its dots. */
static inline struct hr_bytes hr_json_path_after(struct hr_bytes path, size_t name_bytes)
{
    if (name_bytes == path.size)
        return (struct hr_bytes){0};
    return (struct hr_bytes){path.data + name_bytes + 1, path.size - name_bytes - 1};
}

/*
 * Pass the object that json is on, and find the member that a path goes on in: the one with the
 * longest fitting name, and of those the last. False if there is none.
 */
bool hr_json_find_member(struct hr_json *json, struct hr_bytes path, struct hr_json_value *member);

/* Follow the path until it ends or meets an array. False if the value is missing or null. */
bool hr_json_follow(struct hr_json_value *value);

#endif
