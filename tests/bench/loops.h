/* Loops that the benchmark calls through ctypes, because Python would make them slow. */
#ifndef KILN_BENCH_LOOPS_H
#define KILN_BENCH_LOOPS_H

#include "compiler/kiln.h"

/* What OpenCV's labels need to become areas. Counting by stretches suits large components. */
void count_labels(const int32_t *labels, size_t pixels, int32_t *areas);
void count_labels_by_stretch(const int32_t *labels, size_t pixels, int32_t *areas);
void labels_to_areas(int32_t *labels, size_t pixels, const int32_t *areas);

void repeat_row(void (*run_row)(struct kiln_run *, const void *, void *, int32_t),
                struct kiln_run *run, const void *input, void *output, int calls);

#endif
