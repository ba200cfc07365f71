/* Made-up models give the ids of a naive oracle, with any cache and with either kernel. */
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/record.h"
#include "ops/text/bpe/bpe.h"
#include "tests/support/suite.h"

enum { TOKENS_MAX = 700, TOKEN_BYTES_MAX = 100, TEXT_BYTES_MAX = 4000, FIRST_ID = 5 };

/* The last ones often have no token. */
static const char *const characters[] = {"a",      "\u4e2d", "b",          "\u6587", "\u00e9",
                                         "\u4e00", "c",      "\U0001f600", "d",      "\n"};

struct made_up {
    struct hr_bpe_settings settings;
    struct hr_bpe_token tokens[TOKENS_MAX];
    char texts[TOKENS_MAX][TOKEN_BYTES_MAX];
    struct hr_bpe_merge merges[TOKENS_MAX];
    const char *prefix, *suffix;
    uint32_t id_step;
    uint32_t ranks[TOKENS_MAX][TOKENS_MAX]; /* By the tokens' indexes, and counted from 1. */
    uint32_t merged[TOKENS_MAX];
};

static struct hr_bytes bytes_of(const char *text)
{
    return (struct hr_bytes){(const uint8_t *)text, strlen(text)};
}

/* The oracle works with the tokens' indexes. */
static int find_token(const struct made_up *model, const char *text)
{
    for (int index = 0; index < (int)model->settings.token_count; index++) {
        if (model->texts[index][0] == text[0] && strcmp(model->texts[index], text) == 0)
            return index;
    }
    return -1;
}

static int add_token(struct made_up *model, const char *text)
{
    int index = find_token(model, text);
    if (index < 0) {
        index = (int)model->settings.token_count++;
        stpcpy(model->texts[index], text);
        model->tokens[index] =
            (struct hr_bpe_token){bytes_of(model->texts[index]), FIRST_ID + index * model->id_step};
    }
    return index;
}

/* As the vocabulary spells so many bytes. */
static char *spell(const struct made_up *model, const char *text, size_t size, char *out)
{
    for (size_t i = 0; i < size; i++) {
        unsigned byte = (uint8_t)text[i], character = byte, hidden = 0;
        for (unsigned other = 0; other <= byte; other++) {
            bool is_hidden = other <= 32 || (other >= 127 && other <= 160) || other == 173;
            character = is_hidden ? 256 + hidden++ : other;
        }
        if (model->settings.is_byte_level && character >= 128) {
            *out++ = (char)(0xC0 + character / 64);
            byte = 0x80 + character % 64;
        }
        *out++ = (char)byte;
    }
    *out = 0;
    return out;
}

static size_t unit_bytes(const struct made_up *model, const char *text)
{
    size_t size = 1;
    while (!model->settings.is_byte_level && (text[size] & 0xC0) == 0x80)
        size++;
    return size;
}

static size_t first_symbols(const struct made_up *model, const char *word, int *symbols)
{
    size_t count = 0;
    bool has_unk = model->settings.unk_id != HR_BPE_NO_ID, is_unk_waiting = false;
    for (const char *at = word, *next; *at; at = next) {
        next = at + unit_bytes(model, at);
        char unit[32], *end = stpcpy(unit, at > word ? model->prefix : "");
        stpcpy(spell(model, at, (size_t)(next - at), end), *next ? "" : model->suffix);
        int symbol = find_token(model, unit);
        if (symbol < 0 && model->settings.byte_fallback) {
            for (const char *byte = unit; *byte; byte++)
                symbols[count++] = 1 + (uint8_t)*byte;
            continue;
        }
        if (is_unk_waiting && !(symbol < 0 && model->settings.fuse_unk))
            symbols[count++] = 0;
        is_unk_waiting = symbol < 0 && has_unk;
        if (symbol >= 0)
            symbols[count++] = symbol;
    }
    if (is_unk_waiting)
        symbols[count++] = 0;
    return count;
}

/* Returns the number of ids. */
static size_t oracle(const struct made_up *model, const char *word, uint32_t *ids)
{
    static char spelled[2 * TEXT_BYTES_MAX];
    static int symbols[8 * TEXT_BYTES_MAX];
    spell(model, word, strlen(word), spelled);
    symbols[0] = model->settings.ignore_merges ? find_token(model, spelled) : -1;
    size_t count = symbols[0] >= 0 ? 1 : first_symbols(model, word, symbols);
    for (;; count--) {
        uint32_t best = UINT32_MAX;
        size_t at = 0;
        for (size_t i = 0; i + 1 < count; i++) {
            uint32_t rank = model->ranks[symbols[i]][symbols[i + 1]] - 1;
            if (rank < best)
                best = rank, at = i;
        }
        if (best == UINT32_MAX)
            break;
        memmove(symbols + at, symbols + at + 1, (count - at - 1) * sizeof *symbols);
        symbols[at] = (int)model->merged[best];
    }
    for (size_t i = 0; i < count; i++)
        ids[i] = model->tokens[symbols[i]].id;
    return count;
}

