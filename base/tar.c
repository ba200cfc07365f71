#include "base/tar.h"

#include <stdio.h>

#include "base/numbers.h"

struct header {
    char name[100];
    char ownership[24];
    uint8_t size[12];
    char time[12];
    uint8_t checksum[8];
    char type;
    char link[100];
    char magic[8];
    char owners_and_device[80];
    char prefix[155];
    char padding[12];
};

_Static_assert(sizeof(struct header) == HR_TAR_BLOCK_BYTES, "a header is one block");

#define NOT_A_NUMBER UINT64_MAX
#define MEMBER_BYTES_MAX ((uint64_t)1 << 55)
/* Of long names and PAX attributes together, which must be held to be read. */
#define HEADERS_BYTES_MAX (4 * HR_MIB)

/* What earlier headers say of the member that follows them. */
struct overrides {
    struct hr_bytes name;
    struct hr_bytes target;
    uint64_t data_bytes;
    bool is_sparse;
};

/* Takes the digits from the start of text. */
static uint64_t take_digits(struct hr_bytes *text, unsigned base)
{
    uint64_t value = 0;
    for (; text->size && (unsigned)(*text->data - '0') < base; text->data++, text->size--)
        value = hr_min(value * base + (*text->data - '0'), MEMBER_BYTES_MAX);
    return value < MEMBER_BYTES_MAX ? value : NOT_A_NUMBER;
}

/* Octal, or GNU's base 256 for what octal cannot hold. */
static uint64_t read_number(const uint8_t *field, size_t size)
{
    if (field[0] == 0x80) {
        uint64_t value = 0;
        for (size_t i = 1; i < size && value < MEMBER_BYTES_MAX; i++)
            value = value << 8 | field[i];
        return value < MEMBER_BYTES_MAX ? value : NOT_A_NUMBER;
    }
    struct hr_bytes text = {field, size};
    for (; text.size && *text.data == ' '; text.size--)
        text.data++;
    uint64_t value = take_digits(&text, 8);
    return !text.size || !*text.data || *text.data == ' ' ? value : NOT_A_NUMBER;
}

/* The checksum itself counts as spaces. */
static uint32_t sum_header(const struct header *header)
{
    const uint8_t *bytes = (const uint8_t *)header;
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof *header; i++)
        sum += bytes[i];
    for (size_t i = 0; i < sizeof header->checksum; i++)
        sum += (uint32_t)' ' - header->checksum[i];
    return sum;
}

/* Old writers summed signed bytes. */
static bool is_sealed(const struct header *header)
{
    const uint8_t *bytes = (const uint8_t *)header;
    uint64_t stored = read_number(header->checksum, sizeof header->checksum);
    uint32_t sum = sum_header(header);
    if (sum == stored)
        return true;
    for (size_t i = 0; i < sizeof *header; i++)
        sum -= (bytes[i] & 0x80U) << 1;
    return sum == stored;
}

static struct hr_bytes up_to_zero(const void *text, size_t size)
{
    return (struct hr_bytes){text, strnlen(text, size)};
}

static bool take_prefix(struct hr_bytes *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (struct hr_bytes){text->data + size, text->size - size};
    return true;
}

/* Each attribute is "LENGTH KEY=VALUE\n", and its length counts all of that. */
static bool read_attributes(struct hr_bytes text, struct overrides *overrides)
{
    while (text.size && *text.data) {
        struct hr_bytes rest = text;
        uint64_t length = take_digits(&rest, 10);
        if (!take_prefix(&rest, " ") || length > text.size || length <= text.size - rest.size)
            return false;
        text = (struct hr_bytes){text.data + length, text.size - length};
        rest.size -= text.size + 1;
        if (take_prefix(&rest, "path=")) {
            overrides->name = rest;
        } else if (take_prefix(&rest, "linkpath=")) {
            overrides->target = rest;
        } else if (take_prefix(&rest, "size=")) {
            overrides->data_bytes = take_digits(&rest, 10);
            if (rest.size || overrides->data_bytes == NOT_A_NUMBER)
                return false;
        } else {
            overrides->is_sparse |= take_prefix(&rest, "GNU.sparse.");
        }
    }
    return true;
}

static struct hr_bytes stored_name(const struct header *header, uint8_t *joined)
{
    struct hr_bytes name = up_to_zero(header->name, sizeof header->name);
    /* GNU's magic ends in a space, and it keeps other things where the prefix would be. */
    if (!header->prefix[0] || memcmp(header->magic, "ustar", sizeof "ustar") != 0)
        return name;
    struct hr_bytes prefix = up_to_zero(header->prefix, sizeof header->prefix);
    uint8_t *slash = mempcpy(joined, prefix.data, prefix.size);
    *slash = '/';
    memcpy(slash + 1, name.data, name.size);
    return (struct hr_bytes){joined, prefix.size + 1 + name.size};
}

/* WebDataset keeps a shard's own metadata under a first part such as __meta__. */
static bool is_metadata(struct hr_bytes name)
{
    if (!take_prefix(&name, "__"))
        return false;
    const uint8_t *slash = memchr(name.data, '/', name.size);
    size_t size = slash ? (size_t)(slash - name.data) : name.size;
    return size >= 2 && memcmp(name.data + size - 2, "__", 2) == 0;
}

