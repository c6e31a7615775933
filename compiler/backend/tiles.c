/* A group's geometry: how deep each ring is, which columns each step computes in each tile, and
 * how large tiles are. Regions flow backwards, from the last step to the first. */
#include <stdlib.h>

#include "compiler/backend/link.h"
#include "runtime/base/util.h"

enum {
    RING_BUDGET = 384 << 10, /* leaves room in a 512 KiB cache for the frames that stream through */
    NARROWEST_TILE = 1024,   /* shorter runs of a frame defeat the CPU's prefetching */
    TILE_PIXELS = 1 << 16,   /* short, so that a live frame soon gets a worker */
    DEEPEST_GUESS = 512,
};

static int32_t power_of_two_for(int64_t rows) {
    int32_t depth = 1;
    while (depth < rows)
        depth *= 2;
    return depth;
}

static int producer_of(const struct draft *d, const struct tap *tap) {
    const struct store *store = &d->stores[tap->store];
    return store->plane < 0 && tap->role != TAP_PREVIOUS ? store->step : -1;
}

/* The rows of the tap's ring that its step holds at once. Correctness needs this many. */
static int64_t rows_held(const struct draft *d, const struct step *step, const struct tap *tap) {
    int64_t last = tap->y.offset;
    for (const struct tap *other = step->taps; other < step->taps + step->tap_count; other++) {
        if (producer_of(d, other) != producer_of(d, tap))
            continue;
        /* Past an edge, a mirrored row may be any distance from the nearest one. */
        bool rules_part = (other->y_edge == EDGE_MIRROR) != (tap->y_edge == EDGE_MIRROR);
        if (other->role == TAP_WHOLE || rules_part || other->y.scale != tap->y.scale ||
            other->y.divisor != tap->y.divisor)
            return d->stores[tap->store].height;
        last = MAX(last, other->y.offset + other->rows - 1);
    }
    return (last - tap->y.offset + tap->y.divisor - 1) / tap->y.divisor + 1;
}

/* A ring is also deep enough for its slowest reader to find what its fastest one left. */
static void choose_depths(struct arena *arena, struct draft *d) {
    struct window {
        int64_t first, last, held;
    } *windows = ARENA_NEW(arena, struct window, d->group.step_count);
    for (int s = d->group.step_count - 1; s >= 0; s--) {
        struct step *step = &d->steps[s];
        const struct stage *stage = d->origins[s].stage;
        int64_t rows =
            MAX(windows[s].held, MIN(windows[s].last - windows[s].first + 1, DEEPEST_GUESS));
        rows = stage->open_y ? rows : MIN(rows, stage->image->height);
        step->depth = power_of_two_for(rows + step->band - 1);
        int32_t lead = (int32_t)clamp_int(windows[s].last, -KILN_MAX_SIDE, KILN_MAX_SIDE);
        for (const struct tap *tap = step->taps; tap < step->taps + step->tap_count; tap++) {
            if (producer_of(d, tap) < 0)
                continue;
            struct window *w = &windows[producer_of(d, tap)];
            if (tap->role != TAP_WHOLE) {
                int64_t first = tap_row(tap, lead, 0), last = tap_row(tap, lead, tap->rows - 1);
                w->first = w->held ? MIN(w->first, first) : first;
                w->last = w->held ? MAX(w->last, last) : last;
            }
            w->held = MAX(w->held, rows_held(d, step, tap));
        }
    }
}

static struct interval hull(struct interval a, struct interval b) {
    return a.begin == a.end ? b : (struct interval){ MIN(a.begin, b.begin), MAX(a.end, b.end) };
}

