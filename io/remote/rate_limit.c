#include "io/remote/rate_limit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"

#define WAIT_NS_MAX (3600 * HR_SECOND_NS)
/* So many waits with no request served between them mean that others use the whole quota. */
#define WAITS_IN_A_ROW_MAX 4

/* The number after ";name=" in the item that ends at end; UINT64_MAX if there is none. */
static uint64_t find_parameter(const char *item, const char *end, char name)
{
    while ((item = memchr(item, ';', (size_t)(end - item)))) {
        item += 1 + strspn(item + 1, " ");
        if (item[0] == name && item[1] == '=' && item[2] >= '0' && item[2] <= '9')
            return strtoull(item + 2, NULL, 10);
    }
    return UINT64_MAX;
}

/* As in "api";r=0;t=55, "resolvers";r=12;t=20, where r requests are left for t seconds. */
uint64_t hr_rate_limit_parse(const char *header)
{
    uint64_t longest_ns = 0;
    for (const char *end; *header; header = end + (*end == ',')) {
        end = strchrnul(header, ',');
        uint64_t seconds = find_parameter(header, end, 't');
        if (find_parameter(header, end, 'r') == 0 && seconds != UINT64_MAX)
            longest_ns =
                hr_max(longest_ns, hr_multiply_saturating(hr_max(seconds, 1), HR_SECOND_NS));
    }
    return longest_ns;
}

static void advise(const struct hr_server *server, struct hr_error *error)
{
    if (hr_identity_is_anonymous(server->identity) && server->service->is_resolver)
        hr_error_append(error, "; with a token in HF_TOKEN the limit is higher");
}

bool hr_rate_limit_begin(const struct hr_object *refused, uint64_t wait_ns, struct hr_error *error)
{
    struct hr_server *server = refused->server;
    server->limited_name = refused->name;
    /* Requests that were in flight together are refused together. */
    server->limits_in_a_row += hr_now_ns() >= server->limited_until_ns;
    if (wait_ns <= WAIT_NS_MAX && server->limits_in_a_row <= WAITS_IN_A_ROW_MAX) {
        server->limited_until_ns = hr_max(server->limited_until_ns, hr_deadline_ns(wait_ns));
        return true;
    }
    if (wait_ns > WAIT_NS_MAX)
        hr_error_append(error, "; its rate limit is used up for %" PRIu64 " s, so try again then",
                        wait_ns / HR_SECOND_NS);
    else
        hr_error_append(error,
                        "; its rate limit was still used up after %d waits, so stop whatever else "
                        "uses this account or address",
                        WAITS_IN_A_ROW_MAX);
    advise(server, error);
    return false;
}

bool hr_rate_limit_explain(struct hr_remote *remote, const struct hr_server *server,
                           struct hr_error *error)
{
    pthread_mutex_lock(&remote->lock);
    uint64_t left_ns = server->limited_until_ns - hr_min(server->limited_until_ns, hr_now_ns());
    if (left_ns) {
        hr_error_set(error, HR_TIMEOUT,
                     "the server's rate limit is used up, and reading goes on in %" PRIu64 " s",
                     hr_divide_up(left_ns, HR_SECOND_NS));
        advise(server, error);
        hr_error_locate(error, server->limited_name, -1, -1);
    }
    pthread_mutex_unlock(&remote->lock);
    return left_ns > 0;
}
