/* Text files as people save them, taken apart by lines and words. */
#ifndef KILN_BASE_LINES_H
#define KILN_BASE_LINES_H

#include "runtime/base/arena.h"
#include "runtime/base/file.h"

/* A NUL-terminated copy with no byte order mark, in which every line ends with a bare '\n'. NULL,
 * with an error, when the file is not text. */
char *text_of_file(struct arena *arena, const struct file_view *file, struct kiln_error *err);

/* Walks through such a text and cuts it up in place. Set `file` and `rest` to begin. */
struct lines {
    const char *file;
    char *rest;
    int number; /* of the line last returned */
};

/* The next line that is neither blank nor a # comment, without leading blanks; NULL at the end. */
char *lines_next(struct lines *lines);

/* Cuts the next word off `*line`. NULL at the line's end or at a # comment. */
char *line_word(char **line);

/* Whether the whole word is a finite decimal number. */
bool word_to_number(const char *word, double *value);

/* Reads the rest of a line as numbers, and keeps the first `capacity`. `*count` counts them all. */
bool line_numbers(const struct lines *lines, char *line, double *values, int capacity, int *count,
                  struct kiln_error *err);

/* Fails with a fault in a file's contents, as "file:line: cause". */
#define fail_at(err, file, line, ...)                                                              \
    (error_set(err, KILN_E_FILE, __VA_ARGS__), fail_in(err, "%s:%d", file, line))
#define fail_line(err, lines, ...) fail_at(err, (lines)->file, (lines)->number, __VA_ARGS__)

#endif
