/* Which version of a file was read. */
#ifndef KILN_WATCH_STAMP_H
#define KILN_WATCH_STAMP_H

#include <stdbool.h>
#include <stdint.h>

/* Zero for a file that is missing. */
struct file_stamp {
    uint64_t device, inode, size;
    int64_t modified_ns, changed_ns;
};

struct file_stamp file_stamp(const char *path);
bool file_stamp_equal(struct file_stamp a, struct file_stamp b);

struct stamped_file {
    char *path;
    struct file_stamp stamp;
};

/* A zeroed list is empty. */
struct file_list {
    struct stamped_file *files;
    int count;
};

/* Replaces the stamp of a path that is there already. False when memory runs out. */
bool file_list_put(struct file_list *list, const char *path, struct file_stamp stamp);
struct stamped_file *file_list_find(const struct file_list *list, const char *path);
/* Adds the files whose paths are not there yet. */
bool file_list_merge(struct file_list *list, const struct file_list *more);
void file_list_free(struct file_list *list);

#endif
