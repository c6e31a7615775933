/* Where and how each stage is computed. The passes that decide it are listed in schedule.c. */
#ifndef KILN_SCHEDULE_H
#define KILN_SCHEDULE_H

#include "compiler/operators/forms.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrite.h"

enum form {
    FORM_SOURCE, /* an input or a constant */
    FORM_FORMULA,
    FORM_RUNNING_SUM,
    FORM_REMAP,
    FORM_WIDE_REMAP, /* its values are its channels, then its map's x and y */
    FORM_LOOKUP,     /* its values are each input's cell and fraction */
    FORM_TURN,       /* a copy whose rows are its source's columns */
    FORM_COMPONENTS,
};

enum home {
    HOME_FRAME, /* a whole image, shared by all workers */
    HOME_RING,  /* rows in each worker's scratch */
    HOME_INLINE,
};

struct stage {
    struct image *image;
    enum form form;
    const struct expr *values[KILN_MAX_CHANNELS];
    int value_count;
    const struct sink *sink; /* the output that it fills; nothing reads such a stage */

    /* Stages that the scheduler makes have no edges: they are computed wherever they are read.
     * Where padding by `x_rule` gives the same values, `open_x` is cleared. */
    bool open_x, open_y;
    enum border_rule x_rule;
    int32_t window_first, window_last; /* FORM_RUNNING_SUM */
    const float *positions;            /* FORM_REMAP */
    int32_t corner[2], steps[2]; /* FORM_TURN: the source's x and y at (0, 0), and how they move */

    enum home home;
    const char *why;
    struct loop *loop;  /* that stores it */
    bool planar;        /* each channel has a ring of its own */
    struct range range; /* of all that its rows hold, padding included */
    int place;          /* in schedule->order */
};

/* Stages that one kernel computes together. */
struct loop {
    struct stage **stages;
    int stage_count;
    bool root; /* its stages live in frames, and it ends a group */
    bool flat; /* its lanes are interleaved samples, not pixels */
    int band;  /* the rows that it computes at a time */
    struct directives directives;
    int64_t code_size;
};

struct schedule {
    struct graph *graph;
    struct stage **stages; /* by image id */
    int stage_count;
    struct stage **outputs;
    int output_count;
    struct stage **order; /* those that an output needs, each after all that it reads */
    int order_count;
    struct kiln_error *err;
};

/* The graph's arena must have an escape. */
bool schedule_graph(struct schedule *schedule, struct graph *graph, struct kiln_error *err);

static inline struct stage *stage_of(const struct schedule *schedule, const struct image *image) {
    return schedule->stages[image->id];
}

/* Shared by the passes. */

/* A new formula of the size of `like`. */
struct stage *schedule_add_stage(struct schedule *schedule, const char *name,
                                 const struct image *like, const struct expr *const *values,
                                 int count);

/* Sets `order`, after a pass changed what stages read. */
void schedule_sort(struct schedule *schedule);

struct expr_list stage_reads(const struct schedule *schedule, const struct stage *stage);

/* The image that a remap, a turn or a components stage reads anywhere, or NULL. */
struct image *stage_whole_source(const struct stage *stage);

/* Whether x or y, as `uses` says, does more than place a row load. */
bool stage_uses_coordinate(const struct schedule *schedule, const struct stage *stage,
                           uint32_t uses);

/* Whether every channel is the same formula of that channel of images with as many. */
bool stage_is_flat(const struct schedule *schedule, const struct stage *stage);

/* A channel of the stage, this many rows below the pixel that is being computed. */
const struct expr *stage_value_below(struct graph *graph, const struct stage *stage, int channel,
                                     int rows);

/* Fails with "FILE:LINE:COLUMN: error: cannot schedule 'NAME': ...". */
bool refuse_directive(const struct schedule *schedule, const struct stage *stage,
                      const char *format, ...) PRINTF_LIKE(3);

/* The passes. */
bool choose_forms(struct schedule *schedule);
bool inline_as_told(struct schedule *schedule);
bool tabulate_weights(struct schedule *schedule);
bool separate_windows(struct schedule *schedule);
bool bound_gathers(struct schedule *schedule);
bool place_stages(struct schedule *schedule);
bool inline_placed(struct schedule *schedule);
bool tabulate_functions(struct schedule *schedule);
bool choose_layouts(struct schedule *schedule);
bool choose_bands(struct schedule *schedule);

#endif
