#include "ops/fields/example/landmarks.h"

#include "base/numbers.h"

/* For so few values, a plain loop is quicker than a kernel. */
enum { BYTEWISE_VALUES_MAX = 4 };

static size_t count_landmarks(struct hr_bytes run)
{
    return hr_divide_up(run.size, HR_LANDMARK_SPACING_BYTES);
}

void hr_landmarks_add(struct hr_landmark_list *list, const struct hr_varint_kernels *varints,
                      struct hr_bytes run)
{
    void *piece;
    size_t size = sizeof(struct hr_landmarks) + count_landmarks(run) * sizeof(uint64_t);
    if (hr_arena_take(&list->arena, size, &piece, NULL) != HR_OK)
        return;
    struct hr_landmarks *landmarks = piece;
    *landmarks = (struct hr_landmarks){.next = list->first, .run = run};
    for (size_t i = 0, at = 0; at < run.size; i++, at += HR_LANDMARK_SPACING_BYTES) {
        landmarks->before[i] = landmarks->count;
        landmarks->count +=
            varints->count(run.data + at, hr_min(run.size - at, HR_LANDMARK_SPACING_BYTES));
    }
    list->first = landmarks;
}

const struct hr_landmarks *hr_landmarks_find(const struct hr_landmarks *first, struct hr_bytes run)
{
    while (first && (first->run.data != run.data || first->run.size != run.size))
        first = first->next;
    return first;
}

/* A landmark may be inside a varint, so only one with fewer values before it is sure to do. */
static size_t last_landmark_below(const struct hr_landmarks *landmarks, uint64_t index)
{
    size_t found = 0;
    for (size_t left = count_landmarks(landmarks->run); left > 1; left -= left / 2)
        found += landmarks->before[found + left / 2] < index ? left / 2 : 0;
    return found;
}

const uint8_t *hr_varint_seek(const struct hr_varint_kernels *varints, const uint8_t *run,
                              const struct hr_landmarks *landmarks, uint64_t index)
{
    if (landmarks) {
        size_t landmark = last_landmark_below(landmarks, index);
        run += landmark * HR_LANDMARK_SPACING_BYTES;
        index -= landmarks->before[landmark];
    }
    /* Each value takes a byte or more, so a step of one byte for each never goes too far. */
    while (index > BYTEWISE_VALUES_MAX) {
        size_t step_bytes = index;
        index -= varints->count(run, step_bytes);
        run += step_bytes;
    }
    for (; index > 0; run++)
        index -= *run < 0x80;
    return run;
}
