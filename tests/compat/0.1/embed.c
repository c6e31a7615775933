/* Prints 4 and 5. */
#include <stdio.h>

#include "compiler/kiln.h"

/* A program that was compiled against libkiln.so.1 holds these numbers. */
_Static_assert(sizeof(struct kiln_options) == 72 && sizeof(struct kiln_source) == 80 &&
                   sizeof(struct kiln_binding) == 80 && sizeof(struct kiln_output) == 40,
               "the layout is frozen");

static const struct kiln_shape shape = {
    { .layout = KILN_INTERLEAVED, .sample = KILN_U8, .channels = 1, .model = KILN_GRAY }, 4, 2
};

static bool show(struct kiln_run *run, struct kiln_error *err) {
    unsigned char in[8] = { [7] = 1 }, out[8];
    return kiln_run_frame(run, &(struct kiln_frame){ shape, { { in, 4 } } },
                          &(struct kiln_frame){ shape, { { out, 4 } } }, err) &&
           printf("%d\n", out[7]) > 0;
}

int main(void) {
    struct kiln_error err = { 0 };
    struct kiln_source source = {
        .spec = "offset.kiln",
        .text = "param add = 0 in 0..255\ninput f\noutput o(x, y, c) = u8(f(x, y, c) + add)\n",
        .settings = &(struct kiln_setting){ "add", "3" },
        .setting_count = 1,
    };
    struct kiln_engine *engine = kiln_engine_new(&(struct kiln_options){ .threads = 1 }, &err);
    struct kiln_pipeline *pipeline = engine ? kiln_load(&source, &err) : NULL;
    struct kiln_binding binding = { .inputs = &shape };
    struct kiln_plan *plan = pipeline ? kiln_bind(engine, pipeline, &binding, &err) : NULL;
    struct kiln_run *run = plan ? kiln_run_new(plan, &err) : NULL;
    bool ok = run && show(run, &err) && kiln_run_set(run, "add", "4", &err) && show(run, &err);
    kiln_run_free(run);
    kiln_plan_release(plan);
    kiln_pipeline_release(pipeline);
    kiln_engine_free(engine);
    fputs(err.text, stderr);
    return !ok;
}
