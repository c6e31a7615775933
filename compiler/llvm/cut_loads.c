/* Consecutive samples of a ring's row. A load that straddles two cache lines costs as much as two
 * to five others, so where a stencil takes many from one row, they are cut out of vectors that they
 * share. A ring's rows start on a line. */
#include <stdlib.h>

#include "compiler/ir/scalar.h"
#include "compiler/llvm/formula.h"
#include "compiler/llvm/simd.h"

enum { NEARBY_BYTES = 48, WORD = 4 };

struct neighbours {
    int count;
    int64_t first;
};

/* The reads that lie near byte `at` of the node's row, a multiple of `step` bytes away. */
static struct neighbours neighbours_of(const struct formula *f, const struct request_node *node,
                                       int64_t at, int step) {
    int64_t pixel = (int64_t)node->stored.bits / 8 * node->channels;
    struct neighbours found = { 0, at };
    for (const struct request_node *n = f->kernel->nodes;
         n < f->kernel->nodes + f->kernel->head->node_count; n++) {
        int64_t distance = n->offset * pixel - at;
        if (n->op == OP_READ && !n->is_gather && n->slot == node->slot &&
            llabs(distance) <= NEARBY_BYTES && distance % step == 0)
            found = (struct neighbours){ found.count + 1, MIN(found.first, at + distance) };
    }
    return found;
}

static value load_vector(const struct emit *e, value first, int64_t at) {
    return load(e, int_type(e, 8, simd_width(e)), advance_by(e, first, at));
}

/* AVX2 cuts at any byte, but within each half. */
static value cut_halves(const struct emit *e, value first, int64_t at) {
    if ((at & (CACHE_LINE - 1)) <= SIMD_BYTES)
        return load_vector(e, first, at);
    int64_t below = floor_div(at, SIMD_HALF) * SIMD_HALF;
    return simd_cut(e, load_vector(e, first, below), load_vector(e, first, below + SIMD_HALF),
                    (int)(at - below));
}

/* AVX-512 cuts across the vector, but only at whole words. `origin` is where some shared vector
 * starts. */
static value cut_words(const struct emit *e, value first, int64_t at, int64_t origin) {
    int64_t below = origin + floor_div(at - origin, SIMD_WIDEST) * SIMD_WIDEST;
    value lower = load_vector(e, first, below);
    if (below == at)
        return lower;
    return simd_cut(e, lower, load_vector(e, first, below + SIMD_WIDEST), (int)(at - below));
}

value formula_cut_load(const struct formula *f, const struct request_node *node, value first,
                       int64_t at) {
    const struct emit *e = f->e;
    int width = level_vector_bytes(e->level), bytes = f->lanes * node->stored.bits / 8;
    if (width < SIMD_BYTES || !node->has_slack || node->args[0] >= 0 || node->args[1] >= 0 ||
        at % SIMD_HALF == 0 || bytes % CACHE_LINE)
        return NULL;
    bool by_words = width == SIMD_WIDEST;
    struct neighbours near = neighbours_of(f, node, at, by_words ? WORD : 1);
    if (near.count < (by_words ? 2 + (at % WORD != 0) : 5))
        return NULL;
    value *parts = ARENA_NEW(e->arena, value, bytes / width);
    for (int i = 0; i < bytes / width; i++, at += width)
        parts[i] = by_words ? cut_words(e, first, at, at % WORD ? near.first : 0)
                            : cut_halves(e, first, at);
    return LLVMBuildBitCast(e->builder, join(e, parts, bytes / width),
                            stored_type(e, node->stored, f->lanes), "");
}
