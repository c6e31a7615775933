/* An 8-bit remap from a map that was laid out at bind (runtime/plan/remap_blocks.h).
 *
 * Every path brings a pixel's neighbours into 16-bit lanes, the one that it names in the high byte,
 * and blends them by the formula in compiler/operators/remap.c. */
#include "compiler/llvm/kernels.h"
#include "compiler/llvm/simd.h"
#include "runtime/plan/remap_blocks.h"
#include "runtime/plan/steps.h"

enum {
    GROUPS = REMAP_BLOCK / REMAP_GROUP,
    CHUNK_BLOCKS = 8, /* whose addresses are found before their pixels are loaded */
    OFFSET_BYTES = 4 * REMAP_BLOCK,
    ROWS_AHEAD = 4,
    BLOCKS_AHEAD = 18,
    FILL_PIXELS = 16,
};

struct remap {
    const struct emit *e;
    int channels;
    value layout, blocks, kinds; /* the last two from the kernel's first pixel */
    value source, stride, out;
    value steps; /* with three channels: the bytes that each step moves, as an i32 */
};

/* `fy` is in the high byte. */
static value blend_down(const struct emit *e, const value across[2], value fy) {
    value change = binary(e, LLVMSub, simd_multiply_high(e, across[1], fy),
                          simd_multiply_high(e, across[0], fy));
    return binary_by(e, LLVMLShr, binary(e, LLVMAdd, binary_by(e, LLVMAdd, across[0], 128), change),
                     8);
}

/* Works on scalars too. */
static value blend(const struct emit *e, value top, value bottom, value fx, value fy) {
    value across[2] = { top, bottom };
    for (int row = 0; row < 2; row++) {
        value pairs = across[row];
        value rise = lanes_of(pairs) ? simd_byte_difference(e, pairs)
                                     : binary(e, LLVMSub, binary_by(e, LLVMAnd, pairs, 255),
                                              binary_by(e, LLVMLShr, pairs, 8));
        across[row] =
            binary(e, LLVMAdd, binary_by(e, LLVMAnd, pairs, 0xff00), binary(e, LLVMMul, rise, fx));
    }
    return blend_down(e, across, fy);
}

static value block_at(const struct remap *r, value index) {
    return advance(r->e, r->blocks, index, sizeof(struct remap_block));
}

static value kind_at(const struct remap *r, value index) {
    return load_unsigned(r->e, 8, advance(r->e, r->kinds, index, 1), 0);
}

/* Blocks with windows have no flags, so the usual case is one test. */
static value is_kind(const struct remap *r, value index, enum remap_kind kind) {
    value bits = kind_at(r, index);
    return compare(r->e, LLVMIntEQ,
                   kind == REMAP_WINDOWS ? bits : binary_by(r->e, LLVMAnd, bits, REMAP_KIND_BITS),
                   index_constant(r->e, kind));
}

static value has_flag(const struct remap *r, value index, int flag) {
    return compare(r->e, LLVMIntNE, binary_by(r->e, LLVMAnd, kind_at(r, index), flag),
                   index_constant(r->e, 0));
}

static value source_offset(const struct remap *r, value x, value y) {
    const struct emit *e = r->e;
    return binary(e, LLVMAdd, binary(e, LLVMMul, y, resize(e, r->stride, bits_of(y), false)),
                  binary_by(e, LLVMMul, x, r->channels));
}

static value corner_offset(const struct remap *r, value block, int group) {
    int64_t at = offsetof(struct remap_block, corners) + (int64_t)group * 4;
    return source_offset(r, load_unsigned(r->e, 16, block, at),
                         load_unsigned(r->e, 16, block, at + 2));
}

/* The map says which part of the source the next rows will want. */
static void prefetch_source(const struct remap *r, value offset) {
    prefetch(r->e, advance(r->e, advance(r->e, r->source, offset, 1), r->stride, ROWS_AHEAD), 1);
}

static void prefetch_map(const struct remap *r, value index) {
    prefetch(r->e, block_at(r, binary_by(r->e, LLVMAdd, index, BLOCKS_AHEAD)),
             sizeof(struct remap_block));
}

/* One channel, from windows: a byte shuffle picks each pixel's neighbours out of 16 columns. */

