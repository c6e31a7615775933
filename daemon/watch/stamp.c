#include "daemon/watch/stamp.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

struct file_stamp file_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return (struct file_stamp){ 0 };
    return (struct file_stamp){ status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                nanoseconds(status.st_mtim), nanoseconds(status.st_ctim) };
}

bool file_stamp_equal(struct file_stamp a, struct file_stamp b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

struct stamped_file *file_list_find(const struct file_list *list, const char *path) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->files[i].path, path) == 0)
            return &list->files[i];
    return NULL;
}

bool file_list_put(struct file_list *list, const char *path, struct file_stamp stamp) {
    struct stamped_file *known = file_list_find(list, path);
    if (known) {
        known->stamp = stamp;
        return true;
    }
    struct stamped_file *files = reallocarray(list->files, (size_t)list->count + 1, sizeof *files);
    if (!files)
        return false;
    list->files = files;
    char *copy = strdup(path);
    if (copy)
        files[list->count++] = (struct stamped_file){ copy, stamp };
    return copy != NULL;
}

bool file_list_merge(struct file_list *list, const struct file_list *more) {
    for (int i = 0; i < more->count; i++)
        if (!file_list_find(list, more->files[i].path) &&
            !file_list_put(list, more->files[i].path, more->files[i].stamp))
            return false;
    return true;
}

void file_list_free(struct file_list *list) {
    for (int i = 0; i < list->count; i++)
        free(list->files[i].path);
    free(list->files);
    *list = (struct file_list){ 0 };
}
