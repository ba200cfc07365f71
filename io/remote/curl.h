/* libcurl, loaded at the first URL, so that programs which read only files do not need it. */
#ifndef HR_IO_REMOTE_CURL_H
#define HR_IO_REMOTE_CURL_H

#include <curl/curl.h>
#include <headrace.h>

/* The library that is loaded may be newer than these headers. An older one refuses the options. */
#if LIBCURL_VERSION_NUM < 0x075400
#define CURLINFO_CAINFO ((CURLINFO)(CURLINFO_STRING + 61))
#endif
#if LIBCURL_VERSION_NUM < 0x075700
#define CURLOPT_QUICK_EXIT ((CURLoption)322)
#endif

#define HR_CURL_FUNCTIONS(each)                                                                    \
    each(global_init) each(easy_init) each(easy_cleanup) each(easy_reset) each(easy_setopt)        \
        each(easy_getinfo) each(easy_pause) each(easy_strerror) each(slist_append)                 \
            each(slist_free_all) each(multi_init) each(multi_cleanup) each(multi_setopt)           \
                each(multi_add_handle) each(multi_remove_handle) each(multi_socket_action)         \
                    each(multi_info_read) each(multi_timeout)

struct hr_curl {
#define HR_CURL_POINTER(name)                                                                      \
    __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    HR_CURL_FUNCTIONS(HR_CURL_POINTER)
#undef HR_CURL_POINTER
};

/* It stays loaded for the life of the process. */
HR_MUST_CHECK enum hr_status hr_curl_load(const struct hr_curl **curl, struct hr_error *error);

#endif
