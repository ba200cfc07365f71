#include "ops/spec/spec.h"

#include "base/error.h"
#include "base/text.h"

void hr_blame_feature(struct hr_error *error, const struct hr_spec *spec)
{
    if (!error)
        return;
    char key[256];
    hr_escape(key, sizeof key, spec->key.data, spec->key.size);
    hr_error_set(error, HR_MISMATCH, "feature \"%s\" ", key);
}
