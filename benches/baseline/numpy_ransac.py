"""A pose from object coordinates by plain RANSAC and Umeyama, beside rotvote on the same rows.

    python3 numpy_ransac.py ROTVOTE SCANS [--seeds 20]

ROTVOTE is the command, built with --release, and SCANS the folder with scans.json. Coordinates are in units of
0.2 m, with noise of 0.01, and 90% are replaced by points of the unit cube. RANSAC is told the noise and the
share of inliers, draws as many triples as make it 99% sure, scores them in batches, and refits three times.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from scans import read_scans

UNIT, NOISE, INLIERS = 0.2, 0.01, 0.1
TRIPLES = math.ceil(math.log(0.01) / math.log(1 - INLIERS**3))
SCORED_ROWS, BATCH = 2000, 128

Similarity = tuple[np.ndarray, np.ndarray, np.ndarray]


def umeyama(coords: np.ndarray, points: np.ndarray) -> Similarity:
    """Scales, rotations and translations for a batch of row sets."""
    x, y = coords - coords.mean(1, keepdims=True), points - points.mean(1, keepdims=True)
    u, singular, v = np.linalg.svd(y.transpose(0, 2, 1) @ x)
    flip = np.ones_like(singular)
    flip[:, 2] = np.sign(np.linalg.det(u @ v))
    rotation, scale = u * flip[:, None] @ v, (singular * flip).sum(1) / np.maximum((x * x).sum((1, 2)), 1e-20)
    return scale, rotation, points.mean(1) - scale[:, None] * (rotation @ coords.mean(1)[..., None])[..., 0]


def inliers(similarity: Similarity, coords: np.ndarray, points: np.ndarray) -> np.ndarray:
    scale, rotation, translation = similarity
    gaps = scale[:, None, None] * rotation @ coords.T + translation[..., None] - points.T
    return (gaps * gaps).sum(1) < (4 * NOISE * np.minimum(scale, UNIT)[:, None]) ** 2


def ransac(coords: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    triples, rows = rng.integers(0, len(points), (TRIPLES, 3)), rng.permutation(len(points))[:SCORED_ROWS]
    counts = [
        inliers(umeyama(coords[batch], points[batch]), coords[rows], points[rows]).sum(1)
        for batch in np.array_split(triples, TRIPLES // BATCH)
    ]
    chosen = triples[np.concatenate(counts).argmax()]
    for _ in range(4):
        best = umeyama(coords[chosen][None], points[chosen][None])
        chosen = np.flatnonzero(inliers(best, coords, points)[0])
    return {"scale": best[0][0], "rotation": best[1][0], "translation": best[2][0]}


def errors(scan: dict[str, Any], pose: dict[str, Any]) -> list[float]:
    """Degrees, millimetres and percent."""
    cosine = ((np.array(pose["rotation"]) * scan["rotation"]).sum() - 1) / 2
    shift = float(np.linalg.norm(np.subtract(pose["translation"], scan["translation"])))
    return [math.degrees(math.acos(min(max(cosine, -1), 1))), 1e3 * shift, 100 * abs(pose["scale"] / UNIT - 1)]


def compare(scan: dict[str, Any], args: argparse.Namespace, file: Path) -> None:
    points, exact = (np.load(args.scans / scan[key]) for key in ("points", "coords"))
    figures: dict[str, list[list[float]]] = {"RANSAC": [], "rotvote": []}
    for seed in range(args.seeds):
        rng = np.random.default_rng(seed)
        noisy = exact * (scan["scale"] / UNIT) + NOISE * rng.normal(size=exact.shape)
        coords = np.where(rng.random((len(exact), 1)) < INLIERS, noisy, rng.random(exact.shape) - 0.5).astype(
            np.float32
        )
        start = time.perf_counter()
        figures["RANSAC"].append([*errors(scan, ransac(coords, points, rng)), 1e3 * (time.perf_counter() - start)])
        np.save(file, coords)
        flags = [f"--points={args.scans / scan['points']}", f"--coords={file}", "--device=cpu", "--repeat=3", "--json"]
        printed = json.loads(subprocess.check_output([args.rotvote, "pose", *flags]))
        figures["rotvote"].append([*errors(scan, printed["results"][0]), printed["median_us"] / 1e3])
    for method, rows in figures.items():
        (turn, shift, scale, took), worst = np.median(rows, 0), np.max(rows, 0)
        print(
            f"{scan['name']:24} {method:8} {turn:5.2f}° {shift:5.1f} mm {scale:4.1f}% {took:6.1f} ms;",
            f"worst {worst[0]:5.2f}° {worst[1]:5.1f} mm {worst[2]:4.1f}%",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rotvote")
    parser.add_argument("scans", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for scan in read_scans(args.scans).values():
            if "coords" in scan:
                compare(scan, args, Path(folder) / "coords.npy")


if __name__ == "__main__":
    main()
