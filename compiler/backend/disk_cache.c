/* An entry is the request, the reply, and a checksum of both. */
#include "compiler/backend/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/base/file.h"

#define SUFFIX ".code"
enum { HASH_DIGITS = 32, LARGEST_ENTRY = 256 << 20 };

static bool is_private(const struct stat *status) {
    return (status->st_uid == geteuid() || status->st_uid == 0) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

bool disk_cache_open(struct disk_cache *cache, const char *folder, size_t limit,
                     struct kiln_error *err) {
    *cache = (struct disk_cache){ .limit = limit };
    struct stat status;
    if (!folder_create(folder, 0700, err))
        return false;
    if (stat(folder, &status) != 0 || access(folder, R_OK | W_OK | X_OK) != 0)
        return fail_errno(err, "cannot write to %s", folder);
    if (!is_private(&status))
        return fail(err, KILN_E_DENIED, "other users can write to %s", folder);
    cache->folder = realpath(folder, NULL);
    return cache->folder || fail_errno(err, "cannot find %s", folder);
}

void disk_cache_close(struct disk_cache *cache) {
    free(cache->folder);
    cache->folder = NULL;
}

static void entry_path(const struct disk_cache *cache, const struct buffer *request,
                       char path[PATH_MAX]) {
    XXH128_hash_t hash = XXH3_128bits(request->data, request->size);
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 SUFFIX, cache->folder, hash.high64,
             hash.low64);
}

static bool entry_is_whole(const struct buffer *entry, const struct buffer *request) {
    XXH128_hash_t checksum;
    if (entry->size <= request->size + sizeof checksum)
        return false;
    checksum = XXH3_128bits(entry->data, entry->size - sizeof checksum);
    return memcmp(entry->data + entry->size - sizeof checksum, &checksum, sizeof checksum) == 0 &&
           memcmp(entry->data, request->data, request->size) == 0;
}

enum disk_cache_result disk_cache_get(const struct disk_cache *cache, const struct buffer *request,
                                      struct buffer *reply) {
    char path[PATH_MAX];
    if (!cache->folder)
        return DISK_CACHE_MISS;
    entry_path(cache, request, path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return DISK_CACHE_MISS;
    struct buffer entry = { 0 };
    struct kiln_error ignored;
    struct stat status;
    bool whole = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && is_private(&status) &&
                 file_read_fd(fd, path, LARGEST_ENTRY, &entry, &ignored) &&
                 entry_is_whole(&entry, request);
    if (whole) {
        futimens(fd, NULL);
        buffer_append(reply, entry.data + request->size,
                      entry.size - request->size - sizeof(XXH128_hash_t));
    }
    buffer_free(&entry);
    close(fd);
    return whole ? DISK_CACHE_HIT : DISK_CACHE_DAMAGED;
}

struct listed {
    char name[HASH_DIGITS + sizeof SUFFIX];
    int64_t used_ns;
    size_t size;
};

static int newest_first(const void *a, const void *b) {
    int64_t first = ((const struct listed *)a)->used_ns,
            second = ((const struct listed *)b)->used_ns;
    return (first < second) - (first > second);
}

static void evict(const struct disk_cache *cache) {
    DIR *folder = opendir(cache->folder);
    if (!folder)
        return;
    struct buffer list = { 0 };
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat status;
        struct listed entry = { 0 };
        if (strspn(file->d_name, "0123456789abcdef") != HASH_DIGITS ||
            strcmp(file->d_name + HASH_DIGITS, SUFFIX) != 0 ||
            fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        memcpy(entry.name, file->d_name, sizeof entry.name);
        entry.used_ns = (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
        entry.size = (size_t)status.st_size;
        buffer_append(&list, &entry, sizeof entry);
    }
    struct listed *entries = (struct listed *)list.data;
    size_t count = list.size / sizeof *entries, total = 0;
    if (count)
        qsort(entries, count, sizeof *entries, newest_first);
    for (size_t i = 0; i < count; i++) {
        total += entries[i].size;
        if (total > cache->limit && i > 0)
            unlinkat(dirfd(folder), entries[i].name, 0);
    }
    buffer_free(&list);
    closedir(folder);
}

bool disk_cache_put(const struct disk_cache *cache, const struct buffer *request,
                    const struct buffer *reply, struct kiln_error *err) {
    char path[PATH_MAX];
    if (!cache->folder)
        return true;
    entry_path(cache, request, path);
    struct buffer entry = { 0 };
    buffer_append(&entry, request->data, request->size);
    buffer_append(&entry, reply->data, reply->size);
    XXH128_hash_t checksum = XXH3_128bits(entry.data, entry.size);
    buffer_append(&entry, &checksum, sizeof checksum);
    bool ok =
        entry.failed ? fail_memory(err) : file_replace(path, entry.data, entry.size, 0600, err);
    buffer_free(&entry);
    evict(cache);
    return ok;
}
