"""The classic workload through the Python package, beside the PyTorch baseline; and what calls leave behind.

    PYTHONPATH=baseline python3 python_calls.py POINTS.npy [--cpu]

Without --cpu it needs a GPU, PyTorch, CuPy and JAX. It reads the process's memory as Linux gives it.
"""

import argparse
import contextlib
import gc
import itertools
import os
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from workload import PAIRS, SPHERES, Votes, make_votes, median_us

import rotvote

CALLS = 100_000


def classic_us(engine: rotvote.Engine, arrays: Sequence[Any]) -> float:
    seeds = itertools.count()
    return median_us(lambda: engine.direction(*arrays, classic=True, seed=next(seeds)).results[0].direction)


def report_growth(name: str, call: Callable[[], object], device_bytes: Callable[[], int]) -> None:
    def after(calls: int) -> np.ndarray:
        for _ in range(calls):
            call()
        gc.collect()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return np.array([resident, device_bytes(), sys.getallocatedblocks()])

    before = after(2000)
    host, device, blocks = after(CALLS) - before
    print(f"  {CALLS} calls, {name:<28} host {host:+} B, device {device:+} B, Python blocks {blocks:+}", flush=True)


def report_leaks(engine: rotvote.Engine, libraries: dict[str, list[Any]], device_bytes: Callable[[], int]) -> None:
    """Each call gets new slices, so that an array which is never let go shows."""
    for name, (points, pairs, angles) in libraries.items():

        def job(points: Any = points, pairs: Any = pairs, angles: Any = angles) -> None:
            fresh = (pairs, angles) if "jax" in type(pairs).__module__ else (pairs[:50], angles[:50])
            engine.direction(points, *fresh, classic=True)

        report_growth(name, job, device_bytes)

    points, pairs, angles = next(iter(libraries.values()))
    adopt = sys.modules["torch"].from_dlpack if engine.device != "cpu" else np.from_dlpack

    def refused() -> None:
        with contextlib.suppress(rotvote.InputError):
            engine.direction(points[:1], pairs[:50], angles[:50], classic=True)

    report_growth("refused", refused, device_bytes)
    report_growth("outputs, adopted", lambda: adopt(engine.randperm(100, 100)), device_bytes)
    kept = engine.randperm(100, 100)
    report_growth("exports, never adopted", kept.__dlpack__, device_bytes)


def on_gpu(votes: Votes) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import cupy
    import jax
    import torch
    from torch_direction import measure_on

    engine, tensors = rotvote.Engine("cuda"), [torch.from_numpy(array).cuda() for array in votes]
    libraries: dict[str, list[Any]] = {
        "PyTorch": tensors,
        "CuPy": [*map(cupy.array, votes)],
        "JAX": [*map(jax.numpy.array, votes)],
    }
    older = [types.SimpleNamespace(__dlpack__=t.__dlpack__, __dlpack_device__=t.__dlpack_device__) for t in tensors]
    others: dict[str, list[Any]] = {
        "PyTorch without the C interface": older,
        "Buffer": [*map(engine.upload, votes)],
        "NumPy": [*votes],
    }
    compiled = measure_on(votes, SPHERES["classic"])["compiled"]
    print(f"{engine}\n  compiled baseline {compiled} µs")
    for name, arrays in (libraries | others).items():
        time = classic_us(engine, arrays)
        print(f"  classic from {name:<32} {time:6.1f} µs, {compiled / time:4.1f}× quicker", flush=True)
    report_leaks(engine, libraries, lambda: -torch.cuda.mem_get_info()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("points", type=Path)
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()
    points = np.load(args.points).astype(np.float32)
    votes = (points, *make_votes(points, PAIRS))
    if not args.cpu:
        return on_gpu(votes)
    engine = rotvote.Engine("cpu")
    print(f"{engine}\n  classic from NumPy {classic_us(engine, votes):.1f} µs")
    report_leaks(engine, {"NumPy": [*votes]}, lambda: 0)


if __name__ == "__main__":
    main()
