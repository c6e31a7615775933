/* The frames of an input file: one picture, or a Y4M, MJPEG or raw stream. */
#ifndef KILN_CLI_SOURCE_H
#define KILN_CLI_SOURCE_H

#include "daemon/cli/cli.h"
#include "runtime/codecs/picture.h"
#include "runtime/framing/framing.h"

struct source {
    struct kiln_frame frame; /* the current one */
    struct picture picture;  /* its metadata; empty for Y4M and raw */
    struct stream_frame framed;
    bool is_stream, ended;

    const struct options *options;
    const char *name;
    int fd;
    struct buffer ahead; /* read to tell the kind of file, and not yet used */
    size_t ahead_used;
    struct stream_parser *parser;
};

/* The files for all of a pipeline's inputs. */
struct sources {
    struct source items[KILN_MAX_PORTS];
    struct kiln_frame frames[KILN_MAX_PORTS];
    struct kiln_shape shapes[KILN_MAX_PORTS];
    int count;
};

/* Opens the arguments that follow the pipeline, which has `input_count` inputs. `sources` starts
 * zeroed, and whatever the result, sources_close follows. */
bool sources_open(struct sources *sources, const struct options *options, int input_count,
                  struct kiln_error *err);

/* Moves all streams on together. */
bool sources_next(struct sources *sources, bool *ended, struct kiln_error *err);
void sources_close(struct sources *sources);

/* For the current frames. It points into `sources`. */
struct kiln_binding sources_binding(const struct sources *sources, bool with_profile);

#endif
