/*
 * Every common writer spells an entry of one run in the same way:
 *
 *   0a LENGTH  0a KEY_SIZE KEY  12 LENGTH  KIND LENGTH  0a SIZE  VALUES
 *
 * Each LENGTH is SIZE plus a constant, so for a short entry with a known key the whole header
 * follows from one byte and is checked with two comparisons.
 */
#include "ops/fields/example/wanted_key.h"

#include "base/cpu.h"
#include "ops/spec/store.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

enum {
    HEADER_BYTES = 10,  /* Of a short entry, without its key. */
    ENDS_KEY_BYTES = 6, /* The most that the first and last words of a header cover. */
    SHORT_BYTES_MAX = 127,
    PREFETCH_BYTES = 128 /* There are more columns than streams that the processor follows. */
};

/* What adding one to every LENGTH and to SIZE adds to the last word of a header. */
#define TAIL_STEP ((uint64_t)0x0100010001000000)
/* And what adding one to the kind adds. */
#define TAIL_KIND_STEP ((uint64_t)1 << 3 << 32)
#define CONTINUED ((uint64_t)0x8080808080808080)

static enum hr_direct direct_way(const struct hr_spec *spec, enum hr_kind kind)
{
    bool is_plain = kind == spec->kind && !hr_spec_transforms(spec);
    if (kind == HR_KIND_BYTES)
        return HR_DIRECT_STRING;
    if (kind == HR_KIND_FLOAT)
        return is_plain && spec->type == HR_FLOAT32 ? HR_DIRECT_FLOAT32 : HR_DIRECT_ANY_FLOAT;
    if (!is_plain)
        return HR_DIRECT_ANY_INTEGER;
    return spec->type == HR_INT64 ? HR_DIRECT_INT64 : HR_DIRECT_NARROW;
}

bool hr_wanted_key_make_direct(struct hr_wanted_key *wanted, const struct hr_spec *spec)
{
    if (wanted->requests[false] != 1 || spec->is_list || spec->is_raw || spec->value_decoder ||
        spec->origin || spec->alternative_count || !hr_spec_is_fixed(spec) || spec->inner != 1 ||
        spec->key.size > HR_SHORT_KEY_BYTES_MAX)
        return false;
    wanted->direct = direct_way(spec, spec->kind);
    uint8_t size = (uint8_t)spec->key.size;
    uint8_t header[HR_RECORD_SLACK_BYTES] = {HR_FIRST_TAG, size + HEADER_BYTES - 2, HR_FIRST_TAG,
                                             size};
    const uint8_t after_key[] = {HR_SECOND_TAG, 4, (uint8_t)(spec->kind << 3 | 2), 2,
                                 HR_FIRST_TAG,  0};
    memcpy(mempcpy(header + 4, spec->key.data, size), after_key, sizeof after_key);
    wanted->head_mask = hr_low_bytes(hr_min(4 + size, 8)) & ~(uint64_t)0xff00;
    wanted->head = hr_load64(header) & wanted->head_mask;
    wanted->tail = hr_load64(header + 2 + size) - header[1] * TAIL_STEP;
    wanted->key_size = size;
    wanted->item_size = (uint16_t)hr_type_size(spec->type);
    wanted->row_bytes = wanted->item_size * hr_max(spec->stack_width, 1);
    wanted->range = spec->range;
    wanted->spec = spec;
    if (spec->kind != HR_KIND_INT64 && hr_spec_reads(spec, HR_KIND_INT64)) {
        wanted->other_direct = direct_way(spec, HR_KIND_INT64);
        wanted->other_tail = wanted->tail + (uint64_t)(HR_KIND_INT64 - spec->kind) * TAIL_KIND_STEP;
    }
    return true;
}

/* Join the low 7 bits of each byte. Their high bits must be clear. */
static HR_ALWAYS_INLINE uint64_t join_septets(uint64_t word, bool with_pext)
{
#ifdef __x86_64__
    /* Not the intrinsic, which cannot appear in code that is also built without BMI2. */
    if (with_pext) {
        __asm__("pext %1, %0, %0" : "+r"(word) : "rm"(~CONTINUED));
        return word;
    }
#else
    (void)with_pext;
#endif
    word -= (word & 0x7f007f007f007f00) >> 1;
    word -= 3 * ((word & 0x3fff00003fff0000) >> 2);
    return (word & 0x0fffffff) | word >> 32 << 28;
}

/* Decode one varint that takes exactly size bytes. Up to 8 bytes need no branch on the size. */
static HR_ALWAYS_INLINE bool decode_scalar(const uint8_t *bytes, size_t size, bool with_pext,
                                           uint64_t *value)
{
#define LOW(count) (UINT64_MAX >> (64 - 8 * (count)))
#define MASKS(count)                                                                               \
    {                                                                                              \
        LOW(count), CONTINUED &LOW(count) >> 8                                                     \
    }
    static const struct {
        uint64_t all, continued;
    } masks[] = {MASKS(1), MASKS(2), MASKS(3), MASKS(4), MASKS(5), MASKS(6), MASKS(7), MASKS(8)};

    uint64_t word = hr_load64(bytes);
    if (LIKELY(size - 1 < HR_COUNT_OF(masks))) {
        word = (word & masks[size - 1].all) ^ masks[size - 1].continued;
        *value = join_septets(word, with_pext);
        return !(word & CONTINUED);
    }
    word ^= CONTINUED;
    *value = join_septets(word, with_pext) | (uint64_t)(bytes[8] & 0x7f) << 56 |
             (size == 10 ? (uint64_t)bytes[9] << 63 : 0);
    bool ends = size == 9 ? bytes[8] < 0x80 : size == 10 && bytes[8] >= 0x80 && bytes[9] < 0x80;
    return ends && !(word & CONTINUED);
}

