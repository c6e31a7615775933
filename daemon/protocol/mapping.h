/* Mapping shared buffers. Kernels walk many rows at once, so huge pages are worth having. */
#ifndef KILN_PROTOCOL_MAPPING_H
#define KILN_PROTOCOL_MAPPING_H

#include <stddef.h>

/* As mmap for reading and writing, at an address that lets huge pages be used. */
void *map_shared(int fd, size_t size);

#endif
