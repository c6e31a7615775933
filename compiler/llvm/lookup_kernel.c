/* An 8-bit lookup with one load a pixel. A first loop finds each pixel's record and weights, by the
 * kernel's formula. A second takes their dot products; between them the loads have no waits. */
#include "compiler/llvm/formula.h"
#include "compiler/llvm/simd.h"

enum {
    CHUNK = 256,      /* pixels between the two loops: their scratch stays in the first cache */
    BATCH = 16,       /* pixels whose weights fill four vectors */
    WEIGHT_BYTES = 8, /* of a pixel, for one plane */
};

struct lookup {
    const struct emit *e;
    int channels, planes, shift;
    value records, offsets, weights;
};

/* Where store_weights leaves a pixel of a batch: it never moves one to a vector's other half. */
static int64_t weights_at(int pixel, int plane) {
    return (int64_t)plane * CHUNK * WEIGHT_BYTES + (int64_t)pixel % 8 / 2 * SIMD_BYTES +
           (int64_t)pixel / 8 * SIMD_HALF + (int64_t)pixel % 2 * WEIGHT_BYTES;
}

static void store_weights(const struct emit *e, const value weights[4], value to) {
    for (int upper = 0; upper < 2; upper++) {
        value first = recast(e, simd_zip(e, weights[0], weights[1], upper), 32);
        value second = recast(e, simd_zip(e, weights[2], weights[3], upper), 32);
        for (int part = 0; part < 2; part++)
            store(e, simd_zip(e, first, second, part),
                  advance_by(e, to, (int64_t)(2 * upper + part) * SIMD_BYTES));
    }
}

/* The next chunk's pixels arrive while the second loop runs. */
static void prefetch_input(const struct formula *f) {
    const struct request_node *node = f->kernel->nodes, *end = node + f->kernel->head->node_count;
    while (node < end && (node->op != OP_READ || node->is_gather || node->has_slack))
        node++;
    if (node == end)
        return;
    int pixel = node->channels * node->stored.bits / 8;
    prefetch(f->e,
             advance(f->e, row_pointer(f->e, node->slot), binary_by(f->e, LLVMAdd, f->first, CHUNK),
                     pixel),
             f->lanes * pixel);
}

static void locate_pixels(const struct lookup *l, const struct kernel *kernel, value chunk,
                          value count) {
    const struct emit *e = l->e;
    value at = loop_begin(e, index_constant(e, 0));
    struct formula f = formula_begin(e, kernel, binary(e, LLVMAdd, chunk, at));
    prefetch(e, advance(e, row_pointer(e, 0), f.first, l->channels), f.lanes * l->channels);
    prefetch_input(&f);
    value offsets = LLVMBuildFreeze(e->builder, formula_int(&f, kernel->stores[0].node, 32), "");
    offsets = intrinsic2(e, "llvm.umin", splat(e, offsets, f.lanes),
                         constant(int_type(e, 32, 0), kernel->head->last_record));
    store(e, offsets, advance(e, l->offsets, at, 4));
    for (int plane = 0; plane < l->planes; plane++) {
        for (int first = 0; first < f.lanes; first += BATCH) {
            value weights[4];
            for (int i = 0; i < 4; i++)
                weights[i] = slice(
                    e,
                    splat(e, formula_int(&f, kernel->stores[1 + 4 * plane + i].node, 16), f.lanes),
                    first, BATCH);
            store_weights(e, weights,
                          advance_by(e, advance(e, l->weights, at, WEIGHT_BYTES),
                                     weights_at(0, plane) + (int64_t)first * WEIGHT_BYTES));
        }
    }
    loop_end(e, at, f.lanes, count);
}

/* Two partial sums for each of four channels. */
static value weigh_pixel(const struct lookup *l, value batch, int pixel) {
    const struct emit *e = l->e;
    value offset = load_unsigned(e, 32, advance(e, l->offsets, batch, 4), (int64_t)pixel * 4);
    value record = advance(e, l->records, offset, 1), sum = NULL;
    for (int plane = 0; plane < l->planes; plane++) {
        value at =
            advance_by(e, advance(e, l->weights, batch, WEIGHT_BYTES), weights_at(pixel, plane));
        value weights = recast(e, splat(e, load(e, int_type(e, 64, 0), at), 4), 16);
        value corners =
            load(e, int_type(e, 16, 16), advance_by(e, record, (int64_t)plane * l->channels * 8));
        value products = simd_dot_pairs(e, corners, weights);
        sum = sum ? binary(e, LLVMAdd, sum, products) : products;
    }
    return sum;
}

/* The lower half has both pixels' first two channels, and the upper half their last two. */
static value weigh_pair(const struct lookup *l, value batch, int pixel) {
    const struct emit *e = l->e;
    value a = weigh_pixel(l, batch, pixel), b = weigh_pixel(l, batch, pixel + 1);
    value even = shuffle(e, a, b, (int[]){ 0, 2, 8, 10, 4, 6, 12, 14 }, 8);
    value odd = shuffle(e, a, b, (int[]){ 1, 3, 9, 11, 5, 7, 13, 15 }, 8);
    /* Or LLVM makes it a horizontal add, which is microcoded on AMD's CPUs. */
    value sums = binary(e, LLVMAdd, simd_opaque(e, even), odd);
    return binary_by(e, LLVMAShr, sums, l->shift);
}

static void finish_pixels(const struct lookup *l, value out, value count) {
    const struct emit *e = l->e;
    int picks[SIMD_BYTES];
    for (int i = 0; i < SIMD_BYTES; i++) {
        int pixel = i % SIMD_HALF / l->channels, channel = i % SIMD_HALF % l->channels;
        picks[i] = pixel < 4 ? channel / 2 * 8 + pixel * 2 + channel % 2 : -1;
    }
    value batch = loop_begin(e, index_constant(e, 0));
    for (int first = 0; first < BATCH; first += 8) {
        value words[2];
        for (int i = 0; i < 2; i++) {
            value pair = weigh_pair(l, batch, first + 4 * i);
            words[i] = simd_pack(e, pair, weigh_pair(l, batch, first + 4 * i + 2));
        }
        value quarters = recast(e, simd_pack(e, words[0], words[1]), 64);
        value pixels = simd_arrange(e, shuffle(e, quarters, NULL, (int[]){ 0, 2, 1, 3 }, 4), picks);
        value to = advance(e, out, binary_by(e, LLVMAdd, batch, first), l->channels);
        if (l->channels == 3)
            simd_store_triples(e, pixels, to, first + 8 == BATCH);
        else
            store(e, pixels, to);
    }
    loop_end(e, batch, BATCH, count);
}

void emit_lookup_kernel(const struct emit *e, const struct kernel *kernel) {
    const struct request_kernel *head = kernel->head;
    struct lookup l = {
        .e = e, .channels = head->channels, .planes = head->store_count / 4, .shift = head->shift
    };
    l.records = data_pointer(e, 0);
    l.offsets = stack_bytes(e, CHUNK * 4);
    l.weights = stack_bytes(e, CHUNK * WEIGHT_BYTES * l.planes);
    value chunk = loop_begin(e, index_constant(e, 0));
    value count =
        intrinsic2(e, "llvm.smin", binary(e, LLVMSub, e->count, chunk), index_constant(e, CHUNK));
    locate_pixels(&l, kernel, chunk, count);
    finish_pixels(&l, advance(e, row_pointer(e, 0), chunk, l.channels), count);
    loop_end(e, chunk, CHUNK, e->count);
}
