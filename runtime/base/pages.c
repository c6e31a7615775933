#include "runtime/base/pages.h"

#include <sys/mman.h>

#include "runtime/base/util.h"

enum { PAGE = 4096 };

static size_t mapped_size(size_t size) {
    return size < HUGE_PAGE ? round_up(size + 1, PAGE) : round_up(size, HUGE_PAGE);
}

void *pages_alloc(size_t size) {
    size_t length = mapped_size(size), slack = size < HUGE_PAGE ? 0 : HUGE_PAGE;
    char *mapped =
        mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapped;
    size_t before = round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (before)
        munmap(mapped, before);
    munmap(mapped + before + length, slack - before);
    madvise(mapped + before, size, MADV_HUGEPAGE);
    return mapped + before;
}

void pages_free(void *memory, size_t size) {
    if (memory)
        munmap(memory, mapped_size(size));
}
