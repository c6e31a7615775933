/* A remap stores differently once frames overflow the cache, and must still equal the interpreter.
 */
#include "tests/unit/unit.h"

#include <string.h>

#include "compiler/facade.h"
#include "runtime/base/util.h"
#include "runtime/frame/format.h"
#include "runtime/plan/pool.h"

/* An odd number of whole blocks, and a tail. Only every other row starts a cache line. */
enum { WIDTH = 31 * 32 + 5, HEIGHT = 40, STRIDE = 4096 + CACHE_LINE / 2 };

/* Along a row: the border, flat blocks, scattered ones, flat ones again, and sloped ones. */
static const char spec[] =
    "input f\n"
    "def scattered(x, y) = x // 32 == 9 + y % 4\n"
    "def across(x, y) = select(scattered(x, y), f32(x * 37 % 900), x * 0.93 - 4.3)\n"
    "def down(x, y) = y * 0.7 - 1.2 + x * 0.004 + max(x - 700, 0) * 0.05\n"
    "places(x, y, c) size(f.width, f.height) channels(2) ="
    " select(c == 0, across(x, y), down(x, y))\n"
    "output o = remap(border(f, 77), places)\n";

static void remap_into(uint8_t *pixels, const struct kiln_frame *input, bool interpret) {
    struct kiln_error err = { 0 };
    struct kiln_engine *engine = kiln_engine_new(
        &(struct kiln_options){ .threads = 2, .cache_dir = "", .interpret = interpret }, &err);
    struct kiln_pipeline *pipeline =
        kiln_load(&(struct kiln_source){ "test.kiln", .text = spec }, &err);
    assert_string_equal(err.text, "");
    struct kiln_plan *plan =
        kiln_bind(engine, pipeline, &(struct kiln_binding){ .inputs = &input->shape }, &err);
    assert_string_equal(err.text, "");
    struct kiln_run *run = kiln_run_new(plan, &err);
    assert_non_null(run);

    pool_set_cache_bytes(engine->pool, 0);
    struct kiln_frame output = { input->shape,
                                 { { memset(pixels, 1, (size_t)HEIGHT * STRIDE), STRIDE } } };
    assert_true(kiln_run_frame(run, input, &output, &err));

    kiln_run_free(run);
    kiln_plan_release(plan);
    kiln_pipeline_release(pipeline);
    kiln_engine_free(engine);
}

static void cold_remaps_equal_the_interpreter(void **state) {
    (void)state;
    static _Alignas(CACHE_LINE) uint8_t source[HEIGHT * STRIDE], want[HEIGHT * STRIDE],
        got[HEIGHT * STRIDE];
    for (uint32_t i = 0; i < sizeof source; i++)
        source[i] = (uint8_t)(i * i * 2654435761U >> 24);
    static const char *const formats[] = { "gray8", "graya8", "rgb8", "cmyk8" };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct kiln_error err;
        struct kiln_frame input = { { .width = WIDTH, .height = HEIGHT }, { { source, STRIDE } } };
        assert_true(format_parse(formats[i], &input.shape.format, &err));
        remap_into(want, &input, true);
        remap_into(got, &input, false);
        assert_memory_equal(got, want, sizeof want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(cold_remaps_equal_the_interpreter) };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
