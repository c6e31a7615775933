/* The map of a perspective transform. */
#ifndef KILN_GEOMETRY_HOMOGRAPHY_H
#define KILN_GEOMETRY_HOMOGRAPHY_H

#include "runtime/geometry/map.h"

/* The arguments of homography(matrix, width, height, inverse=false). The language gives the first
 * input's size when width and height are left out. */
struct homography {
    double matrix[9]; /* row-major, from a list or a table; takes source pixels to output pixels */
    int32_t width, height;
    bool inverse; /* the matrix takes output pixels to source pixels instead */
};

bool homography_map(struct arena *arena, const struct homography *homography, struct map *map,
                    struct kiln_error *err);

#endif
