/* Outputs: their formats, and the stages that fill their planes. */
#include "compiler/elaborate/elab.h"

struct output {
    const struct spec_port *port;
    const struct place *place;
    int index;
};

/* The samples of an i32 stage are exact, and have to fit only here. */
static const struct view *fitted(struct elab *el, const struct output *output,
                                 const struct view *view) {
    struct image *image = view->image;
    if (image->type != KILN_I32 || range_contains(sample_range(KILN_I32), image->range))
        return view;
    const struct expr *values[KILN_MAX_CHANNELS];
    for (int c = 0; c < view->channels; c++) {
        const struct expr *pixel = view_pixel(el, view, c);
        struct proof proof = { pixel,
                               INT32_MIN,
                               INT32_MAX,
                               arena_printf(el->arena, "the i32 output '%s'", output->port->name),
                               "cast it, as in u8(...), i32(...) or f32(...)",
                               blame_for(el, output->place) };
        settle_proof(el, &proof, image->width, image->height);
        values[c] = expr_cast(el->graph, pixel, KILN_I32);
    }
    return view_stage(el, view, KILN_I32, values, view->channels);
}

static void add_sink(struct elab *el, const struct output *output, int plane,
                     const struct view *view) {
    struct graph *graph = el->graph;
    int first_new = graph->image_count;
    struct image *image = view_image(el, fitted(el, output, view));
    enum kiln_sample held = el->result->outputs[output->index].shape.format.sample;
    if (image->type != held) /* the caller's frame would be too small */
        refuse(el, output->place, "'%s' has %s samples, but its format holds %s",
               output->port->name, sample_name(image->type), sample_name(held));
    bool copy = image->kind == IMAGE_INPUT || image->kind == IMAGE_CONSTANT;
    for (int i = 0; i < graph->sink_count; i++)
        copy |= graph->sinks[i].image == image;
    if (copy)
        image = view_as_stage(el, view_of(el, image, view))->image;
    if (image->id >= first_new)
        image->name = output->port->name;
    ARENA_PUSH(el->arena, graph->sinks, graph->sink_count,
               (struct sink){ image, output->index, plane });
}

static void set_shape(struct elab *el, const struct output *output, struct kiln_format format,
                      const struct view *view) {
    el->result->outputs[output->index] =
        (struct kiln_output){ { format, view->image->width, view->image->height },
                              view->colors.as_first_input,
                              view->colors.profile,
                              view->colors.profile_size };
}

static void write_planes(struct elab *el, const struct output *output, const struct planes *planes,
                         struct kiln_format format) {
    set_shape(el, output, format, planes->y);
    if (format_plane_count(format) == 1) {
        struct value groups =
            CALL_STD(el, output->place, "_pack_422", image_value(planes->y), image_value(planes->u),
                     image_value(planes->v), int_value(el, format.layout == KILN_YUYV));
        add_sink(el, output, 0, groups.view);
        return;
    }
    add_sink(el, output, 0, planes->y);
    const struct view *chroma[] = { planes->u, planes->v, planes->u };
    if (format_plane_count(format) == 2) {
        add_sink(el, output, 1, view_merge(el, chroma + (format.layout == KILN_NV21), 2));
        return;
    }
    add_sink(el, output, 1, planes->u);
    add_sink(el, output, 2, planes->v);
}

static void write_as_yuv(struct elab *el, const struct output *output, const struct view *view,
                         struct kiln_format format) {
    bool eight_bits = format.sample == KILN_U8 && view->image->type == KILN_U8;
    view = convert_view(el, output->place, view,
                        format_interleaved(KILN_RGB, eight_bits ? KILN_U8 : KILN_F32, 3));
    int bits = format.bits ? format.bits : 8 * (int)sample_bytes(format.sample);
    struct value both =
        CALL_STD(el, output->place, "_rgb_to_yuv", image_value(view),
                 text_value(format.matrix == KILN_BT709 ? "bt709" : "bt601"),
                 int_value(el, format.full_range), int_value(el, bits),
                 int_value(el, chroma_step_x(format)), int_value(el, chroma_step_y(format)));
    const struct view *chroma = both.items[1].view;
    struct planes planes = { both.items[0].view, view_channel(el, chroma, 0),
                             .v = view_channel(el, chroma, 1) };
    write_planes(el, output, &planes, format);
}

