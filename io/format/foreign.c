/*
 * Tokens can spell any short magic, so a magic alone only gives a name to a file that is refused
 * anyway. A mark is certain if it is long, if what follows fits the format, or if the file's name
 * agrees with it.
 */
#include "io/format/foreign.h"

#include "base/numbers.h"
#include "base/tar.h"
#include "base/text.h"
#include "io/format/choice.h"

#define BYTES(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

#define AS_RECORDS "; write its rows as Parquet or JSON Lines, or leave it out"
#define AS_ARRAYS "; save each array with numpy.save(), or leave it out"
#define AS_SAMPLES "; name its folder with format=folder, put it in a tar file, or leave it out"
#define UNPACK "; unpack it first"
#define COMPRESSED(codec)                                                                          \
    codec " data; try compression=auto, or decompress it first if it is compressed twice"
#define UNREAD(codec) codec " data, which Headrace does not decompress; do that first"

enum { CERTAIN_MAGIC_BYTES = 6 };

static bool holds_at(struct hr_bytes head, size_t offset, struct hr_bytes wanted)
{
    return offset + wanted.size <= head.size &&
           memcmp(head.data + offset, wanted.data, wanted.size) == 0;
}

#define HOLDS_AT(head, offset, text) holds_at(head, offset, (struct hr_bytes)BYTES(text))
#define CONTAINS(head, text) (memmem((head).data, (head).size, text, sizeof(text) - 1) != NULL)

/* A little-endian number of up to 4 bytes; or one above them all, if it is not in the head. */
static uint64_t number_at(struct hr_bytes head, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    if (offset > head.size || size > head.size - offset)
        return (uint64_t)1 << 32;
    memcpy(&number, head.data + offset, size);
    return number;
}

/* ---- Tables and arrays ---- */

/* A 64-bit length, and JSON that maps names to objects. */
static bool is_safetensors(const struct hr_head *head)
{
    return HOLDS_AT(head->bytes, 4, "\0\0\0\0{\"") &&
           (CONTAINS(head->bytes, "\":{\"") || CONTAINS(head->bytes, "\": {\""));
}

/* From protocol 4 on, a frame with a 64-bit size. Before that, a list, a dict or a class. */
static bool is_pickle(const struct hr_head *head)
{
    struct hr_bytes bytes = head->bytes;
    if (HOLDS_AT(bytes, 0, "\x80\x04\x95") || HOLDS_AT(bytes, 0, "\x80\x05\x95"))
        return number_at(bytes, 7, 4) == 0;
    if (!HOLDS_AT(bytes, 0, "\x80\x02") && !HOLDS_AT(bytes, 0, "\x80\x03"))
        return false;
    return HOLDS_AT(bytes, 2, "]q\0(") || HOLDS_AT(bytes, 2, "}q\0(") ||
           HOLDS_AT(bytes, 2, "}q\0X") || HOLDS_AT(bytes, 2, "]q\0]") ||
           (HOLDS_AT(bytes, 2, "c") && memmem(bytes.data, hr_min(bytes.size, 96), "\nq\0", 3));
}

/*
 * LitData and MDS have no magic. They start with a count of items, and one more offset than that.
 * Returns the bytes between those and the first item, or UINT64_MAX if it is no such table.
 */
static uint64_t bytes_after_offsets(const struct hr_head *head)
{
    uint64_t count = number_at(head->bytes, 0, 4);
    uint64_t table_end = 4 * (count + 2);
    uint64_t last = table_end - 1;
    if (!count || head->bytes.size < hr_min(table_end, HR_FORMAT_HEAD_BYTES))
        return UINT64_MAX;
    /* A short head is the whole file, which tells the size even of one that was compressed. */
    uint64_t size = head->bytes.size < HR_FORMAT_HEAD_BYTES ? head->bytes.size : head->size_bytes;
    for (size_t at = 4; at + 4 <= hr_min(table_end, head->bytes.size); at += 4) {
        uint64_t offset = number_at(head->bytes, at, 4);
        if (offset <= last || offset > size)
            return UINT64_MAX;
        last = offset;
    }
    bool knows_end = table_end <= head->bytes.size && size != HR_UNKNOWN_END;
    if (knows_end && last != size)
        return UINT64_MAX;
    return number_at(head->bytes, 4, 4) - table_end;
}

