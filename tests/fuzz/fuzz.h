/* What the libFuzzer targets share. */
#ifndef KILN_FUZZ_FUZZ_H
#define KILN_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/file.h"
#include "runtime/base/util.h"

enum { FUZZ_MEMORY = 16 << 20 }; /* the limit that each target gives Kiln */

/* NOLINTBEGIN(readability-identifier-naming) */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* NOLINTEND(readability-identifier-naming) */

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Every refusal has a code and says something. Takes an error that was zeroed before the call. */
static inline bool explained(bool ok, const struct kiln_error *err) {
    REQUIRE(ok || (err->code != KILN_OK && err->text[0]));
    return ok;
}

/* An input is one file, or two with this between them. */
#define SECOND_FILE "\n==second==\n"

static inline int split_files(const uint8_t *data, size_t size, struct file_view files[2]) {
    const uint8_t *mark = memmem(data, size, SECOND_FILE, strlen(SECOND_FILE));
    files[0] = (struct file_view){ "first", data, mark ? (size_t)(mark - data) : size };
    if (!mark)
        return 1;
    size_t at = files[0].size + strlen(SECOND_FILE);
    files[1] = (struct file_view){ "second", data + at, size - at };
    return 2;
}

#endif