static void write_view(struct elab *el, const struct output *output, const struct view *view,
                       struct kiln_format format) {
    if (format_is_yuv(format)) {
        write_as_yuv(el, output, view, format);
        return;
    }
    if (!format_is_bayer(format))
        view = convert_view(el, output->place, view, format);
    set_shape(el, output, format, view);
    if (format.layout == KILN_BGR) {
        struct view *swapped = view_copy(el, view);
        swapped->channel_of[0] = view->channel_of[2];
        swapped->channel_of[2] = view->channel_of[0];
        view = swapped;
    }
    add_sink(el, output, 0, view);
}

static const char *output_problem(struct kiln_format from, struct kiln_format to) {
    if (!format_is_bayer(to))
        return conversion_problem(from, to);
    return from.channels == 1 && from.sample == to.sample
               ? NULL
               : "a mosaic is written untouched, from one channel of its sample type";
}

/* The declared format, else the caller's if it can be had, else `natural`. */
static struct kiln_format choose_format(struct elab *el, const struct output *output,
                                        struct kiln_format natural) {
    const struct spec_port *port = output->port;
    if (port->kind == PORT_FORMAT) {
        const char *problem =
            format_equal(natural, port->format) ? NULL : output_problem(natural, port->format);
        if (problem)
            refuse(el, &port->statement->type.place, "cannot convert '%s' from %s to %s: %s",
                   port->name, format_name(natural).text, format_name(port->format).text, problem);
        return port->format;
    }
    const struct kiln_format *preferred = el->binding->preferred_formats;
    if (!preferred || !preferred[output->index].channels)
        return natural;
    struct kiln_format wanted = preferred[output->index];
    return format_is_bayer(wanted) || conversion_problem(natural, wanted) ? natural : wanted;
}

/* A bare "nv12" says nothing of the matrix and the range, so untouched planes keep theirs. */
static bool states_colorimetry(const struct spec_port *port) {
    return port->kind != PORT_FORMAT || port->format.matrix || port->format.full_range ||
           strcasestr(port->statement->type.text, "_bt601") ||
           strcasestr(port->statement->type.text, "_limited");
}

static void output_planes(struct elab *el, const struct output *output,
                          const struct planes *planes) {
    struct kiln_format from = planes->format, to = choose_format(el, output, from);
    if (format_is_yuv(to) && !states_colorimetry(output->port)) {
        to.matrix = from.matrix;
        to.full_range = from.full_range;
    }
    bool same_meaning = !planes->from_input || (from.bits == to.bits && from.matrix == to.matrix &&
                                                from.full_range == to.full_range);
    if (format_is_yuv(to) && same_meaning && planes_fit(planes, to))
        write_planes(el, output, planes, to);
    else
        write_view(el, output, planes_to_view(el, output->place, planes, to.model == KILN_GRAY),
                   to);
}

void make_output(struct elab *el, int index, struct value value) {
    const struct spec_port *port = &el->spec->outputs[index];
    struct output output = { port, &port->statement->name.place, index };
    if (el->binding->skipped_outputs >> index & 1)
        return;
    if (value.kind == VALUE_LIST && value.count == 3 && format_is_yuv(port->format)) {
        output_planes(el, &output, planes_from_views(el, value.items, NULL));
    } else if (value.kind == VALUE_PLANES) {
        output_planes(el, &output, value.planes);
    } else if (value.kind == VALUE_BLOBS) {
        struct kiln_format blobs = view_format(value.view);
        blobs.layout = KILN_BLOBS;
        set_shape(el, &output, choose_format(el, &output, blobs), value.view);
        add_sink(el, &output, 0, value.view);
    } else {
        const struct view *view = as_view(el, value);
        struct kiln_format natural = view_format(view);
        natural.bits = view->model ? (uint8_t)view->bits : 0;
        struct kiln_format format = choose_format(el, &output, natural);
        if (!view->model && view->bits && format_equal(format, natural))
            view = view_as_stage(el, view); /* untouched samples stay so */
        write_view(el, &output, view, format);
    }
}
