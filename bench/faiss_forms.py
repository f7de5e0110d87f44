"""Jobs as calls of FAISS. Each builds its index, which is not timed, and returns the call."""

from typing import Any

import numpy as np

from bench.job import Tensors
from bench.service import Array
from bench.timing import Action

K = 10


def flat_index(faiss: Any, table: Array) -> Any:
    """An exact index of inner products, which holds the rows in the table's own dtype."""
    width = table.shape[1]
    if table.dtype == np.float16:
        half = faiss.ScalarQuantizer.QT_fp16
        index = faiss.IndexScalarQuantizer(width, half, faiss.METRIC_INNER_PRODUCT)
    else:
        index = faiss.IndexFlatIP(width)
    index.add(table)
    return index


def search(faiss: Any, t: Tensors) -> Action:
    index, queries = flat_index(faiss, t["table"]), np.atleast_2d(t["queries"])
    return lambda: index.search(queries, K)


def k_means_step(faiss: Any, t: Tensors) -> Action:
    points, centres = t["points"], t["centres"]
    means = faiss.Kmeans(
        points.shape[1],
        len(centres),
        niter=1,
        max_points_per_centroid=len(points),  # or it would take a sample
        check_input_data_for_NaNs=False,
    )

    def step() -> object:
        means.train(points, init_centroids=centres)
        return means.centroids

    return step
