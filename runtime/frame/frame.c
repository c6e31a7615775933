#include "runtime/frame/frame.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/base/util.h"

struct kiln_frame frame_packed(const struct kiln_shape *shape, void *data) {
    struct kiln_frame frame = { .shape = *shape };
    size_t offset = 0;
    for (int plane = 0; plane < format_plane_count(shape->format); plane++) {
        struct plane_extent extent = shape_plane(shape, plane);
        frame.planes[plane].data = data ? (char *)data + offset : NULL;
        frame.planes[plane].stride = (ptrdiff_t)extent.row_bytes;
        offset += extent.row_bytes * (size_t)extent.rows;
    }
    return frame;
}

bool frame_alloc(struct kiln_frame *frame, const struct kiln_shape *shape, struct kiln_error *err) {
    if (!shape_check(shape, err))
        return false;
    void *data = aligned_alloc(64, round_up(shape_bytes(shape), 64));
    if (!data)
        return fail(err, KILN_E_SYSTEM, "out of memory for a %dx%d %s frame", shape->width,
                    shape->height, format_name(shape->format).text);
    *frame = frame_packed(shape, data);
    return true;
}

void frame_free(struct kiln_frame *frame) {
    free(frame->planes[0].data);
    *frame = (struct kiln_frame){ 0 };
}

void frame_copy(const struct kiln_frame *to, const struct kiln_frame *from) {
    for (int plane = 0; plane < format_plane_count(from->shape.format); plane++) {
        struct plane_extent extent = shape_plane(&from->shape, plane);
        for (int32_t y = 0; y < extent.rows; y++)
            memcpy(plane_row(&to->planes[plane], y), plane_row(&from->planes[plane], y),
                   extent.row_bytes);
    }
}
