"""The inputs, the timer and the command line that the baselines share."""

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

PAIRS, KEPT, STEPS = 100_000, 10_000, 72
THRESHOLD = math.cos(math.radians(1.5))
SPHERES = {"classic": 480, "dense": 18_335}

Votes = tuple[np.ndarray, np.ndarray, np.ndarray]
Times = dict[str, dict[str, float]]


def lattice(n: int) -> np.ndarray:
    """The Fibonacci sphere, as [3, n]."""
    i = np.arange(n)
    y = 1 - 2 * i / (n - 1)
    ring, turn = np.sqrt(np.maximum(0, 1 - y * y)), np.pi * (3 - math.sqrt(5)) * i
    return np.stack([ring * np.cos(turn), y, ring * np.sin(turn)]).astype(np.float32)


def median_us(run: Callable[[], object], seconds: float = 1.0) -> float:
    for _ in range(3):
        run()
    times: list[float] = []
    while len(times) < 9 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e6 * float(np.median(times))


def make_votes(points: np.ndarray, n: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Random pairs whose angles to a hidden direction carry 2 degrees of noise and 50% outliers."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=3)
    pairs = rng.integers(0, len(points), (n, 2), dtype=np.int32)
    axes = points[pairs[:, 0]] - points[pairs[:, 1]]
    cosine = axes @ truth / (np.linalg.norm(axes, axis=1) * np.linalg.norm(truth) + 1e-12)
    angles = np.arccos(cosine.clip(-1, 1)) + np.radians(2) * rng.normal(size=n)
    angles = np.where(rng.random(n) < 0.5, rng.uniform(0, np.pi, n), angles)
    return pairs, angles.clip(0, np.pi).astype(np.float32)


def run(name: str, description: str | None, measure: Callable[[Votes], Times]) -> None:
    """Times a baseline, and leaves its inputs and times for `benches/headline.rs`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to leave the inputs and the times")
    parser.add_argument("--points", type=Path, help="a cloud as NPY; without it, random points in a box")
    args = parser.parse_args()
    cloud = np.load(args.points) if args.points else np.random.default_rng(1).random((1000, 3)) * [0.2, 0.1, 0.15]
    points = cloud.astype(np.float32)
    votes = (points, *make_votes(points, PAIRS))

    args.folder.mkdir(parents=True, exist_ok=True)
    for stem, array in zip(("points", "pairs", "angles"), votes, strict=True):
        np.save(args.folder / stem, array)
    times = json.dumps(measure(votes))
    print(name, "microseconds:", times)
    (args.folder / f"{name}.json").write_text(times)
