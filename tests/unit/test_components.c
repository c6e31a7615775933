#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <stdlib.h>
#include <string.h>

#include "runtime/base/util.h"
#include "runtime/components/components.h"
#include "runtime/plan/pool.h"

enum { GUARD = 0x5A5A5A5A };

struct mask {
    int width, height;
    uint8_t *pixels;
};

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

static struct mask new_mask(int width, int height) {
    return (struct mask){ width, height, calloc((size_t)width, (size_t)height) };
}

/* The reference: a flood fill from each unlabelled pixel in turn. */

struct reference {
    int32_t *labels, *first_pixel;
    struct kiln_blob *blobs; /* by label */
    int32_t count;
};

static struct kiln_blob flood(struct mask mask, int connectivity, int32_t *labels, int32_t *stack,
                              int32_t label) {
    int left = mask.width, top = mask.height, right = 0, bottom = 0, area = 0;
    double sum_x = 0, sum_y = 0;
    labels[stack[0]] = label;
    for (int depth = 1; depth > 0; area++) {
        depth--;
        int x = stack[depth] % mask.width, y = stack[depth] / mask.width;
        left = MIN(left, x), right = MAX(right, x), top = MIN(top, y), bottom = MAX(bottom, y);
        sum_x += x, sum_y += y;
        for (int v = MAX(y - 1, 0); v <= MIN(y + 1, mask.height - 1); v++)
            for (int u = MAX(x - 1, 0); u <= MIN(x + 1, mask.width - 1); u++) {
                int at = v * mask.width + u;
                if ((connectivity == 8 || u == x || v == y) && mask.pixels[at] && !labels[at]) {
                    labels[at] = label;
                    stack[depth++] = at;
                }
            }
    }
    return (struct kiln_blob){ label,
                               area,
                               left,
                               top,
                               right - left + 1,
                               bottom - top + 1,
                               (float)(sum_x / area),
                               (float)(sum_y / area) };
}

static struct reference flood_all(struct mask mask, int connectivity) {
    size_t size = (size_t)mask.width * (size_t)mask.height;
    struct reference want = { calloc(size, sizeof(int32_t)), calloc(size + 1, sizeof(int32_t)),
                              calloc(size + 1, sizeof(struct kiln_blob)), 0 };
    int32_t *stack = calloc(size, sizeof *stack);
    for (size_t at = 0; at < size; at++) {
        if (!mask.pixels[at] || want.labels[at])
            continue;
        int32_t label = ++want.count;
        stack[0] = want.first_pixel[label] = (int32_t)at;
        want.blobs[label] = flood(mask, connectivity, want.labels, stack, label);
    }
    free(stack);
    return want;
}

/* Kiln's, on a pool */

struct labelling {
    struct pool_task task;
    struct components *components;
    struct mask scribble; /* overwritten once the first phase has read it */
    int phase;
};

static int next_phase(struct pool_task *task) {
    struct labelling *run = CONTAINER_OF(task, struct labelling, task);
    if (run->phase++ == 1)
        for (int i = 0; i < run->scribble.width * run->scribble.height; i++)
            run->scribble.pixels[i] = (uint8_t)(i % 3);
    return components_next_phase(run->components);
}

static void run_tile(struct pool_task *task, int tile, int seat) {
    (void)seat;
    components_run_tile(CONTAINER_OF(task, struct labelling, task)->components, tile);
}

/* Returns rows of `columns` values and a guard. The first of two frames leaves stale state. */
static int32_t *compute(struct pool *pool, struct components_spec spec, struct mask mask,
                        int columns, int rows) {
    struct kiln_error err;
    struct labelling run = {
        .task = { .next_phase = next_phase, .run_tile = run_tile },
        .components = components_new(spec, mask.width, mask.height, pool_threads(pool), &err),
        .scribble = new_mask(mask.width + 3, mask.height),
    };
    assert_true(run.components && pool_task_init(pool, &run.task, &err));
    size_t size = (size_t)(columns + 1) * (size_t)rows;
    int32_t *result = malloc(size * sizeof *result);
    for (size_t i = 0; i < size; i++)
        result[i] = GUARD;
    for (int frame = 0; frame < 2; frame++) {
        for (ptrdiff_t y = 0; y < mask.height; y++)
            memcpy(run.scribble.pixels + y * run.scribble.width,
                   mask.pixels + (frame ? y : mask.height - 1 - y) * mask.width,
                   (size_t)mask.width);
        run.phase = 0;
        components_start(run.components,
                         (struct kiln_plane){ run.scribble.pixels, run.scribble.width },
                         (struct kiln_plane){ result, (ptrdiff_t)4 * (columns + 1) });
        pool_run(pool, &run.task);
    }
    for (int y = 0; y < rows; y++)
        assert_int_equal(result[y * (columns + 1) + columns], GUARD);
    pool_task_release(&run.task);
    components_free(run.components);
    free(run.scribble.pixels);
    return result;
}

