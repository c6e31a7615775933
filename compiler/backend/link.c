#include "compiler/backend/link.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct linker {
    const struct schedule *schedule;
    const struct lowering *lowering;
    struct arena *arena;
    struct program *program;
    struct plane_source *planes;
    struct draft *drafts;
    int *plane_of;  /* by image id: one more than its plane; 0 until it has one */
    bool *finished; /* by image id: its group is among the drafts */
};

static int pixel_bytes(struct rows rows) {
    return rows_channels(rows) * stage_stored_type(rows.stage).bits / 8;
}

/* Planes */

static struct plane_source source_of(const struct linker *l, const struct stage *stage) {
    const struct image *image = stage->image;
    size_t row_bytes = (size_t)image->width * pixel_bytes((struct rows){ stage, 0 });
    if (stage->sink)
        return (struct plane_source){
            PLANE_OUTPUT, stage->sink->frame, stage->sink->plane, NULL, 0, 0
        };
    if (image->kind == IMAGE_INPUT)
        return (struct plane_source){ PLANE_INPUT, image->frame, image->plane, NULL, 0, 0 };
    if (image->kind == IMAGE_CONSTANT)
        return (
            struct plane_source){ PLANE_CONSTANT, 0, 0, image->pixels, 0, (ptrdiff_t)row_bytes };
    struct plane_source temporary = { .kind = PLANE_TEMPORARY,
                                      .at = l->program->temporary_bytes,
                                      .stride = (ptrdiff_t)round_up(row_bytes, 64) };
    l->program->temporary_bytes += (size_t)temporary.stride * image->height;
    return temporary;
}

static int plane_for(struct linker *l, const struct stage *stage) {
    int *known = &l->plane_of[stage->image->id];
    if (*known)
        return *known - 1;
    struct plane_source source = source_of(l, stage);
    for (int i = 0; source.kind == PLANE_INPUT && i < l->program->plane_count; i++)
        if (l->planes[i].kind == PLANE_INPUT && l->planes[i].frame == source.frame &&
            l->planes[i].plane == source.plane)
            return i;
    ARENA_PUSH(l->arena, l->planes, l->program->plane_count, source);
    *known = l->program->plane_count;
    return *known - 1;
}

/* Steps and stores */

static void add_group(struct linker *l, const struct stage *stage);
static int step_for(struct linker *l, struct draft *d, const struct loop *loop);

static int add_store(struct linker *l, struct draft *d, struct rows rows, int plane) {
    struct store store = { .width = rows.stage->image->width,
                           .height = rows.stage->image->height,
                           .pixel_bytes = pixel_bytes(rows),
                           .plane = plane,
                           .step = d->group.step_count,
                           .edge = EDGE_OPEN };
    ARENA_PUSH(l->arena, d->stores, d->group.store_count, store);
    return d->group.store_count - 1;
}

static int add_step(struct linker *l, struct draft *d, struct step step,
                    struct step_origin origin) {
    int count = d->group.step_count;
    ARENA_PUSH(l->arena, d->origins, count, origin);
    ARENA_PUSH(l->arena, d->steps, d->group.step_count, step);
    return count - 1;
}

static int output_index(const struct lowered *kernel, struct rows rows) {
    int index = 0;
    while (kernel->outputs[index].stage != rows.stage ||
           kernel->outputs[index].channel != rows.channel)
        index++;
    return index;
}

static int store_for(struct linker *l, struct draft *d, struct rows rows) {
    if (rows.stage->home == HOME_RING) {
        int step = step_for(l, d, rows.stage->loop);
        return d->steps[step].first_store + output_index(d->origins[step].kernel, rows);
    }
    add_group(l, rows.stage);
    int plane = plane_for(l, rows.stage);
    for (int i = 0; i < d->group.store_count; i++)
        if (d->stores[i].plane == plane && d->stores[i].pixel_bytes == pixel_bytes(rows) &&
            d->stores[i].width == rows.stage->image->width)
            return i;
    return add_store(l, d, rows, plane);
}

