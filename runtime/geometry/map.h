/* For each output pixel, the place to sample in the source. */
#ifndef KILN_GEOMETRY_MAP_H
#define KILN_GEOMETRY_MAP_H

#include "runtime/base/arena.h"

struct map {
    int32_t width, height;
    float *positions; /* [height][width][2]: x and y, or NaN where there is none */
    int32_t source_width, source_height; /* the only source size that it fits; 0 for any */
    const char *facts;                   /* lines for `kiln check`, or NULL */
    const char *warning;                 /* or NULL */
};

#endif
