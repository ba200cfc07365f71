/* The inside of a scanner. scanner.c sets it up and answers for it; scanner_steps.c runs it. */
#ifndef HR_IO_SCAN_SCANNER_STATE_H
#define HR_IO_SCAN_SCANNER_STATE_H

#include "io/format/choice.h"
#include "io/format/tar/keys.h"
#include "io/format/tar/links.h"
#include "io/input/sidecar.h"
#include "io/scan/scanner.h"

enum phase {
    DETECTING,
    TRANSPOSING, /* A whole array in Fortran order. */
    TAKING,
    SKIPPING,  /* The rest of a bad place, up to resume_offset. */
    SEARCHING, /* For the end of a stretch of broken framing. */
    ENDED
};

struct hr_scanner {
    uint64_t record_size_limit;
    enum hr_cpu_level level;
    struct hr_format_options options;
    struct hr_expectation expected;

    enum phase phase;
    struct hr_format_choice choice;
    uint64_t place; /* The number of the next. */
    uint64_t first_place;
    uint64_t resume_offset;
    bool in_oversized; /* The place that is being skipped was never looked at. */
    struct hr_search search;
    uint64_t wanted_bytes; /* The view that the next step needs. */
    struct hr_input input;
    struct hr_sidecar sidecar;

    bool has_sought; /* So an index vouches for the order of a tar archive. */
    struct hr_tar_keys keys;
    struct hr_tar_links links;
};

/* HR_LIMIT if the array in Fortran order that was detected could never be held. */
HR_MUST_CHECK enum hr_status hr_scanner_admit_fortran(const struct hr_scanner *scanner,
                                                      struct hr_error *error);

/* Put it in C order. The view must hold it all. It fails as hr_memory_take() does. */
HR_MUST_CHECK enum hr_status hr_scanner_transpose(struct hr_scanner *scanner, enum hr_need need);

static inline void hr_scanner_leave_archive(struct hr_scanner *scanner)
{
    hr_tar_keys_clear(&scanner->keys);
    hr_tar_links_clear(&scanner->links);
}

#endif