static void check_image(struct pool *pool, struct components_spec spec, struct mask mask,
                        const struct reference *want) {
    int32_t *got = compute(pool, spec, mask, mask.width, mask.height);
    for (int at = 0; at < mask.width * mask.height; at++) {
        int32_t label = want->labels[at], value = want->blobs[label].area;
        if (spec.result == COMPONENTS_LABELS)
            value = label;
        if (spec.result == COMPONENTS_FIRST_AREAS && want->first_pixel[label] != at)
            value = 0;
        if (got[at + at / mask.width] != value)
            print_error("%dx%d, result %d, %d-connected, pixel %d\n", mask.width, mask.height,
                        spec.result, spec.connectivity, at);
        assert_int_equal(got[at + at / mask.width], value);
    }
    free(got);
}

static void check_blobs(struct pool *pool, struct components_spec spec, struct mask mask,
                        const struct reference *want) {
    int32_t *got = compute(pool, spec, mask, 8, spec.limit + 1);
    struct kiln_blob_count count = { .count = MIN(want->count, spec.limit),
                                     .truncated = want->count > spec.limit };
    assert_memory_equal(got, &count, sizeof count);
    for (ptrdiff_t row = 1; row <= spec.limit; row++)
        assert_memory_equal(got + 9 * row, &want->blobs[row <= want->count ? row : 0],
                            sizeof(struct kiln_blob));
    free(got);
}

static void check_and_free(struct pool *pool, struct mask mask) {
    for (int connectivity = 4; connectivity <= 8; connectivity += 4) {
        struct reference want = flood_all(mask, connectivity);
        struct components_spec spec = { .connectivity = connectivity };
        for (; spec.result != COMPONENTS_BLOBS; spec.result++)
            check_image(pool, spec, mask, &want);
        int32_t limits[] = { want.count / 2, want.count, want.count + 5 };
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            spec.limit = limits[i];
            check_blobs(pool, spec, mask, &want);
        }
        free(want.labels);
        free(want.first_pixel);
        free(want.blobs);
    }
    free(mask.pixels);
}

static struct pool *pools[3];

static void noise_matches_a_flood_fill(void **state) {
    (void)state;
    static const int widths[] = { 1, 2, 3, 5, 63, 64, 65, 127, 128, 129, 200 };
    static const uint32_t percents[] = { 0, 5, 40, 50, 60, 97, 100 };
    for (size_t w = 0; w < COUNT_OF(widths); w++)
        for (size_t p = 0; p < COUNT_OF(percents); p++) {
            struct mask mask = new_mask(widths[w], 1 + (int)(next_random() % 90));
            for (int i = 0; i < mask.width * mask.height; i++)
                mask.pixels[i] = next_random() % 100 < percents[p] ? 1 << next_random() % 8 : 0;
            check_and_free(pools[(w + p) % COUNT_OF(pools)], mask);
        }
}

enum pattern { CHECKERS, COLUMNS, COMB, SNAKE, DIAGONALS, RINGS, PATTERNS };

static bool is_set(enum pattern pattern, int x, int y, struct mask mask) {
    switch (pattern) {
    case CHECKERS:
        return (x + y) % 2 == 0;
    case COLUMNS:
        return x % 2 == 0;
    case COMB: /* joined only by the last row */
        return x % 2 == 0 || y == mask.height - 1;
    case SNAKE:
        return x % 2 == 0 || y == (x % 4 == 1 ? mask.height - 1 : 0);
    case DIAGONALS:
        return (x + y) % 3 == 0;
    default:
        return MAX(abs(x - mask.width / 2), abs(y - mask.height / 2)) % 2;
    }
}

static void worst_cases_match_a_flood_fill(void **state) {
    (void)state;
    for (enum pattern pattern = 0; pattern < PATTERNS; pattern++)
        for (size_t i = 0; i < COUNT_OF(pools); i++) {
            struct mask mask = new_mask(127 + (int)i, 64 + (int)i);
            for (int at = 0; at < mask.width * mask.height; at++)
                mask.pixels[at] = is_set(pattern, at % mask.width, at / mask.width, mask);
            check_and_free(pools[i], mask);
        }
}

static void the_longest_row_and_column_work(void **state) {
    (void)state;
    for (int tall = 0; tall < 2; tall++) {
        struct mask mask = new_mask(tall ? 1 : KILN_MAX_SIDE, tall ? KILN_MAX_SIDE : 1);
        memset(mask.pixels + 1, 255, KILN_MAX_SIDE - 1);
        check_and_free(pools[1], mask);
    }
}

static void areas_that_may_overflow_are_refused(void **state) {
    (void)state;
    struct kiln_error err;
    struct components_spec spec = { .result = COMPONENTS_AREAS, .connectivity = 4 };
    assert_null(components_new(spec, 65535, 40000, 1, &err));
    assert_int_equal(err.code, KILN_E_LIMIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_matches_a_flood_fill),
        cmocka_unit_test(worst_cases_match_a_flood_fill),
        cmocka_unit_test(the_longest_row_and_column_work),
        cmocka_unit_test(areas_that_may_overflow_are_refused),
    };
    struct kiln_error err;
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        pools[i] = pool_new(1 + (int)(i * i), &err);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        pool_free(pools[i]);
    return failures;
}