static void gray_windows(const struct remap *r, value index, int rows) {
    const struct emit *e = r->e;
    value block = block_at(r, index), results[2];
    LLVMTypeRef bytes = int_type(e, 8, SIMD_BYTES);
    value cells = load(e, bytes, advance_by(e, block, offsetof(struct remap_block, cells)));
    value fx = load(e, bytes, advance_by(e, block, offsetof(struct remap_block, fx)));
    value fy = load(e, bytes, advance_by(e, block, offsetof(struct remap_block, fy)));
    value zero = LLVMConstNull(bytes), next_cells = binary_by(e, LLVMAdd, cells, 1);
    prefetch_source(r, corner_offset(r, block, 0));
    for (int upper = 0; upper < 2; upper++) {
        value picks = simd_zip(e, next_cells, cells, upper), pairs[REMAP_TALL_ROWS], corners[2];
        for (int half = 0; half < 2; half++)
            corners[half] = corner_offset(r, block, 2 * half + upper);
        for (int row = 0; row < rows; row++) {
            value halves[2], line = advance(e, r->source, r->stride, row);
            for (int half = 0; half < 2; half++)
                halves[half] =
                    load(e, int_type(e, 8, SIMD_HALF), advance(e, line, corners[half], 1));
            pairs[row] = recast(e, simd_pick_bytes(e, join(e, halves, 2), picks), 16);
        }
        value top = pairs[0], bottom = pairs[1], words = recast(e, picks, 16);
        for (int row = 1; row < (rows == REMAP_TALL_ROWS ? rows : rows - 1); row++) {
            value reached =
                compare(e, LLVMIntSGT, words, constant(LLVMTypeOf(words), (row << 12) - 1));
            top = choose(e, reached, pairs[row], top);
            bottom = row + 1 < rows ? choose(e, reached, pairs[row + 1], bottom) : bottom;
        }
        results[upper] = blend(e, top, bottom, recast(e, simd_zip(e, fx, zero, upper), 16),
                               recast(e, simd_zip(e, zero, fy, upper), 16));
    }
    store(e, simd_pack(e, results[0], results[1]), advance(e, r->out, index, REMAP_BLOCK));
}

/* Three channels, from windows. Each half of a vector takes 8 samples, so that no lane is idle; the
 * lower halves go through the block's first 16 pixels and the upper ones through the rest. */

static value step_table(const struct remap *r) {
    const struct emit *e = r->e;
    value table = stack_bytes(e, REMAP_STEP_ROWS * REMAP_STEP_ROW * 4), across[REMAP_STEP_ROW];
    for (int i = 0; i < REMAP_STEP_ROW; i++)
        across[i] = constant(int_type(e, 32, 0), i - REMAP_STEP_ROW / 2);
    for (int64_t row = 0; row < REMAP_STEP_ROWS; row++) {
        value down =
            binary_by(e, LLVMMul, resize(e, r->stride, 32, false), row - REMAP_STEP_ROWS / 2);
        store(e, binary(e, LLVMAdd, LLVMConstVector(across, REMAP_STEP_ROW), down),
              advance_by(e, table, row * REMAP_STEP_ROW * 4));
    }
    return table;
}

static void follow_steps(const struct remap *r, value block, value corners[REMAP_STEPS]) {
    const struct emit *e = r->e;
    value offset = resize(e, corner_offset(r, block, 0), 32, false);
    for (int64_t i = 0; i < REMAP_STEPS; i++) {
        value step = load_unsigned(e, 8, block, (int64_t)offsetof(struct remap_block, steps) + i);
        offset =
            binary(e, LLVMAdd, offset, load(e, int_type(e, 32, 0), advance(e, r->steps, step, 4)));
        corners[i] = resize(e, offset, 64, false);
    }
}

/* For 8 pixels in each half, a 16-bit lane each. */
struct rgb_pixels {
    value picks, weights, fy;
};

/* A pixel names its nearer neighbour, so that the other's share f is at most 128. Then the blend
 * across is the pair itself, plus (f - 1) * other - f * named, whose weights fit signed bytes. */