static bool is_litdata(const struct hr_head *head)
{
    return bytes_after_offsets(head) == 0;
}

/* Its columns are described between the offsets and the items, in JSON. */
static bool is_mds(const struct hr_head *head)
{
    uint64_t table_end = 4 * (number_at(head->bytes, 0, 4) + 2);
    return bytes_after_offsets(head) < HR_MIB &&
           (table_end + 2 > head->bytes.size || HOLDS_AT(head->bytes, table_end, "{\""));
}

static bool confirms_avro(const struct hr_head *head)
{
    return CONTAINS(head->bytes, "avro.");
}

/* The first two fields of a row index. Compression hides them, and leaves only the name. */
static bool confirms_orc(const struct hr_head *head)
{
    return HOLDS_AT(head->bytes, 3, "\x0a") && !hr_is_text(head->bytes) &&
           (HOLDS_AT(head->bytes, 5, "\x0a") || HOLDS_AT(head->bytes, 5, "\x12"));
}

static bool confirms_gguf(const struct hr_head *head)
{
    uint64_t version = number_at(head->bytes, 4, 4);
    return version >= 1 && version <= 3;
}

static bool is_lmdb(const struct hr_head *head)
{
    return HOLDS_AT(head->bytes, 16, "\xde\xc0\xef\xbe\x01\0\0\0");
}

/* ---- Archives and compression ---- */

/* The version, the method and the length of the first name are all small. */
static bool is_zip(const struct hr_head *head)
{
    struct hr_bytes bytes = head->bytes;
    uint64_t name_bytes = number_at(bytes, 26, 2);
    return HOLDS_AT(bytes, 0, "PK\x03\x04") && number_at(bytes, 4, 2) < 64 &&
           number_at(bytes, 8, 2) < 100 && name_bytes && name_bytes < 1024;
}

static bool is_npz(const struct hr_head *head)
{
    return is_zip(head) && HOLDS_AT(head->bytes, 26 + number_at(head->bytes, 26, 2), ".npy");
}

static bool is_torch_zip(const struct hr_head *head)
{
    return is_zip(head) && CONTAINS(head->bytes, "/data.pkl");
}

/* The flags, the extra flags and the operating system have few values. */
static bool confirms_gzip(const struct hr_head *head)
{
    uint64_t system = number_at(head->bytes, 9, 1);
    return number_at(head->bytes, 3, 1) < 32 && !(number_at(head->bytes, 8, 1) & ~(uint64_t)6) &&
           (system <= 19 || system == 255);
}

/* Two bits of the descriptor are zero, and the first block is of a known type and size. */
static bool confirms_zstd(const struct hr_head *head)
{
    uint64_t descriptor = number_at(head->bytes, 4, 1);
    bool has_window = !(descriptor & 0x20);
    unsigned size_code = descriptor >> 6 & 3;
    unsigned size_bytes = size_code ? 1U << size_code : !has_window;
    unsigned dictionary_bytes = 1U << (descriptor & 3) >> 1;
    uint64_t block = number_at(head->bytes, 5 + has_window + dictionary_bytes + size_bytes, 3);
    return !(descriptor & 0x18) && (block & 6) != 6 && block >> 3 <= 128 * HR_KIB;
}

static bool confirms_bzip2(const struct hr_head *head)
{
    return HOLDS_AT(head->bytes, 4, "1AY&SY") || HOLDS_AT(head->bytes, 4, "\x17rE8P\x90");
}

