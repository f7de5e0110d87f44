"""Records PyTorch's answers into tests/ops/recorded, so that the tests need no PyTorch.

Run `python -m tests.ops.record` in the repository's root, with torch and ml_dtypes installed.
"""
