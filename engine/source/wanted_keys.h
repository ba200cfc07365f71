/* Which columns are read of a source's tables. */
#ifndef HR_ENGINE_SOURCE_WANTED_KEYS_H
#define HR_ENGINE_SOURCE_WANTED_KEYS_H

#include "engine/source/source.h"
#include "io/table/catalog.h"

/* A catalog that wants the keys of its features, its map and its filter. NULL without memory. */
struct hr_catalog *hr_source_make_catalog(const struct hr_source *source);

#endif
