#include <stdlib.h>

#include "daemon/cli/runner.h"
#include "daemon/client/kiln_client.h"

struct remote {
    struct runner runner;
    struct kiln_stream *stream;
};

static void describe(struct remote *remote) {
    const struct kiln_stream_info *info = kiln_stream_info(remote->stream);
    struct runner *runner = &remote->runner;
    runner->name = info->name;
    runner->inputs.count = info->input_count;
    runner->outputs.count = info->output_count;
    runner->uses_embedded_profile = info->uses_embedded_profile;
    runner->warnings = info->warnings;
    runner->cache_hit = info->cache_hit;
    runner->bind_seconds = info->bind_seconds;
    for (int i = 0; i < info->input_count; i++)
        runner->inputs.names[i] = info->inputs[i].name;
    for (int i = 0; i < info->output_count; i++) {
        const struct kiln_stream_port *port = &info->outputs[i];
        runner->outputs.names[i] = port->name;
        runner->results[i] = (struct kiln_output){ port->shape, port->keeps_profile, port->profile,
                                                   port->profile_size };
    }
}

static bool bind_plan(struct runner *runner, const struct kiln_binding *binding,
                      struct kiln_error *err) {
    struct remote *remote = (struct remote *)runner;
    struct kiln_stream_binding request = {
        .inputs = binding->inputs,
        .input_count = runner->inputs.count,
        .skipped_outputs = binding->skipped_outputs,
        .preferred_formats = binding->preferred_formats,
        .preferred_format_count = binding->preferred_formats ? runner->outputs.count : 0,
        .profile = binding->profile,
        .profile_size = binding->profile_size,
    };
    bool ok = kiln_stream_bind(remote->stream, &request, err);
    describe(remote);
    return ok;
}

static bool shared_frame(struct runner *runner, const struct kiln_shape *shape,
                         struct kiln_frame *frame, struct kiln_error *err) {
    return kiln_stream_frame_new(((struct remote *)runner)->stream, shape, frame, err);
}

static bool process(struct runner *runner, const struct kiln_frame *inputs,
                    const struct kiln_frame *outputs, struct kiln_error *err) {
    return kiln_stream_process(((struct remote *)runner)->stream, inputs, outputs, err);
}

static void close_remote(struct runner *runner) {
    kiln_stream_close(((struct remote *)runner)->stream);
    free(runner);
}

static struct kiln_stream *open_stream(const struct options *options, struct kiln_error *err) {
    struct kiln_stream_setting *settings =
        calloc((size_t)options->setting_count + 1, sizeof *settings);
    if (!settings) {
        (void)fail_memory(err);
        return NULL;
    }
    for (int i = 0; i < options->setting_count; i++)
        settings[i] =
            (struct kiln_stream_setting){ options->settings[i].name, options->settings[i].value };
    struct kiln_stream_options request = {
        .pipeline = options->arguments.items[0],
        .initial = { .settings = settings, .setting_count = options->setting_count },
        .in_flight = 1,
        .label = "kiln",
    };
    struct kiln_stream *stream = kiln_stream_open(options->socket, &request, err);
    free(settings);
    return stream;
}

struct runner *remote_runner_open(const struct options *options, struct kiln_error *err) {
    if (options->threads || options->cpu || options->cache || options->interpret)
        cli_warn("with --socket, the daemon's own --threads, --cpu, --cache and --interpret apply");
    struct kiln_stream *stream = open_stream(options, err);
    if (!stream)
        return NULL;
    struct remote *remote = malloc(sizeof *remote);
    if (!remote) {
        kiln_stream_close(stream);
        (void)fail_memory(err);
        return NULL;
    }
    *remote = (struct remote){
        { .bind = bind_plan,
          .shared_frame = shared_frame,
          .process = process,
          .close = close_remote },
        stream,
    };
    describe(remote);
    return &remote->runner;
}
