#include "tests/unit/core/fixture.h"

/* clang-format off */
const char *const first_contents = JSON({"steps": [
    {"op": "randn", "shape": [700, 130], "seed": 1, "dtype": "float32", "out": "table"},
    {"op": "randint", "high": 700, "shape": [300], "seed": 2, "out": "ids"},
    {"op": "zeros", "shape": [700], "dtype": "int32", "out": "hits"},
    {"op": "ones", "shape": [5], "out": "old"},
    {"op": "ones", "shape": [6], "out": "spare"}]});

const char *const every_change = JSON({"steps": [
    {"op": "index_add_", "input": "table", "dim": 0, "index": "ids", "source": 0.5},
    {"op": "slice_put_", "input": "table", "slice": "3:90:2,::-3", "values": 7},
    {"op": "put_", "input": "hits", "index": "ids", "source": 1, "accumulate": true},
    {"op": "index_select", "input": "table", "dim": 0, "index": "ids", "as": "rows"},
    {"op": "append_", "input": "table", "other": "rows"},
    {"op": "delete", "input": "spare"},
    {"op": "rename", "input": "old", "to": "new"},
    {"op": "mul_", "input": "new", "other": 3},
    {"op": "nonzero", "input": "hits", "as": "seen"},
    {"op": "linear", "input": "rows", "weight": "table", "as": "scores"},
    {"op": "match", "input": "rows", "other": "rows", "out": "distances"},
    {"op": "median", "input": "scores", "as": "middle"},
    {"op": "cumsum", "input": "scores", "dim": 1, "as": "running"},
    {"op": "var", "input": "running", "out": "spread"},
    {"op": "topk", "input": "running", "k": 1, "out": ["best", "places"]},
    {"op": "embedding_bag", "input": "table", "index": "ids", "offsets": [0, 3], "out": "bags"},
    {"op": "sort", "input": "rows", "out": ["sorted", null]},
    {"op": "index_fill_", "input": "table", "dim": 1, "index": [0, -1], "value": "middle"},
    {"op": "add_", "input": "hits", "other": 1}],
    "return": ["seen", "middle", "hits"]});
/* clang-format on */
