/* A trial is one random pipeline, with its files and all that decides how it runs. */
#ifndef KILN_DIFFERENTIAL_TRIAL_H
#define KILN_DIFFERENTIAL_TRIAL_H

#include <stdio.h>

#include "compiler/kiln.h"
#include "runtime/base/arena.h"
#include "runtime/base/file.h"
#include "tests/differential/random.h"

enum { TRIAL_MAX_INPUTS = 3, TRIAL_MAX_SIZES = 3 };

/* Each part of a trial (a stage, a term, a schedule, a size) is named by the seed of its own
 * stream. Pruning one leaves its simplest form, and the other parts as they were. */
struct parts {
    uint64_t *seeds;
    int count;
};

struct trial_size {
    int32_t width, height;
    uint64_t seed; /* of its pixels, strides and live parameters */
};

struct trial {
    struct arena *arena; /* holds all of this, and has an escape */
    uint64_t seed;
    bool only_operators; /* its stages are remaps and lookups */
    struct parts pruned, parts;

    const char *spec;
    bool has_schedule;
    struct file_view *files;
    int file_count;

    struct kiln_format formats[TRIAL_MAX_INPUTS];
    struct trial_size sizes[TRIAL_MAX_SIZES];
    int input_count, size_count;
    uint32_t skipped_outputs;
    int threads;
    uint32_t cpu_choice;
    const char *cpu;
};

/* Fills a trial that has its arena, seed and pruned parts. */
void trial_generate(struct trial *trial);

enum verdict { VERDICT_SAME, VERDICT_REFUSED, VERDICT_FAULT };

struct outcome {
    enum verdict verdict;
    uint64_t hash; /* of all that the compiled code wrote */
    struct kiln_error why;
};

/* Runs the compiled code and the interpreter in this process, which a fault may end. */
struct outcome trial_compare(const struct trial *trial);

/* A trial that runs in a process of its own. */
struct child {
    pid_t pid;
    int pipe;
};

struct child child_start(const struct trial *trial);

/* Waits for the child. One that crashed or hung has found a fault. */
struct outcome child_finish(struct child child);

/* Prunes parts for as long as the trial still fails, and updates the outcome. */
void trial_shrink(struct trial *trial, struct outcome *outcome, int seconds);

#endif
