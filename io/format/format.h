/*
 * How records lie in a shard's bytes, after decompression. A format is one file or folder, and one
 * row in the table in format.c. All that it knows of a shard is a framing, which the index keeps,
 * so any place can be read once its offset is known.
 *
 * A place is a numbered slot in a shard: a record, or a run of damage that stands for one. Bytes
 * that belong to no place are a gap: a file's header, blank lines, the end of an archive.
 */
#ifndef HR_IO_FORMAT_FORMAT_H
#define HR_IO_FORMAT_FORMAT_H

#include <headrace.h>
#include <string.h>

#include "base/cpu.h"
#include "base/error.h"
#include "base/record.h"
#include "base/text.h"
#include "io/format/csv/dialect.h"
#include "io/format/json.h"
#include "io/input/head.h"

#define HR_UNKNOWN_END UINT64_MAX

/* What the user says of a source's formats. Zeros are the defaults. */
struct hr_format_options {
    enum hr_type token_type; /* HR_BOOL if it is not stated. */
    uint64_t sequence_length;
    bool overlap;
    bool splits_at_token;
    uint64_t split_at_token;
    bool keeps_blank_lines;
    uint64_t assumed_length; /* Stands in for sequence_length where nothing else cuts tokens. */
    struct hr_csv_options csv;
};

/* How tokens are cut into records. */
enum hr_cut {
    HR_CUT_NONE,
    HR_CUT_ROWS,
    HR_CUT_ASSUMED_ROWS,
    HR_CUT_FIRST_AXIS,
    HR_CUT_DOCUMENT_END,
    HR_CUT_LISTED /* By the lengths in a sidecar. */
};

/* How a token file differs from the usual. They are bits. */
enum hr_token_layout {
    HR_LAYOUT_BIG_ENDIAN = 1,
    HR_LAYOUT_FORTRAN = 2, /* Offsets are those of the array in C order, so it cannot seek. */
    HR_LAYOUT_FAIRSEQ = 4  /* The sidecar has no count of documents before its lengths. */
};

/* What a format makes of a shard's start and of the options. The index stores it as it is. */
struct hr_framing {
    uint64_t start_offset;
    union {
        uint64_t end_offset;          /* Of tokens, where a header states it. */
        uint64_t expected_extensions; /* Of tar samples; 0 after a scan. See spot_check.h. */
        uint64_t header_digest;       /* Of CSV; 0 if it has no header. */
    };
    union {
        uint64_t row_bytes; /* From the start of one row to that of the next. */
        uint64_t split_at_token;
        uint64_t listed_count;
        uint64_t linked_count; /* Tar samples that have links, once a scan has ended. */
        struct hr_csv_dialect csv;
    };
    uint32_t overhang_bytes; /* How far a record reaches into the next place. */
    uint8_t cut;
    uint8_t token_type;
    union {
        uint8_t keeps_blank_lines;
        uint8_t has_tangled_links; /* A tar link is broken, or its target's name is not unique. */
    };
    uint8_t layout;
};

/* The kind of the records that a framing of tokens gives. */
static inline unsigned hr_framing_record_kind(const struct hr_framing *framing)
{
    return HR_RECORD_TOKENS + framing->token_type +
           (framing->layout & HR_LAYOUT_BIG_ENDIAN ? HR_RECORD_BIG_ENDIAN : 0);
}

/* The tokens of an undamaged shard that fill no row of sequence_length; 0 for any other cut. */
uint64_t hr_framing_tokens_left_over(const struct hr_framing *framing, uint64_t decoded_bytes);

/* What the header of a shard's sidecar says. It starts zeroed. */
struct hr_sidecar_summary {
    const struct hr_format *format; /* NULL if the file is another tool's, with the same ending. */
    const char *problem;            /* NULL if it is sound. */
    struct hr_framing framing;
    unsigned stage; /* The format's own, between calls. */
};

/* The start of a shard. */
struct hr_head {
    struct hr_bytes bytes;
    const char *path;
    uint64_t size_bytes;    /* Of the whole shard; HR_UNKNOWN_END if it is compressed. */
    enum hr_json_file json; /* Telling that can take more bytes than these. */
    const struct hr_sidecar_summary *sidecar; /* NULL unless a format has claimed it. */
    const struct hr_format_options *options;

    /* All the bytes that are at hand. What is made of them must not depend on how many they are. */
    struct hr_bytes start;
    bool is_whole; /* They are all of the shard. */
};

/* Bytes of a shard. HR_RECORD_SLACK_BYTES more may be loaded after them. */
struct hr_view {
    const uint8_t *data;
    size_t size;
    uint64_t offset;
    bool ends;       /* Nothing follows them in the shard. */
    bool is_bounded; /* The index says that a place starts after them, less any overhang. */
    const struct hr_framing *framing;
    struct hr_bytes lengths; /* With HR_CUT_LISTED: int32 counts of tokens, from this place on. */
};

