/* Compiled code on disk. An entry holds its whole request, so a clash of hashes is only a miss. */
#ifndef KILN_BACKEND_DISK_CACHE_H
#define KILN_BACKEND_DISK_CACHE_H

#include "runtime/base/buffer.h"

struct disk_cache {
    char *folder; /* NULL when there is none */
    size_t limit;
};

/* Creates the folder. Refuses one that we cannot write, or that others can. */
bool disk_cache_open(struct disk_cache *cache, const char *folder, size_t limit,
                     struct kiln_error *err);
void disk_cache_close(struct disk_cache *cache);

enum disk_cache_result { DISK_CACHE_HIT, DISK_CACHE_MISS, DISK_CACHE_DAMAGED };

enum disk_cache_result disk_cache_get(const struct disk_cache *cache, const struct buffer *request,
                                      struct buffer *reply);

/* Also evicts the entries used least recently, down to the limit. */
bool disk_cache_put(const struct disk_cache *cache, const struct buffer *request,
                    const struct buffer *reply, struct kiln_error *err);

#endif
