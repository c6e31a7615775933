/* Running a frame allocates nothing. Linked with --wrap, so that it counts Kiln's own calls. */
#include "tests/unit/unit.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "compiler/kiln.h"
#include "runtime/frame/frame.h"

static atomic_int allocations;

/* NOLINTBEGIN: the linker chooses these names. */
#define COUNTED(type, name, parameters, arguments)                                                 \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name parameters {                                                                \
        allocations++;                                                                             \
        return __real_##name arguments;                                                            \
    }

/* clang-format off */
COUNTED(void *, malloc, (size_t size), (size))
COUNTED(void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(void *, realloc, (void *old, size_t size), (old, size))
COUNTED(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
COUNTED(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNTED(char *, strdup, (const char *text), (text))
COUNTED(void *, mmap, (void *at, size_t size, int access, int flags, int fd, off_t offset),
        (at, size, access, flags, fd, offset))
/* clang-format on */
/* NOLINTEND */

/* Rings, a running sum, a remap, a whole temporary frame and components. */
static const char spec[] = "input frame: gray8\n"
                           "soft = box(resize(gaussian(frame, 1.0), 333, 201), 3)\n"
                           "output sizes = areas(threshold(transpose(soft), 127))\n";

static void frames_allocate_nothing(void **state) {
    (void)state;
    struct kiln_error err = { 0 };
    struct kiln_shape shape = { .width = 641, .height = 403 };
    assert_true(format_parse("gray8", &shape.format, &err));
    struct kiln_engine *engine =
        kiln_engine_new(&(struct kiln_options){ .threads = 2, .cache_dir = "" }, &err);
    struct kiln_pipeline *pipeline =
        kiln_load(&(struct kiln_source){ "test.kiln", .text = spec }, &err);
    assert_string_equal(err.text, "");
    struct kiln_plan *plan =
        kiln_bind(engine, pipeline, &(struct kiln_binding){ .inputs = &shape }, &err);
    assert_string_equal(err.text, "");
    struct kiln_run *run = kiln_run_new(plan, &err);
    assert_non_null(run);

    static uint8_t pixels[403][641];
    static int32_t sizes[333][201];
    struct kiln_frame in = frame_packed(&shape, pixels);
    struct kiln_frame out = frame_packed(&kiln_plan_info(plan)->outputs[0].shape, sizes);
    assert_int_not_equal(atomic_exchange(&allocations, 0), 0);
    for (int side = 64; side > 1; side /= 2) { /* ever more components */
        for (int y = 0; y < shape.height; y++)
            for (int x = 0; x < shape.width; x++)
                pixels[y][x] = (x / side + y / side) % 2 ? 255 : 0;
        assert_true(kiln_run_frame(run, &in, &out, &err));
    }
    assert_int_equal(allocations, 0);

    kiln_run_free(run);
    kiln_plan_release(plan);
    kiln_pipeline_release(pipeline);
    kiln_engine_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(frames_allocate_nothing) };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
