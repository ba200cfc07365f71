#include "io/index/words.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "base/random.h"
#include "io/index/lease.h"

/* The words follow it. */
struct head {
    uint64_t count;
    uint64_t seal;
};

struct ending {
    char text[32];
};

static struct ending ending_of(const char *kind, uint64_t key)
{
    struct ending ending;
    (void)snprintf(ending.text, sizeof ending.text, "%s-%016" PRIx64, kind, key);
    return ending;
}

static uint64_t seal_of(const struct hr_index *index, uint64_t key, const uint64_t *words,
                        uint64_t count)
{
    uint32_t summaries =
        hr_crc32c(index->summaries, index->shards->count * sizeof *index->summaries);
    return hr_derive(hr_derive(index->manifest_stamp, key),
                     (uint64_t)summaries << 32 | hr_crc32c(words, count * sizeof *words));
}

bool hr_index_load_words(const struct hr_index *index, const char *kind, uint64_t key,
                         uint64_t **words, uint64_t *count)
{
    char path[PATH_MAX];
    hr_index_find_set_file(index, ending_of(kind, key).text, path);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct head head;
    *words = NULL;
    bool is_good = file >= 0 && hr_index_file_read(file, &head, sizeof head, 0) && head.count > 0 &&
                   head.count < (uint64_t)lseek(file, 0, SEEK_END) / sizeof **words &&
                   (*words = malloc(head.count * sizeof **words)) &&
                   hr_index_file_read(file, *words, head.count * sizeof **words, sizeof head) &&
                   head.seal == seal_of(index, key, *words, head.count);
    if (is_good)
        hr_index_note_use(file);
    if (file >= 0)
        close(file);
    if (!is_good) {
        free(*words);
        *words = NULL;
    }
    *count = is_good ? head.count : 0;
    return is_good;
}

void hr_index_save_words(const struct hr_index *index, const char *kind, uint64_t key,
                         const uint64_t *words, uint64_t count)
{
    struct head head = {count, seal_of(index, key, words, count)};
    struct hr_atomic_file *file;
    enum hr_status status = hr_index_create_set_file(index, ending_of(kind, key).text, &file);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, &head, sizeof head, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, words, count * sizeof *words, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_publish(file, NULL);
    (void)status;
    hr_atomic_file_close(file);
}
