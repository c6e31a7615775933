#include <stdlib.h>
#include <string.h>

#include "daemon/cli/runner.h"
#include "runtime/frame/frame.h"

struct local {
    struct runner runner;
    struct kiln_pipeline *pipeline;
    struct kiln_engine *engine;
    struct kiln_plan *plan;
    struct kiln_run *run;
    struct kiln_frame frames[2 * KILN_MAX_PORTS];
    int frame_count;
};

static void unbind(struct local *local) {
    if (local->run)
        kiln_run_free(local->run);
    if (local->plan)
        kiln_plan_release(local->plan);
    local->run = NULL;
    local->plan = NULL;
}

static bool bind_plan(struct runner *runner, const struct kiln_binding *binding,
                      struct kiln_error *err) {
    struct local *local = (struct local *)runner;
    unbind(local);
    local->plan = kiln_bind(local->engine, local->pipeline, binding, err);
    local->run = local->plan ? kiln_run_new(local->plan, err) : NULL;
    if (!local->run)
        return false;
    const struct kiln_plan_info *info = kiln_plan_info(local->plan);
    memcpy(runner->results, info->outputs, (size_t)info->output_count * sizeof *info->outputs);
    runner->warnings = info->warnings;
    runner->cache_hit = info->cache_hit;
    runner->bind_seconds = info->bind_seconds;
    return true;
}

static bool shared_frame(struct runner *runner, const struct kiln_shape *shape,
                         struct kiln_frame *frame, struct kiln_error *err) {
    struct local *local = (struct local *)runner;
    if (!frame_alloc(frame, shape, err))
        return false;
    local->frames[local->frame_count++] = *frame;
    return true;
}

static bool process(struct runner *runner, const struct kiln_frame *inputs,
                    const struct kiln_frame *outputs, struct kiln_error *err) {
    return kiln_run_frame(((struct local *)runner)->run, inputs, outputs, err);
}

static void close_local(struct runner *runner) {
    struct local *local = (struct local *)runner;
    unbind(local);
    for (int i = 0; i < local->frame_count; i++)
        frame_free(&local->frames[i]);
    if (local->pipeline)
        kiln_pipeline_release(local->pipeline);
    if (local->engine)
        kiln_engine_free(local->engine);
    free(local);
}

struct runner *local_runner_open(const struct options *options, struct kiln_error *err) {
    struct local *local = calloc(1, sizeof *local);
    if (!local) {
        (void)fail_memory(err);
        return NULL;
    }
    if (!(local->pipeline = cli_load(options, err)) ||
        !(local->engine = cli_engine(options, err))) {
        close_local(&local->runner);
        return NULL;
    }
    const struct kiln_pipeline_info *info = kiln_pipeline_info(local->pipeline);
    struct kiln_engine_status status = kiln_engine_status(local->engine);
    local->runner = (struct runner){
        .name = info->name,
        .inputs.count = info->input_count,
        .outputs.count = info->output_count,
        .uses_embedded_profile = info->uses_embedded_profile,
        .cpu = status.cpu,
        .threads = status.threads,
        .bind = bind_plan,
        .shared_frame = shared_frame,
        .process = process,
        .close = close_local,
    };
    for (int i = 0; i < info->input_count; i++)
        local->runner.inputs.names[i] = info->inputs[i].name;
    for (int i = 0; i < info->output_count; i++)
        local->runner.outputs.names[i] = info->outputs[i].name;
    return &local->runner;
}
