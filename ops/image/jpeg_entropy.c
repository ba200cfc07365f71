#include "ops/image/jpeg_entropy.h"

#if HR_JPEG_HAS_OWN_ENTROPY
#include <jerror.h>
#include <jpegint.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/image/huffman.h"

enum {
    STAGE_BYTES = 8192,
    UNIT_REACH_BYTES = D_MAX_BLOCKS_IN_MCU * HR_BLOCK_REACH_BYTES,
    RESTART_MARKERS = 8
};

struct component {
    const struct hr_codes *dc;
    const struct hr_ac_codes *ac;
    int32_t level;
    bool keeps_ac;
};

/* A unit is what JPEG calls an MCU: the blocks of every component for one patch of pixels. */
struct entropy {
    struct jpeg_entropy_decoder interface;
    struct component components[MAX_COMPS_IN_SCAN];
    JDIMENSION column, first_column, end_column; /* Of units. */
    unsigned units_to_restart, restarts;

    const uint8_t *input, *input_end;
    bool at_marker;
    size_t staged_bytes;
    struct hr_bit_reader reader;
    uint8_t stage[STAGE_BYTES + UNIT_REACH_BYTES]; /* The input, less the zero after each 0xff. */
};

static void give_up(j_decompress_ptr info)
{
    ERREXIT(info, JERR_NOTIMPL);
}

static void stage_more(struct entropy *entropy)
{
    size_t done_bytes = entropy->reader.position_bits / 8;
    size_t size = entropy->staged_bytes - done_bytes;
    memmove(entropy->stage, entropy->stage + done_bytes, size);
    entropy->reader.position_bits %= 8;
    while (size < STAGE_BYTES && !entropy->at_marker) {
        const uint8_t *input = entropy->input;
        size_t left = (size_t)(entropy->input_end - input);
        entropy->at_marker = left < 2 || (input[0] == 0xff && input[1]);
        if (entropy->at_marker)
            break;
        if (input[0] == 0xff) {
            entropy->stage[size++] = 0xff;
            entropy->input += 2;
            continue;
        }
        size_t run = hr_min(left, STAGE_BYTES - size);
        const uint8_t *stop = memchr(input, 0xff, run);
        run = stop ? (size_t)(stop - input) : run;
        memcpy(entropy->stage + size, input, run);
        size += run;
        entropy->input += run;
    }
    entropy->staged_bytes = size;
}

static void restart(j_decompress_ptr info, struct entropy *entropy)
{
    if (!entropy->at_marker || entropy->input_end - entropy->input < 2 ||
        entropy->input[1] != JPEG_RST0 + entropy->restarts++ % RESTART_MARKERS)
        give_up(info);
    entropy->input += 2;
    entropy->at_marker = false;
    entropy->staged_bytes = entropy->reader.position_bits = 0;
    entropy->units_to_restart = info->restart_interval;
    for (size_t i = 0; i < MAX_COMPS_IN_SCAN; i++)
        entropy->components[i].level = 0;
}

/* blocks is NULL in the rows that libjpeg skips. */
static boolean decode_unit(j_decompress_ptr info, JBLOCKROW *blocks)
{
    struct entropy *entropy = (struct entropy *)info->entropy;
    if (info->restart_interval && !entropy->units_to_restart)
        restart(info, entropy);
    entropy->units_to_restart--;
    if (!entropy->at_marker &&
        entropy->reader.position_bits / 8 + UNIT_REACH_BYTES > entropy->staged_bytes)
        stage_more(entropy);

    bool keeps =
        blocks && entropy->column >= entropy->first_column && entropy->column < entropy->end_column;
    for (int i = 0; i < info->blocks_in_MCU; i++) {
        struct component *component = &entropy->components[info->MCU_membership[i]];
        if (!hr_read_block(&entropy->reader, component->dc, component->ac, &component->level,
                           keeps && component->keeps_ac ? *blocks[i] : NULL) ||
            component->level != (JCOEF)component->level)
            give_up(info);
        if (keeps)
            (*blocks[i])[0] = (JCOEF)component->level;
    }
    if (entropy->reader.position_bits > 8 * entropy->staged_bytes)
        give_up(info);
    if (++entropy->column == info->MCUs_per_row)
        entropy->column = 0;
    return TRUE;
}