static inline void hr_view_advance(struct hr_view *view, uint64_t size)
{
    view->data += size;
    view->size -= size;
    view->offset += size;
}

/* What the start of a view says of the place that begins there. */
struct hr_place {
    uint64_t extent_bytes; /* With its framing; or the least that must be seen to say more. */
    uint64_t record_bytes; /* 0 until it is known; the least that it can be if it is lost. */
    const char *fault;     /* NULL if nothing is wrong so far. */
    bool lost;             /* Where the next place starts is hidden: search from extent on. */
    bool is_open_ended;    /* There is no telling how much more must be seen. */
    bool is_owed;          /* The shard may not end here, even if no byte of the place is there. */
    bool needs_assembly;   /* It is whole, but only the hook assemble() can make its record. */
    char note[320];        /* Goes after whatever is said to be wrong. */
};

HR_PRINTF(2, 3) void hr_place_note(struct hr_place *place, const char *format, ...);

/* What a search remembers between views. It starts zeroed. */
struct hr_search {
    uint64_t memo;
    uint64_t skip_bytes; /* To pass over from where the view was left, which hold no place. */
};

struct hr_format {
    const char *name;
    const char *title;      /* As a sentence spells it. */
    uint32_t leading_bytes; /* Of a place, before its record. */
    bool has_gaps;
    bool is_text;
    bool holds_tokens;      /* The options that cut tokens into records apply to it. */
    bool holds_samples;     /* A record is a group of named files. */
    bool accepts_any_bytes; /* It needs no header, so a stray file passes for a shard. */

    /* Its records hold only the columns that are wanted, so their bytes must not fix the order. */
    bool has_columns;

    /* Set if it is stored in columns. Of the functions below it then has only detect. */
    const struct hr_table_format *table;
    const char *endings; /* Of a table's names, which speak for it if its mark is damaged. */

    /* Whether the bytes bear its mark. NULL if it has none. */
    bool (*detect)(const uint8_t *head, size_t size);

    /*
     * Fill in a zeroed framing. HR_END asks for a longer head->start, HR_DAMAGED blames the shard,
     * and all else the options. May be NULL.
     */
    enum hr_status (*open)(const struct hr_head *head, struct hr_framing *framing,
                           struct hr_error *error);

    /*
     * Check and yield the whole, good records at the start of the view, and advance it past
     * them and any gaps. Stops at capacity, or before any other place or a record above size_limit.
     */
    uint32_t (*take)(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                     struct hr_record *records, uint32_t capacity);

    /* Say why take() stopped where it did. */
    struct hr_place (*examine)(const struct hr_view *view, uint64_t size_limit);

    /*
     * Advance the view to where a place or a gap starts, and return true. Otherwise leave in it
     * only the bytes that cannot be judged without more.
     */
    bool (*search)(struct hr_view *view, struct hr_search *search);

    /* For formats whose records a view alone cannot give. See hooks.h. Either may be NULL. */
    const struct hr_sidecar_format *sidecar;
    const struct hr_scan_hooks *hooks;
};

extern const struct hr_format hr_format_tfrecord, hr_format_tar, hr_format_jsonl, hr_format_lines,
    hr_format_json, hr_format_csv, hr_format_npy, hr_format_megatron, hr_format_flat,
    hr_format_parquet, hr_format_arrow, hr_format_folder;

static inline bool hr_format_is_lines(const struct hr_format *format)
{
    return format == &hr_format_jsonl || format == &hr_format_lines;
}

/* "a" or "an", to go before its title. */
static inline const char *hr_format_article(const struct hr_format *format)
{
    return strchr("AEIO", *format->title) ? "an" : "a";
}

/* The table's row at index; NULL past the last. */
const struct hr_format *hr_format_at(size_t index);

/* Look a name up. "auto" gives NULL and HR_OK. */
HR_MUST_CHECK enum hr_status hr_format_find(const char *name, const struct hr_format **format,
                                            struct hr_error *error);

/* The format whose mark these first bytes bear; NULL if none. */
const struct hr_format *hr_format_detect(const uint8_t *head, size_t size);

/* The format of tables that a file is named as; NULL if none. */
const struct hr_format *hr_format_of_table_name(const char *path);

/* The format that a shard is tried in when nothing speaks for any. */
const struct hr_format *hr_format_fallback(void);

static inline size_t hr_count_spaces(const uint8_t *text, size_t size)
{
    size_t count = 0;
    while (count < size && hr_is_space(text[count]))
        count++;
    return count;
}

/* What follows any BOM and white space. */
struct hr_bytes hr_first_content(struct hr_bytes head);

bool hr_is_json_line(struct hr_bytes head);

/* Mix into a key the options that move the format's places. format may be NULL. */
uint64_t hr_format_derive(uint64_t key, const struct hr_format *format,
                          const struct hr_format_options *options);

#endif
