/* Prints a tensor's elements as nested JSON arrays, a piece at a time. */
#pragma once

#include "core/tensor/tensor.h"
#include "proto/formats/wire.h"
#include "proto/json/number_text.h"

typedef struct td_printer {
    const void *data;
    int64_t first; /* the position of the element at `data` */
    bool is_empty; /* so each leaf is "[]" */
    td_dtype dtype;
    bool quotes_integers;
    td_shape nesting;
    int64_t index[TD_MAX_RANK];
    int64_t position;
    int64_t count; /* the position to stop at */
} td_printer;

/* Enough for one leaf, and the brackets and comma around it. */
enum { TD_LEAF_ROOM = TD_NUMBER_ROOM + 3 * TD_MAX_RANK + 4 };

/* Borrows the tensor's buffer. If there is none, give it `data` before it prints. */
td_printer td_printer_of(const td_tensor *tensor, const td_wire *wire);

/* Splits off a printer of up to `most` next leaves, which `printer` then skips. */
td_printer td_printer_take(td_printer *printer, int64_t most);

static inline bool td_printer_is_done(const td_printer *printer)
{
    return printer->position == printer->count;
}

/* Prints element `i` of `data`, in quotes if it is not finite. Needs TD_NUMBER_ROOM. */
char *td_print_element(td_dtype dtype, const void *data, int64_t i, char *text);

/* Prints leaves while TD_LEAF_ROOM is left, and returns the bytes used. */
size_t td_print(td_printer *self, char *text, size_t capacity);
