/* exp, log and pow of floats, as basic operations with no branch: the same bits on every CPU. */
#ifndef KILN_IR_ELEMENTARY_H
#define KILN_IR_ELEMENTARY_H

#include "compiler/ir/graph.h"

/* Both are within 4 ulp, and treat zeros, denormals, infinities and NaN as C does. */
const struct expr *expr_exp(struct graph *graph, const struct expr *v);
const struct expr *expr_log(struct graph *graph, const struct expr *v);

/* A whole constant exponent multiplies, by repeated squaring. Any other is exp(b * log(a)). */
const struct expr *expr_pow(struct graph *graph, const struct expr *a, const struct expr *b);

#endif
