#include "cli/token_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are written as they lie");

enum {
    NPY_HEADER_BYTES = 128, /* Room for any length, and a multiple of 64 as NumPy asks. */
    NPY_PREFIX_BYTES = 10,
    INDEX_HEADER_BYTES = 34,
    MEGATRON_CODE_INT32 = 4,
    MEGATRON_CODE_UINT16 = 8,
};

static int fail_to_write(const char *path)
{
    return fail(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno));
}

/* The low bytes of the number. A failure shows in ferror(). */
static void put_number(FILE *file, uint64_t number, size_t size)
{
    (void)fwrite_unlocked(&number, size, 1, file);
}

static void put_npy_header(const struct token_writer *writer)
{
    char text[NPY_HEADER_BYTES];
    (void)snprintf(text, sizeof text,
                   "{'descr': '<u%zu', 'fortran_order': False, 'shape': (%" PRIu64 ",), }",
                   hr_type_size(writer->type), writer->tokens);
    (void)fwrite_unlocked("\x93NUMPY\1", 1, sizeof "\x93NUMPY\1", writer->data);
    put_number(writer->data, NPY_HEADER_BYTES - NPY_PREFIX_BYTES, sizeof(uint16_t));
    (void)fprintf(writer->data, "%-*s\n", NPY_HEADER_BYTES - NPY_PREFIX_BYTES - 1, text);
}

/* The magic, the version, the type, the sequences and the entries in the table of documents. */
static void put_index_header(const struct token_writer *writer)
{
    (void)fwrite_unlocked("MMIDIDX\0", 1, sizeof "MMIDIDX\0", writer->index);
    put_number(writer->index, 1, sizeof(uint64_t));
    put_number(writer->index,
               writer->type == HR_UINT16 ? MEGATRON_CODE_UINT16 : MEGATRON_CODE_INT32, 1);
    put_number(writer->index, writer->documents, sizeof(uint64_t));
    put_number(writer->index, writer->documents + 1, sizeof(uint64_t));
}

int token_writer_open(struct token_writer *writer)
{
    writer->data = fopen(writer->path, "wxe");
    if (!writer->data)
        return fail_to_write(writer->path);
    if (!writer->is_megatron) {
        put_npy_header(writer);
        return EXIT_DONE;
    }
    (void)snprintf(writer->index_path, sizeof writer->index_path, "%.*s.idx",
                   (int)(strlen(writer->path) - strlen(".bin")), writer->path);
    writer->index = fopen(writer->index_path, "w+xe");
    if (!writer->index)
        return fail_to_write(writer->index_path);
    put_index_header(writer);
    return EXIT_DONE;
}

int token_writer_write(struct token_writer *writer, struct hr_bytes ids, const uint32_t *end)
{
    size_t id_size = hr_type_size(writer->type);
    uint64_t length = ids.size / id_size + (end != NULL);
    if (writer->is_megatron && length > INT32_MAX)
        return fail(EXIT_FAILED, "a document has %" PRIu64 " tokens, but Megatron's limit is %d",
                    length, INT32_MAX);
    if (ids.size)
        (void)fwrite_unlocked(ids.data, 1, ids.size, writer->data);
    if (end)
        put_number(writer->data, *end, id_size);
    if (ferror_unlocked(writer->data))
        return fail_to_write(writer->path);
    writer->documents++;
    writer->tokens += length;
    if (!writer->is_megatron)
        return EXIT_DONE;
    put_number(writer->index, length, sizeof(int32_t));
    return ferror_unlocked(writer->index) ? fail_to_write(writer->index_path) : EXIT_DONE;
}

/* Each sequence's first byte in the .bin. The lengths are read back, so that none is held. */
static bool put_starts(const struct token_writer *writer)
{
    if (fflush(writer->index) != 0)
        return false;
    uint64_t start = 0;
    for (uint64_t done = 0; done < writer->documents;) {
        uint32_t lengths[4096];
        uint64_t left = writer->documents - done;
        size_t count = left < COUNT_OF(lengths) ? left : COUNT_OF(lengths);
        errno = EIO; /* A short read sets none. */
        if (pread(fileno(writer->index), lengths, count * sizeof *lengths,
                  (off_t)(INDEX_HEADER_BYTES + done * sizeof *lengths)) !=
            (ssize_t)(count * sizeof *lengths))
            return false;
        for (size_t i = 0; i < count; i++) {
            put_number(writer->index, start, sizeof start);
            start += (uint64_t)lengths[i] * hr_type_size(writer->type);
        }
        if (ferror_unlocked(writer->index))
            return false;
        done += count;
    }
    return true;
}

static bool flush_to_storage(FILE *file)
{
    return fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
}

static bool finish_index(const struct token_writer *writer)
{
    if (!put_starts(writer))
        return false;
    /* Each document is one sequence. The last entry is the end of the last document. */
    for (uint64_t sequence = 0; sequence <= writer->documents; sequence++)
        put_number(writer->index, sequence, sizeof sequence);
    if (fseek(writer->index, 0, SEEK_SET) != 0)
        return false;
    put_index_header(writer);
    return flush_to_storage(writer->index);
}

int token_writer_commit(struct token_writer *writer)
{
    if (!writer->is_megatron) {
        if (fseek(writer->data, 0, SEEK_SET) != 0)
            return fail_to_write(writer->path);
        put_npy_header(writer);
    }
    if (!flush_to_storage(writer->data))
        return fail_to_write(writer->path);
    if (writer->is_megatron && !finish_index(writer))
        return fail_to_write(writer->index_path);
    return EXIT_DONE;
}

void token_writer_close(struct token_writer *writer)
{
    if (writer->data)
        (void)fclose(writer->data);
    if (writer->index)
        (void)fclose(writer->index);
}