/* The columns of the image that give `needed`, padding included. */
static struct interval columns_inside(const struct draft *d, const struct step *step,
                                      struct interval needed) {
    int32_t width = d->stores[step->first_store].width;
    struct interval inside = { (int32_t)clamp_int(needed.begin, 0, width - 1),
                               (int32_t)clamp_int(needed.end, 1, width) };
    for (int i = 0; i < step->store_count; i++) {
        if (d->stores[step->first_store + i].edge != EDGE_MIRROR)
            continue;
        if (needed.begin < 0)
            inside = hull(inside, (struct interval){ 0, MIN(1 - needed.begin, width) });
        if (needed.end > width)
            inside = hull(inside, (struct interval){ MAX(2 * width - 1 - needed.end, 0), width });
    }
    return inside;
}

static bool touches_planes(const struct draft *d, const struct step *step) {
    for (const struct tap *tap = step->taps; tap < step->taps + step->tap_count; tap++)
        if (tap->role != TAP_WHOLE && d->stores[tap->store].plane >= 0)
            return true;
    return d->stores[step->first_store].plane >= 0;
}

static void find_spans(struct draft *d, struct span *const *spans, int column) {
    const struct group *group = &d->group;
    int32_t left = column * group->tile_width;
    spans[group->step_count - 1][column].stored =
        (struct interval){ left, MIN(left + group->tile_width, group->width) };
    for (int s = group->step_count - 1; s >= 0; s--) {
        const struct step *step = &d->steps[s];
        struct span *span = &spans[s][column];
        const struct lowered *kernel = d->origins[s].kernel;
        bool open = kernel && d->origins[s].stage->open_x;
        span->computed = open ? span->stored : columns_inside(d, step, span->stored);
        int64_t alignment = kernel ? kernel->alignment : 1;
        span->computed.begin = (int32_t)(floor_div(span->computed.begin, alignment) * alignment);
        span->stored = hull(span->stored, span->computed);
        if (touches_planes(d, step))
            span->tail = (span->computed.end - span->computed.begin) % step->lanes;
        for (const struct tap *tap = step->taps; tap < step->taps + step->tap_count; tap++) {
            if (producer_of(d, tap) < 0)
                continue;
            struct interval *needed = &spans[producer_of(d, tap)][column].stored;
            *needed = hull(*needed, tap->role == TAP_WHOLE
                                        ? (struct interval){ 0, d->stores[tap->store].width }
                                        : tap_columns(tap, span->computed));
        }
    }
}

static int32_t widest_span(const struct draft *d, const struct step *step) {
    int32_t widest = 0;
    for (int column = 0; column < d->group.columns; column++)
        widest = MAX(widest, step->spans[column].stored.end - step->spans[column].stored.begin);
    return widest;
}

static void place_rings(struct draft *d) {
    d->group.ring_bytes = 0;
    for (struct store *store = d->stores; store < d->stores + d->group.store_count; store++) {
        if (store->plane >= 0)
            continue;
        const struct step *step = &d->steps[store->step];
        size_t bytes = (size_t)(widest_span(d, step) + step->lanes) * store->pixel_bytes;
        /* Padding is written in whole words. An odd number of lines keeps a ring's rows out of
         * each other's cache sets. */
        store->pitch = round_up(bytes + CACHE_LINE + sizeof(uint64_t), CACHE_LINE) | CACHE_LINE;
        store->at = d->group.ring_bytes;
        d->group.ring_bytes += store->pitch * (step->depth + (store->edge == EDGE_CONSTANT));
    }
}

static void cut_columns(struct arena *arena, struct draft *d, int32_t tile_width) {
    struct group *group = &d->group;
    group->tile_width = tile_width;
    group->columns = (group->width + tile_width - 1) / tile_width;
    struct span **spans = ARENA_NEW(arena, struct span *, group->step_count);
    for (int s = 0; s < group->step_count; s++)
        d->steps[s].spans = spans[s] = ARENA_NEW(arena, struct span, group->columns);
    for (int column = 0; column < group->columns; column++)
        find_spans(d, spans, column);
    place_rings(d);
}