static struct rgb_pixels read_rgb_pixels(const struct emit *e, value block, bool upper) {
    LLVMTypeRef bytes = int_type(e, 8, SIMD_BYTES);
    value cells = load(e, bytes, advance_by(e, block, offsetof(struct remap_block, cells)));
    value fx = load(e, bytes, advance_by(e, block, offsetof(struct remap_block, fx)));
    value fy = load(e, bytes, advance_by(e, block, offsetof(struct remap_block, fy)));
    value zero = LLVMConstNull(bytes);
    value turn = binary_by(e, LLVMAnd, binary_by(e, LLVMAShr, fx, 7), 3);
    value other = binary(e, LLVMSub, binary_by(e, LLVMAdd, cells, 3), turn);
    value share = intrinsic(e, "llvm.abs", 2, (value[]){ fx, constant(int_type(e, 1, 0), 0) });
    return (struct rgb_pixels){
        simd_zip(e, other, binary(e, LLVMAdd, cells, turn), upper),
        simd_zip(e, binary_by(e, LLVMSub, share, 1), binary(e, LLVMSub, zero, share), upper),
        simd_zip(e, zero, fy, upper),
    };
}

/* Each pixel's lane, once for each of its samples in this group. */
static value spread_to_samples(const struct emit *e, value pixels, int group) {
    int picks[SIMD_BYTES];
    for (int i = 0; i < SIMD_BYTES; i++)
        picks[i] = (group % 3 * REMAP_GROUP + i % SIMD_HALF / 2) / 3 * 2 + i % 2;
    return simd_arrange(e, pixels, picks);
}

/* A pixel that began in the group before has its cell from that group's window. */
static value sample_picks(const struct emit *e, value block, value pixels, int group) {
    int channels[SIMD_BYTES], steps[SIMD_BYTES];
    for (int i = 0; i < SIMD_BYTES; i++) {
        int place = i % SIMD_HALF / 2, channel = (group * REMAP_GROUP + place) % 3;
        int step =
            (int)offsetof(struct remap_block, steps) + group + i / SIMD_HALF * REMAP_STEPS / 2;
        channels[i] = channel + (channel > place ? REMAP_NO_STEP : 0);
        steps[i] = channel > place ? step : -1;
    }
    value picks = binary(e, LLVMAdd, spread_to_samples(e, pixels, group), simd_picks(e, channels));
    if (group % 3 == 0)
        return picks;
    value head = load(e, int_type(e, 8, SIMD_HALF), block);
    return binary(e, LLVMSub, picks, simd_arrange(e, join(e, (value[]){ head, head }, 2), steps));
}

static value rgb_samples(const struct remap *r, value block, const struct rgb_pixels *pixels,
                         const value corners[REMAP_STEPS], int group) {
    const struct emit *e = r->e;
    value picks = sample_picks(e, block, pixels->picks, group), pairs[REMAP_SHORT_ROWS], across[2];
    for (int row = 0; row < REMAP_SHORT_ROWS; row++) {
        value line = advance(e, r->source, r->stride, row), halves[2];
        for (int half = 0; half < 2; half++)
            halves[half] = advance(e, line, corners[group + half * REMAP_STEPS / 2], 1);
        pairs[row] = simd_pick_bytes(e, simd_load_parts(e, halves, 2), picks);
    }
    value lower = compare(e, LLVMIntSGT, picks, constant(LLVMTypeOf(picks), REMAP_STEP_ROW - 1));
    value weights = recast(e, spread_to_samples(e, pixels->weights, group), 16);
    for (int row = 0; row < 2; row++) {
        value pair = recast(e, choose(e, lower, pairs[row + 1], pairs[row]), 16);
        across[row] = binary(e, LLVMAdd, pair, simd_dot_bytes(e, pair, weights));
    }
    return blend_down(e, across, recast(e, spread_to_samples(e, pixels->fy, group), 16));
}