static char *random_word(struct hr_random *random, uint64_t length, char *out)
{
    for (*out = 0; length-- > 0;) {
        uint64_t bound = 1 + hr_random_below(random, HR_COUNT_OF(characters));
        out = stpcpy(out, characters[hr_random_below(random, bound)]);
    }
    return out;
}

static void add_units(struct made_up *model, const char *character)
{
    for (const char *at = character; *at; at += unit_bytes(model, at)) {
        for (int affixes = 0; affixes < 4; affixes++) {
            char unit[32], *end = stpcpy(unit, affixes & 1 ? model->prefix : "");
            stpcpy(spell(model, at, unit_bytes(model, at), end), affixes & 2 ? model->suffix : "");
            add_token(model, unit);
        }
    }
}

/* Merge two neighbours in a random word, as training would. */
static void add_merge(struct made_up *model, struct hr_random *random)
{
    char word[TOKEN_BYTES_MAX] = "", text[2 * TOKEN_BYTES_MAX];
    uint32_t ids[200];
    random_word(random, 1 + hr_random_below(random, 8), word);
    size_t count = oracle(model, word, ids);
    if (count < 2)
        return;
    const uint32_t *pair = ids + hr_random_below(random, count - 1);
    uint32_t left = (pair[0] - FIRST_ID) / model->id_step,
             right = (pair[1] - FIRST_ID) / model->id_step;
    stpcpy(stpcpy(text, model->texts[left]), model->texts[right] + strlen(model->prefix));
    if (strlen(text) >= TOKEN_BYTES_MAX)
        return;
    uint32_t rank = (uint32_t)model->settings.merge_count++;
    model->merged[rank] = (uint32_t)add_token(model, text);
    model->merges[rank] =
        (struct hr_bpe_merge){pair[0], pair[1], model->tokens[model->merged[rank]].id};
    model->ranks[left][right] = rank + 1;
}

/* Files need not list a token's merge before those that use it, and may list a pair twice. */
static void disorder_merges(struct made_up *model, struct hr_random *random)
{
    uint64_t count = model->settings.merge_count;
    for (uint64_t i = 0; i < count / 8; i++) {
        uint64_t from = hr_random_below(random, count), rank = model->settings.merge_count++;
        struct hr_bpe_merge merge = model->merges[rank] = model->merges[from];
        model->merged[rank] = model->merged[from];
        model->ranks[(merge.left - FIRST_ID) / model->id_step]
                    [(merge.right - FIRST_ID) / model->id_step] = (uint32_t)rank + 1;
    }
}

static struct made_up *make_up(struct hr_random *random)
{
    struct made_up *model = calloc(1, sizeof *model);
    uint64_t bits = hr_random_bits(random);
    model->prefix = bits & 7 ? "" : "##";
    model->suffix = bits >> 3 & 7 ? "" : "</w>";
    model->id_step = bits >> 6 & 1 ? 1 : HR_BPE_ID_MAX / TOKENS_MAX;
    model->settings = (struct hr_bpe_settings){
        .tokens = model->tokens,
        .merges = model->merges,
        .is_byte_level = bits >> 7 & 3,
        .ignore_merges = bits >> 9 & 1,
        .byte_fallback = !(bits >> 10 & 3),
        .fuse_unk = bits >> 12 & 1,
        .unk_id = bits >> 13 & 3 ? HR_BPE_NO_ID : FIRST_ID,
        .continuing_subword_prefix = bytes_of(model->prefix),
        .end_of_word_suffix = bytes_of(model->suffix),
    };
    char text[TOKEN_BYTES_MAX], word[TOKEN_BYTES_MAX] = "";
    add_token(model, "<unk>");
    for (int byte = 0; byte < 256 && model->settings.byte_fallback; byte++) {
        snprintf(text, sizeof text, "<0x%02X>", byte);
        add_token(model, text);
    }
    for (size_t i = 0; i < HR_COUNT_OF(characters) - (bits >> 15 & 3); i++)
        add_units(model, characters[i]);
    for (uint64_t count = hr_random_below(random, 250); count > 0; count--)
        add_merge(model, random);
    if (bits >> 17 & 1)
        disorder_merges(model, random);
    /* Only ignore_merges can give these. */
    for (int i = 0; i < 10; i++) {
        spell(model, word, (size_t)(random_word(random, 2 + i % 3, word) - word), text);
        add_token(model, text);
    }
    return model;
}

