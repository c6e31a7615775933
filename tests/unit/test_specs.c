/* Runs each case of tests/spec/NAME.spec, interpreted and compiled. tests/spec/README.md has the
 * format. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "compiler/ir/scalar.h"
#include "compiler/kiln.h"
#include "runtime/codecs/npy.h"
#include "runtime/frame/frame.h"

enum { MOST_SECTIONS = 16, MOST_CASES = 1024 };

struct section {
    char *words[6]; /* of its heading */
    char *body;
};

struct spec_case {
    struct section sections[MOST_SECTIONS];
    int count;
};

static struct arena arena;
static struct kiln_engine *engines[2];

static const struct section *find(const struct spec_case *test, const char *kind, int nth) {
    for (const struct section *s = test->sections; s < test->sections + test->count; s++)
        if (strcmp(s->words[0], kind) == 0 && nth-- == 0)
            return s;
    return NULL;
}

static void parse_samples(const char *text, enum kiln_sample type, void *out, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *end;
        double number = strtod(text, &end);
        assert_true(end != text);
        text = end;
        int32_t word = type == KILN_F32 ? float_bits((float)number) : (int32_t)number;
        memcpy((char *)out + i * sample_bytes(type), &word, sample_bytes(type));
    }
    assert_int_equal(text[strspn(text, " \n")], '\0');
}

static struct kiln_frame parse_frame(const char *format, const char *size, const char *samples) {
    struct kiln_error err;
    struct kiln_shape shape;
    assert_true(format_parse(format, &shape.format, &err));
    char *end;
    shape.width = (int32_t)strtol(size, &end, 10);
    shape.height = (int32_t)strtol(end + 1, NULL, 10);
    void *data = arena_alloc(&arena, 1, shape_bytes(&shape));
    parse_samples(samples, shape.format.sample, data,
                  shape_bytes(&shape) / sample_bytes(shape.format.sample));
    return frame_packed(&shape, data);
}

static void write_array(const struct section *s, struct buffer *out) {
    struct kiln_frame frame = parse_frame(s->words[2], s->words[3], s->body);
    size_t shape[] = { frame.shape.height, frame.shape.width, frame.shape.format.channels };
    bool flat = shape[0] == 1 && shape[2] == 1;
    npy_write_header(out, frame.shape.format.sample, flat ? 1 : 2 + (shape[2] > 1), shape + flat);
    buffer_append(out, frame.planes[0].data, shape_bytes(&frame.shape));
}

static bool read_file(void *context, const char *path, const char *param, void **data, size_t *size,
                      struct kiln_error *err) {
    (void)param;
    const struct section *s;
    for (int i = 0; (s = find(context, "file", i)); i++) {
        if (strcmp(s->words[1], path) != 0)
            continue;
        struct buffer contents = { 0 };
        if (s->words[2])
            write_array(s, &contents);
        else
            buffer_printf(&contents, "%s", s->body);
        *data = contents.data;
        *size = contents.size;
        return true;
    }
    return fail(err, KILN_E_NOT_FOUND, "cannot open %s", path);
}

static struct kiln_plan *bind_case(const struct spec_case *test, struct kiln_engine *engine,
                                   struct kiln_frame *inputs, struct kiln_error *err) {
    struct kiln_setting settings[MOST_SECTIONS];
    struct kiln_source source = { "test.kiln", test->sections[0].body, settings, .read = read_file,
                                  .read_context = (void *)test };
    const struct section *s;
    while ((s = find(test, "set", source.setting_count)))
        settings[source.setting_count++] = (struct kiln_setting){ s->words[1], s->words[2] };
    struct kiln_shape shapes[KILN_MAX_PORTS] = { 0 };
    for (int i = 0; (s = find(test, "input", i)); i++) {
        inputs[i] = parse_frame(s->words[1], s->words[2], s->body);
        shapes[i] = inputs[i].shape;
    }
    struct kiln_pipeline *pipeline = kiln_load(&source, err);
    struct kiln_binding binding = { .inputs = shapes };
    struct kiln_plan *plan = pipeline ? kiln_bind(engine, pipeline, &binding, err) : NULL;
    kiln_pipeline_release(pipeline);
    return plan;
}