/* Narrower tiles, for as long as they shrink rings that are too large for the cache. */
static void fit_cache(struct arena *arena, struct draft *d) {
    int32_t width = d->group.width;
    cut_columns(arena, d, width);
    size_t whole = d->group.ring_bytes;
    int32_t columns =
        (int32_t)MIN((whole + RING_BUDGET - 1) / RING_BUDGET, (size_t)width / NARROWEST_TILE);
    for (; columns > 1; columns /= 2) {
        cut_columns(arena, d, (int32_t)round_up((size_t)(width + columns - 1) / columns, 64));
        bool overlap_is_small = d->group.ring_bytes * d->group.columns < whole + whole / 2;
        if (overlap_is_small)
            return;
    }
    if (d->group.columns > 1)
        cut_columns(arena, d, width);
}

static void reserve_state(struct draft *d, struct program *program) {
    struct group *group = &d->group;
    for (struct step *step = d->steps; step < d->steps + group->step_count; step++) {
        step->first_tag = group->tag_count;
        step->first_slot = group->slot_count;
        step->first_cursor = group->cursor_count;
        group->tag_count += step < d->steps + group->step_count - 1 ? step->depth : 0;
        group->slot_count += step->slot_count;
        group->cursor_count += step->store_count + step->tap_count;
        size_t bounce = 0;
        for (int i = 0; i < step->store_count; i++) {
            const struct store *output = &d->stores[step->first_store + i];
            bounce += (size_t)step->lanes * step->band * output->pixel_bytes;
            if (step->band > 1 && output->plane >= 0)
                program->spare_bytes =
                    MAX(program->spare_bytes, (size_t)widest_span(d, step) * output->pixel_bytes);
        }
        for (const struct tap *tap = step->taps; tap < step->taps + step->tap_count; tap++) {
            if (tap->role == TAP_WHOLE)
                continue;
            size_t pixel = (size_t)d->stores[tap->store].pixel_bytes;
            struct interval vector = tap_columns(tap, (struct interval){ 0, step->lanes });
            size_t bytes = (size_t)(vector.end - vector.begin) * pixel;
            size_t reach = (size_t)(widest_span(d, step) + step->lanes + abs(tap->left)) * pixel;
            bounce += d->stores[tap->store].plane >= 0 ? bytes * tap->rows : 0;
            program->overrun_bytes = MAX(program->overrun_bytes, bytes);
            program->zero_bytes =
                MAX(program->zero_bytes, step->window ? 2 * (reach + CACHE_LINE) : 0);
        }
        program->bounce_bytes = MAX(program->bounce_bytes, bounce);
    }
}

void cut_tiles(struct arena *arena, struct draft *d, struct program *program) {
    struct group *group = &d->group;
    struct directives told = { 0 };
    int32_t tallest = 0;
    for (int s = 0; s < group->step_count; s++) {
        const struct directives *step =
            d->origins[s].kernel ? &d->origins[s].kernel->loop->directives : NULL;
        group->serial |= step && step->serial;
        if (step && step->tile_width)
            told = *step;
        tallest = MAX(tallest, d->steps[s].window);
    }
    choose_depths(arena, d);
    if (told.tile_width) {
        size_t alignment = (size_t)MAX(2, d->origins[group->step_count - 1].kernel->alignment);
        cut_columns(arena, d,
                    (int32_t)round_up((size_t)MIN(told.tile_width, group->width), alignment));
    } else {
        fit_cache(arena, d);
    }
    int32_t shared = (group->height + 4 * program->seats - 1) / (4 * program->seats);
    int32_t rows = MAX(MIN(TILE_PIXELS / group->tile_width, shared), MAX(tallest / 2, 1));
    const struct lowered *last = d->origins[group->step_count - 1].kernel;
    group->band = last->kernel.kind == KERNEL_TURN ? TURN_BAND : last->loop->band;
    rows = MIN(told.tile_height ? told.tile_height : rows, group->height);
    group->tile_height = (int32_t)round_up((size_t)rows, (size_t)MAX(group->band, 2));
    group->tiles_per_column = (group->height + group->tile_height - 1) / group->tile_height;
    reserve_state(d, program);
}
