#include "io/remote/retry.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/remote/address.h"

/* The timeout divided by this is both the silence that counts as a stall and the longest backoff.
 */
#define STALLS_IN_TIMEOUT 8
#define BACKOFF_NS_MIN (50 * HR_MILLISECOND_NS)
/* Even after the process was stopped for longer than the timeout, a request has these tries. */
#define TRIES_MIN 5
#define FAILURES_AT_AN_ADDRESS 2
/* How often a request asks whether its keys or its address have come. */
#define POLL_NS (5 * HR_MILLISECOND_NS)
/* Requests that have waited for a rate limit come back spread over this time. */
#define SPREAD_NS (250 * HR_MILLISECOND_NS)

static const struct hr_error no_memory = {HR_NO_MEMORY, -1, -1, "", "out of memory"};

static uint64_t stall_ns(const struct hr_event_loop *loop)
{
    return loop->remote->config.timeout_ns / STALLS_IN_TIMEOUT;
}

static void halt(struct hr_event_loop *loop, struct hr_request *request)
{
    if (request->is_running)
        loop->remote->curl->multi_remove_handle(loop->sockets.multi, request->handle);
    request->is_running = request->is_paused = false;
}

static void forget_redirects(struct hr_request *request)
{
    hr_request_forget_location(request);
    request->redirects = 0;
}

void hr_retry_end(struct hr_event_loop *loop, struct hr_request *request,
                  const struct hr_error *cause)
{
    halt(loop, request);
    if (request->is_resolver) {
        pthread_mutex_lock(&loop->remote->lock);
        hr_address_give_way(request);
        pthread_mutex_unlock(&loop->remote->lock);
    }
    while (request->first)
        hr_request_return_first(request, cause);
    forget_redirects(request);
    hr_request_weigh(request, 0);
    request->object = NULL;
}

static const struct hr_error *fail(struct hr_event_loop *loop, struct hr_request *request,
                                   struct hr_error *error)
{
    struct hr_object *object = request->object;
    hr_error_locate(error, object->name, -1, -1);
    struct hr_error *kept = malloc(sizeof *kept);
    struct hr_error *earlier = NULL;
    if (kept)
        *kept = *error;
    if (!atomic_compare_exchange_strong(&object->failure, &earlier, kept)) {
        free(kept);
        kept = earlier;
    }
    const struct hr_error *cause = kept ? kept : &no_memory;
    hr_retry_end(loop, request, cause);
    return cause;
}

static void give_up(struct hr_event_loop *loop, struct hr_request *request, struct hr_error *error)
{
    atomic_store(&loop->remote->outage, fail(loop, request, error));
    hr_remote_sweep(loop->remote);
}

static void schedule(struct hr_event_loop *loop, struct hr_request *request, uint64_t delay_ns)
{
    request->due_at_ns = hr_deadline_ns(delay_ns);
    loop->timer_at_ns = hr_min(loop->timer_at_ns, request->due_at_ns);
}

static void back_off(struct hr_event_loop *loop, struct hr_request *request,
                     enum hr_verdict verdict, struct hr_error *error)
{
    struct hr_remote *remote = loop->remote;
    uint64_t timeout_ns = remote->config.timeout_ns;
    uint64_t waited_ns = hr_now_ns() - request->progress_at_ns;
    bool is_mistake = verdict == HR_VERDICT_UNREACHED &&
                      !atomic_load_explicit(&remote->has_succeeded, memory_order_relaxed);
    bool has_tried = ++request->failures >= TRIES_MIN;
    bool has_waited = waited_ns >= timeout_ns;
    if (is_mistake ? has_tried || has_waited : has_tried && has_waited) {
        hr_error_append(error, "; gave up after %u tries in %.1f s", request->failures,
                        (double)waited_ns / (double)HR_SECOND_NS);
        give_up(loop, request, error);
        return;
    }
    forget_redirects(request);
    uint64_t most_ns = hr_min(BACKOFF_NS_MIN << hr_min(request->failures, 24), stall_ns(loop));
    uint64_t asked_ns =
        hr_min(request->response.retry_after_ns, timeout_ns - hr_min(timeout_ns, waited_ns));
    schedule(loop, request,
             asked_ns + most_ns / 4 + hr_random_below(&loop->jitter, most_ns - most_ns / 4));
}

/* How long the request must wait for its address or a rate limit. */
static uint64_t find_delay_ns(struct hr_event_loop *loop, struct hr_request *request)
{
    bool has_turn = hr_address_take(request);
    uint64_t until_ns = request->object->server->limited_until_ns;
    uint64_t now_ns = hr_now_ns();
    if (until_ns <= now_ns || !hr_request_is_at_server(request))
        return has_turn ? 0 : POLL_NS;
    request->progress_at_ns = until_ns;
    return until_ns - now_ns + hr_random_below(&loop->jitter, SPREAD_NS);
}

