"""The classic count in NumPy, on the CPU.

    python3 numpy_direction.py FOLDER [--points POINTS.npy]

Only the count is timed; the subsample and the candidates are made beforehand. Each variant is
tried at several block sizes, and its best time is kept.

    blocked   a matrix product, a comparison and a sum for each cache-sized block
    threaded  the same with the blocks shared among all cores, and sums in bytes
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from workload import KEPT, SPHERES, STEPS, THRESHOLD, Times, Votes, lattice, median_us, run

CORES = len(os.sched_getaffinity(0))


def candidates(points: np.ndarray, pairs: np.ndarray, angles: np.ndarray) -> np.ndarray:
    u = points[pairs[:, 0]] - points[pairs[:, 1]]
    e = np.stack([0 * u[:, 0], -u[:, 2], u[:, 1]], 1)
    u, e = (v / np.maximum(np.linalg.norm(v, axis=1, keepdims=True), 1e-7) for v in (u, e))
    phase = np.linspace(0, 2 * np.pi, STEPS, endpoint=False)[:, None, None]
    cos, ring = np.cos(angles)[:, None], np.cos(phase) * e + np.sin(phase) * np.cross(e, u)
    return (cos * u + np.copysign(np.sin(angles)[:, None], cos) * ring).reshape(-1, 3).astype(np.float32)


def blocked(votes: np.ndarray, sphere: np.ndarray, rows: int) -> np.ndarray:
    counts = np.zeros(sphere.shape[1], np.int64)
    for start in range(0, len(votes), rows):
        counts += (votes[start : start + rows] @ sphere > THRESHOLD).sum(0, dtype=np.int32)
    return counts


def threaded(votes: np.ndarray, sphere: np.ndarray, rows: int) -> np.ndarray:
    def share(part: np.ndarray) -> np.ndarray:
        counts = np.zeros(sphere.shape[1], np.int64)
        for start in range(0, len(part), rows):
            near = (part[start : start + rows] @ sphere > THRESHOLD).view(np.uint8)
            counts += near.sum(0, dtype=np.uint8 if rows < 256 else np.uint16)
        return counts

    with ThreadPoolExecutor(CORES) as pool:
        return np.sum(list(pool.map(share, np.array_split(votes, CORES))), axis=0)


def measure(inputs: Votes) -> Times:
    points, pairs, angles = inputs
    votes, sphere = candidates(points, pairs[:KEPT], angles[:KEPT]), lattice(SPHERES["classic"])
    assert np.abs(blocked(votes, sphere, 512) - threaded(votes, sphere, 255)).sum() < 100
    best = {
        count.__name__: round(min(median_us(partial(count, votes, sphere, rows), 0) for rows in (255, 512, 2048)), 1)
        for count in (blocked, threaded)
    }
    return {"classic": best}


if __name__ == "__main__":
    run("numpy", __doc__, measure)
