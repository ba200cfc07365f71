#include "io/index/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "base/numbers.h"
#include "base/random.h"

struct seal {
    uint64_t stamp;
    uint32_t checksum; /* Of the summaries. */
    uint32_t version;
    char magic[8];
};

_Static_assert(sizeof(struct seal) == 24 && sizeof(struct hr_index_summary) == 96,
               "they are part of the file format");

static uint32_t name_checksum(const char *name)
{
    return hr_crc32c(name, strlen(name));
}

void hr_index_summary_set_kind(struct hr_index_summary *summary, const struct hr_shard_kind *kind)
{
    summary->format = name_checksum(kind->format->name);
    summary->codec = kind->codec ? name_checksum(kind->codec->name) : 0;
    summary->decoder_bytes = kind->decoder_bytes;
    summary->framing = kind->framing;
}

struct hr_shard_kind hr_index_summary_kind(const struct hr_index_summary *summary)
{
    struct hr_shard_kind kind = {.decoder_bytes = summary->decoder_bytes,
                                 .framing = summary->framing};
    for (size_t i = 0; summary->codec && (kind.codec = hr_codec_at(i)); i++) {
        if (name_checksum(kind.codec->name) == summary->codec)
            break;
    }
    if (summary->codec && !kind.codec)
        return kind;
    for (size_t i = 0; (kind.format = hr_format_at(i)); i++) {
        if (name_checksum(kind.format->name) == summary->format)
            break;
    }
    return kind;
}

bool hr_index_summary_is_unverified(const struct hr_index_summary *summary)
{
    return summary->framing.expected_extensions &&
           summary->format == name_checksum(hr_format_tar.name);
}

static struct seal make_seal(uint64_t stamp, const struct hr_index_summary *summaries, size_t count)
{
    return (struct seal){stamp, hr_crc32c(summaries, count * sizeof *summaries), HR_INDEX_VERSION,
                         "HRINDEX"};
}

enum hr_status hr_index_file_seal(struct hr_atomic_file *file, uint64_t stamp,
                                  const struct hr_index_summary *summaries, size_t count,
                                  struct hr_error *error)
{
    struct seal seal = make_seal(stamp, summaries, count);
    enum hr_status status = hr_atomic_file_write(file, summaries, count * sizeof *summaries, error);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, &seal, sizeof seal, error);
    return status == HR_OK ? hr_atomic_file_publish(file, error) : status;
}

bool hr_index_file_read(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(descriptor, (uint8_t *)bytes + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool load_from(int descriptor, uint64_t stamp, struct hr_index_summary *summaries,
                      size_t count)
{
    struct stat facts;
    struct seal found;
    size_t size = count * sizeof *summaries;
    if (fstat(descriptor, &facts) != 0 || (uint64_t)facts.st_size < size + sizeof found)
        return false;
    uint64_t seal_offset = (uint64_t)facts.st_size - sizeof found;
    if (!hr_index_file_read(descriptor, &found, sizeof found, seal_offset) ||
        found.stamp != stamp ||
        !hr_index_file_read(descriptor, summaries, size, seal_offset - size))
        return false;
    struct seal expected = make_seal(stamp, summaries, count);
    bool sound = memcmp(&found, &expected, sizeof found) == 0;
    for (size_t i = 0; sound && i < count; i++)
        sound = hr_index_summary_kind(&summaries[i]).format != NULL;
    return sound;
}

bool hr_index_file_load(const char *path, uint64_t stamp, struct hr_index_summary *summaries,
                        size_t count)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool loaded = load_from(descriptor, stamp, summaries, count);
    close(descriptor);
    return loaded;
}

uint64_t hr_index_page_seed(uint64_t stamp, uint64_t page)
{
    return hr_derive(stamp, page);
}

uint32_t hr_index_file_unpack_page(const uint8_t *bytes, uint64_t stamp,
                                   const struct hr_index_summary *summary, uint64_t page,
                                   struct hr_mark *marks)
{
    uint64_t entry = hr_load64(bytes + hr_index_entry_offset(summary, page));
    size_t size = hr_index_entry_page_bytes(entry);
    uint8_t packed[HR_INDEX_PAGE_BYTES_MAX];
    uint32_t places =
        (uint32_t)hr_min(summary->places - page * HR_INDEX_PAGE_PLACES, HR_INDEX_PAGE_PLACES);
    if (size > sizeof packed ||
        hr_index_entry_page_offset(entry) + size > summary->directory_offset)
        return 0;
    memcpy(packed, bytes + hr_index_entry_page_offset(entry), size);
    uint64_t seed = hr_index_page_seed(stamp, page);
    return hr_index_page_unpack(packed, size, seed, places, marks) ? places : 0;
}

static bool restamp_page(uint8_t *bytes, const struct hr_index_summary *summary, uint64_t page,
                         uint64_t from, uint64_t to)
{
    uint64_t entry = hr_load64(bytes + hr_index_entry_offset(summary, page));
    size_t size = hr_index_entry_page_bytes(entry);
    uint8_t packed[HR_INDEX_PAGE_BYTES_MAX];
    struct hr_mark marks[HR_INDEX_PAGE_PLACES + 1];
    uint32_t places = hr_index_file_unpack_page(bytes, from, summary, page, marks);
    if (!places || hr_index_page_pack(marks, places, hr_index_page_seed(to, page), packed) != size)
        return false;
    memcpy(bytes + hr_index_entry_page_offset(entry), packed, size);
    return true;
}

void hr_index_file_amend(uint8_t *bytes, size_t size, uint64_t stamp,
                         const struct hr_index_summary *summary)
{
    struct seal seal = make_seal(stamp, summary, 1);
    memcpy(bytes + size - sizeof seal - sizeof *summary, summary, sizeof *summary);
    memcpy(bytes + size - sizeof seal, &seal, sizeof seal);
}

bool hr_index_file_restamp(uint8_t *bytes, size_t size, uint64_t from, uint64_t to,
                           struct hr_index_summary *summary)
{
    if (size < sizeof *summary + sizeof(struct seal))
        return false;
    size_t seal_offset = size - sizeof(struct seal);
    size_t summary_offset = seal_offset - sizeof *summary;
    memcpy(summary, bytes + summary_offset, sizeof *summary);
    struct seal seal = make_seal(from, summary, 1);
    bool has_pages = summary->seekable && summary->places > 1;
    uint64_t pages = has_pages ? hr_divide_up(summary->places, HR_INDEX_PAGE_PLACES) : 0;
    if (memcmp(bytes + seal_offset, &seal, sizeof seal) != 0 ||
        hr_add_saturating(summary->directory_offset, pages * sizeof(uint64_t)) != summary_offset)
        return false;
    for (uint64_t page = 0; page < pages; page++) {
        if (!restamp_page(bytes, summary, page, from, to))
            return false;
    }
    hr_index_file_amend(bytes, size, to, summary);
    return true;
}
