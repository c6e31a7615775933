/* NumPy's .npy files, of any rank. */
#ifndef KILN_CODECS_NPY_H
#define KILN_CODECS_NPY_H

#include "runtime/base/file.h"

enum { NPY_MAX_RANK = 8 };

struct npy_array {
    /* What npy_read gives: bool is u8, i8 is i16, wider integers are i32, and floats are f32. */
    enum kiln_sample sample;
    int rank; /* 0 for a single number */
    size_t shape[NPY_MAX_RANK];
    size_t count; /* of elements; it may be 0 */

    /* How the file holds them. */
    struct {
        char kind; /* 'b', 'u', 'i' or 'f' */
        size_t bytes, offset;
        bool swapped, fortran_order;
    } stored;
};

bool npy_recognize(const struct file_view *file);

/* Reads the header, and checks that the file holds every element that it claims. */
bool npy_open(const struct file_view *file, struct npy_array *array, struct kiln_error *err);

/* Fills `elements` with array->count samples in C order. Fails on a value that does not fit. */
bool npy_read(const struct file_view *file, const struct npy_array *array, void *elements,
              struct kiln_error *err);

/* Appends a header; the caller appends the elements, in C order. */
void npy_write_header(struct buffer *out, enum kiln_sample sample, int rank, const size_t *shape);

/* The same for any type, given as NumPy's own text: "[('x', '<i4'), ('y', '<i4')]". */
void npy_write_typed_header(struct buffer *out, const char *type, int rank, const size_t *shape);

float half_to_float(uint16_t half);

#endif
