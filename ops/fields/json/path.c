#include "ops/fields/json/path.h"

#include <string.h>

static bool starts_path(struct hr_bytes name, struct hr_bytes path)
{
    return name.data && name.size <= path.size &&
           (name.size == path.size || path.data[name.size] == '.') &&
           memcmp(name.data, path.data, name.size) == 0;
}

bool hr_json_find_member(struct hr_json *json, struct hr_bytes path, struct hr_json_value *member)
{
    bool is_found = false;
    size_t longest = 0;
    struct hr_json_string name;
    for (size_t i = 0; hr_json_next_member(json, i, &name); i++) {
        uint8_t room[HR_JSON_KEY_BYTES_MAX];
        if (name.size >= longest && starts_path(hr_json_name(&name, room), path)) {
            *member = (struct hr_json_value){*json, hr_json_path_after(path, name.size)};
            longest = name.size;
            is_found = true;
        }
        hr_json_skip(json);
    }
    return is_found;
}

bool hr_json_follow(struct hr_json_value *value)
{
    while (value->path.data && *value->json.at == '{') {
        struct hr_json object = value->json;
        if (!hr_json_find_member(&object, value->path, value))
            return false;
    }
    return value->path.data ? *value->json.at == '[' : *value->json.at != 'n';
}
