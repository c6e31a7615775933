/* Parameters: their declarations, and values for them. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "compiler/elaborate/spec.h"
#include "compiler/ir/scalar.h"
#include "runtime/base/text.h"

static const char *const type_names[] = { "int", "float", "bool", "text", "file" };

const char *kiln_param_type_name(enum kiln_param_type type) {
    return type_names[type];
}

static bool parse_bool(const char *text, int64_t *value) {
    static const char *const words[] = { "false", "true", "0", "1", "no", "yes", "off", "on" };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *value = (int64_t)(i % 2);
            return true;
        }
    return false;
}

bool param_parse(const struct kiln_param *param, const char *text, union scalar *value,
                 struct kiln_error *err) {
    if (param->type == KILN_PARAM_BOOL)
        return parse_bool(text, &value->i) ||
               fail(err, KILN_E_USAGE, "parameter '%s' is true or false, not '%.60s'", param->name,
                    text);
    bool whole = param->type == KILN_PARAM_INT;
    char *end;
    double number = text_to_double(text, &end);
    if (end == text || end[strspn(end, " \t")] || !isfinite(number) ||
        (whole && number != floor(number)))
        return fail(err, KILN_E_USAGE, "parameter '%s' is %s, not '%.60s'", param->name,
                    whole ? "a whole number" : "a finite number", text);
    double lo = param->has_range ? param->lo : whole ? INT32_MIN : -FLT_MAX;
    double hi = param->has_range ? param->hi : whole ? INT32_MAX : FLT_MAX;
    if (number < lo || number > hi)
        return fail(err, KILN_E_USAGE, "parameter '%s' must be in %.10g..%.10g, not %.60s",
                    param->name, lo, hi, text);
    *value = whole ? scalar_int((int64_t)number) : scalar_float((float)number);
    return true;
}

/* A default, or an end of a range. */
struct literal {
    enum kiln_param_type type;
    const char *text;
    double number;
};

static bool read_literal(struct spec *spec, const struct term *term, struct literal *literal,
                         struct kiln_error *err) {
    bool negative = term->kind == TERM_OPERATOR && term->operation == OPERATOR_NEGATE;
    const struct term *inner = negative ? term->items[0] : term;
    if (inner->kind == TERM_INT || inner->kind == TERM_FLOAT) {
        double number = inner->kind == TERM_INT ? (double)inner->integer : inner->number;
        *literal =
            (struct literal){ inner->kind == TERM_INT ? KILN_PARAM_INT : KILN_PARAM_FLOAT,
                              arena_printf(&spec->arena, "%s%s", negative ? "-" : "", inner->text),
                              negative ? -number : number };
        return true;
    }
    bool is_bool =
        term->kind == TERM_NAME && (!strcmp(term->text, "true") || !strcmp(term->text, "false"));
    *literal = (struct literal){ is_bool ? KILN_PARAM_BOOL : KILN_PARAM_TEXT, .text = term->text };
    return is_bool || term->kind == TERM_TEXT ||
           fail_at(err, KILN_E_SPEC, &term->place,
                   "a parameter's default and range are plain values: a number, true, false, or a "
                   "text in quotes");
}

static bool named_type(const struct name *name, enum kiln_param_type *type,
                       struct kiln_error *err) {
    for (*type = 0; *type < COUNT_OF(type_names); ++*type)
        if (strcmp(name->text, type_names[*type]) == 0)
            return true;
    return fail_at(err, KILN_E_SPEC, &name->place,
                   "a parameter's type is int, float, bool, text or file, not '%s'", name->text);
}

