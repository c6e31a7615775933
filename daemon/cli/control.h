/* Asking a daemon with a control command, and reading its JSON reply. */
#ifndef KILN_CLI_CONTROL_H
#define KILN_CLI_CONTROL_H

#include <jansson.h>
#include <stdio.h>

#include "daemon/cli/cli.h"

/* Returns the reply, or NULL. Takes the reference to `body`. */
json_t *control_call(const struct options *options, const char *command, json_t *body,
                     struct kiln_error *err);

/* A field of a reply or of an object in it, or "" or 0 if it has none. */
const char *reply_text(const json_t *reply, const char *field);
long long reply_count(const json_t *reply, const char *field);
double reply_number(const json_t *reply, const char *field);

void reply_print_json(const json_t *value);

/* Writes text with its control characters escaped: file names can hold any. */
void print_escaped(FILE *to, const char *text);

#endif
