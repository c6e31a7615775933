/* Softens frames on a daemon, with no copy. From the top of the checkout:
 *   cc -I. daemon/client/examples/soften.c build/libkiln-client.a -o soften && ./soften [SOCKET]
 */
#include <stdio.h>

#include "daemon/client/kiln_client.h"

static unsigned char *centre(const struct kiln_frame *frame) {
    return (unsigned char *)frame->planes[0].data + 240 * frame->planes[0].stride + 320;
}

static bool soften(struct kiln_stream *stream, struct kiln_error *err) {
    struct kiln_shape shape;
    struct kiln_frame source, result;
    if (!kiln_client_shape("gray8", 640, 480, &shape, err) ||
        !kiln_stream_frame_new(stream, &shape, &source, err) ||
        !kiln_stream_frame_new(stream, &shape, &result, err))
        return false;
    *centre(&source) = 225;
    if (!kiln_stream_process(stream, &source, &result, err))
        return false;
    printf("radius 1: %d\n", *centre(&result));

    if (!kiln_stream_set(stream, "radius", "2", err) ||
        !kiln_stream_process(stream, &source, &result, err))
        return false;
    printf("radius 2: %d\n", *centre(&result));
    return true;
}

int main(int argc, char **argv) {
    struct kiln_error err;
    struct kiln_stream_setting radius = { "radius", "1" };
    struct kiln_stream_options options = {
        .pipeline = "soften",
        .initial = { .settings = &radius, .setting_count = 1 },
    };
    struct kiln_stream *stream = kiln_stream_open(argc > 1 ? argv[1] : NULL, &options, &err);
    bool ok = stream && soften(stream, &err);
    kiln_stream_close(stream);
    if (!ok)
        fprintf(stderr, "soften: %s\n", err.text);
    return ok ? 0 : 1;
}
