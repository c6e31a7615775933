#include "compiler/schedule/known_map.h"

const float *known_map(struct graph *graph, struct image *map) {
    (void)graph;
    return map->kind == IMAGE_CONSTANT ? map->pixels : NULL;
}