/* Under the remote's lock. HR_TIMEOUT means: try again after *delay_ns. */
static enum hr_status prepare(struct hr_event_loop *loop, struct hr_request *request,
                              uint64_t *delay_ns, bool *lacks_keys, struct hr_error *error)
{
    *delay_ns = POLL_NS;
    enum hr_status status =
        hr_identity_prepare(request->object->server->identity, &request->keys_serial, error);
    *lacks_keys = status == HR_IO;
    if (status != HR_OK)
        return status;
    free(request->url);
    if (!(request->url = hr_object_url(request->object)))
        return hr_fail_no_memory(error);
    *delay_ns = find_delay_ns(loop, request);
    return *delay_ns ? HR_TIMEOUT : hr_request_prepare(request, error);
}

static void launch(struct hr_event_loop *loop, struct hr_request *request)
{
    struct hr_remote *remote = loop->remote;
    const struct hr_error *failure = atomic_load(&request->object->failure);
    if (failure) {
        hr_retry_end(loop, request, failure);
        return;
    }
    struct hr_error error;
    uint64_t delay_ns;
    bool lacks_keys;
    pthread_mutex_lock(&remote->lock);
    enum hr_status status = prepare(loop, request, &delay_ns, &lacks_keys, &error);
    pthread_mutex_unlock(&remote->lock);
    if (status == HR_TIMEOUT) {
        schedule(loop, request, delay_ns);
        return;
    }
    if (lacks_keys) {
        back_off(loop, request, HR_VERDICT_UNREACHED, &error);
        return;
    }
    if (status == HR_OK &&
        remote->curl->multi_add_handle(loop->sockets.multi, request->handle) != CURLM_OK)
        status = hr_fail_no_memory(&error);
    request->is_running = status == HR_OK;
    if (status == HR_OK)
        schedule(loop, request, stall_ns(loop));
    else
        fail(loop, request, &error);
}

static void conclude(struct hr_event_loop *loop, struct hr_request *request, CURLcode result)
{
    struct hr_remote *remote = loop->remote;
    struct hr_error error;
    pthread_mutex_lock(&remote->lock);
    enum hr_verdict verdict = hr_request_judge(request, result, &error);
    /* The host of a kept address may be down, while the server has others to give. */
    bool is_down = verdict == HR_VERDICT_PASSING || verdict == HR_VERDICT_UNREACHED;
    if (is_down && request->location && !request->has_gained &&
        request->failures >= FAILURES_AT_AN_ADDRESS)
        (void)hr_address_drop(request);
    pthread_mutex_unlock(&remote->lock);
    halt(loop, request);
    if (request->has_gained) {
        atomic_store_explicit(&remote->has_succeeded, true, memory_order_relaxed);
        request->failures = request->redirects = request->renewals = 0;
        request->progress_at_ns = request->heard_at_ns;
    }
    if (verdict == HR_VERDICT_DONE)
        hr_retry_end(loop, request, NULL);
    else if (verdict == HR_VERDICT_AGAIN)
        launch(loop, request);
    else if (verdict == HR_VERDICT_FINAL)
        fail(loop, request, &error);
    else if (verdict == HR_VERDICT_HOPELESS)
        give_up(loop, request, &error);
    else
        back_off(loop, request, verdict, &error);
}

void hr_retry_judge_finished(struct hr_event_loop *loop)
{
    const struct hr_curl *curl = loop->remote->curl;
    int left;
    for (const CURLMsg *message; (message = curl->multi_info_read(loop->sockets.multi, &left));) {
        char *request = NULL;
        curl->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &request);
        conclude(loop, (struct hr_request *)request, message->data.result);
    }
}

void hr_retry_check_timers(struct hr_event_loop *loop)
{
    uint64_t now_ns = hr_now_ns();
    if (now_ns < loop->timer_at_ns)
        return;
    loop->timer_at_ns = HR_WAIT_FOREVER;
    for (size_t i = 0; i < loop->count; i++) {
        struct hr_request *request = loop->requests[i];
        if (!request->object || request->is_paused)
            continue;
        uint64_t due_ns =
            request->is_running ? request->heard_at_ns + stall_ns(loop) : request->due_at_ns;
        if (now_ns < due_ns)
            loop->timer_at_ns = hr_min(loop->timer_at_ns, due_ns);
        else if (request->is_running)
            conclude(loop, request, CURLE_OPERATION_TIMEDOUT);
        else
            launch(loop, request);
    }
}

void hr_retry_begin(struct hr_event_loop *loop, struct hr_request *request)
{
    request->failures = request->renewals = 0;
    request->progress_at_ns = hr_now_ns();
    launch(loop, request);
}

void hr_retry_resume(struct hr_event_loop *loop, struct hr_request *request)
{
    request->progress_at_ns = request->heard_at_ns = hr_now_ns();
    request->is_paused = false;
    schedule(loop, request, stall_ns(loop));
    CURLcode result = loop->remote->curl->easy_pause(request->handle, CURLPAUSE_CONT);
    if (result != CURLE_OK)
        conclude(loop, request, result);
}