static void rgb_windows(const struct remap *r, value index) {
    const struct emit *e = r->e;
    value block = block_at(r, index), out = advance(e, r->out, index, 3 * (int64_t)REMAP_BLOCK);
    value corners[REMAP_STEPS], samples[2];
    follow_steps(r, block, corners);
    prefetch_source(r, corners[0]);
    prefetch_source(r, corners[REMAP_STEPS / 2]);
    struct rgb_pixels pixels[2] = { read_rgb_pixels(e, block, false),
                                    read_rgb_pixels(e, block, true) };
    for (int group = 0; group < REMAP_STEPS / 2; group++) {
        samples[group % 2] = rgb_samples(r, block, &pixels[group / 3], corners, group);
        if (group % 2 == 0)
            continue;
        value packed = simd_pack(e, samples[0], samples[1]);
        for (int half = 0; half < 2; half++)
            store(e, slice(e, packed, half * SIMD_HALF, SIMD_HALF),
                  advance_by(e, out, (int64_t)(3 * half + group / 2) * SIMD_HALF));
    }
}

/* Any map: one load for each row of each pixel, at offsets that were put on the stack. */

static void near_offsets(const struct remap *r, value index, value offsets) {
    const struct emit *e = r->e;
    value block = block_at(r, index);
    for (int64_t group = 0; group < GROUPS; group++) {
        value at = advance_by(e, block,
                              (int64_t)offsetof(struct remap_block, cells) + group * REMAP_GROUP);
        value cells = resize(e, load(e, int_type(e, 8, REMAP_GROUP), at), 32, false);
        value corner = corner_offset(r, block, (int)group);
        value within =
            source_offset(r, binary_by(e, LLVMAnd, cells, 15), binary_by(e, LLVMLShr, cells, 4));
        store(e, binary(e, LLVMAdd, within, resize(e, corner, 32, false)),
              advance_by(e, offsets, group * REMAP_GROUP * 4));
        if (group % 2 == 0)
            prefetch_source(r, corner);
    }
}

static void far_offsets(const struct remap *r, value index, value offsets) {
    const struct emit *e = r->e;
    value place = load_unsigned(e, 32, block_at(r, index), offsetof(struct remap_block, far));
    value far = advance(e, load_pointer(e, r->layout, offsetof(struct remap_blocks, far)), place,
                        sizeof(struct remap_far));
    LLVMTypeRef type = int_type(e, 16, REMAP_BLOCK);
    value x = load(e, type, advance_by(e, far, offsetof(struct remap_far, x)));
    value y = load(e, type, advance_by(e, far, offsetof(struct remap_far, y)));
    store(e, source_offset(r, resize(e, x, 32, false), resize(e, y, 32, false)), offsets);
    prefetch(e, advance(e, far, index_constant(e, BLOCKS_AHEAD), sizeof(struct remap_far)),
             sizeof(struct remap_far));
}

/* Of the pixels that two vectors hold, the one in `place` of vector `upper`. Packing the two
 * vectors then leaves the pixels in order. */
static int pixel_in(int place, int upper, int per_half) {
    return place / per_half * 2 * per_half + upper * per_half + place % per_half;
}

/* Picks each channel's pair out of the bytes that were loaded for a pixel. */
static value pair_picks(const struct remap *r, bool leftward) {
    int unit = remap_load_bytes(r->channels), picks[SIMD_BYTES];
    for (int i = 0; i < SIMD_BYTES; i++) {
        int channel = i % unit / 2,
            named = i % SIMD_HALF / unit * unit + channel + leftward * (unit - r->channels);
        picks[i] = channel < r->channels ? named + (i % 2      ? 0
                                                    : leftward ? -r->channels
                                                               : r->channels)
                                         : -1;
    }
    return simd_picks(r->e, picks);
}

static value load_pairs(const struct remap *r, value line, value offsets, int upper, value picks) {
    const struct emit *e = r->e;
    int unit = remap_load_bytes(r->channels), count = SIMD_BYTES / unit;
    value pointers[SIMD_HALF];
    for (int i = 0; i < count; i++) {
        value offset = load_unsigned(e, 32, offsets, (int64_t)pixel_in(i, upper, count / 2) * 4);
        pointers[i] = advance(e, line, offset, 1);
    }
    return recast(e, simd_arrange_by(e, simd_load_parts(e, pointers, count), picks), 16);
}

