/* Kiln's results, and LLVM's code, assume the default floating-point mode: round to nearest, keep
 * denormals, trap nothing. A program that embeds Kiln may run in another, as any does that loads a
 * library built with -ffast-math. So each call that computes enters the default, and leaves it.
 * This reads one register, where fegetenv would cost more than a short row. */
#ifndef KILN_BASE_FLOAT_MODE_H
#define KILN_BASE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
enum { FLOAT_MODE_DEFAULT = 0x1f80, FLOAT_MODE_FLAGS = 0x3f };

static inline uint32_t float_mode_get(void) {
    return __builtin_ia32_stmxcsr() & ~(uint32_t)FLOAT_MODE_FLAGS;
}

static inline void float_mode_set(uint32_t mode) {
    __builtin_ia32_ldmxcsr(mode);
}
#else
enum { FLOAT_MODE_DEFAULT = 0 };

static inline uint32_t float_mode_get(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (uint32_t)mode;
}

static inline void float_mode_set(uint32_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}
#endif

/* Returns the caller's mode, for float_mode_leave. */
static inline uint32_t float_mode_enter(void) {
    uint32_t callers = float_mode_get();
    if (callers != FLOAT_MODE_DEFAULT)
        float_mode_set(FLOAT_MODE_DEFAULT);
    return callers;
}

static inline void float_mode_leave(uint32_t callers) {
    if (callers != FLOAT_MODE_DEFAULT)
        float_mode_set(callers);
}

#endif
