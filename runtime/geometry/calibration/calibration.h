/* Calibration files, known by content. */
#ifndef KILN_GEOMETRY_CALIBRATION_H
#define KILN_GEOMETRY_CALIBRATION_H

#include "runtime/base/arena.h"
#include "runtime/base/file.h"
#include "runtime/geometry/camera.h"

struct calibration {
    struct arena *arena; /* holds the cameras and their texts; it has no escape */
    struct camera *cameras;
    int count;
};

/* Reads one or two files into a calibration that has only its arena set. There is at least one
 * camera after a success. */
bool calibration_read(struct calibration *calibration, const struct file_view *files,
                      int file_count, struct kiln_error *err);

#endif
