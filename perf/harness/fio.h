/* What people bring from fio's job files. */
#ifndef HR_PERF_HARNESS_FIO_H
#define HR_PERF_HARNESS_FIO_H

/* Turn fio's name for an option, and its value, into ours. Returns NULL, or a complaint. */
const char *fio_translate(const char **name, const char **value);

/* For one of fio's keys that has no meaning here, what to do instead; else NULL. */
const char *fio_advice(const char *name);

#endif
