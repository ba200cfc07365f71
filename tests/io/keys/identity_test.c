/* The program's credentials function, as an identity uses it. Nothing is contacted. */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/keys/callback.h"
#include "io/keys/identity.h"
#include "tests/support/suite.h"

#define ORIGIN "https://server.invalid"

static struct program {
    sem_t may_answer;
    sem_t released;
    atomic_int calls;
    atomic_int refusals;
    _Atomic enum hr_status status;
    int64_t life_s;
    bool repeats;
} program;

static struct hr_identity *identity;
static uint64_t serial;
static char authorization[512];

/* The wall clock stands still unless a test moves it. It orders nothing. */
static _Atomic time_t wall_clock_s = 1800000000;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name. */
time_t __wrap_time(time_t *copy);

time_t __wrap_time(time_t *copy)
{
    return copy ? (*copy = wall_clock_s) : wall_clock_s;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static enum hr_status give(void *context, const struct hr_credentials_info *info,
                           struct hr_credentials_reply *reply, struct hr_error *cause)
{
    struct program *self = context;
    int number = ++self->calls;
    self->refusals += info->was_refused;
    sem_wait(&self->may_answer);
    if (self->status != HR_OK)
        return hr_fail(cause, self->status, "the vault is shut");
    char token[32];
    (void)snprintf(token, sizeof token, "token-%d", self->repeats ? 0 : number);
    struct hr_credentials given = {sizeof given, .token = token, .source = "the vault",
                                   .expiry = self->life_s ? time(NULL) + self->life_s : 0};
    return hr_credentials_put(reply, &given, cause);
}

static void release(void *context)
{
    sem_post(&((struct program *)context)->released);
}

/* The function may answer so many times without waiting. */
static void open_identity(enum hr_provider provider, const char *origin, char *variable,
                          unsigned answers)
{
    static char *environment[] = {"HOME=.", NULL, NULL};
    environment[1] = variable;
    sem_init(&program.may_answer, 0, answers);
    sem_init(&program.released, 0, 0);
    struct hr_keys_config config = {.callback = hr_key_callback_create(give, release, &program)};
    assert_ok(hr_identity_open(provider, origin, &config, environment, &identity, &error));
    hr_key_callback_release(config.callback);
}

static void close_identity(void)
{
    hr_identity_close(identity);
    sem_wait(&program.released);
}

static void note_header(void *context, const char *name, const char *value)
{
    (void)context;
    if (strcmp(name, "Authorization") == 0)
        (void)snprintf(authorization, sizeof authorization, "%s", value);
}

static enum hr_status make_request(void)
{
    enum hr_status status;
    while ((status = hr_identity_prepare(identity, &serial, &error)) == HR_TIMEOUT)
        usleep(1000);
    *authorization = '\0';
    return status == HR_OK
               ? hr_identity_authorize(identity, ORIGIN "/a", "region", note_header, NULL, &error)
               : status;
}

START_TEST(many_refusals_cause_one_renewal)
{
    open_identity(HR_PROVIDER_WEB, ORIGIN, NULL, 9);
    assert_ok(make_request());
    uint64_t first = serial;
    for (int i = 0; i < 5; i++) {
        ck_assert(hr_identity_renew(identity, first));
        assert_ok(make_request());
        ck_assert_str_eq(authorization, "Bearer token-2");
    }
    ck_assert_int_eq(program.calls, 2);
    ck_assert_int_eq(program.refusals, 1);
    ck_assert(hr_identity_is_quoted(identity, "token-1 has expired"));
    hr_identity_explain(identity, &error);
    assert_says("came from the vault");
    close_identity();
}
END_TEST

START_TEST(a_token_that_stays_the_same_is_given_up)
{
    program.repeats = true;
    open_identity(HR_PROVIDER_WEB, ORIGIN, NULL, 9);
    do
        assert_ok(make_request());
    while (hr_identity_renew(identity, serial));
    ck_assert_int_eq(program.calls, 3);
    close_identity();
}
END_TEST

START_TEST(valid_keys_are_used_while_the_function_blocks_and_closing_leaves_it)
{
    program.life_s = 8;
    open_identity(HR_PROVIDER_WEB, ORIGIN, NULL, 1);
    assert_ok(make_request());
    wall_clock_s += program.life_s - 1;
    while (program.calls < 2) {
        assert_ok(hr_identity_prepare(identity, &serial, &error));
        usleep(1000);
    }
    assert_ok(hr_identity_prepare(identity, &serial, &error));
    hr_identity_close(identity);
    ck_assert_int_ne(sem_trywait(&program.released), 0);
    sem_post(&program.may_answer);
    sem_wait(&program.released);
}
END_TEST

static const enum hr_status failures[][2] = {
    {HR_IO, HR_IO}, {HR_TIMEOUT, HR_IO}, {HR_NOT_FOUND, HR_INVALID}, {HR_CANCELLED, HR_INVALID}};

START_TEST(a_failure_does_not_lead_to_the_environment)
{
    program.status = failures[_i][0];
    open_identity(HR_PROVIDER_HUB, ORIGIN, "HF_TOKEN=variable", 1);
    assert_fails(make_request(), failures[_i][1], "the vault is shut");
    close_identity();
}
END_TEST

START_TEST(declining_leads_to_the_environment_only_at_first)
{
    program.status = HR_END;
    open_identity(HR_PROVIDER_HUB, ORIGIN, "HF_TOKEN=variable", 1);
    assert_ok(make_request());
    ck_assert_str_eq(authorization, "Bearer variable");
    ck_assert(!hr_identity_renew(identity, serial));
    close_identity();

    open_identity(HR_PROVIDER_AWS, NULL, "AWS_WEB_IDENTITY_TOKEN_FILE=token", 1);
    assert_fails(make_request(), HR_UNSUPPORTED, "takes an AWS SDK");
    close_identity();

    program.status = HR_OK;
    open_identity(HR_PROVIDER_HUB, ORIGIN, "HF_TOKEN=variable", 2);
    assert_ok(make_request());
    program.status = HR_END;
    ck_assert(hr_identity_renew(identity, serial));
    assert_fails(make_request(), HR_INVALID, "the vault has no more");
    close_identity();
}
END_TEST

START_TEST(unfit_credentials_are_refused)
{
    open_identity(HR_PROVIDER_AWS, NULL, NULL, 1);
    assert_fails(make_request(), HR_INVALID, "both an access key ID and a secret");
    close_identity();
    program.life_s = -5;
    open_identity(HR_PROVIDER_WEB, ORIGIN, NULL, 1);
    assert_fails(make_request(), HR_IO, "expired");
    close_identity();

    static struct hr_credentials_reply reply = {.wants_token = true};
    struct hr_credentials given = {sizeof given, .token = "a\r\nHost: other"};
    assert_fails(hr_credentials_put(&reply, &given, &error), HR_INVALID, "one word");
    given.size = 0;
    assert_fails(hr_credentials_put(&reply, &given, &error), HR_INVALID, "size");
}
END_TEST

static const struct {
    const char *origin;
    char *variable;
    bool is_sent;
} routes[] = {
    {"http://127.0.0.1:1", NULL, true},
    {"http://LOCALHOST", NULL, true},
    {"http://[::1]:1", NULL, true},
    {"http://127.0.0.1", "http_proxy=me:a@localhost:1", true},
    {"http://127.0.0.1", "http_proxy=http://proxy.invalid", false},
    {"https://server.invalid", "all_proxy=http://proxy.invalid", true},
    {"http://server.invalid", NULL, false},
    {"http://127.0.0.1.invalid", NULL, false},
    {"http://localhost.invalid", NULL, false},
};

START_TEST(a_token_is_not_sent_in_the_clear)
{
    open_identity(HR_PROVIDER_WEB, routes[_i].origin, routes[_i].variable, 1);
    ck_assert_int_eq(make_request(), routes[_i].is_sent ? HR_OK : HR_INVALID);
    ck_assert_int_eq(*authorization != '\0', routes[_i].is_sent);
    close_identity();
}
END_TEST

START_TEST(options_release_the_context_once_it_is_replaced_or_they_go)
{
    struct hr_options *options;
    sem_init(&program.released, 0, 0);
    assert_ok(hr_options_create(&options, &error));
    for (int i = 0; i < 2; i++)
        assert_ok(hr_options_set_credentials(options, give, release, &program, &error));
    ck_assert_int_eq(sem_trywait(&program.released), 0);
    struct hr_pipeline *pipeline;
    assert_ok(hr_options_set(options, "source", "absent", &error));
    ck_assert_int_eq(hr_pipeline_open(options, &pipeline, &error), HR_NOT_FOUND);
    ck_assert_int_ne(sem_trywait(&program.released), 0);
    hr_options_destroy(options);
    ck_assert_int_eq(sem_trywait(&program.released), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, many_refusals_cause_one_renewal);
    tcase_add_test(tests, a_token_that_stays_the_same_is_given_up);
    tcase_add_test(tests, valid_keys_are_used_while_the_function_blocks_and_closing_leaves_it);
    tcase_add_loop_test(tests, a_failure_does_not_lead_to_the_environment, 0,
                        HR_COUNT_OF(failures));
    tcase_add_test(tests, declining_leads_to_the_environment_only_at_first);
    tcase_add_test(tests, unfit_credentials_are_refused);
    tcase_add_loop_test(tests, a_token_is_not_sent_in_the_clear, 0, HR_COUNT_OF(routes));
    tcase_add_test(tests, options_release_the_context_once_it_is_replaced_or_they_go);
}
