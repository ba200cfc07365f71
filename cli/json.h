/* JSON on standard output. Whatever the data holds, the text is valid. */
#ifndef HR_CLI_JSON_H
#define HR_CLI_JSON_H

#include <headrace.h>

/* An object or an array that is being printed; it knows where commas go. */
struct json_group {
    char closer;
    bool has_items;
};

struct json_group json_open_object(void);
struct json_group json_open_array(void);
void json_close(const struct json_group *group);

/* Each of these starts a member of the group. Print its value next. */
void json_item(struct json_group *array);
void json_key(struct json_group *object, const char *name);
void json_key_bytes(struct json_group *object, struct hr_bytes name);

/* Whole members of an object. A NULL string is null. */
void json_put_number(struct json_group *object, const char *name, uint64_t value);
void json_put_real(struct json_group *object, const char *name, double value);
void json_put_bool(struct json_group *object, const char *name, bool value);
void json_put_string(struct json_group *object, const char *name, const char *value);

/* A string. Bytes that are not UTF-8 become U+FFFD. */
void json_text(struct hr_bytes text);

/* Base64, bare and as a string. */
void print_base64(struct hr_bytes bytes);
void json_base64(struct hr_bytes bytes);

/* Nested arrays, with bytes in base64. */
void json_tensor(const struct hr_tensor *tensor);
void json_column(const struct hr_column *column);

#endif
