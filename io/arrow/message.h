/*
 * Arrow's IPC messages. Each is a prefix, metadata and a body. The metadata of a batch has a node
 * for each array, in the order of a walk down the schema, and says where their buffers lie.
 */
#ifndef HR_IO_ARROW_MESSAGE_H
#define HR_IO_ARROW_MESSAGE_H

#include "base/numbers.h"
#include "io/arrow/flatbuffer.h"
#include "io/table/fetch.h"

#define HR_ARROW_MAGIC "ARROW1"

/* It comes before the size of a message's metadata, except from writers older than Arrow 0.15. */
#define HR_ARROW_CONTINUATION UINT32_MAX

/* Values of MetadataVersion. */
enum { HR_ARROW_V4 = 3, HR_ARROW_V5 = 4 };

enum hr_arrow_message_kind {
    HR_ARROW_SCHEMA = 1,
    HR_ARROW_DICTIONARY_BATCH,
    HR_ARROW_RECORD_BATCH
};

/* It points into the metadata. */
struct hr_arrow_batch {
    uint64_t rows;
    uint64_t body_offset; /* In the shard, which holds all of the body. */
    uint64_t body_bytes;
    struct hr_fb_vector nodes;
    struct hr_fb_vector buffers;
    struct hr_fb_vector variadic_counts; /* For each array of views, its buffers of strings. */
    bool is_compressed;
    enum hr_block_codec codec;
};

/* header points to metadata, so it must not be copied. */
struct hr_arrow_message {
    struct hr_flatbuffer metadata;
    struct hr_fb_table header;
    enum hr_arrow_message_kind kind;
    int64_t version;
    struct hr_arrow_batch batch; /* Of a schema, only the body is set. */
    int64_t dictionary_id;
    bool is_delta;
};

/* These two are as they are stored, and have not been checked. */
struct hr_arrow_node {
    uint64_t length;
    uint64_t null_count;
};

struct hr_arrow_extent {
    uint64_t offset;
    uint64_t size;
};

/* Whether the metadata, of which this may be only the start, is that of a schema. */
bool hr_arrow_starts_schema(struct hr_bytes metadata);

enum hr_poll hr_arrow_check_version(const struct hr_table_call *call, int64_t version);

enum hr_poll hr_arrow_message_parse(const struct hr_table_call *call, struct hr_bytes metadata,
                                    uint64_t body_offset, struct hr_arrow_message *message);

/* The buffers of strings that the first so many arrays of views have. UINT64_MAX if unknown. */
uint64_t hr_arrow_variadic_total(const struct hr_arrow_batch *batch, uint64_t views);

static inline struct hr_arrow_node hr_arrow_node_at(const struct hr_arrow_batch *batch,
                                                    uint64_t index)
{
    struct hr_arrow_node node;
    memcpy(&node, batch->nodes.data + index * sizeof node, sizeof node);
    return node;
}

static inline uint64_t hr_arrow_variadic_count(const struct hr_arrow_batch *batch, uint64_t index)
{
    return hr_load64(batch->variadic_counts.data + index * sizeof(uint64_t));
}

/* Where a buffer lies in the body. */
static inline struct hr_arrow_extent hr_arrow_extent_at(const struct hr_arrow_batch *batch,
                                                        uint64_t index)
{
    struct hr_arrow_extent extent;
    memcpy(&extent, batch->buffers.data + index * sizeof extent, sizeof extent);
    return extent;
}

#endif