static bool set_range(struct kiln_param *param, const struct statement *s, struct literal lo,
                      struct literal hi, struct kiln_error *err) {
    if (param->type > KILN_PARAM_FLOAT || MAX(lo.type, hi.type) > param->type)
        return fail_at(err, KILN_E_SPEC, &s->lo->place, "this range does not suit the type %s",
                       type_names[param->type]);
    if (lo.number > hi.number)
        return fail_at(err, KILN_E_SPEC, &s->lo->place, "a range runs from low to high");
    if (param->type == KILN_PARAM_INT && (lo.number < INT32_MIN || hi.number > INT32_MAX))
        return fail_at(err, KILN_E_SPEC, &s->lo->place, "an int parameter must fit an i32");
    param->has_range = true;
    param->lo = lo.number;
    param->hi = hi.number;
    return true;
}

static bool set_value(struct spec_param *param, const char *text, struct kiln_error *err) {
    param->info.value = text;
    return param->info.type >= KILN_PARAM_TEXT ||
           param_parse(&param->info, text, &param->number, err);
}

static bool read_declaration(struct spec *spec, struct spec_param *param, struct kiln_error *err) {
    const struct statement *s = param->statement;
    struct literal value = { 0 }, lo = { 0 }, hi = { 0 };
    if ((s->value && !read_literal(spec, s->value, &value, err)) ||
        (s->lo && !(read_literal(spec, s->lo, &lo, err) && read_literal(spec, s->hi, &hi, err))))
        return false;
    if (!s->type.text && !s->value && !s->lo)
        return fail_at(err, KILN_E_SPEC, &s->name.place,
                       "'%s' needs a type or a default, as in 'param %s: float'", s->name.text,
                       s->name.text);
    param->info.type = MAX(value.type, MAX(lo.type, hi.type));
    if ((s->type.text && !named_type(&s->type, &param->info.type, err)) ||
        (s->lo && !set_range(&param->info, s, lo, hi, err)))
        return false;
    struct kiln_error cause;
    return !s->value || set_value(param, value.text, &cause) ||
           fail_at(err, KILN_E_SPEC, &s->value->place, "%s", cause.text);
}

bool spec_declare_param(struct spec *spec, const struct statement *s, struct kiln_error *err) {
    for (int i = 0; i < spec->param_count; i++)
        if (strcmp(spec->params[i].info.name, s->name.text) == 0)
            return fail_at(err, KILN_E_SPEC, &s->name.place,
                           "there is already a parameter named '%s'", s->name.text);
    if (spec->param_count == MAX_PARAMS)
        return fail_at(err, KILN_E_LIMIT, &s->name.place, "a pipeline has at most %d parameters",
                       MAX_PARAMS);
    struct spec_param *param = &spec->params[spec->param_count++];
    *param = (struct spec_param){ .info.name = s->name.text, .statement = s };
    return read_declaration(spec, param, err);
}

const struct spec_param *spec_find_param(const struct spec *spec, const char *name,
                                         struct kiln_error *err) {
    struct suggestion suggestion = { .word = name };
    char all[500] = "none";
    for (size_t i = 0, used = 0; i < (size_t)spec->param_count; i++) {
        const char *candidate = spec->params[i].info.name;
        if (strcmp(candidate, name) == 0)
            return &spec->params[i];
        suggestion_offer(&suggestion, candidate);
        if (used < sizeof all)
            used +=
                (size_t)snprintf(all + used, sizeof all - used, "%s%s", i ? ", " : "", candidate);
    }
    const char *spec_name = spec->unit->source->name;
    if (suggestion.best)
        error_set(err, KILN_E_USAGE, "%s has no parameter '%.100s'; did you mean '%s'?", spec_name,
                  name, suggestion.best);
    else
        error_set(err, KILN_E_USAGE, "%s has no parameter '%.100s'; it has %s", spec_name, name,
                  all);
    return NULL;
}

bool spec_apply_setting(struct spec *spec, struct kiln_setting setting, struct kiln_error *err) {
    const struct spec_param *found = spec_find_param(spec, setting.name, err);
    if (!found)
        return false;
    struct spec_param *param = &spec->params[found - spec->params];
    param->is_set = true;
    return set_value(param, arena_printf(&spec->arena, "%s", setting.value), err);
}