static HR_ALWAYS_INLINE bool store_narrow(const struct hr_wanted_key *wanted, void *item,
                                          uint64_t value)
{
    if (wanted->item_size == 4)
        *(uint32_t *)item = (uint32_t)value;
    else if (wanted->item_size == 2)
        *(uint16_t *)item = (uint16_t)value;
    else if (wanted->item_size == 1)
        *(uint8_t *)item = (uint8_t)value;
    else
        *(uint64_t *)item = value;
    return value - wanted->range.lowest <= wanted->range.width;
}

static HR_ALWAYS_INLINE bool store_direct(const struct hr_wanted_key *wanted, const uint8_t *entry,
                                          const uint8_t *end, size_t row, bool with_pext)
{
    size_t key_size = wanted->key_size;
    uint64_t length = entry[1];
    if (!LIKELY((hr_load64(entry) & wanted->head_mask) == wanted->head))
        return false;
    if (!LIKELY(hr_load64(entry + 2 + key_size) == wanted->tail + length * TAIL_STEP))
        return false;
    if (!LIKELY(key_size <= ENDS_KEY_BYTES) &&
        !hr_same_bytes(entry + 4, wanted->key.data, key_size))
        return false;
    const uint8_t *values = entry + HEADER_BYTES + key_size;
    uint64_t size = length - key_size - (HEADER_BYTES - 2);
    uint64_t value;
    void *item = wanted->items + row * wanted->row_bytes;
    if (LIKELY(wanted->direct == HR_DIRECT_INT64)) {
        __builtin_prefetch((uint8_t *)item + PREFETCH_BYTES, 1);
        return decode_scalar(values, size, with_pext, item);
    }
    if (LIKELY(wanted->direct == HR_DIRECT_FLOAT32)) {
        __builtin_prefetch((uint8_t *)item + PREFETCH_BYTES, 1);
        *(uint32_t *)item = hr_load32(values);
        return size == sizeof(float);
    }
    if (wanted->direct == HR_DIRECT_NARROW)
        return decode_scalar(values, size, with_pext, &value) && store_narrow(wanted, item, value);
    if (wanted->direct == HR_DIRECT_ANY_INTEGER)
        return decode_scalar(values, size, with_pext, &value) &&
               hr_store_integer(wanted->spec, value, false, item);
    if (wanted->direct == HR_DIRECT_ANY_FLOAT)
        return size == sizeof(float) &&
               hr_store_real(wanted->spec, hr_load_float(HR_FLOAT32, values), item);
    return size <= SHORT_BYTES_MAX && length <= SHORT_BYTES_MAX &&
           (ptrdiff_t)size <= end - values &&
           hr_store_string(wanted->spec, (struct hr_bytes){values, size}, item);
}

static void expect_other_kind(struct hr_wanted_key *wanted)
{
    uint64_t tail = wanted->tail;
    enum hr_direct direct = wanted->direct;
    wanted->tail = wanted->other_tail;
    wanted->direct = wanted->other_direct;
    wanted->other_tail = tail;
    wanted->other_direct = direct;
}

bool hr_wanted_key_store(struct hr_wanted_key *wanted, const uint8_t *entry, const uint8_t *end,
                         size_t row)
{
    if (store_direct(wanted, entry, end, row, false))
        return true;
    if (wanted->other_direct == HR_DIRECT_NONE)
        return false;
    expect_other_kind(wanted);
    return store_direct(wanted, entry, end, row, false);
}

static HR_ALWAYS_INLINE void follow(struct hr_entry_cursor *cursor, bool with_pext)
{
    /* Locals, because any store to a column might otherwise have changed the cursor. */
    const uint8_t *at = cursor->at;
    const uint8_t *end = cursor->end;
    struct hr_wanted_key *last = cursor->last;
    size_t row = cursor->row;
    uint64_t stamp = cursor->stamp;
    size_t stored = cursor->stored;
    do {
        struct hr_wanted_key *wanted = last->next;
        size_t length = at[1];
        if (!LIKELY(store_direct(wanted, at, end, row, with_pext)))
            break;
        stored += wanted->stored_stamp < stamp;
        wanted->stored_stamp = stamp;
        at += 2 + length;
        last = wanted;
    } while (at < end);
    cursor->at = at;
    cursor->last = last;
    cursor->stored = stored;
}

static void follow_portably(struct hr_entry_cursor *cursor)
{
    follow(cursor, false);
}

static void follow_with_pext(struct hr_entry_cursor *cursor)
{
    follow(cursor, true);
}

hr_follower *hr_choose_follower(void)
{
    bool quick_pext = hr_cpu_level() >= HR_CPU_AVX2;
#ifdef __x86_64__
    /* Before Zen 3, AMD ran it in microcode, at hundreds of cycles. */
    quick_pext = quick_pext && !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
#endif
    return quick_pext ? follow_with_pext : follow_portably;
}
