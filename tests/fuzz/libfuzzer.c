/* Hands libFuzzer the target that $FUZZ_TARGET names. Run it through scripts/fuzz. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;
    if (!target) {
        const char *name = getenv("FUZZ_TARGET");
        for (target = fuzz_targets; name && target->name && strcmp(target->name, name) != 0;)
            target++;
        require(name && target->name);
    }
    target->run((struct hr_bytes){data, size});
    return 0;
}
