#include "daemon/protocol/mapping.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/util.h"

void *map_shared(int fd, size_t size) {
    const int access = PROT_READ | PROT_WRITE;
    if (size < HUGE_PAGE || size > SIZE_MAX / 2)
        return mmap(NULL, size, access, MAP_SHARED, fd, 0);
    size = round_up(size, (size_t)getpagesize());
    char *room = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return MAP_FAILED;
    size_t before = -(uintptr_t)room % HUGE_PAGE;
    char *data = mmap(room + before, size, access, MAP_SHARED | MAP_FIXED, fd, 0);
    if (data == MAP_FAILED) {
        int cause = errno;
        munmap(room, size + HUGE_PAGE);
        errno = cause;
        return MAP_FAILED;
    }
    if (before)
        munmap(room, before);
    munmap(data + size, HUGE_PAGE - before);
    madvise(data, size, MADV_HUGEPAGE);
    return data;
}
