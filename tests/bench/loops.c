#include "tests/bench/loops.h"

void count_labels(const int32_t *labels, size_t pixels, int32_t *areas) {
    for (size_t i = 0; i < pixels; i++)
        areas[labels[i]]++;
}

void count_labels_by_stretch(const int32_t *labels, size_t pixels, int32_t *areas) {
    for (size_t i = 0, start = 0; i < pixels; start = i) {
        while (i < pixels && labels[i] == labels[start])
            i++;
        areas[labels[start]] += (int32_t)(i - start);
    }
}

void labels_to_areas(int32_t *labels, size_t pixels, const int32_t *areas) {
    for (size_t i = 0; i < pixels; i++)
        labels[i] = areas[labels[i]];
}

void repeat_row(void (*run_row)(struct kiln_run *, const void *, void *, int32_t),
                struct kiln_run *run, const void *input, void *output, int calls) {
    for (int i = 0; i < calls; i++)
        run_row(run, input, output, 0);
}
