#include "core/tensor/slice.h"

#include "core/base/checked.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { START, STOP, STEP, FIELD_COUNT };
enum { MOST_ITEMS = 2 * TD_MAX_RANK + 1 };

typedef enum item_kind { INDEX, RANGE, ELLIPSIS, NEW_AXIS } item_kind;

typedef struct item {
    item_kind kind;
    bool given[FIELD_COUNT];
    int64_t field[FIELD_COUNT];
} item;

typedef struct parsed_slice {
    item items[MOST_ITEMS];
    int count;
    int dims_named;
    int ellipses;
} parsed_slice;

static bool accept(const char **cursor, const char *token)
{
    *cursor += strspn(*cursor, " ");
    bool found = strncmp(*cursor, token, strlen(token)) == 0;
    if (found)
        *cursor += strlen(token);
    return found;
}

static bool parse_item(const char **cursor, item *parsed)
{
    *parsed = (item){.kind = INDEX};
    if (accept(cursor, "..."))
        parsed->kind = ELLIPSIS;
    else if (accept(cursor, "None"))
        parsed->kind = NEW_AXIS;
    if (parsed->kind != INDEX)
        return true;

    for (int f = START; f < FIELD_COUNT; f++) {
        char *end = NULL; /* strtoll saturates, which is right for a bound that will be clipped */
        parsed->field[f] = td_max(strtoll(*cursor, &end, 10), -INT64_MAX);
        parsed->given[f] = end != *cursor;
        *cursor = end;
        if (f == STEP || !accept(cursor, ":"))
            break;
        parsed->kind = RANGE;
    }
    return parsed->kind == RANGE || parsed->given[START];
}

static bool at_end(const char *cursor)
{
    return cursor[strspn(cursor, " ")] == '\0';
}

static td_status parse(const char *text, parsed_slice *slice, td_error *error)
{
    for (const char *cursor = text; !at_end(cursor); slice->count++) {
        item *next = &slice->items[slice->count];
        if (slice->count == MOST_ITEMS || !parse_item(&cursor, next) ||
            !(accept(&cursor, ",") || at_end(cursor)))
            return td_fail_param(error, TD_INVALID_PARAMETER, "slice",
                                 "cannot read part %d of slice '%.200s'; a slice looks like "
                                 "0:10,::2,-1",
                                 slice->count + 1, text);
        slice->dims_named += next->kind == INDEX || next->kind == RANGE;
        slice->ellipses += next->kind == ELLIPSIS;
    }
    if (slice->ellipses > 1)
        return td_fail_param(error, TD_INVALID_PARAMETER, "slice",
                             "slice '%.200s' has more than one '...'", text);
    if (slice->ellipses == 0 && slice->count < MOST_ITEMS)
        slice->items[slice->count++].kind = ELLIPSIS;
    return TD_OK;
}

static td_status out_of_range(int64_t bound, int dim, int64_t size, td_error *error)
{
    return td_fail_param(error, TD_INDEX_OUT_OF_RANGE, "slice",
                         "the slice asks for %" PRId64 ", but dim %d has size %" PRId64, bound, dim,
                         size);
}

static td_status add_dim(td_layout *result, int64_t size, int64_t stride, td_error *error)
{
    if (result->shape.rank == TD_MAX_RANK)
        return td_fail_param(error, TD_INVALID_SHAPE, "slice", "the slice has more than %d dims",
                             TD_MAX_RANK);
    td_layout_append(result, size, stride);
    return TD_OK;
}

static td_status apply_range(const item *range, const td_layout *layout, int dim,
                             td_slice_bounds bounds, td_layout *result, td_error *error)
{
    int64_t size = layout->shape.dims[dim];
    int64_t step = range->given[STEP] ? range->field[STEP] : 1;
    if (step == 0)
        return td_fail_param(error, TD_INVALID_PARAMETER, "slice", "a slice's step cannot be 0");

    int64_t lowest = step > 0 ? 0 : -1;
    int64_t highest = size + lowest;
    int64_t ends[2] = {step > 0 ? lowest : highest, step > 0 ? highest : lowest};
    for (int f = START; f <= STOP; f++) {
        if (!range->given[f])
            continue;
        int64_t bound = range->field[f] < 0 ? range->field[f] + size : range->field[f];
        if (bounds == TD_SLICE_STRICT && (bound < lowest || bound > highest))
            return out_of_range(range->field[f], dim, size, error);
        ends[f] = td_max(lowest, td_min(bound, highest));
    }

    int64_t distance = step > 0 ? ends[STOP] - ends[START] : ends[START] - ends[STOP];
    int64_t count = td_ceil_div(td_max(distance, 0), llabs(step));
    if (count > 0)
        result->offset += ends[START] * layout->strides[dim];
    return add_dim(result, count, layout->strides[dim] * (count > 1 ? step : 1), error);
}

static td_status apply_index(int64_t index, const td_layout *layout, int dim, td_layout *result,
                             td_error *error)
{
    int64_t size = layout->shape.dims[dim];
    if (index < -size || index >= size)
        return out_of_range(index, dim, size, error);
    result->offset += (index < 0 ? index + size : index) * layout->strides[dim];
    return TD_OK;
}

td_status td_layout_slice(const td_layout *layout, const char *text, td_slice_bounds bounds,
                          td_layout *result, td_error *error)
{
    parsed_slice slice = {0};
    TD_TRY(parse(text, &slice, error));
    int dims_skipped = layout->shape.rank - slice.dims_named;
    if (dims_skipped < 0)
        return td_fail_param(error, TD_INVALID_SHAPE, "slice",
                             "slice '%.200s' names %d dims, but the tensor has shape %s", text,
                             slice.dims_named, td_shape_text(&layout->shape).text);

    td_layout sliced = {.offset = layout->offset};
    int dim = 0;
    for (const item *part = slice.items; part < slice.items + slice.count; part++) {
        if (part->kind == INDEX)
            TD_TRY(apply_index(part->field[START], layout, dim++, &sliced, error));
        else if (part->kind == RANGE)
            TD_TRY(apply_range(part, layout, dim++, bounds, &sliced, error));
        else if (part->kind == NEW_AXIS)
            TD_TRY(add_dim(&sliced, 1, 0, error));
        else
            for (int end = dim + dims_skipped; dim < end; dim++)
                TD_TRY(add_dim(&sliced, layout->shape.dims[dim], layout->strides[dim], error));
    }
    *result = sliced;
    return TD_OK;
}
