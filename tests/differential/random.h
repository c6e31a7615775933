/* Random numbers that are the same on every machine. C leaves the order of a call's arguments
 * open, so no two arguments of one call may both draw. */
#ifndef KILN_DIFFERENTIAL_RANDOM_H
#define KILN_DIFFERENTIAL_RANDOM_H

#include <stdbool.h>

#include "runtime/base/util.h"

struct random {
    uint64_t state;
};

/* SplitMix64. */
static inline uint64_t random_next(struct random *random) {
    uint64_t z = random->state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

/* A stream of its own, so that what it draws does not move the draws that follow it. */
static inline struct random random_split(struct random *random) {
    return (struct random){ random_next(random) };
}

/* Both ends are inclusive. */
static inline int random_int(struct random *random, int lo, int hi) {
    return lo + (int)(random_next(random) % (uint64_t)(hi - lo + 1));
}

static inline bool random_chance(struct random *random, int percent) {
    return random_int(random, 0, 99) < percent;
}

static inline float random_float(struct random *random, float lo, float hi) {
    return lo + (hi - lo) * ((float)(random_next(random) >> 40) / (float)(1 << 24));
}

#define RANDOM_ITEM(random, array) ((array)[random_int(random, 0, (int)COUNT_OF(array) - 1)])

#endif
