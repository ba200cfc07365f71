#include "io/remote/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"

static const char *const library_names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct hr_curl functions;
static char refusal[256];

static void note_refusal(const char *cause)
{
    if (!*refusal)
        (void)snprintf(refusal, sizeof refusal, "%s", cause);
}

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        note_refusal(dlerror());
    return function;
}

static void load(void)
{
    void *library = NULL;
    for (size_t i = 0; !library && i < HR_COUNT_OF(library_names); i++) {
        library = dlopen(library_names[i], RTLD_NOW | RTLD_LOCAL);
        if (!library)
            note_refusal(dlerror());
    }
    if (!library)
        return;
    *refusal = '\0';
#define FIND(name) functions.name = find(library, "curl_" #name);
    HR_CURL_FUNCTIONS(FIND)
    if (!*refusal && functions.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        note_refusal("it could not be set up");
}

enum hr_status hr_curl_load(const struct hr_curl **curl, struct hr_error *error)
{
    pthread_once(&once, load);
    *curl = &functions;
    if (!*refusal)
        return HR_OK;
    return hr_fail(error, HR_UNSUPPORTED,
                   "URLs need libcurl, which cannot be loaded (%s); on Debian, install libcurl4",
                   refusal);
}
