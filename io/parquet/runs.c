#include "io/parquet/runs.h"

enum { INDEXES_AT_ONCE = 512 };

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

/*
 * Many row groups are open at once, so their dictionaries are in no cache. All of a batch of
 * indexes is unpacked, and its entries are asked for, before the first is used.
 */
static inline __attribute__((always_inline)) bool gather_batch(struct hr_runs *runs, uint32_t count,
                                                               struct hr_bytes dictionary,
                                                               size_t size, uint8_t *out)
{
    enum { INTO_L2 = 2 };
    uint32_t indexes[INDEXES_AT_ONCE];
    uint64_t entries = dictionary.size / size;
    for (uint32_t done = 0, end; done < count;) {
        if (!hr_runs_advance(runs) || (!runs->packed && runs->value >= entries))
            return false;
        end = done + (uint32_t)hr_min(count - done, runs->left);
        runs->left -= end - done;
        const uint8_t *packed = runs->packed;
        uint64_t bit = runs->bit, width = runs->width, mask = mask_of(runs);
        for (; !packed && done < end; done++)
            indexes[done] = runs->value;
#pragma GCC unroll 4
        for (; done < end; done++, bit += width) {
            uint32_t index = indexes[done] = hr_unpack(packed, bit, mask);
            if (index >= entries)
                return false;
            __builtin_prefetch(dictionary.data + index * size, 0, INTO_L2);
        }
        runs->bit = bit;
    }
#pragma GCC unroll 8
    for (uint32_t i = 0; i < count; i++)
        memcpy(out + i * size, dictionary.data + indexes[i] * size, size);
    return true;
}

static inline __attribute__((always_inline)) bool
gather(struct hr_runs *runs, uint64_t count, struct hr_bytes dictionary, size_t size, uint8_t *out)
{
    bool is_sound = true;
    for (uint64_t done = 0; is_sound && done < count; done += INDEXES_AT_ONCE)
        is_sound = gather_batch(runs, (uint32_t)hr_min(count - done, INDEXES_AT_ONCE), dictionary,
                                size, out + done * size);
    return is_sound;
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
