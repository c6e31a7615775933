/* What the two halves of `kiln stream` share. */
#ifndef KILN_CLI_STREAM_H
#define KILN_CLI_STREAM_H

#include "daemon/cli/cli.h"
#include "daemon/filter/filter.h"

/* Runs frames in this process, and loads the pipeline again when one of its files is saved. */
struct processor *watching_processor(const struct options *options, struct kiln_error *err);

/* Tells the user that a save was taken up, or why not. */
void report_reload(void *context, const struct kiln_error *problem);

#endif
