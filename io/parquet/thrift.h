/*
 * Reading Thrift's compact protocol, in which Parquet keeps its footer and its pages' headers.
 * After a fault every call gives zeros and ends every loop, so a caller checks only once, at the
 * end.
 */
#ifndef HR_IO_PARQUET_THRIFT_H
#define HR_IO_PARQUET_THRIFT_H

#include <headrace.h>

struct hr_thrift {
    const uint8_t *next;
    const uint8_t *end;
    enum { HR_THRIFT_SOUND, HR_THRIFT_CUT, HR_THRIFT_MALFORMED } fault;
};

/* A field of a struct, or the elements of a list. Zeroed, it stands before a struct's first. */
struct hr_thrift_field {
    int32_t id;
    uint8_t type;
};

/* Go to the struct's next field, whose value must then be read or skipped. False at its end. */
bool hr_thrift_next(struct hr_thrift *thrift, struct hr_thrift_field *field);

/* A field of another type than these ask for is a fault. Bools and bytes are integers too. */
int64_t hr_thrift_integer(struct hr_thrift *thrift, struct hr_thrift_field field);
struct hr_bytes hr_thrift_bytes(struct hr_thrift *thrift, struct hr_thrift_field field);

/* Returns what stands before the inner struct's first field. */
struct hr_thrift_field hr_thrift_enter(struct hr_thrift *thrift, struct hr_thrift_field field);

/* Returns the number of structs that follow, which is no more than the bytes that are left. */
uint32_t hr_thrift_structs(struct hr_thrift *thrift, struct hr_thrift_field field);

void hr_thrift_skip(struct hr_thrift *thrift, struct hr_thrift_field field);

/* Its unsigned integer, which the encodings of values use too. */
uint64_t hr_thrift_varint(struct hr_thrift *thrift);

static inline int64_t hr_unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

#endif
