#include "compiler/backend/explain.h"

#include "runtime/plan/program.h"

static void print_size(struct buffer *out, size_t bytes) {
    if (bytes < 10 << 10)
        buffer_printf(out, "%zu bytes", bytes);
    else if (bytes < 10 << 20)
        buffer_printf(out, "%zu KiB", bytes >> 10);
    else
        buffer_printf(out, "%zu MiB", bytes >> 20);
}

static void print_samples(struct buffer *out, const struct stage *stage) {
    struct lane_type type = stage_stored_type(stage);
    buffer_printf(out, "%c%d", type.is_float ? 'f' : type.is_signed ? 'i' : 'u', type.bits);
    if (stage->image->channels > 1)
        buffer_printf(out, " x %d%s", stage->image->channels, stage->planar ? " planes" : "");
}

static void print_frame(struct buffer *out, const char *indent, const struct stage *stage) {
    buffer_printf(out, "%s%s: all %dx%d pixels of ", indent, stage->image->name,
                  stage->image->width, stage->image->height);
    print_samples(out, stage);
    buffer_printf(out, " (%s)\n", stage->why);
}

/* Says which rows a ring holds when a reader may want any of them. */
static bool print_reach(struct buffer *out, const struct draft *d, int step) {
    for (int s = step + 1; s < d->group.step_count; s++) {
        const struct step *reader = &d->steps[s];
        const struct image *image = d->origins[s].stage->image;
        for (const struct tap *tap = reader->taps; tap < reader->taps + reader->tap_count; tap++) {
            if (tap->role != TAP_WHOLE || d->stores[tap->store].plane >= 0 ||
                d->stores[tap->store].step != step)
                continue;
            int32_t most = 0;
            for (int32_t y = 0; tap->reach && y < image->height; y++)
                most =
                    MAX(most, tap->reach[y][1] < 0 ? 0 : tap->reach[y][1] - tap->reach[y][0] + 1);
            if (tap->reach)
                buffer_printf(out,
                              "the rows that the map of '%s' reaches, up to %d for one of its own,",
                              image->name, most);
            else
                buffer_printf(out, "all %d rows in each worker, since '%s' may read any,",
                              d->stores[tap->store].height, image->name);
            return true;
        }
    }
    return false;
}

static void print_ring(struct buffer *out, const struct draft *d, int s, const struct stage *stage,
                       const char *why) {
    const struct step *step = &d->steps[s];
    int32_t widest = 0;
    for (int column = 0; column < d->group.columns; column++)
        widest = MAX(widest, step->spans[column].stored.end - step->spans[column].stored.begin);
    buffer_printf(out, "      %s: ", stage->image->name);
    if (!print_reach(out, d, s))
        buffer_printf(out, "a ring of %d row%s", step->depth, step->depth == 1 ? "" : "s");
    buffer_printf(out, " of %d pixels of ", widest);
    print_samples(out, stage);
    buffer_printf(out, " (%s)\n", why);
}

static void print_loop(struct buffer *out, const struct step *step, const struct lowered *kernel) {
    int widest = 8, gathers = 0;
    for (int i = 0; i < kernel->kernel.node_count; i++) {
        const struct request_node *node = &kernel->nodes[i];
        widest = MAX(widest, node_varies(node) ? node_type(node).bits : 0);
        gathers += node->is_gather || (node->op == OP_TABLE && node_varies(node));
    }
    if (kernel->kernel.kind == KERNEL_TURN) {
        buffer_printf(out, "    for x, %d rows at a time: a turn, in squares [kernel%d]\n",
                      TURN_BAND, step->kernel);
        return;
    }
    buffer_printf(out, "    for x, %d %s at a time", step->lanes,
                  kernel->loop->flat ? "interleaved samples" : "pixels");
    if (kernel->kernel.kind == KERNEL_REMAP)
        buffer_printf(out, ": a remap, from a map laid out in blocks");
    else if (kernel->loop->stages[0]->form == FORM_WIDE_REMAP)
        buffer_printf(out, ": a remap, by wide loads; at the source's edges by its formula");
    else if (kernel->kernel.kind == KERNEL_LOOKUP)
        buffer_printf(out, ": a lookup, from a record for each tetrahedron");
    else if (step->window)
        buffer_printf(out, ": a running sum of %d rows", step->window);
    else
        buffer_printf(out, ", in lanes of up to %d bits", widest);
    if (step->band > 1)
        buffer_printf(out, ", for %d rows", step->band);
    if (gathers)
        buffer_printf(out, ", with %d gather%s", gathers, gathers == 1 ? "" : "s");
    if (kernel->loop->stage_count > 1)
        buffer_printf(out, "; %d siblings share the loop", kernel->loop->stage_count);
    buffer_printf(out, " [kernel%d]\n", step->kernel);
}

static void print_group(struct buffer *out, const struct draft *d, int number) {
    const struct group *group = &d->group;
    if (!group->step_count) {
        buffer_printf(out, "group %d: %d-connected components of '%s', in parallel strips\n",
                      number, group->components.connectivity,
                      d->root->stages[0]->image->mask->name);
        print_frame(out, "  ", d->root->stages[0]);
        return;
    }
    buffer_printf(out, "group %d: %dx%d in %s tiles of %dx%d, with ", number, group->width,
                  group->height, group->serial ? "serial" : "parallel", group->tile_width,
                  group->tile_height);
    print_size(out, group->ring_bytes);
    buffer_printf(out, " of rings in each worker\n  for y\n");
    for (int s = 0; s < group->step_count; s++) {
        const struct lowered *kernel = d->origins[s].kernel;
        if (!kernel) {
            buffer_printf(out, "    copy a row\n");
            print_ring(out, d, s, d->origins[s].stage,
                       "padded, so that its readers need no clamps");
            continue;
        }
        print_loop(out, &d->steps[s], kernel);
        for (int i = 0; i < kernel->loop->stage_count; i++) {
            const struct stage *stage = kernel->loop->stages[i];
            if (stage->home == HOME_FRAME)
                print_frame(out, "      ", stage);
            else
                print_ring(out, d, s, stage, stage->why);
        }
    }
}

void explain_program(const struct schedule *schedule, const struct linked *linked,
                     struct buffer *out) {
    for (int i = 0; i < linked->program->group_count; i++)
        print_group(out, &linked->drafts[i], i + 1);
    for (int i = 0; i < schedule->stage_count; i++)
        if (schedule->stages[i]->home == HOME_INLINE)
            buffer_printf(out, "inlined: %s (%s)\n", schedule->stages[i]->image->name,
                          schedule->stages[i]->why);
    buffer_printf(out, "scratch: ");
    print_size(out, runner_bytes(linked->program));
    buffer_printf(out, " for a frame on %d thread%s, of which temporary frames take ",
                  linked->program->seats, linked->program->seats == 1 ? "" : "s");
    print_size(out, linked->program->temporary_bytes);
    buffer_printf(out, "\n");
}
