"""What the plain-data classes share."""

from dataclasses import fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._core import Buffer

Array: TypeAlias = Any
"""A NumPy array, a list, or any array with DLPack or `__cuda_array_interface__`."""

Floats: TypeAlias = NDArray[np.float64]


class Record:
    """The base of a dataclass that holds arrays, which it compares and prints as wholes."""

    def _fields(self: Any) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record) or type(other) is not type(self):
            return NotImplemented
        return _equal(list(self._fields().values()), list(other._fields().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={_shown(v)}' for k, v in self._fields().items())})"


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if isinstance(a, np.ndarray | Buffer) or isinstance(b, np.ndarray | Buffer):
        return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=_is_real(a) and _is_real(b))
    if hasattr(a, "shape") and hasattr(b, "shape"):
        return a.shape == b.shape and bool((a == b).all())
    return bool(a == b)


def _is_real(array: Any) -> bool:
    return "float" in str(getattr(array, "dtype", ""))


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size <= 16:
        return _shown(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]" if len(value) <= 32 else f"<{len(value)} items>"
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if getattr(value, "shape", ()) and not isinstance(value, Buffer):
        return f"<{value.dtype} {list(value.shape)}>"
    return repr(value)
