/* Small arithmetic that many parts share. */
#ifndef KILN_BASE_UTIL_H
#define KILN_BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#undef MIN /* sys/param.h has the same two */
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

static inline int64_t clamp_int(int64_t value, int64_t lo, int64_t hi) {
    return MIN(MAX(value, lo), hi);
}

/* Rounds towards minus infinity. The divisor is not zero. */
static inline int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline size_t round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

static inline int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#endif