/* The version, a block size and the reserved bits. */
static bool confirms_lz4(const struct hr_head *head)
{
    return (number_at(head->bytes, 4, 2) & 0xcfc2) == 0x4040;
}

/*
 * It has no magic: a byte of settings, a dictionary of 2 or 3 times a power of two, the size or all
 * ones, and the zero that starts the range coder. Padded tokens come close to one with a size.
 */
static bool is_lzma(const struct hr_head *head)
{
    struct hr_bytes bytes = head->bytes;
    uint64_t dictionary = number_at(bytes, 1, 4);
    if (number_at(bytes, 13, 1) || dictionary < 4 * HR_KIB ||
        dictionary >> __builtin_ctzll(dictionary) > 3)
        return false;
    if (HOLDS_AT(bytes, 5, "\xff\xff\xff\xff\xff\xff\xff\xff"))
        return *bytes.data < 225;
    return *bytes.data == 0x5d && dictionary >= HR_MIB && number_at(bytes, 5, 4) &&
           number_at(bytes, 9, 4) < 64;
}

/* The dictionary's size, and the zero that starts the range coder. */
static bool confirms_lzip(const struct hr_head *head)
{
    uint64_t bits = number_at(head->bytes, 5, 1) & 31;
    return bits >= 12 && bits <= 29 && number_at(head->bytes, 6, 1) == 0;
}

/* The widest code has 9 to 16 bits. The first have 9, and each adds only one that may follow. */
static bool confirms_compress(const struct hr_head *head)
{
    uint64_t flags = number_at(head->bytes, 2, 1);
    bool fits = flags >= 0x89 && flags <= 0x90 && head->bytes.size >= 48;
    for (unsigned i = 0; fits && i < 32; i++)
        fits = (number_at(head->bytes, 3 + 9 * i / 8, 2) >> i % 8 & 511) <= 256 + i;
    return fits;
}

/* ---- Text and media ---- */

/* Whether nearly all that follows a BOM is printable ASCII, in units of the BOM's size. */
static bool spells_ascii(struct hr_bytes head, size_t unit_bytes, unsigned shift)
{
    size_t units = head.size / unit_bytes - 1;
    size_t plain = 0;
    for (size_t i = 1; i <= units; i++) {
        uint64_t unit = number_at(head, i * unit_bytes, unit_bytes);
        uint8_t low = (uint8_t)(unit >> shift);
        plain += unit == (uint64_t)low << shift && (hr_is_space(low) || (low >= ' ' && low <= '~'));
    }
    return units >= 4 && plain >= units * 3 / 4;
}

static bool confirms_utf16(const struct hr_head *head)
{
    return spells_ascii(head->bytes, 2, *head->bytes.data == 0xff ? 0 : 8);
}

static bool confirms_utf32(const struct hr_head *head)
{
    return spells_ascii(head->bytes, 4, *head->bytes.data == 0xff ? 0 : 24);
}

static bool confirms_jpeg(const struct hr_head *head)
{
    return HOLDS_AT(head->bytes, 6, "JFIF") || HOLDS_AT(head->bytes, 6, "Exif");
}

static bool is_webp(const struct hr_head *head)
{
    return HOLDS_AT(head->bytes, 0, "RIFF") && HOLDS_AT(head->bytes, 8, "WEBP");
}

static bool is_wav(const struct hr_head *head)
{
    return HOLDS_AT(head->bytes, 0, "RIFF") && HOLDS_AT(head->bytes, 8, "WAVE");
}

/* ---- The table ---- */

