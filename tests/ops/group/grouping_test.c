/* Groupings hold every token once, within their limits; best-fit is checked against a slow one. */
#include "ops/group/grouping.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/suite.h"

enum { RECORDS_MAX = 400 };

static uint32_t lengths[RECORDS_MAX];

static struct hr_groups group(const struct hr_grouping *grouping, uint32_t count)
{
    struct hr_grouping_room room = hr_grouping_room(grouping, lengths, count);
    struct hr_groups groups = {.pieces = malloc(room.pieces * sizeof *groups.pieces),
                               .groups = malloc(room.groups * sizeof *groups.groups),
                               .order = malloc(room.groups * sizeof *groups.order)};
    uint32_t *scratch = malloc(room.scratch_words * sizeof *scratch + 1);
    hr_group(grouping, lengths, count, (struct hr_layers){0}, 7, scratch, &groups);
    free(scratch);
    return groups;
}

static int longest_first(const void *a, const void *b)
{
    return (*(const uint32_t *)a < *(const uint32_t *)b) -
           (*(const uint32_t *)a > *(const uint32_t *)b);
}

static uint32_t count_best_fit_rows(uint32_t count, uint32_t capacity)
{
    uint32_t rooms[RECORDS_MAX];
    uint32_t rows = 0;
    qsort(lengths, count, sizeof *lengths, longest_first);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t length = lengths[i] <= capacity ? lengths[i] : 0;
        uint32_t best = rows;
        for (uint32_t row = 0; row < rows; row++) {
            if (rooms[row] >= length && (best == rows || rooms[row] < rooms[best]))
                best = row;
        }
        if (lengths[i] > capacity)
            continue;
        rooms[best] = (best == rows ? capacity : rooms[best]) - length;
        rows += best == rows;
    }
    return (uint32_t)hr_max(rows, 1);
}

START_TEST(every_token_has_one_place)
{
    struct hr_random random = {(uint64_t)_i};
    static const enum hr_grouping_kind kinds[] = {HR_GROUPING_SPLIT, HR_GROUPING_BEST_FIT,
                                                  HR_GROUPING_BUDGET};
    uint32_t capacity = 1 + (uint32_t)hr_random_below(&random, 1U << (1 + _i % 23));
    struct hr_grouping grouping = {.kind = kinds[_i % 3], .capacity = capacity};
    grouping.length_max = grouping.kind == HR_GROUPING_SPLIT ? HR_LENGTH_MAX : capacity;
    uint32_t count = 1 + (uint32_t)hr_random_below(&random, RECORDS_MAX);
    uint64_t longest = 2 + 3 * (uint64_t)capacity / (1 + hr_random_below(&random, 20));
    for (uint32_t i = 0; i < count; i++)
        lengths[i] = i % 50 == 49 ? HR_NO_LENGTH : (uint32_t)hr_random_below(&random, longest);

    struct hr_groups groups = group(&grouping, count);
    uint32_t placed[RECORDS_MAX] = {0};
    uint32_t begun = 0;
    bool sound = true;
    for (uint32_t i = 0; i < groups.kept; i++) {
        struct hr_group one = groups.groups[groups.order[i]];
        uint64_t total = 0;
        uint64_t most = 1;
        for (uint32_t k = 0; k < one.piece_count; k++) {
            struct hr_piece piece = groups.pieces[one.first_piece + k];
            sound &= piece.first == placed[piece.record];
            begun += piece.first == 0;
            placed[piece.record] += piece.count;
            total += piece.count;
            most = hr_max(most, piece.count);
        }
        sound &= one.piece_count > 0 && total <= capacity;
        sound &= grouping.kind != HR_GROUPING_BUDGET || most * one.piece_count <= capacity;
        sound &= grouping.kind != HR_GROUPING_SPLIT || total == capacity || i + 1 == groups.kept;
    }
    for (uint32_t i = 0; i < count; i++)
        sound &= placed[i] == (lengths[i] <= grouping.length_max ? lengths[i] : 0);
    ck_assert(sound);
    ck_assert_uint_eq(begun, count);
    if (grouping.kind == HR_GROUPING_BEST_FIT)
        ck_assert_uint_eq(groups.kept, count_best_fit_rows(count, capacity));
    free(groups.pieces);
    free(groups.groups);
    free(groups.order);
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, every_token_has_one_place, 207);
}
