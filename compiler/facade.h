/* What lies behind the handles of kiln.h. */
#ifndef KILN_FACADE_H
#define KILN_FACADE_H

#include <stdatomic.h>

#include "compiler/elaborate/elaborate.h"

struct kiln_engine {
    struct pool *pool;
    struct backend *backend; /* NULL when it interprets */
    bool compile_only;
};

struct kiln_pipeline {
    atomic_int references;
    struct spec spec;
    struct kiln_pipeline_info info;
    struct kiln_port inputs[KILN_MAX_PORTS], outputs[KILN_MAX_PORTS];
    struct kiln_param params[MAX_PARAMS];
    char name[256], summary[256];
};

struct kiln_plan {
    atomic_int references;
    struct kiln_engine *engine;
    struct kiln_pipeline *pipeline;
    struct arena arena;
    struct elaboration elaboration;
    struct program *program; /* NULL when it is interpreted */
    struct kiln_plan_info info;
};

/* As kiln_run_frame, for a run that is interpreted. It also fails if a value leaves the range that
 * the analysis gave it. */
bool run_frame_checked(struct kiln_run *run, const struct kiln_frame *inputs,
                       const struct kiln_frame *outputs, struct kiln_error *err);

/* Zeroed memory from malloc, or NULL with the error set. */
void *facade_new(size_t size, struct kiln_error *err);

/* Copies the first comment line of a spec's text, or "". */
void copy_summary(char *out, size_t size, const char *text);

#endif
