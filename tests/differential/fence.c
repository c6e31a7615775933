#include "tests/differential/fence.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/arena.h"
#include "runtime/base/pages.h"
#include "runtime/base/util.h"

enum { SMALLEST_FENCED = 1024, LARGEST_FENCED = 1 << 30, MOST_FENCES = 10000 };

void *real_arena_alloc(struct arena *arena, size_t count,
                       size_t size) __asm__("__real_arena_alloc");
void *fenced_arena_alloc(struct arena *arena, size_t count,
                         size_t size) __asm__("__wrap_arena_alloc");
void *fenced_pages_alloc(size_t size) __asm__("__wrap_pages_alloc");
void fenced_pages_free(void *memory, size_t size) __asm__("__wrap_pages_free");

static bool fencing;
static atomic_int fence_count;

void fence_allocations(void) {
    fencing = true;
}

/* Zeroed, on a cache line, and ending as near to the guard as that allows. */
static void *fenced_block(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), span = round_up(size, page);
    char *start = mmap(NULL, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + page, span, PROT_READ | PROT_WRITE) != 0)
        return NULL;
    return start + page + span - round_up(size, CACHE_LINE);
}

void *fenced_arena_alloc(struct arena *arena, size_t count, size_t size) {
    size_t bytes;
    bool wanted = fencing && !__builtin_mul_overflow(count, size, &bytes) &&
                  (bytes >= SMALLEST_FENCED || count >= 256) && bytes <= LARGEST_FENCED &&
                  atomic_fetch_add(&fence_count, 1) < MOST_FENCES;
    void *block = wanted ? fenced_block(bytes) : NULL;
    return block ? block : real_arena_alloc(arena, count, size);
}

void *fenced_pages_alloc(size_t size) {
    return fenced_block(size);
}

void fenced_pages_free(void *memory, size_t size) {
    if (memory)
        munmap((char *)memory - (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE), size);
}
