/* The fields of __source__, __shard__ and __record__, which no record stores. */
#include "ops/build/build.h"

/* A batch may outlive the list of shards, so it has its own copies of their paths. */
static bool keep_path(struct build *build, const char *path)
{
    if (path == build->original_path)
        return true;
    void *copy;
    size_t size = strlen(path);
    build->halt = hr_arena_take(&build->built->strings, size, &copy, build->error);
    if (build->halt != HR_OK)
        return false;
    build->original_path = path;
    build->kept_path = (struct hr_bytes){memcpy(copy, path, size), size};
    return true;
}

bool hr_get_origin_field(struct build *build, const struct hr_spec *spec, size_t row,
                         struct hr_field *field)
{
    const struct hr_build_hooks *hooks = build->hooks;
    struct hr_origin origin = hooks && hooks->origin_of
                                  ? hooks->origin_of(hooks->context, row)
                                  : (struct hr_origin){.record = row, .path = ""};
    if (spec->kind == HR_KIND_BYTES) {
        if (!keep_path(build, origin.path))
            return false;
        *field = (struct hr_field){
            .form = HR_FIELD_RUN, .kind = HR_KIND_BYTES, .bytes = build->kept_path};
        return true;
    }
    uint64_t number = spec->origin == HR_ORIGIN_SOURCE  ? origin.source
                      : spec->origin == HR_ORIGIN_SHARD ? origin.shard
                                                        : origin.record;
    *field = (struct hr_field){
        .form = HR_FIELD_NUMBER, .kind = HR_KIND_INT64, .integer = (int64_t)number};
    return true;
}
