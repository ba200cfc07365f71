#include "io/remote/memo.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"

#define CHAINS 4096
/* Some 30,000 signed addresses. Past it, the memo starts afresh. */
#define BYTES_MAX (64 * HR_MIB)

struct entry {
    struct entry *next;
    uint64_t asker;
    size_t size;
    const char *answer;
    char url[];
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entry *chains[CHAINS];
static size_t used_bytes;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Or a child could start with the mutex held by a thread that it does not have. */
static void hold_over_forks(void)
{
    (void)pthread_atfork(lock, unlock, unlock);
}

/* Take the mutex, and find the link to the entry, or else the end of its chain. */
static struct entry **lock_and_find(uint64_t asker, const char *url)
{
    struct entry **link = &chains[hr_derive_bytes(asker, url, strlen(url)) % CHAINS];
    pthread_once(&once, hold_over_forks);
    lock();
    while (*link && ((*link)->asker != asker || strcmp((*link)->url, url) != 0))
        link = &(*link)->next;
    return link;
}

static void forget(struct entry **link)
{
    struct entry *entry = *link;
    *link = entry->next;
    used_bytes -= entry->size;
    free(entry);
}

void hr_memo_put(uint64_t asker, const char *url, const char *answer)
{
    size_t size = answer ? sizeof(struct entry) + strlen(url) + strlen(answer) + 2 : 0;
    struct entry *entry = size ? malloc(size) : NULL;
    struct entry **link = lock_and_find(asker, url);
    if (*link)
        forget(link);
    if (entry) {
        char *own_answer = stpcpy(entry->url, url) + 1;
        stpcpy(own_answer, answer);
        entry->asker = asker;
        entry->size = size;
        entry->answer = own_answer;
        entry->next = *link;
        *link = entry;
        used_bytes += size;
    }
    for (size_t i = used_bytes > BYTES_MAX ? 0 : CHAINS; i < CHAINS; i++) {
        while (chains[i])
            forget(&chains[i]);
    }
    unlock();
}

char *hr_memo_get(uint64_t asker, const char *url)
{
    const struct entry *entry = *lock_and_find(asker, url);
    char *answer = entry ? strdup(entry->answer) : NULL;
    unlock();
    return answer;
}

static void digest_header(void *digest, const char *name, const char *value)
{
    (void)name;
    *(uint64_t *)digest = hr_derive_bytes(*(uint64_t *)digest, value, strlen(value));
}

uint64_t hr_memo_asker(struct hr_identity *identity, const char *url)
{
    uint64_t digest = 0;
    return hr_identity_authorize(identity, url, "", digest_header, &digest, NULL) == HR_OK ? digest
                                                                                           : 0;
}
