/* Turns what Little-CMS would do with a pair of profiles into tables. */
#ifndef KILN_COLOR_ICC_TABLES_H
#define KILN_COLOR_ICC_TABLES_H

#include <lcms2.h>

#include "runtime/color/readers.h"

struct conversion {
    struct arena *arena; /* it has no escape */
    cmsContext context;
    cmsHPROFILE source, destination; /* no destination after a device link */
    cmsUInt32Number intent;
    bool bpc, eight_bits;
    struct lut *lut;   /* with its channels and models set */
    char problem[200]; /* the library's first complaint */
};

/* Any conversion, on the grid that Little-CMS uses for it. */
bool icc_sample(struct conversion *conversion, struct kiln_error *err);

/* Whether the conversion is only curves and at most one matrix, which icc_shape then fills in. */
bool icc_is_shaper(const struct conversion *conversion);
bool icc_shape(struct conversion *conversion, struct kiln_error *err);

/* Fails with the library's reason. */
bool icc_failed(const struct conversion *conversion, struct kiln_error *err);

/* A curve with this many nodes has one at every 8-bit value. */
enum { ICC_CURVE_NODES = 255 * 16 + 1 };

#endif
