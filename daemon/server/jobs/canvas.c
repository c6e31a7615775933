#include "daemon/server/jobs/canvas.h"

#include "runtime/base/pages.h"
#include "runtime/base/util.h"

enum { SMALL_BYTES = 512 << 10 /* the heap keeps these */, HUGE_PAGE = 2 << 20 };

char *canvas_fit(struct canvas *canvas, size_t size) {
    if (!canvas || size < SMALL_BYTES || size > canvas->limit / HUGE_PAGE * HUGE_PAGE)
        return NULL;
    if (size > canvas->size) {
        canvas_clear(canvas);
        size = round_up(size, HUGE_PAGE);
        canvas->data = pages_alloc(size);
        canvas->size = canvas->data ? size : 0;
    }
    return canvas->data;
}

void canvas_clear(struct canvas *canvas) {
    pages_free(canvas->data, canvas->size);
    canvas->data = NULL;
    canvas->size = 0;
}
