"""RANSAC on the `rotation` workload of the `jobs` benchmark.

It is told the noise and the share of inliers, and draws as many pairs of matches as make it 99% sure. It scores
those whose angle is the same in both frames, on a sample of the rows, and refits the best three times.
"""

import math

import numpy as np
from workload import median_us

ROWS, NOISE, INLIERS = 100_000, 0.01, 0.01
PAIRS = math.ceil(math.log(0.01) / math.log(1 - INLIERS**2))
SCORED_ROWS, LEAST_COSINE = 4000, math.cos(3.5 * NOISE)


def unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def kabsch(products: np.ndarray) -> np.ndarray:
    """The rotations for sums of target times source."""
    u, _, v = np.linalg.svd(products)
    u[..., 2] *= np.sign(np.linalg.det(u @ v))[..., None]
    return u @ v


def ransac(source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    pairs, rows = rng.integers(0, ROWS, (2, PAIRS)), rng.integers(0, ROWS, SCORED_ROWS)
    before, after = (np.arccos(side[pairs].prod(0).sum(1).clip(-1, 1)) for side in (source, target))
    pairs = pairs[:, np.abs(before - after) < 4 * NOISE].T
    rotations = kabsch(target[pairs].transpose(0, 2, 1) @ source[pairs])
    cosines = rotations.reshape(-1, 9) @ (target[rows, :, None] * source[rows, None]).reshape(-1, 9).T
    best = rotations[np.count_nonzero(cosines > LEAST_COSINE, axis=1).argmax()]
    for _ in range(3):
        fits = np.einsum("ij,ij->i", source @ best.T, target) > LEAST_COSINE
        best = kabsch(target[fits].T.astype(np.float64) @ source[fits]).astype(np.float32)
    return best


def trial(seed: int) -> tuple[float, float]:
    """Milliseconds and degrees."""
    rng, inliers = np.random.default_rng(seed), round(INLIERS * ROWS)
    truth, (source, target) = kabsch(rng.normal(size=(3, 3))), unit(rng.normal(size=(2, ROWS, 3)))
    target[:inliers] = unit(source[:inliers] @ truth.T + NOISE * rng.normal(size=(inliers, 3)))
    error = 2 * math.asin(min(float(np.linalg.norm(ransac(source, target, rng) - truth)) / math.sqrt(8), 1))
    return median_us(lambda: ransac(source, target, rng), 0) / 1e3, math.degrees(error)


if __name__ == "__main__":
    took, degrees = np.median([trial(seed) for seed in range(21)], axis=0)
    print(f"RANSAC in NumPy: {took:.1f} ms, {degrees:.3f}°")
