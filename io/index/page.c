/* docs/internals/index-files.md gives the layout. */
#include "io/index/page.h"

#include "base/crc32c.h"
#include "base/numbers.h"

enum { EXTENT, FRAME_STEP, LEAD, FIELD_COUNT };
enum { CHECKSUM_BYTES = 4, WIDTH_MAX = 56 };

struct head {
    uint32_t checksum; /* Of the rest of the page, xor the seed. */
    uint8_t widths[FIELD_COUNT];
    uint8_t unused;
    struct hr_mark first;
};

_Static_assert(sizeof(struct head) == 32, "it is part of the file format");
_Static_assert(sizeof(struct head) + HR_INDEX_PAGE_PLACES * (FIELD_COUNT * WIDTH_MAX + 1) / 8 + 8 <=
                   HR_INDEX_PAGE_BYTES_MAX,
               "every page must fit");

static uint32_t checksum(const uint8_t *page, size_t size, uint64_t seed)
{
    return hr_crc32c(page + CHECKSUM_BYTES, size - CHECKSUM_BYTES) ^ (uint32_t)seed;
}

/* The fields that lead from a mark to the next. The last two are 0 within a frame. */
static void find_fields(const struct hr_mark *mark, uint64_t fields[FIELD_COUNT])
{
    const struct hr_mark *next = mark + 1;
    fields[EXTENT] = next->offset - mark->offset;
    fields[FRAME_STEP] = next->frame.stored_offset - mark->frame.stored_offset;
    fields[LEAD] = fields[FRAME_STEP] ? next->offset - next->frame.offset : 0;
}

struct packer {
    uint8_t *at;
    uint64_t pending;
    unsigned pending_bits; /* Below 8. */
};

static inline void put(struct packer *packer, uint64_t value, unsigned width)
{
    packer->pending |= value << packer->pending_bits;
    memcpy(packer->at, &packer->pending, sizeof packer->pending);
    unsigned bits = packer->pending_bits + width;
    packer->at += bits / 8;
    packer->pending >>= bits / 8 * 8;
    packer->pending_bits = bits % 8;
}

static inline uint64_t get(const uint8_t *page, size_t *bit, unsigned width)
{
    uint64_t value = hr_load64(page + *bit / 8) >> *bit % 8;
    *bit += width;
    return value & (((uint64_t)1 << width) - 1);
}

size_t hr_index_page_even_bytes(uint64_t places, uint64_t total_bytes)
{
    uint64_t packed_bytes =
        total_bytes - hr_divide_up(places, HR_INDEX_PAGE_PLACES) * sizeof(struct head);
    uint64_t width = packed_bytes * 8 / places;
    bool is_even = width <= WIDTH_MAX && packed_bytes == hr_divide_up(places * width, 8);
    return is_even ? sizeof(struct head) + HR_INDEX_PAGE_PLACES / 8 * width : 0;
}

size_t hr_index_page_pack(const struct hr_mark *marks, uint32_t places, uint64_t seed,
                          uint8_t page[HR_INDEX_PAGE_BYTES_MAX])
{
    uint64_t fields[FIELD_COUNT];
    uint64_t used[FIELD_COUNT] = {0};
    for (uint32_t i = 0; i < places; i++) {
        find_fields(&marks[i], fields);
        used[EXTENT] |= fields[EXTENT];
        used[FRAME_STEP] |= fields[FRAME_STEP];
        used[LEAD] |= fields[LEAD];
    }
    struct head head = {.first = marks[0]};
    for (unsigned field = 0; field < FIELD_COUNT; field++)
        head.widths[field] = used[field] ? (uint8_t)(64 - __builtin_clzll(used[field])) : 0;

    struct packer packer = {.at = mempcpy(page, &head, sizeof head)};
    for (uint32_t i = 0; i < places; i++) {
        find_fields(&marks[i], fields);
        put(&packer, fields[EXTENT], head.widths[EXTENT]);
        if (used[FRAME_STEP])
            put(&packer, fields[FRAME_STEP] != 0, 1);
        if (fields[FRAME_STEP]) {
            put(&packer, fields[FRAME_STEP], head.widths[FRAME_STEP]);
            put(&packer, fields[LEAD], head.widths[LEAD]);
        }
    }
    size_t size = (size_t)(packer.at - page) + (packer.pending_bits > 0);
    head.checksum = checksum(page, size, seed);
    memcpy(page, &head.checksum, CHECKSUM_BYTES);
    return size;
}

bool hr_index_page_unpack(const uint8_t page[HR_INDEX_PAGE_BYTES_MAX], size_t size, uint64_t seed,
                          uint32_t places, struct hr_mark *marks)
{
    struct head head;
    if (size < sizeof head)
        return false;
    memcpy(&head, page, sizeof head);
    if (head.checksum != checksum(page, size, seed) || head.widths[EXTENT] > WIDTH_MAX ||
        head.widths[FRAME_STEP] > WIDTH_MAX || head.widths[LEAD] > WIDTH_MAX)
        return false;
    struct hr_mark mark = marks[0] = head.first;
    size_t bit = 8 * sizeof head;
    uint32_t i = 1;
    for (; !head.widths[FRAME_STEP] && i <= places; i++) {
        mark.offset += get(page, &bit, head.widths[EXTENT]);
        marks[i] = mark;
    }
    for (; i <= places; i++) {
        mark.offset += get(page, &bit, head.widths[EXTENT]);
        if (get(page, &bit, 1)) {
            mark.frame.stored_offset += get(page, &bit, head.widths[FRAME_STEP]);
            mark.frame.offset = mark.offset - get(page, &bit, head.widths[LEAD]);
        }
        marks[i] = mark;
    }
    return bit <= 8 * size;
}
