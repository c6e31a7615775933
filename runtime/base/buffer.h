/* Bytes or text that grow. A zeroed buffer is empty. */
#ifndef KILN_BASE_BUFFER_H
#define KILN_BASE_BUFFER_H

#include "runtime/base/error.h"

struct buffer {
    char *data; /* from malloc; a NUL follows the contents once anything was appended */
    size_t size, capacity;
    bool failed; /* an allocation failed and later appends were dropped: check once, at the end */
};

/* Makes room for `extra` more bytes after `size`. */
bool buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_free(struct buffer *buffer);

/* Ends a reading that gave `ok`, which it returns: the caller gets the contents to free, or none.
 */
bool buffer_hand_over(struct buffer *buffer, bool ok, void **data, size_t *size);

#endif
