/* An output file, which appears whole or not at all. */
#ifndef KILN_CLI_SINK_H
#define KILN_CLI_SINK_H

#include <limits.h>

#include "daemon/cli/source.h"

struct sink {
    const char *path; /* NULL for an output that is not wanted */
    bool is_stream;   /* it holds any number of frames */
    enum framing framing;
    int fd;
    char target[PATH_MAX];         /* the path, past any symbolic links */
    char temporary[PATH_MAX + 64]; /* "" for a pipe or a device, which is written directly */
    struct kiln_shape shape;       /* of the last frame written */
    struct buffer bytes;
};

/* The extension chooses the kind of file. Whatever the result, sink_close follows. */
bool sink_open(struct sink *sink, const char *path, struct kiln_error *err);

/* The format to ask for before the output's own is known; zero for that one. */
struct kiln_format sink_preferred_format(const struct sink *sink, struct kiln_format input);

/* The format to ask for when the file cannot hold the output's own; zero if none would help. */
struct kiln_format sink_fallback_format(const struct sink *sink, struct kiln_format output);

bool sink_holds(const struct sink *sink, const struct kiln_shape *shape, struct kiln_error *err);

/* `source` is the first input, whose metadata the file inherits. */
bool sink_write(struct sink *sink, const struct kiln_frame *frame, const struct kiln_output *output,
                const struct source *source, struct kiln_error *err);

/* Finish every sink before committing any: a full disk may only show when a file is closed. */
bool sink_finish(struct sink *sink, struct kiln_error *err);
bool sink_commit(struct sink *sink, struct kiln_error *err);

/* Removes the file unless it was committed. */
void sink_close(struct sink *sink);

#endif
