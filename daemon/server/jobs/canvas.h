/* Memory for frames that a worker keeps from one file to the next: faulting fresh pages in costs
 * about half as much as decoding and encoding a JPEG. */
#ifndef KILN_JOBS_CANVAS_H
#define KILN_JOBS_CANVAS_H

#include <stddef.h>

struct canvas {
    char *data;
    size_t size;
    size_t limit; /* what it keeps is outside the budget, so it grows no larger */
};

/* The start of `size` bytes, or NULL if they should come from the heap. `canvas` may be NULL. */
char *canvas_fit(struct canvas *canvas, size_t size);
void canvas_clear(struct canvas *canvas);

#endif
