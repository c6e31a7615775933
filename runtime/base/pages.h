/* Zeroed memory straight from the kernel, in huge pages when it is large enough to gain by them. */
#ifndef KILN_BASE_PAGES_H
#define KILN_BASE_PAGES_H

#include <stddef.h>

/* NULL when there is none. */
void *pages_alloc(size_t size);
void pages_free(void *memory, size_t size);

#endif
