/* The one table behind the C API, the flags, job files, Python keywords and the reference. */
#ifndef HR_ENGINE_OPTIONS_TABLE_H
#define HR_ENGINE_OPTIONS_TABLE_H

#include <headrace.h>

enum hr_option_kind {
    HR_OPTION_FLAG,  /* bool */
    HR_OPTION_COUNT, /* uint64_t, from min to max */
    HR_OPTION_COUNT_OR_AUTO,
    HR_OPTION_SIZE,   /* A count of bytes, with an optional unit */
    HR_OPTION_AMOUNT, /* struct hr_amount; max bounds the records */
    HR_OPTION_SEED,   /* uint64_t, which may be written as a negative number */
    HR_OPTION_RATIO,  /* double, in [0, 1) */
    HR_OPTION_CHOICE, /* An enum */
    HR_OPTION_WORD,   /* char *, one of the choices */
    HR_OPTION_TEXT,   /* char * */
    HR_OPTION_LIST    /* struct hr_text_list */
};

struct hr_option {
    struct hr_option_info info;
    enum hr_option_kind kind;
    size_t offset; /* In struct hr_options. */
    uint64_t min;
    uint64_t max;
    enum hr_status (*check)(const char *text, struct hr_error *error); /* May be NULL. */
};

/* NULL past the last row. */
const struct hr_option *hr_option_at(size_t index);

#endif
