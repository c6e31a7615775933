/* Whole files in and out. */
#ifndef KILN_BASE_FILE_H
#define KILN_BASE_FILE_H

#include <sys/types.h>

#include "runtime/base/buffer.h"

/* A file's contents, and its name for messages. Readers of formats take this, never a path. */
struct file_view {
    const char *name;
    const void *data;
    size_t size;
};

/* Append all that the file holds to `out`, and refuse more than `limit` bytes. */
bool file_read(const char *path, size_t limit, struct buffer *out, struct kiln_error *err);
bool file_read_fd(int fd, const char *name, size_t limit, struct buffer *out,
                  struct kiln_error *err);

bool file_write_fd(int fd, const char *name, const void *data, size_t size, struct kiln_error *err);

/* Writes beside `path` and renames, so that the file appears whole or not at all. */
bool file_replace(const char *path, const void *data, size_t size, mode_t mode,
                  struct kiln_error *err);

/* Creates the folder and its missing parents. */
bool folder_create(const char *path, mode_t mode, struct kiln_error *err);

/* Whether a pipeline is given by a spec's path, and not by name. */
bool is_spec_path(const char *pipeline);

enum user_folder { USER_CACHE, USER_STATE };

/* Kiln's folder under XDG_CACHE_HOME or XDG_STATE_HOME, else under the home folder, written into
 * `path`. NULL when there is neither. */
const char *user_folder(enum user_folder kind, struct buffer *path);

#endif
