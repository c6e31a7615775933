/* From kernels to a program: the groups, their steps and stores, and then their tiles. */
#ifndef KILN_BACKEND_LINK_H
#define KILN_BACKEND_LINK_H

#include "compiler/backend/lower.h"

/* Where a step came from. */
struct step_origin {
    const struct lowered *kernel; /* NULL for a padded copy */
    const struct stage *stage;    /* its first, or the one that it copies */
    int32_t scale, divisor;       /* of the rows that a copy's readers take */
};

/* A group while it is built. */
struct draft {
    struct group group;
    const struct loop *root;
    struct store *stores;
    struct step *steps;
    struct step_origin *origins; /* for each step */
};

struct linked {
    struct program *program; /* all but its kernels */
    struct draft *drafts;    /* for each group */
};

struct linked link_program(const struct schedule *schedule, const struct lowering *lowering,
                           int threads);

/* Chooses a group's tiles, and sizes and places its rings. */
void cut_tiles(struct arena *arena, struct draft *draft, struct program *program);

#endif
