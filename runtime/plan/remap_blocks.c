#include "runtime/plan/remap_blocks.h"

#include <string.h>

enum { GROUPS = REMAP_BLOCK / REMAP_GROUP, NEAR_SPAN = 16, ALL_FILLED = 15 };

struct builder {
    struct arena *arena;
    const struct remap_request *request;
    int32_t last_x, last_y; /* the last top-left neighbour whose loads stay inside the source */
    struct remap_far *far;
    struct remap_patch *patches;
    uint32_t far_count, patch_count, row_first_patch;
    int32_t *rows; /* of the row being built */
};

/* A block's positions in 256ths of a pixel, split. */
struct positions {
    int32_t x[REMAP_BLOCK], y[REMAP_BLOCK];
    uint32_t loaded; /* a bit for each pixel that the block itself gives */
};

/* The same arithmetic as the formula of remap. Written without branches, for gcc to vectorise. */
static inline int32_t quantise(float at, float steps, int32_t step) {
    at = at > -REMAP_FARTHEST ? at : -REMAP_FARTHEST;
    at = at < REMAP_FARTHEST ? at : REMAP_FARTHEST;
    int32_t whole = (int32_t)at;
    whole -= (float)whole > at;
    float fraction = at - (float)whole;
    int32_t rounded = (int32_t)(fraction * steps + 0.5F);
    return whole * 256 + (step == 1 ? rounded : (fraction >= 0.5F) * step);
}

static void reach_rows(const struct builder *b, int32_t first, int32_t last) {
    b->rows[0] = MIN(b->rows[0], first);
    b->rows[1] = MAX(b->rows[1], last);
}

static void add_patch(struct builder *b, struct remap_patch patch) {
    if (patch.filled != ALL_FILLED)
        reach_rows(b, MIN(patch.y[0], patch.y[1]), MAX(patch.y[0], patch.y[1]));
    if (b->patch_count > b->row_first_patch) {
        struct remap_patch *last = &b->patches[b->patch_count - 1];
        size_t place = offsetof(struct remap_patch, x);
        if (last->start + last->count == patch.start &&
            memcmp((char *)last + place, (char *)&patch + place, sizeof patch - place) == 0) {
            last->count++;
            return;
        }
    }
    ARENA_PUSH(b->arena, b->patches, b->patch_count, patch);
}

/* Both neighbours along an axis. One that has no weight becomes the other. */
static void resolve_pair(enum edge_rule rule, int32_t at, int32_t size, uint8_t *fraction,
                         int32_t pair[2]) {
    pair[0] = edge_resolve(rule, at, size);
    pair[1] = *fraction ? edge_resolve(rule, at + 1, size) : pair[0];
    if (pair[0] == pair[1])
        *fraction = 0;
}

/* Applies the border to a pixel near or past the edge. Returns whether its block can still load it.
 */
static bool resolve_pixel(struct builder *b, struct remap_block *block, struct positions *at, int i,
                          int32_t start, const float *position) {
    const struct remap_request *r = b->request;
    struct remap_patch patch = { .start = (uint16_t)(start + i), .count = 1, .filled = ALL_FILLED };
    int32_t x[2], y[2];
    resolve_pair(r->rule, at->x[i], r->source_width, &block->fx[i], x);
    resolve_pair(r->rule, at->y[i], r->source_height, &block->fy[i], y);
    bool placed = position[0] == position[0] && position[1] == position[1];
    if (placed && MAX(x[0], x[1]) >= 0 && MAX(y[0], y[1]) >= 0) {
        if (x[0] >= 0 && x[0] <= x[1] && x[0] <= b->last_x && y[0] >= 0 && y[0] <= y[1] &&
            y[0] <= b->last_y) {
            at->x[i] = x[0];
            at->y[i] = y[0];
            return true;
        }
        patch.fx = block->fx[i];
        patch.fy = block->fy[i];
        patch.filled = 0;
        for (int k = 0; k < 2; k++) {
            patch.x[k] = (uint16_t)(x[k] < 0 ? x[1 - k] : x[k]);
            patch.y[k] = (uint16_t)(y[k] < 0 ? y[1 - k] : y[k]);
            patch.filled |= (x[k] < 0 ? 5 << k : 0) | (y[k] < 0 ? 3 << 2 * k : 0);
        }
    }
    add_patch(b, patch);
    return false;
}

static void read_positions(struct builder *b, struct remap_block *block, struct positions *at,
                           const float *row, int32_t start) {
    const struct remap_request *r = b->request;
    int count = MIN(REMAP_BLOCK, r->width - start);
    float pairs[2 * REMAP_BLOCK] = { 0 };
    int32_t steps[2 * REMAP_BLOCK];
    memcpy(pairs, row + (ptrdiff_t)2 * start, (size_t)count * 2 * sizeof(float));
    int32_t step = r->nearest ? 256 : 1;
    for (int i = 0; i < 2 * REMAP_BLOCK; i++)
        steps[i] = quantise(pairs[i], 256, step);
    int32_t outside = 0, last_x = b->last_x, last_y = b->last_y;
    for (ptrdiff_t i = 0; i < REMAP_BLOCK; i++) {
        at->x[i] = steps[2 * i] >> 8;
        at->y[i] = steps[2 * i + 1] >> 8;
        outside |= at->x[i] | at->y[i] | (last_x - at->x[i]) | (last_y - at->y[i]);
    }
    for (ptrdiff_t i = 0; i < REMAP_BLOCK; i++) {
        block->fx[i] = (uint8_t)steps[2 * i];
        block->fy[i] = (uint8_t)steps[2 * i + 1];
    }
    at->loaded = UINT32_MAX >> (REMAP_BLOCK - count);
    for (int i = 0; outside < 0 && i < count; i++)
        if (!resolve_pixel(b, block, at, i, start, &pairs[(ptrdiff_t)2 * i]))
            at->loaded &= ~(1U << i);
}

