/* A processor whose frames run on a daemon, in shared buffers. */
#include <stdlib.h>

#include "daemon/filter/filter.h"
#include "daemon/protocol/protocol.h"
#include "runtime/base/util.h"

/* Frames that cannot be bound keep coming at the camera's rate. */
#define RETRY_NS INT64_C(250000000)

struct remote {
    struct processor processor;
    struct kiln_stream *stream;
    int result;
    struct kiln_shape input_shape, output_shape;
    struct kiln_format preferred;
    struct kiln_error bind_error;
    int64_t retry_ns;
    struct kiln_frame input;
};

static void free_frame(struct processor *processor, struct kiln_frame *frame) {
    kiln_stream_buffer_free(((struct remote *)processor)->stream, frame->planes[0].data);
    *frame = (struct kiln_frame){ 0 };
}

static bool fit_frame(struct remote *remote, struct kiln_frame *frame,
                      const struct kiln_shape *shape, struct kiln_error *err) {
    if (shape_equal(&frame->shape, shape))
        return true;
    free_frame(&remote->processor, frame);
    return kiln_stream_frame_new(remote->stream, shape, frame, err);
}

static bool bind_shape(struct remote *remote, const struct kiln_shape *shape,
                       struct kiln_format preferred, struct kiln_error *err) {
    bool is_same =
        shape_equal(shape, &remote->input_shape) && format_equal(preferred, remote->preferred);
    if (!is_same || (remote->bind_error.code != KILN_OK && monotonic_ns() > remote->retry_ns)) {
        int count = kiln_stream_info(remote->stream)->output_count;
        struct kiln_format formats[WIRE_MAX_PORTS] = { 0 };
        formats[remote->result] = preferred;
        struct kiln_stream_binding binding = {
            .inputs = shape,
            .input_count = 1,
            .skipped_outputs = ((1U << count) - 1) & ~(1U << remote->result),
            .preferred_formats = formats,
            .preferred_format_count = count,
        };
        remote->input_shape = *shape;
        remote->preferred = preferred;
        if (kiln_stream_bind(remote->stream, &binding, &remote->bind_error)) {
            remote->bind_error.code = KILN_OK;
            remote->output_shape = kiln_stream_info(remote->stream)->outputs[remote->result].shape;
        }
        remote->retry_ns = monotonic_ns() + RETRY_NS;
    }
    if (remote->bind_error.code != KILN_OK)
        *err = remote->bind_error;
    return remote->bind_error.code == KILN_OK;
}

static bool run(struct processor *processor, const struct kiln_frame *input,
                struct kiln_format preferred, struct kiln_frame *output, struct kiln_error *err) {
    struct remote *remote = (struct remote *)processor;
    if (!bind_shape(remote, &input->shape, preferred, err) ||
        !fit_frame(remote, &remote->input, &input->shape, err) ||
        !fit_frame(remote, output, &remote->output_shape, err))
        return false;
    frame_copy(&remote->input, input);
    struct kiln_frame outputs[WIRE_MAX_PORTS] = { 0 };
    outputs[remote->result] = *output;
    struct kiln_request request = { .inputs = &remote->input, .outputs = outputs };
    struct kiln_result result;
    if (!kiln_stream_submit(remote->stream, &request, err) ||
        kiln_stream_receive(remote->stream, &result, -1, err) != 1)
        return false;
    if (result.error.code != KILN_OK) {
        *err = result.error;
        return false;
    }
    const struct kiln_frame *made = &result.outputs[remote->result];
    if (shape_equal(&made->shape, &output->shape))
        return true;
    /* An edit changed the result's shape, so this one came inline. */
    remote->output_shape = made->shape;
    if (!fit_frame(remote, output, &made->shape, err))
        return false;
    frame_copy(output, made);
    return true;
}

static void close_remote(struct processor *processor) {
    kiln_stream_close(((struct remote *)processor)->stream);
    free(processor);
}

struct processor *remote_processor(struct kiln_stream *stream, const char *result,
                                   struct kiln_error *err) {
    const struct kiln_stream_info *info = kiln_stream_info(stream);
    const char *names[WIRE_MAX_PORTS];
    for (int i = 0; i < info->output_count; i++)
        names[i] = info->outputs[i].name;
    int index =
        choose_result(info->name, info->input_count, names, info->output_count, result, err);
    struct remote *remote = index >= 0 ? calloc(1, sizeof *remote) : NULL;
    if (!remote) {
        if (index >= 0)
            (void)fail_memory(err);
        kiln_stream_close(stream);
        return NULL;
    }
    remote->processor = (struct processor){ run, free_frame, close_remote };
    remote->stream = stream;
    remote->result = index;
    return &remote->processor;
}
