/* client SOCKET prints 4 and 5. */
#include <stdio.h>

#include "daemon/client/kiln_client.h"

/* A program that was compiled against libkiln-client.so.1 holds these numbers. */
_Static_assert(sizeof(struct kiln_error) == 1024 && sizeof(struct kiln_frame) == 64 &&
                   sizeof(struct kiln_stream_options) == 128 &&
                   offsetof(struct kiln_stream_options, policy) == 56 &&
                   sizeof(struct kiln_request) == 32 && sizeof(struct kiln_result) == 1096 &&
                   offsetof(struct kiln_result, outputs) == 1048,
               "the layout is frozen");
_Static_assert(KILN_E_SYSTEM == 10 && KILN_F32 == 4 && KILN_BLOBS == 13 && KILN_NEWEST_FRAME == 1,
               "the numbers are frozen");

static bool run(struct kiln_stream *stream, struct kiln_error *err) {
    unsigned char pixels[8] = { [7] = 1 };
    struct kiln_shape shape;
    struct kiln_frame out;
    if (!kiln_client_shape("gray8", 4, 2, &shape, err) ||
        !kiln_stream_frame_new(stream, &shape, &out, err))
        return false;
    struct kiln_frame in = kiln_client_frame(&shape, pixels);
    if (!kiln_stream_process(stream, &in, &out, err))
        return false;
    printf("%d\n", ((unsigned char *)out.planes[0].data)[7]);

    struct kiln_result result;
    if (!kiln_stream_set(stream, "add", "4", err) ||
        !kiln_stream_submit(stream, &(struct kiln_request){ .sequence = 7, .inputs = &in }, err) ||
        kiln_stream_receive(stream, &result, -1, err) != 1)
        return false;
    printf("%d\n", ((unsigned char *)result.outputs[0].planes[0].data)[7]);
    return result.sequence == 7;
}

int main(int argc, char **argv) {
    struct kiln_error err = { 0 };
    struct kiln_stream_setting add = { "add", "3" };
    struct kiln_stream_options options = { .pipeline = "offset",
                                           .initial = { .settings = &add, .setting_count = 1 } };
    struct kiln_stream *stream = kiln_stream_open(argv[argc - 1], &options, &err);
    bool ok = stream && run(stream, &err);
    kiln_stream_close(stream);
    fputs(err.text, stderr);
    return !ok;
}