/* The first row that fits counts. A row with no magic fits only if it is confirmed. */
static const struct kind {
    struct hr_bytes magic;
    const char *description;
    bool (*confirms)(const struct hr_head *head);
    const char *endings;
} kinds[] = {
    {BYTES("version https://git-lfs"),
     "a Git LFS pointer, which stands in for the data; fetch that with `git lfs pull`", NULL, ""},
    {BYTES("MMIDIDX\0"),
     "the index of a Megatron or fairseq dataset; put its .bin file beside it, under the same name",
     NULL, ""},
    {BYTES("TNTIDX\0"),
     "an index in fairseq's old layout; write the dataset again with --dataset-impl mmap", NULL,
     ""},

    {BYTES("FEA1\0\0\0\0"), "a Feather file" AS_RECORDS, NULL, ""},
    {BYTES("Obj\x01"), "an Avro file" AS_RECORDS, confirms_avro, ".avro"},
    {BYTES("ORC"), "an ORC file" AS_RECORDS, confirms_orc, ".orc"},
    {BYTES("SQLite format 3\0"), "an SQLite database" AS_RECORDS, NULL, ""},
    {BYTES(""), "an LMDB database" AS_RECORDS, is_lmdb, ""},
    {BYTES("\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"), "an ArrayRecord or Riegeli file" AS_RECORDS, NULL,
     ""},
    {BYTES("\x0a\x23\xd7\xce"), "an MXNet RecordIO file" AS_RECORDS, NULL, ".rec"},
    {BYTES(""), "a LitData chunk" AS_RECORDS, is_litdata, ""},
    {BYTES(""), "an MDS shard of MosaicML Streaming" AS_RECORDS, is_mds, ""},

    {BYTES(""), "a NumPy .npz archive; unzip it, and name the .npy files", is_npz, ""},
    {BYTES(""), "a file from torch.save()" AS_ARRAYS, is_torch_zip, ""},
    {BYTES("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"), "a file from torch.save()" AS_ARRAYS, NULL, ""},
    {BYTES(""), "a Python pickle" AS_ARRAYS, is_pickle, ""},
    {BYTES(""), "a safetensors file" AS_ARRAYS, is_safetensors, ""},
    {BYTES("\x89HDF\r\n"), "an HDF5 file" AS_ARRAYS, NULL, ""},
    {BYTES("GGUF"), "a GGUF model; leave it out", confirms_gguf, ".gguf"},

    {BYTES("PK\x03\x04"), "a zip archive" UNPACK, is_zip, ".zip .npz .pt .pth"},
    {BYTES("PK\x05\x06\0\0\0\0"), "an empty zip archive; leave it out", NULL, ""},
    {BYTES("7z\xbc\xaf\x27\x1c"), "a 7z archive" UNPACK, NULL, ""},
    {BYTES("Rar!\x1a\x07"), "a RAR archive" UNPACK, NULL, ""},

    /* A shard's own compression is undone before this table is asked. */
    {BYTES("\x1f\x8b\x08"), COMPRESSED("gzip"), confirms_gzip, ""},
    {BYTES("\x28\xb5\x2f\xfd"), COMPRESSED("zstd"), confirms_zstd, ""},
    {BYTES("\xfd\x37zXZ\0"), COMPRESSED("xz"), NULL, ""},
    {BYTES("BZh"), COMPRESSED("bzip2"), confirms_bzip2, ""},
    {BYTES("\x04\x22\x4d\x18"), COMPRESSED("LZ4"), confirms_lz4, ""},

    {BYTES(""), UNREAD("LZMA"), is_lzma, ""},
    {BYTES("LZIP\x01"), UNREAD("lzip"), confirms_lzip, ""},
    {BYTES("\x89LZO\0\r\n"), UNREAD("lzop"), NULL, ""},
    {BYTES("\x1f\x9d"), UNREAD("compress (.Z)"), confirms_compress, ""},
    {BYTES("\xff\x06\0\0sNaPpY"), UNREAD("Snappy"), NULL, ""},
    {BYTES("\x82SNAPPY\0"), UNREAD("Snappy"), NULL, ""},
    {BYTES("\xff\x06\0\0S2sTwO"), UNREAD("S2"), NULL, ""},

    {BYTES("\xff\xfe\0\0"), "text in UTF-32; convert it to UTF-8", confirms_utf32, ".txt .jsonl"},
    {BYTES("\0\0\xfe\xff"), "text in UTF-32; convert it to UTF-8", confirms_utf32, ".txt .jsonl"},
    {BYTES("\xff\xfe"), "text in UTF-16; convert it to UTF-8", confirms_utf16, ".txt .jsonl"},
    {BYTES("\xfe\xff"), "text in UTF-16; convert it to UTF-8", confirms_utf16, ".txt .jsonl"},
    {BYTES("%PDF-1."), "a PDF document; extract its text, or leave it out", NULL, ""},
    {BYTES("\x89PNG\r\n"), "a PNG image" AS_SAMPLES, NULL, ""},
    {BYTES("\xff\xd8\xff"), "a JPEG image" AS_SAMPLES, confirms_jpeg, ".jpg .jpeg"},
    {BYTES(""), "a WebP image" AS_SAMPLES, is_webp, ""},
    {BYTES(""), "a WAV recording" AS_SAMPLES, is_wav, ""},
    {BYTES("fLaC\0\0\0\x22"), "a FLAC recording" AS_SAMPLES, NULL, ""},
    {BYTES("OggS\0\x02"), "an Ogg recording" AS_SAMPLES, NULL, ""},
};