/* Both rows of a pixel together: LLVM would keep 16 offsets from one row to the next, and spill. */
static void load_gray_pairs(const struct remap *r, const value lines[2], value offsets, int upper,
                            value picks, value rows[2]) {
    const struct emit *e = r->e;
    value halves[2][2];
    for (int i = 0; i < SIMD_HALF; i++) {
        value offset = spilled_offset(e, offsets, pixel_in(i, upper, SIMD_HALF / 2));
        for (int row = 0; row < 2; row++) {
            value pair = load(e, int_type(e, 16, 0), advance(e, lines[row], offset, 1));
            LLVMSetVolatile(pair, true);
            value *half = &halves[row][i / 8];
            *half = LLVMBuildInsertElement(e->builder,
                                           i % 8 ? *half : LLVMGetPoison(int_type(e, 16, 8)), pair,
                                           index_constant(e, i % 8), "");
        }
    }
    for (int row = 0; row < 2; row++)
        rows[row] = recast(e, simd_arrange_by(e, join(e, halves[row], 2), picks), 16);
}

/* Each pixel's fraction, in byte `byte` of each of its channels' lanes. */
static value spread_fractions(const struct remap *r, value at, int upper, int byte) {
    const struct emit *e = r->e;
    int unit = remap_load_bytes(r->channels), count = 2 * SIMD_BYTES / unit, picks[SIMD_BYTES];
    value copies[GROUPS], loaded = load(e, int_type(e, 64, count / 8), at);
    for (int i = 0; i < SIMD_BYTES / count; i++)
        copies[i] = loaded;
    for (int i = 0; i < SIMD_BYTES; i++)
        picks[i] = i % 2 == byte ? pixel_in(i / unit, upper, count / 4) % SIMD_HALF : -1;
    return recast(e, simd_arrange(e, join(e, copies, SIMD_BYTES / count), picks), 16);
}

static void loaded_block(const struct remap *r, value index, value offsets) {
    const struct emit *e = r->e;
    int count = 2 * SIMD_BYTES / remap_load_bytes(r->channels);
    value out = advance(e, r->out, index, (int64_t)REMAP_BLOCK * r->channels);
    value leftward = has_flag(r, index, REMAP_LEFTWARD), none = index_constant(e, 0);
    value picks = choose(e, leftward, pair_picks(r, true), pair_picks(r, false));
    value back = index_constant(e, r->channels - remap_load_bytes(r->channels));
    value line = advance(e, r->source, choose(e, leftward, back, none), 1);
    value below = advance(e, line, choose(e, has_flag(r, index, REMAP_LEVEL), none, r->stride), 1);
    for (int64_t first = 0; first < REMAP_BLOCK; first += count) {
        value results[2], block = advance_by(e, block_at(r, index), first),
                          at = advance_by(e, offsets, first * 4);
        for (int upper = 0; upper < 2; upper++) {
            value rows[2];
            if (r->channels == 1) {
                load_gray_pairs(r, (value[]){ line, below }, at, upper, picks, rows);
            } else {
                rows[0] = load_pairs(r, line, at, upper, picks);
                rows[1] = load_pairs(r, below, at, upper, picks);
            }
            value fx = spread_fractions(r, advance_by(e, block, offsetof(struct remap_block, fx)),
                                        upper, 0);
            value fy = spread_fractions(r, advance_by(e, block, offsetof(struct remap_block, fy)),
                                        upper, 1);
            results[upper] = blend(e, rows[0], rows[1], fx, fy);
        }
        value pixels = simd_pack(e, results[0], results[1]),
              to = advance_by(e, out, first * r->channels);
        if (r->channels == 3)
            simd_store_triples(e, simd_drop_fourths(e, pixels), to, first + count == REMAP_BLOCK);
        else
            store(e, pixels, to);
    }
}

/* Finishes a block that has windows, or finds the offsets of one that has none. Sets `waiting` for
 * the second kind. */
