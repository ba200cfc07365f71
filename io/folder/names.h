/* What the names in a tree of files say. */
#ifndef HR_IO_FOLDER_NAMES_H
#define HR_IO_FOLDER_NAMES_H

#include <stdbool.h>

enum hr_file_kind { HR_FILE_IMAGE, HR_FILE_AUDIO, HR_FILE_VIDEO, HR_FILE_OTHER };

/* By its ending, in any case. Images are what torchvision takes for them. */
enum hr_file_kind hr_file_kind_of(const char *name);

/* Whether a file of this name is no record. A folder named "license" may well be a class. */
bool hr_is_notice(const char *name);

/* Whether a file is named as shards of many records are. */
bool hr_is_named_as_shard(const char *name);

#endif
