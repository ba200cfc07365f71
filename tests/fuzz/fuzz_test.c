/* Replays each target's inputs, and then seeded changes to them. It needs no libFuzzer. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tests/support/suite.h"

enum { INPUT_BYTES_MAX = 8192, CHANGES_MAX = 4, STRETCH_BYTES_MAX = 24 };

struct input {
    uint8_t data[INPUT_BYTES_MAX];
    size_t size;
};

static char *start_folder;

static struct input *load_inputs(const char *target, size_t *count)
{
    char pattern[PATH_MAX];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s/tests/fuzz/inputs/%s/*", source_folder, target);
    ck_assert_msg(glob(pattern, 0, NULL, &found) == 0, "nothing matches %s", pattern);
    *count = found.gl_pathc;
    struct input *inputs = calloc(*count, sizeof *inputs);
    for (size_t i = 0; i < *count; i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        require(inputs && file);
        inputs[i].size = fread(inputs[i].data, 1, INPUT_BYTES_MAX, file);
        require(feof(file) && fclose(file) == 0);
    }
    globfree(&found);
    return inputs;
}

static void change(struct input *input, const struct input *other, struct hr_random *random)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '9', ',', '\n'};
    size_t at = hr_random_below(random, input->size);
    size_t from = hr_random_below(random, other->size);
    size_t size = 1 + hr_random_below(random, STRETCH_BYTES_MAX);
    switch (hr_random_below(random, 6)) {
    case 0:
        size = hr_min(size, input->size - at);
        input->size -= size;
        memmove(input->data + at, input->data + at + size, input->size - at);
        break;
    case 1:
        size = hr_min(size, hr_min(other->size - from, INPUT_BYTES_MAX - input->size));
        memmove(input->data + at + size, input->data + at, input->size - at);
        memcpy(input->data + at, other->data + from, size);
        input->size += size;
        break;
    case 2:
    case 3:
        input->data[at] = edges[hr_random_below(random, sizeof edges)];
        break;
    default:
        input->data[at] ^= 1 << hr_random_below(random, 8);
    }
}

START_TEST(a_target_survives_its_inputs_and_changes_to_them)
{
    const struct fuzz_target *target = &fuzz_targets[_i];
    size_t count;
    struct input *inputs = load_inputs(target->name, &count);
    struct hr_random random = {1};
    /* After a failure it holds the input, which scripts/fuzz can replay. */
    char latest[PATH_MAX];
    (void)snprintf(latest, sizeof latest, "%s/fuzz-%s.input", start_folder, target->name);
    for (size_t run = 0; run < count + target->quick_runs; run++) {
        struct input input = inputs[run % count];
        for (size_t n = run < count ? 0 : 1 + hr_random_below(&random, CHANGES_MAX); n > 0; n--)
            change(&input, &inputs[hr_random_below(&random, count)], &random);
        store_file(latest, (struct hr_bytes){input.data, input.size});
        target->run((struct hr_bytes){input.data, input.size});
    }
    ck_assert_int_eq(unlink(latest), 0);
    free(inputs);
}
END_TEST

void add_tests(TCase *tests)
{
    start_folder = get_current_dir_name();
    int count = 0;
    while (fuzz_targets[count].name)
        count++;
    tcase_add_loop_test(tests, a_target_survives_its_inputs_and_changes_to_them, 0, count);
}
