#include "cli/to_tokens.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/content.h"
#include "cli/token_writer.h"
#include "cli/wording.h"

enum { KEY_BYTES_MAX = 1024 };

struct conversion {
    const struct arguments *arguments;
    bool is_megatron;
    const char *tokenizer; /* NULL if the key holds ids. */
    const char *key;
    bool has_end;
    uint32_t end;

    /* From the first pass, if there is one. */
    uint64_t documents;
    uint32_t id_max; /* Of the stored ids. */

    enum hr_type type;
    char feature[2 * KEY_BYTES_MAX + 64];
    const char *presets[7];
    struct consumer consumer;

    uint64_t tokens;
    uint64_t empty_documents;
    bool has_empty_shard;
};

/* With no features, CSV passes for lines too. Its raw lines would be the wrong documents. */
static bool is_plain_text(const struct arguments *arguments, const struct hr_report *inputs)
{
    if (!inputs->format || strcmp(inputs->format, "lines") != 0)
        return false;
    const char *stated = argument_text(arguments, "format");
    return (stated && strcasecmp(stated, "lines") == 0) ||
           (strcmp(dataset_ending(inputs), ".txt") == 0 && text_kind_of(arguments) == TEXT_OTHER);
}

static const char *default_key(const struct conversion *conversion, const struct hr_report *inputs)
{
    if (conversion->tokenizer)
        return is_plain_text(conversion->arguments, inputs) ? "line" : "text";
    return content_of(conversion->arguments, NULL, inputs) >= CONTENT_TOKENS ? "tokens"
                                                                             : "input_ids";
}

static int read_end_of_document(struct conversion *conversion)
{
    const char *text = argument_text(conversion->arguments, "end_of_document");
    if (!text && !conversion->is_megatron)
        return fail(EXIT_USAGE,
                    "a .npy file does not say where its documents end; give --end-of-document with "
                    "the id to put after each, or with none");
    if (!text || strcasecmp(text, "none") == 0)
        return EXIT_DONE;
    uint64_t end;
    if (!read_number(text, 0, INT32_MAX, &end))
        return fail(EXIT_USAGE, "--end-of-document takes a token's id or none, not '%s'", text);
    conversion->has_end = true;
    conversion->end = (uint32_t)end;
    return EXIT_DONE;
}

static int read_flags(struct conversion *conversion, const struct hr_report *inputs)
{
    const struct arguments *arguments = conversion->arguments;
    conversion->tokenizer = argument_text(arguments, "tokenizer");
    const char *const of_text[] = {"special_tokens", "add_special_tokens", NULL};
    const struct hr_option_info *flag = argument_given(arguments, of_text);
    if (flag && !conversion->tokenizer)
        return fail(EXIT_USAGE, "%s needs --tokenizer", flag_spelling(flag).text);
    conversion->key = argument_text(arguments, "key");
    if (!conversion->key)
        conversion->key = default_key(conversion, inputs);
    if (strlen(conversion->key) > KEY_BYTES_MAX)
        return fail(EXIT_USAGE, "--key may have at most %d bytes", KEY_BYTES_MAX);
    return read_end_of_document(conversion);
}

/* Open a pipeline whose one column is the key, as a list of that type. */
static int open_pass(struct conversion *conversion, struct consumer consumer, enum hr_type type)
{
    bool tokenizes = conversion->tokenizer && type != HR_BYTES;
    char key[2 * KEY_BYTES_MAX + 1];
    size_t size = 0;
    for (const char *letter = conversion->key; *letter; letter++) {
        if (*letter == '"' || *letter == '\\')
            key[size++] = '\\';
        key[size++] = *letter;
    }
    bool is_framed = argument_is_true(conversion->arguments, "add_special_tokens");
    (void)snprintf(conversion->feature, sizeof conversion->feature, "\"%.*s\":%s[-1]%s%s",
                   (int)size, key, hr_type_name(type), type == HR_BYTES ? "" : ",ragged",
                   !tokenizes  ? ""
                   : is_framed ? ",tokenize"
                               : ",tokenize=plain");
    const char *const presets[COUNT_OF(conversion->presets)] = {
        "feature",
        conversion->feature,
        tokenizes ? "tokenizer" : NULL,
        conversion->tokenizer,
        "special_tokens",
        argument_text(conversion->arguments, "special_tokens")};
    memcpy(conversion->presets, presets, sizeof presets);
    consumer_close(&conversion->consumer);
    conversion->consumer = consumer;
    conversion->consumer.presets = conversion->presets;
    return consumer_open(&conversion->consumer, conversion->arguments);
}

