/*
 * Reading a JSON array, or the values that a path leads to through one, as a list. It is gone
 * through twice: once to count and check its items, and once to store them.
 */
#ifndef HR_OPS_FIELDS_JSON_LISTS_H
#define HR_OPS_FIELDS_JSON_LISTS_H

#include "base/numbers.h"
#include "ops/fields/field.h"
#include "ops/fields/json/path.h"

/* The most that one value may take in the room. */
#define HR_JSON_ROOM_BYTES_MAX (32 * HR_MIB)

/* Where one thread lays out an HR_FIELD_NESTED. It grows as needed. Start it as {0}; free data. */
struct hr_json_room {
    struct hr_nested nested;
    uint8_t *data;
    size_t size;
};

/*
 * value is on an array that has been checked. A plain list of numbers takes no room, whatever its
 * size: it becomes an HR_FIELD_ARRAY that points to its text, for hr_json_copy_numbers(). Any other
 * list lasts until the room is used again.
 */
void hr_json_list_field(struct hr_json_value value, const struct hr_spec *spec,
                        struct hr_json_room *room, struct hr_field *field);

/*
 * How often the system has refused this thread memory for a room. The field is then unreadable,
 * though its record is good. So work that judges records must fail if this has grown meanwhile.
 */
uint64_t hr_json_room_refusals(void);

/* json is on that text, and out is aligned to 8 bytes. */
void hr_json_copy_numbers(struct hr_json json, const struct hr_spec *spec, uint8_t *out);

#endif
