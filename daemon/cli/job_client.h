/* What the commands on jobs share. A job is the daemon's JSON object for it. */
#ifndef KILN_CLI_JOB_CLIENT_H
#define KILN_CLI_JOB_CLIENT_H

#include <jansson.h>
#include <stdio.h>

#include "daemon/cli/cli.h"

/* Sends a control command, and returns its reply or NULL. Takes the reference to `body`. */
json_t *job_call(const struct options *options, const char *command, json_t *body,
                 struct kiln_error *err);

/* A field, or "" or 0 if it has none. */
const char *job_text(const json_t *job, const char *field);
long long job_count(const json_t *job, const char *field);

void job_print_json(const json_t *value);
void job_print_heading(void);
void job_print_row(const json_t *job);

/* Writes text with its control characters escaped: file names can hold any. */
void print_escaped(FILE *to, const char *text);

/* Prints a line for each file that failed, up to `most` of them. */
bool job_print_failures(const struct options *options, const char *id, long long most, FILE *to,
                        struct kiln_error *err);

/* "1:05:09" or "5:09", or "?" while the job cannot tell. */
struct time_left {
    char text[32];
};

struct time_left job_time_left(const json_t *job);

/* Honours --wait and --json. With --wait it fails unless every file was done. Takes the reference.
 */
bool job_finish_command(const struct options *options, json_t *job, struct kiln_error *err);

#endif