static bool needs_padding(const struct lowered_tap *wanted, const struct stage *reader) {
    const struct tap *tap = &wanted->tap;
    const struct image *source = wanted->source.stage->image;
    if (tap->role == TAP_WHOLE || wanted->x_edge == EDGE_OPEN)
        return false;
    struct interval columns = tap_columns(tap, (struct interval){ 0, reader->image->width });
    if (reader->open_x || columns.begin < 0 || columns.end > source->width)
        return true;
    if (tap->y_edge != EDGE_CONSTANT)
        return false;
    int32_t bottom = reader->image->height - 1;
    return reader->open_y || MIN(tap_row(tap, 0, 0), tap_row(tap, bottom, 0)) < 0 ||
           MAX(tap_row(tap, 0, tap->rows - 1), tap_row(tap, bottom, tap->rows - 1)) >=
               source->height;
}

/* A store with the rows of `from` and the padding that the tap needs: its own ring, or a copy. */
static int padded_store(struct linker *l, struct draft *d, int from,
                        const struct lowered_tap *wanted) {
    int found = d->stores[from].plane < 0 && d->stores[from].edge == EDGE_OPEN ? from : -1;
    for (int i = 0; i < d->group.store_count && found < 0; i++) {
        const struct store *store = &d->stores[i];
        if (store->plane >= 0 || store->edge != wanted->x_edge ||
            store->constant != wanted->constant)
            continue;
        const struct step *step = &d->steps[store->step];
        if (i == from || (step->kernel < 0 && step->taps->store == from &&
                          d->origins[store->step].scale == wanted->tap.y.scale &&
                          d->origins[store->step].divisor == wanted->tap.y.divisor))
            found = i;
    }
    if (found < 0) {
        struct tap tap = {
            .store = from, .slot = 1, .x = { 1, 0, 1 }, .y = { 1, 0, 1 }, .rows = 1
        };
        found = add_store(l, d, wanted->source, -1);
        struct step copy = { .kernel = -1,
                             .lanes = 1,
                             .first_store = found,
                             .store_count = 1,
                             .band = 1,
                             .taps = arena_copy(l->arena, &tap, sizeof tap),
                             .tap_count = 1,
                             .slot_count = 2 };
        add_step(l, d, copy,
                 (struct step_origin){ NULL, wanted->source.stage, wanted->tap.y.scale,
                                       wanted->tap.y.divisor });
    }
    d->stores[found].edge = wanted->x_edge;
    d->stores[found].constant = wanted->constant;
    return found;
}

/* Later steps first, and then rows from the top, so that rings fill in order. */
static int compare_taps(const void *first, const void *second, void *context) {
    const struct tap *a = first, *b = second;
    const struct store *stores = context;
    if (stores[a->store].step != stores[b->store].step)
        return stores[b->store].step - stores[a->store].step;
    return a->y.offset != b->y.offset ? (a->y.offset > b->y.offset) * 2 - 1 : a->slot - b->slot;
}

