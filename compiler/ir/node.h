/* The store of a graph's expressions, shared by the files of this folder. */
#ifndef KILN_IR_NODE_H
#define KILN_IR_NODE_H

#include "compiler/ir/graph.h"

/* An expression, with a note that a walk over the graph may keep on it. */
struct node {
    struct expr expr;
    struct node *next; /* in its bucket */
    uint64_t hash;
    uint64_t stamp; /* the note holds while this is the walk's stamp */
    union {
        struct range range;
        union scalar value;
    } note;
};

struct expr_set {
    struct node **buckets;
    size_t bucket_count;
    uint64_t last_stamp;
};

static inline struct node *node_of(const struct expr *e) {
    return (struct node *)e;
}

/* The node that equals `draft`, or a constant when its range leaves one value. It works out the
 * range and uses of an operation; a leaf, a read, a table or an assumed draft brings its range. */
const struct expr *node_intern(struct graph *graph, struct expr draft);

/* The range of a window that is not yet in the graph, taken term by term where that is cheap. */
struct range window_range(struct graph *graph, const struct expr *window);

#endif