static const char *frame_text(const struct kiln_frame *frame) {
    const struct kiln_shape *shape = &frame->shape;
    enum kiln_sample type = shape->format.sample;
    const char *text = arena_printf(&arena, "%s %dx%d:", format_name(shape->format).text,
                                    shape->width, shape->height);
    for (size_t i = 0; i < shape_bytes(shape) / sample_bytes(type); i++) {
        union scalar value = scalar_load(type, frame->planes[0].data, i);
        text = arena_printf(&arena, "%s %.10g", text, type == KILN_F32 ? value.f : (double)value.i);
    }
    return text;
}

static bool run_plan(struct kiln_plan *plan, const struct kiln_frame *inputs,
                     struct kiln_frame *outputs, struct kiln_error *err) {
    const struct kiln_plan_info *info = kiln_plan_info(plan);
    for (int i = 0; i < info->output_count; i++) {
        const struct kiln_shape *shape = &info->outputs[i].shape;
        outputs[i] = frame_packed(shape, arena_alloc(&arena, 1, shape_bytes(shape)));
    }
    struct kiln_run *run = kiln_run_new(plan, err);
    bool ok = run && kiln_run_frame(run, inputs, outputs, err);
    kiln_run_free(run);
    return ok;
}

static void check_outputs(const struct spec_case *test, struct kiln_engine *engine) {
    struct kiln_error err = { 0 };
    struct kiln_frame inputs[KILN_MAX_PORTS], outputs[KILN_MAX_PORTS];
    struct kiln_plan *plan = bind_case(test, engine, inputs, &err);
    assert_string_equal(plan ? "" : err.text, "");
    const struct kiln_plan_info *info = kiln_plan_info(plan);
    assert_string_equal(run_plan(plan, inputs, outputs, &err) ? "" : err.text, "");
    assert_null(find(test, "output", info->output_count));
    for (int i = 0; i < info->output_count; i++) {
        const struct section *s = find(test, "output", i);
        assert_non_null(s);
        struct kiln_frame expected = parse_frame(s->words[1], s->words[2], s->body);
        assert_string_equal(frame_text(&outputs[i]), frame_text(&expected));
    }
    kiln_plan_release(plan);
}

static void run_case(void **state) {
    const struct spec_case *test = *state;
    const struct section *error = find(test, "error", 0);
    for (size_t i = 0; !error && i < COUNT_OF(engines); i++)
        check_outputs(test, engines[i]);
    if (!error)
        return;
    struct kiln_error err = { 0 };
    struct kiln_frame inputs[KILN_MAX_PORTS];
    assert_null(bind_case(test, engines[0], inputs, &err));
    assert_true(strlen(error->body) > 0);
    if (strncmp(err.text, error->body, strlen(error->body)) != 0)
        assert_string_equal(err.text, error->body);
}

static struct CMUnitTest tests[MOST_CASES];
static size_t case_count;

static size_t draw(size_t below) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % below;
}

struct piece {
    const char *start;
    int length;
};

/* A word, a word with its brackets, or a line. */
static struct piece draw_piece(const char *text) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz_0123456789\"";
    size_t kind = draw(8);
    const char *start = text + draw(strlen(text));
    while (start > text && (kind ? strchr(letters, start[-1]) != NULL : start[-1] != '\n'))
        start--;
    const char *end = start + MAX(1, kind ? strspn(start, letters) : strcspn(start, "\n"));
    for (int depth = 0; kind > 3 && *end && (depth || strchr("([", *end)); end++)
        depth += (strchr("([", *end) != NULL) - (strchr(")]", *end) != NULL);
    return (struct piece){ start, (int)(end - start) };
}

static const struct spec_case *draw_case(void) {
    return tests[draw(case_count)].initial_state;
}