static void begin_block(const struct remap *r, value index, value offsets, value waiting) {
    const struct emit *e = r->e;
    LLVMBasicBlockRef next = new_block(e);
    prefetch_map(r, index);
    if (r->channels > 1)
        prefetch(e,
                 advance(e, r->out, binary_by(e, LLVMAdd, index, CHUNK_BLOCKS),
                         (int64_t)REMAP_BLOCK * r->channels),
                 REMAP_BLOCK * r->channels);
    for (enum remap_kind kind = r->channels % 2 ? REMAP_WINDOWS : REMAP_NEAR; kind <= REMAP_FAR;
         kind++) {
        LLVMBasicBlockRef other =
            (kind == REMAP_WINDOWS ? if_likely : if_begin)(e, is_kind(r, index, kind));
        if (r->channels == 1 && kind != REMAP_FAR) {
            gray_windows(r, index, kind == REMAP_NEAR ? REMAP_TALL_ROWS : REMAP_SHORT_ROWS);
        } else if (kind == REMAP_WINDOWS) {
            rgb_windows(r, index);
        } else {
            (kind == REMAP_FAR ? far_offsets : near_offsets)(r, index, offsets);
            value bit = binary(e, LLVMShl, index_constant(e, 1),
                               binary_by(e, LLVMURem, index, CHUNK_BLOCKS));
            store(e, binary(e, LLVMOr, load_unsigned(e, 64, waiting, 0), bit), waiting);
        }
        LLVMBuildBr(e->builder, next);
        continue_in(e, other);
    }
    if_end(e, next);
}

static void run_blocks(const struct remap *r, value count) {
    const struct emit *e = r->e;
    value offsets = stack_bytes(e, CHUNK_BLOCKS * OFFSET_BYTES), waiting = stack_bytes(e, 8);
    value none = index_constant(e, 0), chunk = loop_begin(e, none);
    value end = intrinsic2(e, "llvm.smin", binary_by(e, LLVMAdd, chunk, CHUNK_BLOCKS), count);
    store(e, none, waiting);
    value index = loop_begin(e, chunk);
    begin_block(r, index, advance(e, offsets, binary(e, LLVMSub, index, chunk), OFFSET_BYTES),
                waiting);
    loop_end(e, index, 1, end);
    value bits = load_unsigned(e, 64, waiting, 0);
    LLVMBasicBlockRef finished = if_begin(e, compare(e, LLVMIntNE, bits, none));
    value place = loop_begin(e, none);
    value bit = binary_by(e, LLVMAnd, binary(e, LLVMLShr, bits, place), 1);
    LLVMBasicBlockRef after = if_begin(e, compare(e, LLVMIntNE, bit, none));
    loaded_block(r, binary(e, LLVMAdd, chunk, place), advance(e, offsets, place, OFFSET_BYTES));
    if_end(e, after);
    loop_end(e, place, 1, index_constant(e, CHUNK_BLOCKS));
    if_end(e, finished);
    loop_end(e, chunk, CHUNK_BLOCKS, count);
}

/* Patches */

static value patch_sample(const struct remap *r, value patch, int channel) {
    const struct emit *e = r->e;
    value filled = load_unsigned(e, 16, patch, offsetof(struct remap_patch, filled)), pairs[2];
    value fill =
        load_unsigned(e, 8, r->layout, (int64_t)offsetof(struct remap_blocks, fill) + channel);
    for (int64_t row = 0; row < 2; row++) {
        value y = load_unsigned(e, 16, patch, (int64_t)offsetof(struct remap_patch, y) + 2 * row),
              samples[2];
        for (int64_t column = 0; column < 2; column++) {
            value x =
                load_unsigned(e, 16, patch, (int64_t)offsetof(struct remap_patch, x) + 2 * column);
            value sample =
                load_unsigned(e, 8, advance(e, r->source, source_offset(r, x, y), 1), channel);
            value bit = binary_by(e, LLVMAnd, filled, 1 << (2 * row + column));
            samples[column] =
                choose(e, compare(e, LLVMIntEQ, bit, index_constant(e, 0)), sample, fill);
        }
        pairs[row] = resize(e, binary(e, LLVMOr, binary_by(e, LLVMShl, samples[0], 8), samples[1]),
                            16, false);
    }
    value fx = load_unsigned(e, 8, patch, offsetof(struct remap_patch, fx));
    value fy =
        binary_by(e, LLVMShl, load_unsigned(e, 8, patch, offsetof(struct remap_patch, fy)), 8);
    return resize(e,
                  blend(e, pairs[0], pairs[1], resize(e, fx, 16, false), resize(e, fy, 16, false)),
                  8, false);
}

