/* An 8-bit lookup with one load a pixel. A first loop finds each pixel's record and weights, in
 * lanes of bytes. A second takes their dot products; between them the loads have no waits. */
#include "compiler/llvm/formula.h"
#include "compiler/llvm/simd.h"
#include "runtime/plan/lookup_records.h"

enum {
    CHUNK = 256, /* pixels between the two loops: their scratch stays in the first cache */
    BATCH = SIMD_BYTES,
    OFFSET_BYTES = 4,
    WEIGHT_BYTES = 8, /* of a pixel, for one plane */
};

struct lookup {
    const struct emit *e;
    struct lookup_grid grid;
    int planes, shift; /* a pixel weighs one plane or two */
    value records, offsets, weights;
};

/* Where zips leave a pixel of a batch: they never move one to a vector's other half. */
static int64_t zipped_at(int pixel, int bytes) {
    int64_t at = (int64_t)pixel % SIMD_HALF * bytes;
    return at / SIMD_HALF * SIMD_BYTES + (int64_t)pixel / SIMD_HALF * SIMD_HALF + at % SIMD_HALF;
}

static value weights_of(const struct lookup *l, value batch, int plane) {
    return advance_by(l->e, advance(l->e, l->weights, batch, WEIGHT_BYTES),
                      (int64_t)plane * CHUNK * WEIGHT_BYTES);
}

/* Half of the bytes, as words. */
static value widen(const struct emit *e, value low, value high, bool upper) {
    return recast(e, simd_zip(e, low, high ? high : LLVMConstNull(LLVMTypeOf(low)), upper), 16);
}

/* A quarter of the lanes of four vectors, interleaved. */
static value zip_four(const struct emit *e, const value v[4], int quarter) {
    int bits = 2 * bits_of(v[0]);
    return simd_zip(e, recast(e, simd_zip(e, v[0], v[1], quarter / 2), bits),
                    recast(e, simd_zip(e, v[2], v[3], quarter / 2), bits), quarter % 2);
}

static void store_weights(const struct lookup *l, const value weights[4], value batch) {
    const struct emit *e = l->e;
    for (int i = 0; i < 8; i++)
        store(e, widen(e, recast(e, simd_opaque(e, zip_four(e, weights, i / 2)), 8), NULL, i % 2),
              advance_by(e, weights_of(l, batch, 0), (int64_t)i * SIMD_BYTES));
}

static void store_shared_weights(const struct lookup *l, const value weights[4], value fraction,
                                 value batch) {
    const struct emit *e = l->e;
    for (int upper = 0; upper < 2; upper++) {
        value share = widen(e, fraction, fraction, upper), parts[2][4];
        for (int i = 0; i < 4; i++) {
            value whole =
                binary_by(e, LLVMShl, widen(e, weights[i], NULL, upper), LOOKUP_SHARED_BITS);
            parts[1][i] = simd_multiply_high(e, share, whole);
            parts[0][i] = binary(e, LLVMSub, whole, parts[1][i]);
        }
        for (int i = 0; i < 8; i++)
            store(e, zip_four(e, parts[i / 4], i % 4),
                  advance_by(e, weights_of(l, batch, i / 4),
                             (int64_t)(4 * upper + i % 4) * SIMD_BYTES));
    }
}

static value tetrahedron_of(const struct emit *e, const value fractions[3]) {
    value reached[3];
    for (int i = 0; i < 3; i++)
        reached[i] = simd_opaque(
            e,
            resize(e, compare(e, LLVMIntUGE, fractions[i / 2], fractions[MIN(i + 1, 2)]), 8, true));
    return binary(e, LLVMSub, binary(e, LLVMSub, binary_by(e, LLVMAnd, reached[0], 3), reached[1]),
                  reached[2]);
}

