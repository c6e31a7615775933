#include "compiler/schedule/schedule.h"

#include <stdarg.h>
#include <stdio.h>

#include "runtime/base/util.h"

static bool (*const passes[])(struct schedule *) = {
    choose_forms,       /* one stage for each image; fast forms of remap and lookup */
    inline_as_told,     /* first, since the reads that it leaves may be gathers */
    tabulate_weights,   /* before unrolling, which then finds constants */
    separate_windows,   /* shared terms become stages; running sums; unrolling */
    bound_gathers,      /* after unrolling, which turns some gathers into loads */
    place_stages,       /* inline, ring or frame; siblings */
    inline_placed,      /* carries that out */
    tabulate_functions, /* after inlining, so that it sees whole functions */
    choose_layouts,     /* it looks at what each loop finally computes */
    choose_bands,       /* several rows at a time, for stencils */
};

bool schedule_graph(struct schedule *schedule, struct graph *graph, struct kiln_error *err) {
    *schedule = (struct schedule){ .graph = graph, .err = err };
    graph->overflowed = false;
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        if (!passes[i](schedule))
            return false;
        schedule_sort(schedule);
    }
    if (graph->overflowed)
        return fail(err, KILN_E_LIMIT,
                    "inlining nests too many windows; remove a compute_inline from the schedule");
    return true;
}

struct stage *schedule_add_stage(struct schedule *schedule, const char *name,
                                 const struct image *like, const struct expr *const *values,
                                 int count) {
    struct image image = { .kind = IMAGE_STAGE,
                           .name = name,
                           .width = like->width,
                           .height = like->height,
                           .channels = count,
                           .type = values[0]->is_float ? KILN_F32 : KILN_I32 };
    struct stage *stage = ARENA_NEW(schedule->graph->arena, struct stage, 1);
    for (int c = 0; c < count; c++)
        stage->values[c] = image.values[c] = values[c];
    stage->image = graph_add_image(schedule->graph, &image);
    stage->form = FORM_FORMULA;
    stage->value_count = count;
    ARENA_PUSH(schedule->graph->arena, schedule->stages, schedule->stage_count, stage);
    return stage;
}

struct expr_list stage_reads(const struct schedule *schedule, const struct stage *stage) {
    struct expr_list nodes =
        list_nodes(schedule->graph, stage->values, stage->value_count, USES_READ);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_READ)
            nodes.items[count++] = nodes.items[i];
    nodes.count = count;
    return nodes;
}

struct image *stage_whole_source(const struct stage *stage) {
    if (stage->form == FORM_REMAP || stage->form == FORM_WIDE_REMAP)
        return stage->image->remap->source;
    if (stage->form == FORM_TURN)
        return stage->image->values[0]->image;
    return stage->form == FORM_COMPONENTS ? stage->image->mask : NULL;
}

enum { UNSEEN = -1, VISITING = -2 };

static void sort_from(struct schedule *schedule, struct stage *stage) {
    if (stage->place != UNSEEN)
        return;
    stage->place = VISITING;
    struct expr_list reads = stage_reads(schedule, stage);
    for (int i = 0; i < reads.count; i++)
        sort_from(schedule, stage_of(schedule, reads.items[i]->image));
    if (stage_whole_source(stage))
        sort_from(schedule, stage_of(schedule, stage_whole_source(stage)));
    stage->place = schedule->order_count;
    schedule->order[schedule->order_count++] = stage;
}

void schedule_sort(struct schedule *schedule) {
    for (int i = 0; i < schedule->stage_count; i++)
        schedule->stages[i]->place = UNSEEN;
    schedule->order = ARENA_NEW(schedule->graph->arena, struct stage *, schedule->stage_count);
    schedule->order_count = 0;
    for (int i = 0; i < schedule->output_count; i++)
        sort_from(schedule, schedule->outputs[i]);
}

bool refuse_directive(const struct schedule *schedule, const struct stage *stage,
                      const char *format, ...) {
    char reason[400];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    const char *where = stage->image->directives.where;
    return fail(schedule->err, KILN_E_SPEC, "%s: error: cannot schedule '%s': %s",
                where ? where : "schedule", stage->image->name, reason);
}
