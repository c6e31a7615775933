/* Refusals, limits and proofs. */
#include <inttypes.h>
#include <stdio.h>

#include "compiler/elaborate/elab.h"

struct blame blame_for(const struct elab *el, const struct place *place) {
    if (place && !place->source->is_std)
        return (struct blame){ place, NULL };
    return el->pass.user_call;
}

/* The first error of a pass is the one to show. */
static void report(struct elab *el, enum kiln_code code, struct blame blame, const char *what) {
    if (el->pass.has_late_error)
        return;
    if (blame.within)
        place_error(el->err, code, blame.place, "in %s: %s", blame.within, what);
    else
        place_error(el->err, code, blame.place, "%s", what);
    el->pass.has_late_error = true;
}

void refuse_as(struct elab *el, enum kiln_code code, const struct place *place, const char *format,
               ...) {
    char what[sizeof el->err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    report(el, code, blame_for(el, place), what);
    longjmp(el->escape, ESCAPE_REFUSED);
}

const char *did_you_mean(struct elab *el, const char *best) {
    return best ? arena_printf(el->arena, "; did you mean '%s'?", best) : "";
}

const char *describe(struct value value) {
    static const char *const kinds[] = {
        [VALUE_NONE] = "nothing",        [VALUE_NUMBER] = "a number",
        [VALUE_TEXT] = "a text",         [VALUE_TYPE] = "a type",
        [VALUE_LIST] = "a list",         [VALUE_IMAGE] = "an image",
        [VALUE_BLOBS] = "blob records",  [VALUE_PLANES] = "YUV planes",
        [VALUE_ARRAY] = "a table",       [VALUE_COLOR_TABLE] = "a colour table",
        [VALUE_FUNCTION] = "a function",
    };
    return kinds[value.kind];
}

void check_limits(struct elab *el, const struct place *place, int steps) {
    struct graph *graph = el->graph;
    graph->work += steps;
    if (graph->work > MAX_WORK)
        refuse_as(
            el, KILN_E_LIMIT, place,
            "this spec expands to more than the limit of %d steps; a def is expanded at every "
            "call, so name a result to use it twice",
            MAX_WORK);
    if (graph->expr_count > MAX_EXPRS)
        refuse_as(el, KILN_E_LIMIT, place,
                  "this spec expands to more than the limit of %d operations; use windows and "
                  "tables for what repeats",
                  MAX_EXPRS);
    if (graph->image_count > MAX_IMAGES)
        refuse_as(el, KILN_E_LIMIT, place, "this spec expands to more than the limit of %d stages",
                  MAX_IMAGES);
    if (graph->overflowed)
        report(
            el, KILN_E_SPEC, blame_for(el, place),
            "this integer may pass 64 bits; clamp it, give its parameters ranges, or use f32(...)");
}

void settle_proof(struct elab *el, const struct proof *proof, int32_t width, int32_t height) {
    if (el->pass.has_late_error)
        return;
    struct range range = expr_exact_range(el->graph, proof->expr, width, height);
    if (!range_contains(int_range(proof->lo, proof->hi), range)) {
        const char *found =
            range.lo == range.hi
                ? arena_printf(el->arena, "is %" PRId64, range.lo)
                : arena_printf(el->arena, "ranges over %" PRId64 "..%" PRId64, range.lo, range.hi);
        report(
            el, KILN_E_SPEC, proof->blame,
            arena_printf(el->arena, "%s %s, but must be in %" PRId64 "..%" PRId64 "%s%s%s",
                         proof->subject, found, proof->lo, proof->hi, *proof->remedy ? "; " : "",
                         proof->remedy,
                         proof->expr->uses & USES_LIVE ? ", or give its parameters ranges" : ""));
    }
    check_limits(el, proof->blame.place, 0);
}

const struct expr *prove_inside(struct elab *el, const struct expr *e, int64_t lo, int64_t hi,
                                const struct place *place, const char *subject,
                                const char *remedy) {
    if (range_contains(int_range(lo, hi), e->range))
        return e;
    struct proof proof = { e, lo, hi, subject, remedy, blame_for(el, place) };
    struct formula *formula = el->pass.formula;
    if (formula && e->uses & (USES_X | USES_Y))
        ARENA_PUSH(el->arena, formula->proofs, formula->proof_count, proof);
    else
        settle_proof(el, &proof, 1, 1);
    return expr_clamp(el->graph, e, (double)lo, (double)hi);
}