static void ignore_skipped(void *context, const struct hr_error *skipped)
{
    (void)context;
    (void)skipped;
}

static uint32_t largest_id(struct hr_bytes ids, uint32_t largest)
{
    for (size_t at = 0; at < ids.size; at += sizeof largest) {
        uint32_t id;
        memcpy(&id, ids.data + at, sizeof id);
        largest = id > largest ? id : largest;
    }
    return largest;
}

static int fail_for_no_tokens(const struct conversion *conversion)
{
    return fail(EXIT_FAILED, "no record has %s under the key \"%s\"; %s",
                conversion->tokenizer ? "text" : "ids", conversion->key,
                conversion->tokenizer
                    ? "name the right one with --key"
                    : "name the right one with --key, or give --tokenizer for text");
}

/* Count the documents, and find the largest of stored ids. Text is not tokenized for this. */
static int survey(struct conversion *conversion)
{
    struct consumer *consumer = &conversion->consumer;
    int status = open_pass(
        conversion,
        (struct consumer){.progress = progress_start("counting"), .on_skipped = ignore_skipped},
        conversion->tokenizer ? HR_BYTES : HR_UINT32);
    bool lacks_ids = !conversion->tokenizer;
    for (; status == EXIT_DONE && consumer_next_row(consumer); conversion->documents++) {
        if (!conversion->tokenizer) {
            struct hr_bytes ids = consumer_record(consumer);
            conversion->id_max = largest_id(ids, conversion->id_max);
            lacks_ids &= ids.size == 0;
        }
    }
    if (status == EXIT_DONE)
        status = consumer_exit_status(consumer);
    if (consumer->status == HR_END && conversion->documents && lacks_ids)
        return fail_for_no_tokens(conversion);
    if (status == EXIT_DONE && conversion->is_megatron && conversion->id_max > INT32_MAX)
        return fail(EXIT_FAILED, "\"%s\" holds the id %" PRIu32 ", but Megatron's ids end at %d",
                    conversion->key, conversion->id_max, INT32_MAX);
    return status;
}

/* One pipeline serves all shards, so the tokenizer is loaded once and its caches stay warm. */
static int open_with_narrowest_type(struct conversion *conversion)
{
    struct consumer writing = {.progress = progress_start("writing")};
    if (conversion->id_max <= UINT16_MAX && conversion->end <= UINT16_MAX) {
        conversion->type = HR_UINT16;
        int status = open_pass(conversion, writing, HR_UINT16);
        /* Opening refuses a type that cannot hold the tokenizer's ids. Another fault recurs. */
        enum hr_status opened = conversion->consumer.status;
        if (status != EXIT_DONE || !conversion->tokenizer ||
            (opened != HR_INVALID && opened != HR_MISMATCH))
            return status;
    }
    conversion->type = conversion->is_megatron ? HR_INT32 : HR_UINT32;
    /* Stored ids are read as in the survey, so that a negative one is refused here too. */
    return open_pass(conversion, writing, conversion->tokenizer ? conversion->type : HR_UINT32);
}

static int copy_documents(struct conversion *conversion, uint64_t count,
                          struct token_writer *writer)
{
    const uint32_t *end = conversion->has_end ? &conversion->end : NULL;
    int status = EXIT_DONE;
    for (; status == EXIT_DONE && count > 0 && consumer_next_row(&conversion->consumer); count--) {
        struct hr_bytes ids = consumer_record(&conversion->consumer);
        conversion->empty_documents += ids.size == 0;
        if (ids.size || end)
            status = token_writer_write(writer, ids, end);
    }
    return status == EXIT_DONE ? consumer_exit_status(&conversion->consumer) : status;
}

