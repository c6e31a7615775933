/* LLVM runs in a child process, so that its crashes and its memory are not ours. */
#ifndef KILN_BACKEND_CHILD_H
#define KILN_BACKEND_CHILD_H

#include "compiler/backend/request.h"

/* Starts a request with its header. */
void request_begin(struct buffer *request, enum request_kind kind, const struct target *target,
                   int kernel_count);

/* Runs kiln-llvm on a request, within a time limit, and appends its answer to `reply`. */
bool child_ask(const struct buffer *request, struct buffer *reply, struct kiln_error *err);

#endif