/* In vectors, of which the last one starts at pixel `last`. */
static void fill_run(const struct remap *r, const value *samples, value start, value last) {
    const struct emit *e = r->e;
    value pixel = constant(int_type(e, 32, 0), 0);
    int picks[4 * FILL_PIXELS];
    for (int c = 0; c < r->channels; c++)
        pixel = binary(e, LLVMOr, pixel,
                       binary_by(e, LLVMShl, resize(e, samples[c], 32, false), 8 * (int64_t)c));
    for (int i = 0; i < r->channels * FILL_PIXELS; i++)
        picks[i] = i % r->channels;
    value pixels =
        shuffle(e, recast(e, splat(e, pixel, 4), 8), NULL, picks, r->channels * FILL_PIXELS);
    value x = loop_begin(e, start);
    store(e, pixels, advance(e, r->out, x, r->channels));
    loop_end(e, x, FILL_PIXELS, last);
    store(e, pixels, advance(e, r->out, last, r->channels));
}

static void apply_patch(const struct remap *r, value patch) {
    const struct emit *e = r->e;
    value start =
        binary(e, LLVMSub, load_unsigned(e, 16, patch, offsetof(struct remap_patch, start)), e->x);
    value end =
        binary(e, LLVMAdd, start, load_unsigned(e, 16, patch, offsetof(struct remap_patch, count)));
    start = intrinsic2(e, "llvm.smax", start, index_constant(e, 0));
    end = intrinsic2(e, "llvm.smin", end, e->count);
    LLVMBasicBlockRef after = if_begin(e, compare(e, LLVMIntSLT, start, end));
    value samples[4];
    for (int c = 0; c < r->channels; c++)
        samples[c] = patch_sample(r, patch, c);
    value last = binary_by(e, LLVMSub, end, FILL_PIXELS);
    LLVMBasicBlockRef short_run = if_begin(e, compare(e, LLVMIntSLE, start, last));
    fill_run(r, samples, start, last);
    LLVMBuildBr(e->builder, after);
    continue_in(e, short_run);
    value x = loop_begin(e, start);
    for (int c = 0; c < r->channels; c++)
        store(e, samples[c], advance_by(e, advance(e, r->out, x, r->channels), c));
    loop_end(e, x, 1, end);
    if_end(e, after);
}

static void apply_patches(const struct remap *r) {
    const struct emit *e = r->e;
    value bounds =
        advance(e, load_pointer(e, r->layout, offsetof(struct remap_blocks, first_patch)), e->y, 4);
    value first = load_unsigned(e, 32, bounds, 0), end = load_unsigned(e, 32, bounds, 4);
    LLVMBasicBlockRef after = if_begin(e, compare(e, LLVMIntSLT, first, end));
    value patches = load_pointer(e, r->layout, offsetof(struct remap_blocks, patches));
    value index = loop_begin(e, first);
    apply_patch(r, advance(e, patches, index, sizeof(struct remap_patch)));
    loop_end(e, index, 1, end);
    if_end(e, after);
}

void emit_remap_kernel(const struct emit *e, const struct kernel *kernel) {
    struct remap r = { .e = e, .channels = kernel->head->channels };
    r.layout = data_pointer(e, 0);
    r.out = row_pointer(e, 0);
    r.source = row_pointer(e, 1 + WHOLE_DATA);
    r.stride = row_number(e, 1 + WHOLE_STRIDE);
    value per_row = load_unsigned(e, 64, r.layout, offsetof(struct remap_blocks, blocks_per_row));
    value first = binary(e, LLVMAdd, binary(e, LLVMMul, e->y, per_row),
                         binary_by(e, LLVMUDiv, e->x, REMAP_BLOCK));
    r.blocks = advance(e, load_pointer(e, r.layout, offsetof(struct remap_blocks, blocks)), first,
                       sizeof(struct remap_block));
    r.kinds = advance(e, load_pointer(e, r.layout, offsetof(struct remap_blocks, kinds)), first, 1);
    value count =
        binary_by(e, LLVMUDiv, binary_by(e, LLVMAdd, e->count, REMAP_BLOCK - 1), REMAP_BLOCK);
    if (r.channels == 3)
        r.steps = step_table(&r);
    run_blocks(&r, count);
    apply_patches(&r);
}
