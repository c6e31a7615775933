/* A 3D or 4D table laid out so that a pixel needs one load: a record for each tetrahedron. */
#ifndef KILN_PLAN_LOOKUP_RECORDS_H
#define KILN_PLAN_LOOKUP_RECORDS_H

#include "runtime/base/arena.h"

struct lookup_grid {
    int planes;  /* nodes along the first of four inputs; 1 when there are three */
    int size[3]; /* nodes along the last three inputs */
    int outputs;
    const int16_t *nodes; /* [planes][size[0]][size[1]][size[2]][outputs], in fixed point */
};

/* With fractions a, b and c, a pixel's tetrahedron is 3 * (a < b) + (a < c) + (b < c). */
enum { LOOKUP_TETRAHEDRA = 6 };

/* A record is int16_t[outputs][4]: the corners in the order in which the walk from the cell's low
 * corner meets them. Records are ordered by cell, then tetrahedron, then plane. */
static inline int lookup_record_bytes(const struct lookup_grid *grid) {
    return grid->outputs * 4 * (int)sizeof(int16_t);
}

size_t lookup_records_bytes(const struct lookup_grid *grid);

/* The last record may be loaded as 32 bytes. Needs an arena with an escape. */
const void *lookup_records(struct arena *arena, const struct lookup_grid *grid);

#endif
