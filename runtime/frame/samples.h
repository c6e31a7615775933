/* Single samples of any type, for code that is not on a frame's path. */
#ifndef KILN_FRAME_SAMPLES_H
#define KILN_FRAME_SAMPLES_H

#include "runtime/kiln_types.h"

static inline double sample_value(const void *samples, enum kiln_sample type, size_t index) {
    switch (type) {
    case KILN_U8:
        return ((const uint8_t *)samples)[index];
    case KILN_U16:
        return ((const uint16_t *)samples)[index];
    case KILN_I16:
        return ((const int16_t *)samples)[index];
    case KILN_I32:
        return ((const int32_t *)samples)[index];
    default:
        return ((const float *)samples)[index];
    }
}

/* The sample as a fraction of its type's largest value. Floats stay as they are. */
static inline double sample_fraction(const void *samples, enum kiln_sample type, size_t index) {
    static const double largest[] = { [KILN_U8] = UINT8_MAX,
                                      [KILN_U16] = UINT16_MAX,
                                      [KILN_I16] = INT16_MAX,
                                      [KILN_I32] = INT32_MAX,
                                      [KILN_F32] = 1 };
    return sample_value(samples, type, index) / largest[type];
}

#endif
