/* One tree for all the syntaxes in which calibrations are written. */
#ifndef KILN_GEOMETRY_DOCUMENT_H
#define KILN_GEOMETRY_DOCUMENT_H

#include "runtime/base/lines.h"

enum { DOCUMENT_MAX_DEPTH = 32 };

/* A scalar has text; a list or a map has children, and a map's children have keys. */
struct entry {
    const char *key, *text;
    struct entry *children, *next;
    const char *file;
    int line;
};

#define fail_entry(err, entry, ...) fail_at(err, (entry)->file, (entry)->line, __VA_ARGS__)

/* Each parser fills `root`, whose `file` is set, from text that it may cut up. */
bool yaml_document_read(struct arena *arena, char *text, struct entry *root,
                        struct kiln_error *err); /* JSON too */
bool xml_document_read(struct arena *arena, char *text, struct entry *root, struct kiln_error *err);
bool ini_document_read(struct arena *arena, char *text, struct entry *root, struct kiln_error *err);

/* Adds entries in the order of the text. Set `arena`, and `open[0].entry` to the root. */
struct document_builder {
    struct arena *arena;
    struct {
        struct entry *entry, *last_child;
    } open[DOCUMENT_MAX_DEPTH];
    int depth;
};

/* Adds a child to the innermost open entry, and opens it; decrement `depth` to close it. */
struct entry *document_open(struct document_builder *builder, const char *key, int line,
                            struct kiln_error *err);

/* Compares without regard to case, blanks, '-' and '_': "Camera_Matrix" is "cameraMatrix". */
bool names_match(const char *a, const char *b);

/* The first child with one of the keys, which '|' separates, tried in order; or NULL. */
const struct entry *entry_find(const struct entry *map, const char *keys);

/* As entry_find, but a key that is there twice is an error. */
bool entry_get(const struct entry *map, const char *keys, const struct entry **found,
               struct kiln_error *err);

/* As entry_get, but so is a missing key. */
bool entry_require(const struct entry *map, const char *keys, const struct entry **found,
                   struct kiln_error *err);

enum { ENTRY_MAX_NUMBERS = 16 };

struct numbers {
    double values[ENTRY_MAX_NUMBERS];
    int count;
};

/* Takes blank-separated text, a list, a list of rows, or a map of rows, cols and data. */
bool entry_numbers(const struct entry *entry, struct numbers *numbers, struct kiln_error *err);

/* As entry_numbers, where there must be exactly `count`. */
bool entry_exactly(const struct entry *entry, int count, double *values, struct kiln_error *err);

#endif