/* `plane` is NULL with three inputs. */
static void store_offsets(const struct lookup *l, value plane, const value cells[3],
                          value tetrahedron, value batch) {
    const struct emit *e = l->e;
    const struct lookup_grid *grid = &l->grid;
    value steps =
        constant(int_type(e, 32, 8), grid->outputs | (int64_t)lookup_line_step(grid) << 16);
    for (int upper = 0; upper < 2; upper++) {
        value line = simd_weigh_bytes(e, widen(e, cells[1], cells[0], upper), 1, grid->size[1] - 1);
        value within =
            simd_weigh_bytes(e, widen(e, tetrahedron, cells[2], upper), 1, LOOKUP_TETRAHEDRA);
        if (plane)
            within = binary(e, LLVMAdd, binary_by(e, LLVMMul, within, grid->planes),
                            widen(e, plane, NULL, upper));
        for (int i = 0; i < 2; i++)
            store(e, simd_dot_pairs(e, simd_zip(e, within, line, i), recast(e, steps, 16)),
                  advance_by(e, advance(e, l->offsets, batch, OFFSET_BYTES),
                             (int64_t)(2 * upper + i) * SIMD_BYTES));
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
    value batch = loop_begin(e, index_constant(e, 0));
    struct formula f = formula_begin(e, kernel, binary(e, LLVMAdd, chunk, batch));
    prefetch(e, advance(e, row_pointer(e, 0), f.first, l->grid.outputs), BATCH * l->grid.outputs);
    prefetch_input(&f);
    value cells[4] = { NULL }, fractions[4] = { NULL };
    const struct request_store *place = kernel->stores;
    for (int input = l->planes == 1; input < 4; input++, place += 2) {
        value cell = splat(e, formula_int(&f, place[0].node, 8), BATCH);
        cells[input] = intrinsic2(e, "llvm.umin", cell,
                                  constant(LLVMTypeOf(cell), kernel->head->grid[input] - 2));
        fractions[input] = splat(e, formula_int(&f, place[1].node, 8), BATCH);
    }
    store_offsets(l, cells[0], cells + 1, tetrahedron_of(e, fractions + 1), batch);
    const value weights[] = { constant(LLVMTypeOf(fractions[1]), 255), fractions[1], fractions[2],
                              fractions[3] };
    if (l->planes == 1)
        store_weights(l, weights, batch);
    else
        store_shared_weights(l, weights, fractions[0], batch);
    loop_end(e, batch, BATCH, count);
}

/* Two partial sums for each of four channels. */
static value weigh_pixel(const struct lookup *l, value batch, int pixel) {
    const struct emit *e = l->e;
    value offset = load_unsigned(e, 32, advance(e, l->offsets, batch, OFFSET_BYTES),
                                 zipped_at(pixel, OFFSET_BYTES));
    value record = advance(e, l->records, offset, LOOKUP_CHANNEL_BYTES), sum = NULL;
    for (int plane = 0; plane < l->planes; plane++) {
        value at = advance_by(e, weights_of(l, batch, plane), zipped_at(pixel, WEIGHT_BYTES));
        value weights = recast(e, splat(e, load(e, int_type(e, 64, 0), at), 4), 16);
        value terms = load(e, int_type(e, 16, 16),
                           advance_by(e, record, (int64_t)plane * lookup_record_bytes(&l->grid)));
        value products = simd_dot_pairs(e, terms, weights);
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
    int channels = l->grid.outputs, picks[SIMD_BYTES];
    for (int i = 0; i < SIMD_BYTES; i++) {
        int pixel = i % SIMD_HALF / channels, channel = i % SIMD_HALF % channels;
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
        value to = advance(e, out, binary_by(e, LLVMAdd, batch, first), channels);
        if (channels == 3)
            simd_store_triples(e, pixels, to, first + 8 == BATCH);
        else
            store(e, pixels, to);
    }
    loop_end(e, batch, BATCH, count);
}

void emit_lookup_kernel(const struct emit *e, const struct kernel *kernel) {
    const struct request_kernel *head = kernel->head;
    const uint8_t *sizes = head->grid;
    struct lookup l = {
        .e = e,
        .grid = { sizes[0], { sizes[1], sizes[2], sizes[3] }, head->channels, NULL },
        .planes = sizes[0] > 1 ? 2 : 1,
        .shift = head->shift
    };
    l.records = data_pointer(e, 0);
    l.offsets = stack_bytes(e, CHUNK * OFFSET_BYTES);
    l.weights = stack_bytes(e, CHUNK * WEIGHT_BYTES * l.planes);
    value chunk = loop_begin(e, index_constant(e, 0));
    value count =
        intrinsic2(e, "llvm.smin", binary(e, LLVMSub, e->count, chunk), index_constant(e, CHUNK));
    locate_pixels(&l, kernel, chunk, count);
    finish_pixels(&l, advance(e, row_pointer(e, 0), chunk, head->channels), count);
    loop_end(e, chunk, CHUNK, e->count);
}