static int step_for(struct linker *l, struct draft *d, const struct loop *loop) {
    for (int i = 0; i < d->group.step_count; i++)
        if (d->origins[i].kernel && d->origins[i].kernel->loop == loop)
            return i;
    const struct lowered *kernel = l->lowering->kernels;
    while (kernel->loop != loop)
        kernel++;
    const struct stage *stage = loop->stages[0];
    struct tap *taps = ARENA_NEW(l->arena, struct tap, kernel->tap_count);
    for (int i = 0; i < kernel->tap_count; i++) {
        const struct lowered_tap *wanted = &kernel->taps[i];
        taps[i] = wanted->tap;
        if (wanted->source.stage->loop == loop)
            continue;
        taps[i].store = store_for(l, d, wanted->source);
        if (needs_padding(wanted, stage))
            taps[i].store = padded_store(l, d, taps[i].store, wanted);
    }
    struct step step = { .kernel = (int)(kernel - l->lowering->kernels),
                         .data = kernel->data,
                         .lanes = kernel->kernel.lanes,
                         .first_store = d->group.store_count,
                         .store_count = kernel->output_count,
                         .band = loop->band,
                         .taps = taps,
                         .tap_count = kernel->tap_count,
                         .slot_count = kernel->slot_count };
    if (stage->form == FORM_RUNNING_SUM)
        step.window = stage->window_last - stage->window_first + 1;
    for (int i = 0; i < kernel->output_count; i++)
        add_store(l, d, kernel->outputs[i],
                  loop->root ? plane_for(l, kernel->outputs[i].stage) : -1);
    for (int i = 0; i < kernel->tap_count; i++)
        if (kernel->taps[i].source.stage->loop == loop)
            taps[i].store = step.first_store + output_index(kernel, kernel->taps[i].source);
    qsort_r(taps, (size_t)kernel->tap_count, sizeof *taps, compare_taps, d->stores);
    return add_step(l, d, step, (struct step_origin){ kernel, stage, 0, 0 });
}

/* Adds the group that fills a stage's frame, after the groups whose frames it reads. */
static void add_group(struct linker *l, const struct stage *stage) {
    if (!stage->loop || l->finished[stage->loop->stages[0]->image->id])
        return;
    l->finished[stage->loop->stages[0]->image->id] = true;
    struct draft draft = { .root = stage->loop };
    const struct image *extent = stage->image;
    if (stage->form == FORM_COMPONENTS) {
        extent = stage->image->mask;
        add_group(l, stage_of(l->schedule, extent));
        draft.group.components = stage->image->components;
        draft.group.mask_plane = plane_for(l, stage_of(l->schedule, extent));
        draft.group.result_plane = plane_for(l, stage);
    } else {
        step_for(l, &draft, stage->loop);
    }
    draft.group.width = extent->width;
    draft.group.height = extent->height;
    draft.group.stores = draft.stores;
    draft.group.steps = draft.steps;
    if (draft.steps)
        cut_tiles(l->arena, &draft, l->program);
    ARENA_PUSH(l->arena, l->drafts, l->program->group_count, draft);
}

struct linked link_program(const struct schedule *schedule, const struct lowering *lowering,
                           int threads) {
    const struct graph *graph = schedule->graph;
    struct program *program = ARENA_NEW(graph->arena, struct program, 1);
    struct linker l = { .schedule = schedule,
                        .lowering = lowering,
                        .arena = graph->arena,
                        .program = program,
                        .plane_of = ARENA_NEW(graph->arena, int, schedule->stage_count),
                        .finished = ARENA_NEW(graph->arena, bool, schedule->stage_count) };
    program->seats = threads;
    for (int i = 0; i < schedule->output_count; i++)
        add_group(&l, schedule->outputs[i]);

    assert(l.drafts); /* a graph has at least one output */
    struct group *groups = ARENA_NEW(l.arena, struct group, program->group_count);
    for (int i = 0; i < program->group_count; i++)
        groups[i] = l.drafts[i].group;
    uint32_t *uniforms = ARENA_NEW(l.arena, uint32_t, graph->uniform_count);
    for (int i = 0; i < graph->uniform_count; i++) {
        uniforms[i] = (uint32_t)graph->uniforms[i].value.i;
        if (graph->uniforms[i].is_float)
            memcpy(&uniforms[i], &graph->uniforms[i].value.f, sizeof uniforms[i]);
    }
    program->groups = groups;
    program->planes = l.planes;
    program->uniforms = uniforms;
    program->uniform_count = graph->uniform_count;
    program->zeros = arena_alloc(l.arena, 1, program->zero_bytes);
    return (struct linked){ program, l.drafts };
}
