import pytest

from downstream_support import rocm_prefix


@pytest.fixture(scope="module", autouse=True)
def rocm_of_the_tests():
    with pytest.MonkeyPatch.context() as patch:
        if rocm_prefix():
            patch.setenv("ROCM_PATH", rocm_prefix())
        yield
