#include <headrace.h>

const char *hr_version(void)
{
    return PACKAGE_VERSION;
}