struct rig {
    struct hr_bpe *model;
    struct hr_splitter *splitter;
    struct hr_matcher *matcher;
    struct hr_workspace workspace;
    uint32_t *ids;
};

static struct rig open_rig(const struct hr_bpe_settings *settings, uint64_t text_bytes)
{
    struct rig rig = {.workspace.size = 256 * text_bytes};
    assert_ok(hr_bpe_create(settings, &rig.model, &error));
    assert_ok(hr_splitter_compile(bytes_of(" "), &rig.splitter, &error));
    rig.matcher = hr_matcher_create(rig.splitter);
    rig.workspace.data = aligned_alloc(HR_CACHE_LINE, rig.workspace.size);
    rig.ids = calloc(hr_bpe_room(rig.model, text_bytes), sizeof *rig.ids);
    return rig;
}

static void close_rig(struct rig *rig)
{
    free(rig->ids);
    free(rig->workspace.data);
    hr_matcher_destroy(rig->matcher);
    hr_splitter_destroy(rig->splitter);
    hr_bpe_destroy(rig->model);
}

static void check_text(struct rig *rig, struct hr_bpe_encoder *encoder, const char *text,
                       bool is_fused, const uint32_t *wanted, size_t wanted_count)
{
    struct hr_bpe_output output = {.ids = rig->ids, .workspace = &rig->workspace};
    if (is_fused)
        assert_ok(hr_bpe_encode_text(encoder, rig->matcher, bytes_of(text), &output, &error));
    for (size_t size; !is_fused && *text; text += size) {
        size = *text == ' ' ? 1 : strcspn(text, " ");
        if (!hr_bpe_encode_word(encoder, (struct hr_bytes){(const uint8_t *)text, size}, &output))
            ck_abort_msg("the workspace ran out");
    }
    ck_assert_uint_eq(output.count, wanted_count);
    ck_assert(memcmp(output.ids, wanted, wanted_count * sizeof *wanted) == 0);
    ck_assert_uint_eq(rig->workspace.wanted_bytes, 0);
}

START_TEST(the_ids_are_the_oracles)
{
    static const uint64_t cache_sizes[] = {0, 5000, 70000, HR_MIB};
    static const uint64_t lengths_max[] = {3, 3, 4, 8, 8, 12, 30, 150};
    struct hr_random random = {(uint64_t)_i};
    struct made_up *model = make_up(&random);
    struct rig rig = open_rig(&model->settings, TEXT_BYTES_MAX);
    struct hr_bpe_encoder *encoders[2 * HR_COUNT_OF(cache_sizes)];
    for (size_t i = 0; i < HR_COUNT_OF(encoders); i++) {
        setenv("HEADRACE_CPU", i % 2 ? "portable" : "avx2", 1);
        encoders[i] = hr_bpe_encoder_create(rig.model, cache_sizes[i / 2]);
    }
    for (uint64_t round = 0; round < 8; round++) {
        static char text[TEXT_BYTES_MAX + HR_RECORD_SLACK_BYTES];
        static uint32_t wanted[8 * TEXT_BYTES_MAX];
        size_t count = 0;
        for (char *at = text; at < text + TEXT_BYTES_MAX - 1000; at = stpcpy(at, " ")) {
            /* Words come again, within a text and in later ones. */
            struct hr_random of_word = {hr_random_below(&random, 400)};
            uint64_t length_max = lengths_max[hr_random_below(&of_word, 1 + round)];
            const char *word = at;
            at = random_word(&of_word, 1 + hr_random_below(&of_word, length_max), at);
            count += oracle(model, word, wanted + count);
            count += oracle(model, " ", wanted + count);
        }
        for (size_t i = 0; i < 2 * HR_COUNT_OF(encoders); i++)
            check_text(&rig, encoders[i / 2], text, (i + round) % 2, wanted, count);
    }
    for (size_t i = 0; i < HR_COUNT_OF(encoders); i++)
        hr_bpe_encoder_destroy(encoders[i]);
    close_rig(&rig);
    free(model);
}

#define TOKEN(text, id)                                                                            \
    {                                                                                              \
        {(const uint8_t *)(text), sizeof(text) - 1}, id                                            \
    }

static const struct hr_bpe_token doubling_tokens[] = {TOKEN("a", 0), TOKEN("aa", 1),
                                                      TOKEN("aaaa", 2), TOKEN("b", 3)};
static const struct hr_bpe_merge doubling_merges[] = {{0, 0, 1}, {1, 1, 2}};
static const struct hr_bpe_settings doubling = {.tokens = doubling_tokens,
                                                .token_count = HR_COUNT_OF(doubling_tokens),
                                                .merges = doubling_merges,
                                                .merge_count = HR_COUNT_OF(doubling_merges),
                                                .is_byte_level = true,
                                                .unk_id = HR_BPE_NO_ID};

