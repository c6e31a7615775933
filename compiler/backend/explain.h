/* A program's groups, loops and rings as text, with the reason for each choice. */
#ifndef KILN_BACKEND_EXPLAIN_H
#define KILN_BACKEND_EXPLAIN_H

#include "compiler/backend/link.h"

void explain_program(const struct schedule *schedule, const struct linked *linked,
                     struct buffer *out);

#endif