static void *take(j_decompress_ptr info, size_t size)
{
    return info->mem->alloc_large((j_common_ptr)info, JPOOL_IMAGE, size);
}

static void make_components(j_decompress_ptr info, struct component *components)
{
    struct hr_codes *dc[NUM_HUFF_TBLS] = {0};
    struct hr_ac_codes *ac[NUM_HUFF_TBLS] = {0};
    for (int i = 0; i < info->comps_in_scan; i++) {
        const jpeg_component_info *given = info->cur_comp_info[i];
        const JHUFF_TBL *table = info->dc_huff_tbl_ptrs[given->dc_tbl_no];
        if (!dc[given->dc_tbl_no])
            hr_codes_init(dc[given->dc_tbl_no] = take(info, sizeof **dc), table->bits,
                          table->huffval);
        table = info->ac_huff_tbl_ptrs[given->ac_tbl_no];
        if (!ac[given->ac_tbl_no])
            hr_ac_codes_init(ac[given->ac_tbl_no] = take(info, sizeof **ac), table->bits,
                             table->huffval);
        components[i] = (struct component){dc[given->dc_tbl_no], ac[given->ac_tbl_no],
                                           .keeps_ac = given->component_needed};
    }
}

static bool is_one_sequential_scan(j_decompress_ptr info)
{
    /* A lossless image has another Ss, and libjpeg only warns if a sequential one has. */
    return !info->arith_code && !jpeg_has_multiple_scans(info) && info->Ss == 0 &&
           info->Se == DCTSIZE2 - 1 && !info->unread_marker;
}

/*
 * An upgrade replaces the shared library without a rebuild, and libjpeg-turbo has no call that
 * gives its version. But its table of messages does: 2.1.5 is the only release that is both dated
 * 2023 and without the messages that came with lossless JPEG in 3.0.
 */
bool hr_jpeg_is_tested_release(const struct jpeg_error_mgr *errors)
{
    return errors->last_jpeg_message == JMSG_LASTMSGCODE - 1 &&
           strstr(errors->jpeg_message_table[JMSG_COPYRIGHT], "-2023 The libjpeg-turbo Project");
}

bool hr_jpeg_replace_entropy(j_decompress_ptr info, JDIMENSION left, enum hr_cpu_level level)
{
    if (level < HR_CPU_AVX2 || !hr_jpeg_is_tested_release(info->err) ||
        !is_one_sequential_scan(info))
        return false;
    JDIMENSION unit_width = DCTSIZE * info->scale_num / info->scale_denom *
                            (info->num_components > 1 ? (JDIMENSION)info->max_h_samp_factor : 1);
    struct entropy *entropy = take(info, sizeof *entropy);
    *entropy = (struct entropy){
        .interface = {.decode_mcu = decode_unit},
        .first_column = left / unit_width,
        .end_column = (JDIMENSION)hr_divide_up(left + info->output_width, unit_width),
        .units_to_restart = info->restart_interval,
        .input = info->src->next_input_byte,
        .input_end = info->src->next_input_byte + info->src->bytes_in_buffer,
        .reader = {entropy->stage},
    };
    make_components(info, entropy->components);
    info->entropy = &entropy->interface;
    return true;
}

#else

bool hr_jpeg_is_tested_release(const struct jpeg_error_mgr *errors)
{
    (void)errors;
    return false;
}

bool hr_jpeg_replace_entropy(j_decompress_ptr info, JDIMENSION left, enum hr_cpu_level level)
{
    (void)info, (void)left, (void)level;
    return false;
}

#endif
