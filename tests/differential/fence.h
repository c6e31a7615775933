/* No sanitizer sees what generated code does, so Kiln's own tables and scratch get guard pages too.
 * The linker sends Kiln's calls of arena_alloc, pages_alloc and pages_free here. */
#ifndef KILN_DIFFERENTIAL_FENCE_H
#define KILN_DIFFERENTIAL_FENCE_H

/* For a trial's process, before it has threads. Fenced memory is kept until the process ends. */
void fence_allocations(void);

#endif
