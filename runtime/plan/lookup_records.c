#include "runtime/plan/lookup_records.h"

/* The axes with the largest and the middle fraction, for each tetrahedron. */
static const int walks[LOOKUP_TETRAHEDRA][2] = {
    { 0, 1 }, { 0, 2 }, { 2, 0 }, { 1, 0 }, { 1, 2 }, { 2, 1 },
};

size_t lookup_records_bytes(const struct lookup_grid *grid) {
    size_t cells = (size_t)(grid->size[0] - 1) * (grid->size[1] - 1) * (grid->size[2] - 1);
    return cells * LOOKUP_TETRAHEDRA * grid->planes * lookup_record_bytes(grid);
}

static int16_t *write_cell(int16_t *record, const struct lookup_grid *grid, const int16_t *low,
                           const ptrdiff_t stride[3]) {
    ptrdiff_t plane_stride = stride[0] * grid->size[0];
    ptrdiff_t last = stride[0] + stride[1] + stride[2];
    for (int t = 0; t < LOOKUP_TETRAHEDRA; t++) {
        ptrdiff_t second = stride[walks[t][0]], third = second + stride[walks[t][1]];
        for (int plane = 0; plane < grid->planes; plane++) {
            const int16_t *node = low + plane * plane_stride;
            for (int c = 0; c < grid->outputs; c++, record += 4) {
                record[0] = node[c];
                record[1] = node[second + c];
                record[2] = node[third + c];
                record[3] = node[last + c];
            }
        }
    }
    return record;
}

const void *lookup_records(struct arena *arena, const struct lookup_grid *grid) {
    int16_t *records = arena_alloc(arena, 1, lookup_records_bytes(grid) + 32);
    ptrdiff_t stride[3] = { [2] = grid->outputs };
    stride[1] = stride[2] * grid->size[2];
    stride[0] = stride[1] * grid->size[1];
    int16_t *next = records;
    for (int a = 0; a < grid->size[0] - 1; a++)
        for (int b = 0; b < grid->size[1] - 1; b++)
            for (int c = 0; c < grid->size[2] - 1; c++)
                next =
                    write_cell(next, grid,
                               grid->nodes + a * stride[0] + b * stride[1] + c * stride[2], stride);
    return records;
}