static int write_shard(struct dataset *dataset, uint64_t shard, const char *path)
{
    struct conversion *conversion = dataset->context;
    /* The last shard reads on to the end, so nothing is lost if the input grew since the count. */
    bool is_last = shard + 1 == dataset->shard_count;
    uint64_t count = is_last ? UINT64_MAX : dataset_share(dataset, shard, conversion->documents);
    struct token_writer writer = {
        .path = path, .is_megatron = conversion->is_megatron, .type = conversion->type};
    int status = token_writer_open(&writer);
    if (status == EXIT_DONE)
        status = copy_documents(conversion, count, &writer);
    if (status == EXIT_DONE && !interrupted())
        status = token_writer_commit(&writer);
    token_writer_close(&writer);
    dataset->records += writer.documents;
    conversion->tokens += writer.tokens;
    conversion->has_empty_shard |= writer.documents == 0;
    return status;
}

/* Megatron cannot open an empty file, and ends of documents alone are no dataset. */
static int check_not_empty(const struct dataset *dataset, const struct conversion *conversion)
{
    if (dataset->records + conversion->empty_documents == 0 && dataset->records_filtered)
        return fail(EXIT_FAILED, "--where and --subset leave no records to write");
    if (conversion->tokens == (conversion->has_end ? dataset->records : 0))
        return fail_for_no_tokens(conversion);
    if (conversion->has_empty_shard)
        return fail(EXIT_FAILED, "%s would leave one of %s empty; choose fewer with --shards",
                    format_count(dataset->records, "document").text,
                    format_count(dataset->shard_count, "shard").text);
    return EXIT_DONE;
}

static int write_shards(struct dataset *dataset, const char *const *paths, const char *compression)
{
    struct conversion *conversion = dataset->context;
    if (strcasecmp(compression, "none") != 0)
        return fail(EXIT_USAGE,
                    "tokens are written uncompressed, as Megatron and NumPy need them; to compress "
                    "them for Headrace, convert them once more with --compression");
    bool needs_survey = dataset->shard_count > 1 || !conversion->tokenizer;
    int status = needs_survey ? survey(conversion) : EXIT_DONE;
    if (status == EXIT_DONE && !interrupted())
        status = open_with_narrowest_type(conversion);
    for (uint64_t shard = 0; status == EXIT_DONE && shard < dataset->shard_count && !interrupted();
         shard++)
        status = write_shard(dataset, shard, paths[shard]);
    dataset->records_filtered = consumer_stats(&conversion->consumer).records_filtered;
    consumer_close(&conversion->consumer);
    return status == EXIT_DONE && !interrupted() ? check_not_empty(dataset, conversion) : status;
}

static void say_what_they_hold(const struct conversion *conversion, uint64_t elapsed_ns)
{
    say("they hold %s of \"%s\" as %s, %s in all; it took %s",
        format_count(conversion->tokens, "token").text, conversion->key,
        hr_type_name(conversion->type),
        format_size(conversion->tokens * hr_type_size(conversion->type)).text,
        format_duration(elapsed_ns).text);
    if (conversion->has_end)
        say("each document ends with the token %" PRIu32, conversion->end);
    else
        say("no token was put after the documents; --end-of-document adds one");
    if (conversion->empty_documents)
        say("%s had no tokens under \"%s\", and %s",
            format_count(conversion->empty_documents, "record").text, conversion->key,
            conversion->has_end ? "gave only the end of a document" : "gave no document");
}

int convert_to_tokens(struct dataset dataset, const struct arguments *arguments, bool is_megatron)
{
    uint64_t start_ns = now_ns();
    struct conversion conversion = {.arguments = arguments, .is_megatron = is_megatron};
    dataset.ending = is_megatron ? ".bin" : ".npy";
    dataset.write_all = write_shards;
    dataset.context = &conversion;
    int status = read_flags(&conversion, dataset.inputs);
    if (status == EXIT_DONE)
        status = dataset_write(&dataset, arguments);
    if (status == EXIT_DONE)
        say_what_they_hold(&conversion, now_ns() - start_ns);
    return status;
}
