#include "io/names.h"

#include <fnmatch.h>

#include "base/error.h"
#include "base/numbers.h"

static const char *const companions[] = {
    ".*", "*.crc", "*.idx", "*.index", "*.tfindex", "*.hridx",
    /* The rest of an index_dir */
    "????????????????.manifest", "????????????????.disagreed",
    /* Hadoop and Spark */
    "_SUCCESS", "_SUCCESS.*", "_temporary", "_metadata", "_common_metadata", "_started_*",
    "_committed_*", "*$folder$",
    /* TensorFlow Datasets */
    "dataset_info.json", "features.json", "metadata.json", "*.labels.txt",
    /* People and their systems */
    "README", "README.*", "LICENSE", "LICENSE.*", "lost+found", "__MACOSX", "__pycache__"};

bool hr_is_companion(const char *name)
{
    for (size_t i = 0; i < HR_COUNT_OF(companions); i++) {
        if (fnmatch(companions[i], name, 0) == 0)
            return true;
    }
    return false;
}

enum hr_status hr_fail_no_match(const char *name, bool has_wildcard, bool left_some_out,
                                struct hr_error *error)
{
    hr_error_set(error, HR_NOT_FOUND, has_wildcard ? "no file matches" : "the folder has no files");
    if (left_some_out)
        hr_error_append(error, ", apart from hidden, marker, index or metadata files, which are "
                               "read only when named exactly");
    hr_error_locate(error, name, -1, -1);
    return HR_NOT_FOUND;
}