static void split_name(struct hr_bytes name, struct hr_tar_member *member)
{
    const uint8_t *end = name.data + name.size;
    const uint8_t *last_part = end;
    const uint8_t *dot = NULL;
    for (; last_part > name.data && last_part[-1] != '/'; last_part--)
        dot = last_part[-1] == '.' ? last_part - 1 : dot;
    if (!dot || dot == last_part || is_metadata(name))
        return;
    member->key = (struct hr_bytes){name.data, (size_t)(dot - name.data)};
    member->extension = (struct hr_bytes){dot + 1, (size_t)(end - dot - 1)};
}

static enum hr_tar_kind kind_of(char type)
{
    if (type == '0' || type == '\0' || type == '7' || type == 'S')
        return HR_TAR_FILE;
    return type == '1' ? HR_TAR_HARD_LINK : type == '2' ? HR_TAR_SYMBOLIC_LINK : HR_TAR_OTHER;
}

static void describe(const struct header *header, const struct overrides *overrides,
                     struct hr_tar_member *member)
{
    char type = header->type;
    member->has_size_attribute = overrides->data_bytes != NOT_A_NUMBER;
    if (member->has_size_attribute)
        member->data_bytes = overrides->data_bytes;
    /* Links, devices, folders and pipes have no data, whatever size they state. */
    if (type >= '1' && type <= '6')
        member->data_bytes = 0;
    member->extent_bytes =
        member->data_offset + hr_round_up(member->data_bytes, HR_TAR_BLOCK_BYTES);
    member->is_sparse = overrides->is_sparse || type == 'S';
    member->kind = kind_of(type);
    member->name = overrides->name.size ? overrides->name : stored_name(header, member->joined);
    if (member->kind == HR_TAR_OTHER)
        return;
    split_name(member->name, member);
    if (member->kind != HR_TAR_FILE)
        member->target = overrides->target.size ? overrides->target
                                                : up_to_zero(header->link, sizeof header->link);
}

static enum hr_tar_found read_headers(struct hr_bytes bytes, bool checks,
                                      struct hr_tar_member *member)
{
    struct overrides overrides = {.data_bytes = NOT_A_NUMBER};
    member->key = member->extension = member->target = (struct hr_bytes){bytes.data, 0};
    for (uint64_t at = 0; at <= HEADERS_BYTES_MAX;) {
        member->extent_bytes = member->data_offset = at + HR_TAR_BLOCK_BYTES;
        if (member->extent_bytes > bytes.size)
            return HR_TAR_SHORT;
        const struct header *header = (const struct header *)(bytes.data + at);
        member->data_bytes = read_number(header->size, sizeof header->size);
        if (member->data_bytes == NOT_A_NUMBER || (checks && !is_sealed(header)))
            break;
        bool has_attributes = header->type == 'x' || header->type == 'X';
        if (!has_attributes && header->type != 'L' && header->type != 'K') {
            describe(header, &overrides, member);
            return HR_TAR_MEMBER;
        }
        struct hr_bytes data = {bytes.data + member->data_offset, member->data_bytes};
        at = member->data_offset + hr_round_up(data.size, HR_TAR_BLOCK_BYTES);
        if (at > bytes.size)
            continue;
        if (header->type == 'L')
            overrides.name = up_to_zero(data.data, data.size);
        else if (header->type == 'K')
            overrides.target = up_to_zero(data.data, data.size);
        else if (!read_attributes(data, &overrides))
            break;
    }
    return HR_TAR_BROKEN;
}

enum hr_tar_found hr_tar_read(struct hr_bytes bytes, struct hr_tar_member *member)
{
    return read_headers(bytes, true, member);
}

bool hr_tar_next_member(struct hr_bytes *sample, struct hr_tar_member *member,
                        struct hr_bytes *data)
{
    if (read_headers(*sample, false, member) != HR_TAR_MEMBER ||
        member->extent_bytes > sample->size)
        return false;
    *data = (struct hr_bytes){sample->data + member->data_offset, member->data_bytes};
    sample->data += member->extent_bytes;
    sample->size -= member->extent_bytes;
    return true;
}

bool hr_tar_next(struct hr_bytes *sample, struct hr_tar_member *member, struct hr_bytes *data)
{
    while (hr_tar_next_member(sample, member, data)) {
        if (member->key.size && member->kind == HR_TAR_FILE)
            return true;
    }
    return false;
}

void hr_tar_make_file(uint8_t *block, uint64_t data_bytes)
{
    struct header *header = (struct header *)block;
    header->type = '0';
    memset(header->link, 0, sizeof header->link);
    /* Base 256 holds any size. */
    for (size_t i = sizeof header->size; i-- > 1; data_bytes >>= 8)
        header->size[i] = (uint8_t)data_bytes;
    header->size[0] = 0x80;
    (void)snprintf((char *)header->checksum, sizeof header->checksum, "%07o",
                   sum_header(header) & 07777777);
}

uint64_t hr_tar_extension_bits(struct hr_bytes sample)
{
    uint64_t bits = 0;
    struct hr_tar_member member;
    for (struct hr_bytes data; hr_tar_next(&sample, &member, &data);)
        bits |= (uint64_t)1 << (hr_tar_hash_extension(member.extension) >> 26);
    return bits;
}
