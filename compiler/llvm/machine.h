/* LLVM's optimiser and code generator, set up for a target. */
#ifndef KILN_LLVM_MACHINE_H
#define KILN_LLVM_MACHINE_H

#include "compiler/llvm/emit.h"

/* Starts an empty module. */
void machine_begin(struct emit *e, struct arena *arena, const struct target *target);

/* Starts a row_kernel, and leaves the builder in its body. */
void machine_begin_kernel(struct emit *e, const struct target *target, int number);

/* Optimises the module, and appends it as an ELF object, LLVM's IR or assembly. */
void machine_finish(const struct emit *e, const struct target *target, enum request_kind kind,
                    struct buffer *out);

/* The level of a CPU that LLVM knows by this name; -1 if there is none, or it has too little. */
int machine_level_of(struct arena *arena, const char *name);

/* Lays an object out as a reply: its sections in one block, with their relocations applied. */
void link_object(const struct buffer *object, int kernel_count, struct buffer *out);

#define KERNEL_PREFIX "kernel"

#endif
