/* A camera's lens model at work: from rays to pixels, and back. */
#ifndef KILN_GEOMETRY_PROJECTION_H
#define KILN_GEOMETRY_PROJECTION_H

#include "runtime/geometry/camera.h"

struct projection {
    struct distortion distortion;
    struct intrinsics intrinsics;
    struct mat3 tilt;
    enum { PROJECT_RADIAL, PROJECT_RATIONAL, PROJECT_FULL, PROJECT_FISHEYE } terms;
    /* A fitted model may stop growing with the angle from the axis. Rays past that angle would show
     * the picture a second time, so they have no pixel. */
    bool folds;
    double max_angle;
    double max_radius2; /* the square of its tangent */
};

struct projection projection_of(struct distortion distortion, struct intrinsics intrinsics);

/* False when the ray has no pixel. */
bool project(const struct projection *projection, struct vec3 ray, double pixel[2]);

/* The ray of a pixel. For a pixel that the model never reaches, it is the outermost ray in that
 * direction. */
struct vec3 unproject(const struct projection *projection, double x, double y);

/* Writes the pixel, or NaN, of the ray `rays` * (x, y, 1) for every x and y of a map. Returns
 * whether any was NaN. */
bool project_grid(const struct projection *projection, struct mat3 rays, int32_t width,
                  int32_t height, float *positions);

#endif
