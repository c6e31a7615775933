#include "runtime/geometry/map.h"

#include <sys/mman.h>

#include "runtime/base/util.h"

/* Faulting in small pages takes longer than computing a map. */
static void prefer_huge_pages(char *memory, size_t size) {
    size_t skipped = round_up((uintptr_t)memory, HUGE_PAGE) - (uintptr_t)memory;
    if (size >= skipped + HUGE_PAGE)
        madvise(memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

bool map_alloc(struct arena *arena, int64_t width, int64_t height, struct map *map,
               struct kiln_error *err) {
    if (width < 1 || height < 1 || width > KILN_MAX_SIDE || height > KILN_MAX_SIDE)
        return fail(err, KILN_E_LIMIT, "a map cannot be %lldx%lld; its sides run from 1 to %d",
                    (long long)width, (long long)height, KILN_MAX_SIDE);
    size_t count = 2 * (size_t)(width * height);
    *map = (struct map){ .width = (int32_t)width,
                         .height = (int32_t)height,
                         .positions = ARENA_NEW(arena, float, count) };
    if (!map->positions)
        return fail(err, KILN_E_LIMIT, "a map of %dx%d needs %zu MiB, which is more than there is",
                    map->width, map->height, count * sizeof(float) >> 20);
    prefer_huge_pages((char *)map->positions, count * sizeof(float));
    return true;
}
