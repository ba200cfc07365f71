#include "io/parquet/runs.h"

bool hr_runs_advance(struct hr_runs *runs)
{
    struct hr_thrift *rest = &runs->rest;
    while (runs->left == 0) {
        uint64_t header = hr_thrift_varint(rest);
        uint64_t room = (uint64_t)(rest->end - rest->next);
        uint64_t size = hr_divide_up(runs->width, 8);
        if (rest->fault || header > UINT32_MAX || (!(header & 1) && size > room))
            return false;
        runs->left = header >> 1;
        if (header & 1) {
            /* Some writers leave out the padding of the last group of 8. */
            size = hr_min(runs->left * runs->width, room);
            runs->left = runs->width ? size * 8 / runs->width : runs->left * 8;
            runs->packed = rest->next;
            runs->bit = 0;
        } else {
            runs->packed = NULL;
            runs->value = (uint32_t)(hr_load64(rest->next) & (((uint64_t)1 << 8 * size) - 1));
        }
        rest->next += size;
    }
    return true;
}

static uint64_t mask_of(const struct hr_runs *runs)
{
    return ((uint64_t)1 << runs->width) - 1;
}

bool hr_runs_read_bytes(struct hr_runs *runs, uint64_t count, uint8_t highest, uint8_t *out)
{
    for (uint64_t taken; count; count -= taken, out += taken, runs->left -= taken) {
        if (!hr_runs_advance(runs))
            return false;
        taken = hr_min(count, runs->left);
        const uint8_t *packed = runs->packed;
        uint32_t most = packed ? 0 : runs->value;
        if (!packed)
            memset(out, (int)most, taken);
        uint64_t bit = runs->bit, width = runs->width, mask = mask_of(runs);
        for (uint64_t i = 0; packed && i < taken; i++, bit += width) {
            uint32_t value = hr_unpack(packed, bit, mask);
            out[i] = (uint8_t)value;
            most = value > most ? value : most;
        }
        runs->bit = bit;
        if (most > highest)
            return false;
    }
    return true;
}

/* Unpack the next indexes. Returns the highest, or UINT64_MAX if there are fewer. */
static uint64_t read_indexes(struct hr_runs *runs, uint32_t count, uint32_t *out)
{
    uint32_t most = 0;
    for (uint32_t taken; count; count -= taken, out += taken, runs->left -= taken) {
        if (!hr_runs_advance(runs))
            return UINT64_MAX;
        taken = (uint32_t)hr_min(count, runs->left);
        const uint8_t *packed = runs->packed;
        uint64_t bit = runs->bit, width = runs->width, mask = mask_of(runs);
        for (uint32_t i = 0; !packed && i < taken; i++)
            out[i] = runs->value;
#pragma GCC unroll 4
        for (uint32_t i = 0; packed && i < taken; i++, bit += width) {
            out[i] = hr_unpack(packed, bit, mask);
            most = out[i] > most ? out[i] : most;
        }
        most = !packed && runs->value > most ? runs->value : most;
        runs->bit = bit;
    }
    return most;
}

/* Many row groups are open at once, so their dictionaries are in no cache. */
static inline __attribute__((always_inline)) bool
gather(struct hr_runs *runs, uint64_t count, struct hr_bytes dictionary, size_t size, uint8_t *out)
{
    enum { INDEXES_AT_ONCE = 512, INTO_L2 = 2 };
    for (uint32_t taken; count; count -= taken) {
        uint32_t indexes[INDEXES_AT_ONCE];
        taken = (uint32_t)hr_min(count, INDEXES_AT_ONCE);
        if (read_indexes(runs, taken, indexes) >= dictionary.size / size)
            return false;
#pragma GCC unroll 8
        for (uint32_t i = 0; i < taken; i++)
            __builtin_prefetch(dictionary.data + indexes[i] * size, 0, INTO_L2);
#pragma GCC unroll 8
        for (uint32_t i = 0; i < taken; i++, out += size)
            memcpy(out, dictionary.data + indexes[i] * size, size);
    }
    return true;
}

bool hr_runs_gather(struct hr_runs *runs, uint64_t count, struct hr_bytes dictionary,
                    size_t item_bytes, uint8_t *out)
{
    switch (item_bytes) {
    case sizeof(uint32_t):
        return gather(runs, count, dictionary, sizeof(uint32_t), out);
    case sizeof(uint64_t):
        return gather(runs, count, dictionary, sizeof(uint64_t), out);
    case sizeof(struct hr_bytes):
        return gather(runs, count, dictionary, sizeof(struct hr_bytes), out);
    default:
        return gather(runs, count, dictionary, item_bytes, out);
    }
}
