"""The jobs, by name. Each is made when it is wanted."""

from collections.abc import Callable
from functools import partial

from bench import jobs, jobs_learning, jobs_search, jobs_statistics, jobs_untuned
from bench.job import Job
from bench.job_minilm import trained_minilm

OF_ONE_SIZE = jobs_search.JOBS | jobs_learning.JOBS | jobs_statistics.JOBS

HEADLINE: dict[str, Callable[[], Job]] = {
    **{name: partial(definition.at_scale, 1) for name, definition in jobs.JOBS.items()},
    # These replace the ones with made-up weights.
    "MiniLM-L6, 1 x 12 tokens": partial(trained_minilm, 1, 12),
    "MiniLM-L6, 1 x 128 tokens": partial(trained_minilm, 1, 128),
    "MiniLM-L6, 16 x 128 tokens": partial(trained_minilm, 16, 128),
    **OF_ONE_SIZE,
}
JOBS = HEADLINE | jobs_untuned.JOBS


def _unscaled(job: Callable[[], Job]) -> jobs.Definition:
    return jobs.Definition(lambda _: job(), None)


# For bench.gpu_jobs and bench.scaling. A GPU's host may have no network, so MiniLM keeps its
# made-up weights.
GPU_JOBS = jobs.JOBS | {
    name: _unscaled(job) for name, job in (OF_ONE_SIZE | jobs_untuned.JOBS).items()
}
