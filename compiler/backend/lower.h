/* From a scheduled loop to a kernel in a request, and the rows that the kernel must be handed. */
#ifndef KILN_BACKEND_LOWER_H
#define KILN_BACKEND_LOWER_H

#include "compiler/backend/request.h"
#include "compiler/schedule/schedule.h"
#include "runtime/plan/steps.h"

/* Rows of a stage: one channel of a planar one, else all channels. */
struct rows {
    const struct stage *stage;
    int channel;
};

struct lowered_tap {
    struct rows source;
    struct tap tap; /* all but its store */
    enum edge_rule x_edge;
    uint64_t constant;
    const struct expr *fixed_x, *fixed_y;
};

struct lowered {
    const struct loop *loop;
    struct request_kernel kernel;
    struct request_node *nodes;
    struct request_store *stores;
    struct rows *outputs;
    struct lowered_tap *taps;
    const void **data;
    int output_count, tap_count, data_count, slot_count;
    int alignment; /* of its first column */
};

struct lowering {
    struct lowered *kernels;
    int count;
};

bool lower_schedule(const struct schedule *schedule, enum level level, struct lowering *lowering);

/* Appends the kernels to a request. */
void lowering_write(const struct lowering *lowering, struct buffer *request);

struct lane_type stage_stored_type(const struct stage *stage);

static inline int rows_channels(struct rows rows) {
    return rows.stage->planar ? 1 : rows.stage->image->channels;
}

#endif
