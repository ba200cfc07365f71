#include "ops/text/bpe/merges.h"

#include <stdlib.h>

bool hr_merges_init(struct hr_merges *merges, const struct hr_bpe_merge *list, uint32_t count,
                    uint32_t first_common_id)
{
    merges->first_common_id = first_common_id;
    merges->common_ranks = malloc(HR_COMMON_IDS * sizeof *merges->common_ranks);
    merges->merged = malloc((count + 1) * sizeof *merges->merged);
    if (!merges->common_ranks || !merges->merged || !hr_ranks_init(&merges->ranks, list, count))
        return false;
    for (uint32_t left = 0; left < HR_COMMON_IDS; left++) {
        for (uint32_t right = 0; right < HR_COMMON_IDS; right++)
            merges->common_ranks[left][right] = merges->ranks.none;
    }
    for (uint32_t rank = 0; rank < count; rank++) {
        merges->merged[rank] = list[rank].merged;
        uint32_t left = list[rank].left - first_common_id;
        uint32_t right = list[rank].right - first_common_id;
        if (left < HR_COMMON_IDS && right < HR_COMMON_IDS)
            merges->common_ranks[left][right] = rank;
    }
    merges->merged[count] = HR_BPE_NO_ID;
    return true;
}

void hr_merges_free(struct hr_merges *merges)
{
    hr_ranks_free(&merges->ranks);
    free(merges->merged);
    free(merges->common_ranks);
}
