import os
import shutil

import pytest
from hypothesis import settings

# The tests start thousands of processes. Each would compile the package anew, and spin up BLAS
# threads for a few small products.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_compiles(tmp_path_factory, worker_id):
    """Many tests build a library, and each library compiles the same runtime."""
    if shutil.which("ccache"):
        base = tmp_path_factory.getbasetemp()
        shared = base if worker_id == "master" else base.parent
        os.environ.setdefault("CCACHE_DIR", str(shared / "ccache"))
        os.environ["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's cache of run-time compiles."""
    os.environ["TILEWRIGHT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("TILEWRIGHT_CACHE_BYTES", None)
