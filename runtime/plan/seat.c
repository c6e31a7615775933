/* Setting a seat up for a column of tiles. */
#include "runtime/plan/seat.h"

#include <string.h>

#include "runtime/base/util.h"

enum { NO_ROW = INT32_MIN / 2 };

static void *carve(char *memory, size_t *used, size_t count, size_t size) {
    size_t at = *used;
    *used += round_up(count * size, CACHE_LINE);
    return memory ? memory + at : NULL;
}

static size_t lay_out(struct seat *seat, const struct program *program, char *memory) {
    struct group most = { 0 };
    for (int g = 0; g < program->group_count; g++) {
        const struct group *group = &program->groups[g];
        most.store_count = MAX(most.store_count, group->store_count);
        most.step_count = MAX(most.step_count, group->step_count);
        most.tag_count = MAX(most.tag_count, group->tag_count);
        most.slot_count = MAX(most.slot_count, group->slot_count);
        most.cursor_count = MAX(most.cursor_count, group->cursor_count);
        most.ring_bytes = MAX(most.ring_bytes, group->ring_bytes);
    }
    size_t used = 0;
    seat->rings = carve(memory, &used, most.store_count, sizeof(struct kiln_plane));
    seat->cursors = carve(memory, &used, most.cursor_count, sizeof(struct cursor));
    seat->tags = carve(memory, &used, most.tag_count, sizeof(int32_t));
    seat->newest = carve(memory, &used, most.step_count, sizeof(int32_t));
    seat->slots = (void **)carve(memory, &used, most.slot_count, sizeof(void *));
    seat->tail_slots = (void **)carve(memory, &used, most.slot_count, sizeof(void *));
    seat->bounce = carve(memory, &used, 1, program->bounce_bytes);
    seat->spare = carve(memory, &used, 1, program->spare_bytes);
    /* A row's last vector reads past it, and the lanes that do are never used. */
    carve(memory, &used, 1, program->overrun_bytes + CACHE_LINE);
    seat->scratch = carve(memory, &used, 1, most.ring_bytes + program->overrun_bytes + CACHE_LINE);
    return used;
}

size_t seat_bytes(const struct program *program) {
    return lay_out(&(struct seat){ 0 }, program, NULL);
}

void seat_init(struct seat *seat, const struct program *program, const struct kiln_plane *planes,
               const uint32_t *uniforms, char *memory) {
    *seat = (struct seat){ .program = program, .planes = planes, .uniforms = uniforms };
    lay_out(seat, program, memory);
}

/* The first computed pixel starts a cache line. */
static void place_ring(struct seat *seat, int index) {
    const struct store *store = &seat->group->stores[index];
    const struct step *step = &seat->group->steps[store->step];
    const struct span *span = &step->spans[seat->column];
    size_t padding = (size_t)(span->computed.begin - span->stored.begin) * store->pixel_bytes;
    char *rows = seat->scratch + store->at;
    char *computed = rows + round_up(padding, CACHE_LINE);
    seat->rings[index] =
        (struct kiln_plane){ computed - (ptrdiff_t)span->computed.begin * store->pixel_bytes,
                             (ptrdiff_t)store->pitch };
    if (store->edge != EDGE_CONSTANT)
        return;
    char *constant_row = rows + step->depth * store->pitch;
    for (size_t at = 0; at < store->pitch; at += sizeof store->constant)
        memcpy(constant_row + at, &store->constant, sizeof store->constant);
}

static struct cursor cursor_at(const struct seat *seat, int index, int32_t x) {
    const struct store *store = &seat->group->stores[index];
    struct cursor cursor = { .offset = (ptrdiff_t)x * store->pixel_bytes, .height = store->height };
    if (store->plane >= 0) {
        cursor.plane = &seat->planes[store->plane];
        cursor.row_mask = -1;
    } else {
        cursor.plane = &seat->rings[index];
        cursor.step = &seat->group->steps[store->step];
        cursor.row_mask = cursor.step->depth - 1;
        cursor.tags = seat->tags + cursor.step->first_tag;
    }
    return cursor;
}

static void enter_column(struct seat *seat, const struct group *group, int column) {
    seat->group = group;
    seat->column = column;
    for (int i = 0; i < group->store_count; i++)
        if (group->stores[i].plane < 0)
            place_ring(seat, i);
    for (const struct step *step = group->steps; step < group->steps + group->step_count; step++) {
        int32_t x = step->spans[column].computed.begin;
        struct cursor *cursor = seat->cursors + step->first_cursor;
        for (int i = 0; i < step->store_count; i++)
            *cursor++ = cursor_at(seat, step->first_store + i, x);
        for (const struct tap *tap = step->taps; tap < step->taps + step->tap_count; tap++)
            *cursor++ =
                cursor_at(seat, tap->store, tap->role == TAP_WHOLE ? 0 : tap_anchor(tap, x));
    }
}

void seat_enter(struct seat *seat, uint64_t frame, const struct group *group, int column) {
    if (seat->group != group || seat->column != column)
        enter_column(seat, group, column);
    else if (seat->frame == frame)
        return;
    seat->frame = frame;
    for (int i = 0; i < group->tag_count; i++)
        seat->tags[i] = NO_ROW;
    for (int i = 0; i < group->step_count - 1; i++)
        seat->newest[i] = NO_ROW;
}
