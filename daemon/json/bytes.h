/* Bytes in JSON, whose strings hold only UTF-8. A function that makes a value returns NULL when
 * memory runs out. */
#ifndef KILN_JSON_BYTES_H
#define KILN_JSON_BYTES_H

#include <jansson.h>

#include "runtime/base/arena.h"
#include "runtime/base/buffer.h"

/* A JSON string of any bytes: those that are not UTF-8 become U+FFFD. NULL gives null. */
json_t *json_text(const char *text);

/* A file's name, exactly: a string if it is UTF-8, else an array of its bytes. NULL gives null. */
json_t *json_path(const char *path);

/* Takes either form, and returns NULL for anything else. */
const char *json_path_value(struct arena *arena, const json_t *value);

/* A file's contents, as a base64 string. */
json_t *json_base64(const void *data, size_t size);
bool json_base64_value(const json_t *value, struct buffer *out);

/* Appends the value as compact text. NULL fails the buffer. */
void json_append(struct buffer *out, const json_t *value);

#endif