/* In quadratic time, this would not end. A b has a seam on both sides. */
START_TEST(a_word_of_a_megabyte_is_merged)
{
    const char *period = _i ? "aaaab" : "aaaa";
    char *text = calloc(HR_MIB + HR_RECORD_SLACK_BYTES, 1), *at = text;
    uint32_t *wanted = calloc(HR_MIB, sizeof *wanted), count = 0;
    for (; at < text + HR_MIB - 8; at = stpcpy(at, period)) {
        wanted[count++] = 2;
        if (_i)
            wanted[count++] = 3;
    }
    struct rig rig = open_rig(&doubling, HR_MIB);
    struct hr_bpe_encoder *encoder = hr_bpe_encoder_create(rig.model, HR_MIB);
    check_text(&rig, encoder, text, false, wanted, count);
    check_text(&rig, encoder, text, true, wanted, count);
    hr_bpe_encoder_destroy(encoder);
    close_rig(&rig);
    free(wanted);
    free(text);
}

START_TEST(a_workspace_that_runs_out_leaves_the_encoder_usable)
{
    char text[1000] = "aa ";
    memset(text + 3, 'a', 100);
    uint32_t wanted[26] = {1};
    for (size_t i = 1; i < HR_COUNT_OF(wanted); i++)
        wanted[i] = 2;
    struct rig rig = open_rig(&doubling, sizeof text);
    struct hr_bpe_encoder *encoder = hr_bpe_encoder_create(rig.model, HR_MIB);
    struct hr_workspace small = {.data = rig.workspace.data, .size = HR_CACHE_LINE};
    struct hr_bpe_output output = {.ids = rig.ids, .workspace = &small};
    ck_assert_int_eq(hr_bpe_encode_text(encoder, rig.matcher, bytes_of(text), &output, &error),
                     HR_LIMIT);
    ck_assert(hr_workspace_ran_out(&small));
    rig.workspace.size = small.wanted_bytes;
    check_text(&rig, encoder, text, true, wanted, HR_COUNT_OF(wanted));
    hr_bpe_encoder_destroy(encoder);
    close_rig(&rig);
}

/* tokenizers takes the queued (b, c) for (b, cd), as both give 7, and so merges it before (a, b).
 */
START_TEST(two_tokens_with_one_id_merge_as_in_tokenizers)
{
    static const struct hr_bpe_token tokens[] = {TOKEN("a", 0),  TOKEN("b", 1),  TOKEN("c", 2),
                                                 TOKEN("d", 3),  TOKEN("cd", 4), TOKEN("ab", 5),
                                                 TOKEN("bc", 7), TOKEN("bcd", 7)};
    static const struct hr_bpe_merge merges[] = {{2, 3, 4}, {1, 2, 7}, {0, 1, 5}, {1, 4, 7}};
    struct hr_bpe_settings settings = doubling;
    settings.tokens = tokens;
    settings.token_count = HR_COUNT_OF(tokens);
    settings.merges = merges;
    settings.merge_count = HR_COUNT_OF(merges);
    char text[100] = "abcd";
    struct rig rig = open_rig(&settings, sizeof text);
    struct hr_bpe_encoder *encoder = hr_bpe_encoder_create(rig.model, 0);
    check_text(&rig, encoder, text, true, (uint32_t[]){0, 7}, 2);
    hr_bpe_encoder_destroy(encoder);
    close_rig(&rig);
}

START_TEST(a_model_beyond_the_limits_is_refused)
{
    struct hr_bpe *model;
    struct hr_bpe_settings settings = doubling;
    settings.unk_id = HR_BPE_ID_MAX + 1;
    assert_fails(hr_bpe_create(&settings, &model, &error), HR_UNSUPPORTED, "the id 2097151");
    settings = doubling;
    settings.end_of_word_suffix = bytes_of("a suffix of thirty-three letters.");
    assert_fails(hr_bpe_create(&settings, &model, &error), HR_UNSUPPORTED, "longer than 32 bytes");
    ck_assert_ptr_null(model);
}

void add_tests(TCase *tests)
{
    add_seeded_test(tests, the_ids_are_the_oracles, 100);
    tcase_add_loop_test(tests, a_word_of_a_megabyte_is_merged, 0, 2);
    tcase_add_test(tests, a_workspace_that_runs_out_leaves_the_encoder_usable);
    tcase_add_test(tests, two_tokens_with_one_id_merge_as_in_tokenizers);
    tcase_add_test(tests, a_model_beyond_the_limits_is_refused);
}