#define NAMED(kind) "named as " kind "; unpack it first, or rename it if that has been done"

/* Brotli and Hadoop's Snappy have no mark at all, and that of the others may be damaged. */
static const char *describe_by_name(const struct hr_head *head)
{
    static const char *const names[][2] = {
        {".br", NAMED("Brotli data")},
        {".snappy .sz", NAMED("Snappy data")},
        {".lzma", NAMED("LZMA data")},
        {".lz", NAMED("lzip data")},
        {".lzo .lzo_deflate", NAMED("LZO data")},
        {".z", NAMED("compress (.Z) data")},
        {".7z .zip .rar .tgz .txz .tbz2", NAMED("a compressed archive")},
    };
    /* Text is not compressed, whatever its name (.br is also Breton). Nor is a codec's output. */
    if (!head->bytes.size || head->size_bytes == HR_UNKNOWN_END || hr_is_text(head->bytes))
        return NULL;
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        if (hr_path_ends_with(head->path, names[i][0]))
            return names[i][1];
    }
    return NULL;
}

struct hr_foreign hr_foreign_find(const struct hr_head *head)
{
    const char *named = describe_by_name(head);
    for (const struct kind *kind = kinds; kind < kinds + HR_COUNT_OF(kinds); kind++) {
        if (!holds_at(head->bytes, 0, kind->magic))
            continue;
        if (kind->magic.size >= CERTAIN_MAGIC_BYTES || (kind->confirms && kind->confirms(head)) ||
            hr_path_ends_with(head->path, kind->endings))
            return (struct hr_foreign){kind->description, true};
        /* Text may start with a word such as ORCID, but hardly with a BOM of UTF-16. */
        bool may_be_word = kind->magic.size && *kind->magic.data < 0x80 && hr_is_text(head->bytes);
        if (kind->magic.size && !may_be_word)
            return (struct hr_foreign){kind->description, named != NULL};
    }
    return (struct hr_foreign){named, named != NULL};
}

static bool starts_in_any_case(struct hr_bytes text, const char *lower)
{
    size_t at = 0;
    while (lower[at] && at < text.size && hr_tar_lower(text.data[at]) == (uint8_t)lower[at])
        at++;
    return !lower[at];
}

bool hr_is_web_page(struct hr_bytes head)
{
    struct hr_bytes text = hr_first_content(head);
    return starts_in_any_case(text, "<!doctype html") || starts_in_any_case(text, "<html") ||
           HOLDS_AT(text, 0, "<Error>") ||
           (HOLDS_AT(text, 0, "<?xml") && CONTAINS(text, "<Error>"));
}
