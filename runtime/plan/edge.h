/* What lies beyond an image's edge. */
#ifndef KILN_PLAN_EDGE_H
#define KILN_PLAN_EDGE_H

#include "runtime/base/util.h"

enum edge_rule {
    EDGE_CLAMP,
    EDGE_MIRROR,
    EDGE_CONSTANT,
    EDGE_OPEN, /* the image has no edge: it is computed wherever it is read */
};

/* The coordinate that stands for `at` along an axis of `size`; -1 for the constant. */
static inline int32_t edge_resolve(enum edge_rule rule, int32_t at, int32_t size) {
    if ((uint32_t)at < (uint32_t)size || rule == EDGE_OPEN)
        return at;
    if (rule == EDGE_CONSTANT)
        return -1;
    if (rule == EDGE_CLAMP || size == 1)
        return at < 0 ? 0 : size - 1;
    int32_t period = 2 * size - 2, phase = (at < 0 ? -at : at) % period;
    return MIN(phase, period - phase);
}

#endif
