import numpy as np

BUDGET = 4 << 20
ROWS, COLUMNS = 32_771, 128  # of float32, four times the budget


def assert_close(actual, expected, context=""):
    """Streamed floats may be summed in another order; anything else is exact."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg=str(context))
        return
    finite = np.abs(expected[np.isfinite(expected)].astype(np.float64))
    slack = 16 * float(np.finfo(expected.dtype).eps)
    np.testing.assert_allclose(
        actual, expected, slack, slack * finite.max(initial=0), err_msg=str(context)
    )
