/* Bad input is a value: a function that fails fills an error and returns false or NULL. */
#ifndef KILN_BASE_ERROR_H
#define KILN_BASE_ERROR_H

#include "runtime/kiln_types.h"

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

void error_set(struct kiln_error *err, enum kiln_code code, const char *format, ...) PRINTF_LIKE(3);

/* Appends ": " and the text of errno, and derives the code from errno. */
void error_set_errno(struct kiln_error *err, const char *format, ...) PRINTF_LIKE(2);

/* Puts context, such as a file's name, and ": " before the message. */
void error_prefix(struct kiln_error *err, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_false(void) {
    return false;
}

/* Macros, so that compilers and analysers see that the result is false. */
#define fail(...) (error_set(__VA_ARGS__), error_false())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), error_false())
#define fail_in(...) (error_prefix(__VA_ARGS__), error_false())
#define fail_memory(err) fail(err, KILN_E_SYSTEM, "out of memory")

#endif