/* Pixels that patches give, or that lie past the row's end, load what a neighbour loads. */
static void borrow_positions(struct positions *at) {
    for (int i = 0; i < REMAP_BLOCK; i++) {
        if (at->loaded >> i & 1)
            continue;
        uint32_t group = at->loaded & 0xffU << (i / REMAP_GROUP * REMAP_GROUP);
        int lender = __builtin_ctz(group ? group : at->loaded);
        at->x[i] = at->x[lender];
        at->y[i] = at->y[lender];
    }
}

struct extent {
    int32_t left, right, top, bottom;
};

static struct extent group_extent(const int32_t *x, const int32_t *y) {
    struct extent e = { x[0], x[0], y[0], y[0] };
    for (int i = 1; i < REMAP_GROUP; i++)
        e = (struct extent){ MIN(e.left, x[i]), MAX(e.right, x[i]), MIN(e.top, y[i]),
                             MAX(e.bottom, y[i]) };
    return e;
}

static enum remap_kind lay_out(struct builder *b, struct remap_block *block,
                               const struct positions *at) {
    const struct remap_request *r = b->request;
    struct extent extents[GROUPS];
    int32_t columns = 0, rows = 0;
    for (ptrdiff_t g = 0; g < GROUPS; g++) {
        extents[g] = group_extent(at->x + g * REMAP_GROUP, at->y + g * REMAP_GROUP);
        columns = MAX(columns, extents[g].right - extents[g].left + 1);
        rows = MAX(rows, extents[g].bottom - extents[g].top + 1);
        reach_rows(b, extents[g].top, extents[g].bottom + 1);
    }
    bool windows = r->channels == 1, tall = windows && rows >= REMAP_SHORT_ROWS;
    int32_t window_rows = tall ? REMAP_TALL_ROWS : REMAP_SHORT_ROWS;
    bool near = windows
                    ? columns < REMAP_WINDOW_WIDTH && rows < window_rows &&
                          r->source_width >= REMAP_WINDOW_WIDTH && r->source_height >= window_rows
                    : columns <= NEAR_SPAN && rows <= NEAR_SPAN;
    if (!near) {
        struct remap_far far;
        for (int i = 0; i < REMAP_BLOCK; i++) {
            far.x[i] = (uint16_t)at->x[i];
            far.y[i] = (uint16_t)at->y[i];
        }
        block->far = b->far_count;
        ARENA_PUSH(b->arena, b->far, b->far_count, far);
        return REMAP_FAR;
    }
    for (int g = 0; g < GROUPS; g++) {
        int32_t left = extents[g].left, top = extents[g].top;
        if (windows) {
            left = MIN(left, r->source_width - REMAP_WINDOW_WIDTH);
            top = MIN(top, r->source_height - window_rows);
        }
        block->corners[g][0] = (uint16_t)left;
        block->corners[g][1] = (uint16_t)top;
        for (int i = g * REMAP_GROUP; i < (g + 1) * REMAP_GROUP; i++)
            block->cells[i] = (uint8_t)((at->y[i] - top) * NEAR_SPAN + at->x[i] - left);
    }
    return tall ? REMAP_TALL : REMAP_NEAR;
}

const struct remap_blocks *remap_blocks(struct arena *arena, const struct remap_request *r) {
    size_t per_row = round_up((size_t)r->width, REMAP_BLOCK) / REMAP_BLOCK;
    struct remap_block *blocks = ARENA_NEW(arena, struct remap_block, per_row * r->height);
    uint8_t *kinds = ARENA_NEW(arena, uint8_t, per_row * r->height);
    uint32_t *first_patch = ARENA_NEW(arena, uint32_t, r->height + 1);
    int32_t(*rows)[2] = arena_alloc(arena, (size_t)r->height, sizeof *rows);
    int load_pixels = (remap_load_bytes(r->channels) + r->channels - 1) / r->channels;
    struct builder b = { .arena = arena,
                         .request = r,
                         .last_x = r->source_width - load_pixels,
                         .last_y = r->source_height - 2 };
    for (size_t y = 0, n = 0; y < (size_t)r->height; y++) {
        b.rows = rows[y];
        b.rows[0] = INT32_MAX;
        b.rows[1] = -1;
        for (int32_t start = 0; start < r->width; start += REMAP_BLOCK, n++) {
            struct positions at;
            read_positions(&b, &blocks[n], &at, r->positions + y * r->width * 2, start);
            if (at.loaded && at.loaded != UINT32_MAX)
                borrow_positions(&at);
            kinds[n] = (uint8_t)(at.loaded ? lay_out(&b, &blocks[n], &at) : REMAP_PATCHED);
        }
        first_patch[y + 1] = b.row_first_patch = b.patch_count;
    }
    struct remap_blocks *result = ARENA_NEW(arena, struct remap_blocks, 1);
    *result = (struct remap_blocks){ blocks,           kinds,       b.far,
                                     b.patches,        first_patch, (const int32_t(*)[2])rows,
                                     (int64_t)per_row, { 0 } };
    memcpy(result->fill, r->fill, sizeof result->fill);
    return result;
}
