#include "compiler/ir/graph.h"

#include "compiler/ir/range.h"

static struct range image_range(const struct image *image) {
    if (image->kind == IMAGE_COMPONENTS && image->components.result != COMPONENTS_BLOBS)
        return int_range(0, INT32_MAX);
    if (image->kind != IMAGE_STAGE)
        return sample_range(image->type);
    struct range range = image->values[0]->range;
    for (int c = 1; c < image->channels; c++)
        range = range_union(range, image->values[c]->range);
    return range;
}

struct image *graph_add_image(struct graph *graph, const struct image *image) {
    struct image *copy = arena_copy(graph->arena, image, sizeof *image);
    copy->id = graph->image_count;
    copy->range = image_range(image);
    ARENA_PUSH(graph->arena, graph->images, graph->image_count, copy);
    return copy;
}

const struct expr *graph_add_uniform(struct graph *graph, struct uniform uniform) {
    ARENA_PUSH(graph->arena, graph->uniforms, graph->uniform_count, uniform);
    return expr_uniform(graph, graph->uniform_count - 1);
}
