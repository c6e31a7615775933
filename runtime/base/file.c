#include "runtime/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/util.h"

static bool too_large(const char *name, size_t limit, struct kiln_error *err) {
    return fail(err, KILN_E_LIMIT, "%s is larger than the limit of %zu bytes", name, limit);
}

bool file_read_fd(int fd, const char *name, size_t limit, struct buffer *out,
                  struct kiln_error *err) {
    struct stat status;
    size_t expected =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    if (expected > limit)
        return too_large(name, limit, err);
    for (size_t total = 0; total <= limit;) {
        size_t room = total <= expected && expected ? expected - total + 1 : 65536;
        if (!buffer_reserve(out, room))
            return fail_memory(err);
        ssize_t got = read(fd, out->data + out->size, room);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_errno(err, "cannot read %s", name);
        out->size += (size_t)got;
        out->data[out->size] = '\0';
        if (got == 0)
            return true;
        total += (size_t)got;
    }
    return too_large(name, limit, err);
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct kiln_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    bool ok = file_read_fd(fd, path, limit, out, err);
    close(fd);
    return ok;
}

bool file_write_fd(int fd, const char *name, const void *data, size_t size,
                   struct kiln_error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return fail_errno(err, "cannot write %s", name);
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

bool file_replace(const char *path, const void *data, size_t size, mode_t mode,
                  struct kiln_error *err) {
    static atomic_uint serial;
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash - path) + 1 : 0;
    char temporary[PATH_MAX + 64];
    snprintf(temporary, sizeof temporary, "%.*s.kiln-%d-%u.tmp", folder_length, path, (int)getpid(),
             atomic_fetch_add(&serial, 1));
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail_errno(err, "cannot write %s", path);
    bool ok = file_write_fd(fd, path, data, size, err);
    if (close(fd) != 0 && ok)
        ok = fail_errno(err, "cannot write %s", path);
    if (ok && rename(temporary, path) != 0)
        ok = fail_errno(err, "cannot write %s", path);
    if (!ok)
        unlink(temporary);
    return ok;
}

bool folder_create(const char *path, mode_t mode, struct kiln_error *err) {
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof prefix)
        return fail(err, KILN_E_LIMIT, "the folder's path is too long: %.200s...", path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(prefix, path, end);
        prefix[end] = '\0';
        if (mkdir(prefix, mode) != 0 && errno != EEXIST)
            return fail_errno(err, "cannot create the folder %s", prefix);
    }
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return fail(err, KILN_E_USAGE, "%s is not a folder", path);
    return true;
}

const char *user_folder(enum user_folder kind, struct buffer *path) {
    const char *given = secure_getenv(kind == USER_CACHE ? "XDG_CACHE_HOME" : "XDG_STATE_HOME");
    const char *home = secure_getenv("HOME");
    if (given && given[0] == '/')
        buffer_printf(path, "%s/kiln", given);
    else if (home && home[0] == '/')
        buffer_printf(path, "%s/%s/kiln", home, kind == USER_CACHE ? ".cache" : ".local/state");
    return path->failed ? NULL : path->data;
}

bool is_spec_path(const char *pipeline) {
    const char *extension = strrchr(pipeline, '.');
    return strchr(pipeline, '/') || (extension && strcmp(extension, ".kiln") == 0);
}
