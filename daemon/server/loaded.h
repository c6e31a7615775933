/* A loaded pipeline, with the files that it was made from. Immutable, and shared by count. */
#ifndef KILN_SERVER_LOADED_H
#define KILN_SERVER_LOADED_H

#include "compiler/kiln.h"
#include "daemon/watch/stamp.h"
#include "runtime/base/arena.h"

enum { DIGEST_BYTES = 32 };

struct loaded_file {
    const char *path; /* as kiln_load asked for it */
    const void *data;
    size_t size;
    bool from_client;
    struct file_stamp stamp; /* of an operator's file, from before it was read */
};

struct loaded {
    struct kiln_pipeline *pipeline;
    const char *name;   /* in the registry, or NULL for a client's spec */
    const char *spec;   /* as given to kiln_load: a path, or a ready-made pipeline's name */
    const char *text;   /* likewise, or NULL */
    const char *notice; /* why an older version stands in, or NULL */
    const struct loaded_file *files;
    int file_count;
    uint8_t digest[DIGEST_BYTES]; /* of all of these and the settings */
};

struct load_request {
    const char *spec; /* a name, or the path of a client's spec */
    const char *text; /* NULL, or the client's spec itself */
    const struct kiln_setting *settings;
    int setting_count;
    /* Reads a path that a setting or a client's spec names. NULL trusts them as the operator's. */
    kiln_read_fn *read_client_file;
    void *context;
    /* For streams; the rest may stay zero. */
    const struct loaded *earlier; /* NULL, or a load whose operator's files are used again */
    bool no_stand_in;             /* fail rather than use the last good version */
    struct file_list *touched;    /* NULL, or receives the operator's files, even on failure */
};

struct loaded *loaded_retain(struct loaded *loaded);
void loaded_release(struct loaded *loaded); /* takes NULL */

#endif
