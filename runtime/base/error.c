#include "runtime/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct kiln_error *err, const char *cause) {
    size_t used = strlen(err->text);
    size_t room = sizeof err->text - used;
    if (room > 3)
        snprintf(err->text + used, room, ": %.*s", (int)(room - 3), cause);
}

void error_set(struct kiln_error *err, enum kiln_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    err->code = code;
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
}

void error_set_errno(struct kiln_error *err, const char *format, ...) {
    int cause = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    char buffer[128];
    append_cause(err, strerror_r(cause, buffer, sizeof buffer));
    if (cause == ENOENT)
        err->code = KILN_E_NOT_FOUND;
    else if (cause == EACCES || cause == EPERM)
        err->code = KILN_E_DENIED;
    else
        err->code = KILN_E_SYSTEM;
}

void error_prefix(struct kiln_error *err, const char *format, ...) {
    struct kiln_error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    append_cause(err, cause.text);
}
