import pytest

from tests.support.settings import ON_CPU


@pytest.fixture(autouse=True)
def needs_a_gpu():
    if ON_CPU:
        pytest.skip("needs TEST_DEVICE=cuda, on a GPU or the emulator")
