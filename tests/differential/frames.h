/* Frames that cannot be overrun unnoticed, and samples to fill them with. */
#ifndef KILN_DIFFERENTIAL_FRAMES_H
#define KILN_DIFFERENTIAL_FRAMES_H

#include "runtime/frame/frame.h"
#include "tests/differential/random.h"

struct guarded_frame {
    struct kiln_frame frame;
    struct mapping {
        unsigned char *start;
        size_t size;
        bool row_guards; /* a guard page follows every row */
    } mappings[KILN_MAX_PLANES];
};

/* Each plane, or each row, starts or ends at a page that cannot be touched. Strides are random. */
struct guarded_frame guarded_frame_new(const struct kiln_shape *shape, struct random *random);
void guarded_frame_free(struct guarded_frame *guarded);

/* Whether every byte beside the rows is as it was made. */
bool guarded_frame_intact(const struct guarded_frame *guarded);

/* Noise, extremes, flat areas or ramps; floats include NaN, infinities and denormals. */
void fill_frame(const struct kiln_frame *frame, struct random *random);
void fill_samples(void *samples, enum kiln_sample type, size_t count, struct random *random);

/* One of the floats that arithmetic most often gets wrong. */
float awkward_float(struct random *random);

#endif
