/* From a shard's batches, in order, to the outline's groups. */
#ifndef HR_IO_ARROW_GROUPS_H
#define HR_IO_ARROW_GROUPS_H

#include "io/arrow/message.h"
#include "io/arrow/schema.h"

/* Zeroed and given the first three, it is ready. */
struct hr_arrow_groups {
    const struct hr_table_call *call;
    struct hr_outline_draft *draft;
    struct hr_arrow_schema schema;

    struct hr_buffer *detail; /* The next group's, with the pieces that are in force. */
    uint32_t piece_count;
    uint32_t dictionary_count;
    struct hr_fetch fetch;
};

/* Note a dictionary batch, or add a record batch as a group. */
enum hr_poll hr_arrow_groups_add(struct hr_arrow_groups *groups,
                                 const struct hr_arrow_message *message);

/* It also releases the schema. */
void hr_arrow_groups_close(struct hr_arrow_groups *groups);

#endif