/* Replaces pieces of the specs with pieces of the same or another. */
static void spliced_specs_run_or_are_refused(void **state) {
    (void)state;
    const char *wanted = getenv("KILN_SPLICE_ROUNDS");
    long rounds = wanted ? strtol(wanted, NULL, 10) : 3000, ran = 0;
    for (long round = 0; round < rounds; round++) {
        struct arena cases = arena;
        arena = (struct arena){ 0 };
        struct spec_case test = *draw_case();
        for (size_t i = 1 + draw(2); i > 0; i--) {
            const char *text = test.sections[0].body;
            struct piece old = draw_piece(text);
            struct piece new = draw_piece(draw(2) ? text : draw_case()->sections[0].body);
            test.sections[0].body =
                arena_printf(&arena, "%.*s%.*s%s", (int)(old.start - text), text, new.length,
                             new.start, old.start + old.length);
        }
        struct kiln_error err = { 0 };
        struct kiln_frame inputs[KILN_MAX_PORTS] = { 0 }, outputs[KILN_MAX_PORTS];
        struct kiln_plan *plan = bind_case(&test, engines[0], inputs, &err);
        assert_true(plan || (err.code && err.text[0]));
        if (plan && find(&test, "input", 0) && kiln_plan_info(plan)->run_bytes < 2000000)
            ran += run_plan(plan, inputs, outputs, &err);
        kiln_plan_release(plan);
        arena_release(&arena);
        arena = cases;
    }
    assert_true(ran > rounds / 100);
}

/* Cuts the text at the next line that starts with `mark`, and gives what follows the mark. */
static char *cut_at(char *text, const char *mark) {
    char *next = strstr(text, mark);
    for (char *end = next ? next : strchr(text, '\0'); end >= text && (*end == '\n' || !*end);
         end--)
        *end = '\0';
    return next ? next + strlen(mark) : NULL;
}

static struct CMUnitTest parse_case(const char *path, char *text) {
    struct spec_case *test = ARENA_NEW(&arena, struct spec_case, 1);
    char *next;
    for (; text && test->count < MOST_SECTIONS; text = next) {
        struct section *s = &test->sections[test->count++];
        next = cut_at(text, "\n== ");
        char *heading = strsep(&text, "\n");
        s->body = text ? text : "";
        for (size_t i = 0; test->count > 1 && i < COUNT_OF(s->words); i++)
            s->words[i] = strsep(&heading, " ");
        if (test->count == 1)
            s->words[0] = arena_printf(&arena, "%s: %s", path, heading);
    }
    return (struct CMUnitTest){ test->sections[0].words[0], run_case, .initial_state = test };
}

static void parse_file(const char *path) {
    struct kiln_error err;
    struct buffer contents = { 0 };
    buffer_printf(&contents, "\n");
    assert_true(file_read(path, SIZE_MAX / 2, &contents, &err));
    char *text = strstr(arena_printf(&arena, "%s", contents.data), "\n=== ") + strlen("\n=== ");
    buffer_free(&contents);
    for (char *next; text; text = next) {
        next = cut_at(text, "\n=== ");
        assert_true(case_count < MOST_CASES - 1);
        tests[case_count++] = parse_case(path, text);
    }
}

int main(int argc, char **argv) {
    struct kiln_error err;
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        struct kiln_options options = { .threads = 2, .cache_dir = "", .interpret = i == 0 };
        engines[i] = kiln_engine_new(&options, &err);
        assert_string_equal(engines[i] ? "" : err.text, "");
    }
    glob_t files;
    assert_int_equal(glob(argc > 1 ? argv[1] : "tests/spec/*.spec", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        parse_file(files.gl_pathv[i]);
    globfree(&files);
    tests[case_count] = (struct CMUnitTest)cmocka_unit_test(spliced_specs_run_or_are_refused);
    int failures = _cmocka_run_group_tests("specs", tests, case_count + 1, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        kiln_engine_free(engines[i]);
    arena_release(&arena);
    return failures != 0;
}
