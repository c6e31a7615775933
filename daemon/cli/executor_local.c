#include <stdlib.h>
#include <string.h>

#include "daemon/cli/executor.h"
#include "runtime/frame/frame.h"

struct local {
    struct executor executor;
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

static bool bind_plan(struct executor *executor, const struct kiln_binding *binding,
                      struct kiln_error *err) {
    struct local *local = (struct local *)executor;
    unbind(local);
    local->plan = kiln_bind(local->engine, local->pipeline, binding, err);
    local->run = local->plan ? kiln_run_new(local->plan, err) : NULL;
    if (!local->run)
        return false;
    const struct kiln_plan_info *info = kiln_plan_info(local->plan);
    memcpy(executor->results, info->outputs, (size_t)info->output_count * sizeof *info->outputs);
    executor->warnings = info->warnings;
    executor->cache_hit = info->cache_hit;
    executor->bind_seconds = info->bind_seconds;
    return true;
}

static bool shared_frame(struct executor *executor, const struct kiln_shape *shape,
                         struct kiln_frame *frame, struct kiln_error *err) {
    struct local *local = (struct local *)executor;
    if (!frame_alloc(frame, shape, err))
        return false;
    local->frames[local->frame_count++] = *frame;
    return true;
}

static bool process(struct executor *executor, const struct kiln_frame *inputs,
                    const struct kiln_frame *outputs, struct kiln_error *err) {
    return kiln_run_frame(((struct local *)executor)->run, inputs, outputs, err);
}

static void close_local(struct executor *executor) {
    struct local *local = (struct local *)executor;
    unbind(local);
    for (int i = 0; i < local->frame_count; i++)
        frame_free(&local->frames[i]);
    if (local->pipeline)
        kiln_pipeline_release(local->pipeline);
    if (local->engine)
        kiln_engine_free(local->engine);
    free(local);
}

struct executor *local_executor_open(const struct options *options, struct kiln_error *err) {
    struct local *local = calloc(1, sizeof *local);
    if (!local) {
        (void)fail_memory(err);
        return NULL;
    }
    if (!(local->pipeline = cli_load(options, err)) ||
        !(local->engine = cli_engine(options, err))) {
        close_local(&local->executor);
        return NULL;
    }
    const struct kiln_pipeline_info *info = kiln_pipeline_info(local->pipeline);
    struct kiln_engine_status status = kiln_engine_status(local->engine);
    local->executor = (struct executor){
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
        local->executor.inputs.names[i] = info->inputs[i].name;
    for (int i = 0; i < info->output_count; i++)
        local->executor.outputs.names[i] = info->outputs[i].name;
    return &local->executor;
}
