import os
import warnings
from pathlib import Path

import pytest
import scenes

import rotvote

# JAX would take three quarters of the GPU for itself, and turn int64 into int32.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "1")


@pytest.fixture(scope="session")
def cpu():
    return rotvote.Engine("cpu")


@pytest.fixture(scope="session")
def gpu():
    return rotvote.Engine("cuda")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(
    params=["numpy", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("numpy-gpu", "torch", "cupy", "jax"))]
)
def library(request):
    """An engine, and a function that makes one library's array from NumPy's."""
    engine = request.getfixturevalue("cpu" if request.param == "numpy" else "gpu")
    return engine, scenes.placer(request.param.removesuffix("-gpu"))


@pytest.fixture
def data(request):
    folder = Path(os.environ.get("ROTVOTE_DATA") or Path(__file__).parents[3] / "shared" / "data")
    if not folder.is_dir():
        assert not os.environ.get("ROTVOTE_REQUIRE_DATA") and not request.node.get_closest_marker("gpu"), folder
        warnings.warn(f"NOT CHECKED: there is no {folder}; set ROTVOTE_DATA", stacklevel=1)
        pytest.skip("the real data is absent")
    return folder


@pytest.fixture(scope="session")
def model():
    return rotvote.Model.from_mesh(*scenes.bracket())
