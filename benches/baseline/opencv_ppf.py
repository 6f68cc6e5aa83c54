"""Times OpenCV's point-pair matcher and rotvote's CPU side by side, on the masked scans and the mug's frame.

    python3 opencv_ppf.py DATA ROTVOTE

It needs opencv-contrib-python-headless, whose training takes minutes for each model. Of OpenCV,
only `match` is timed; rotvote's time includes thinning, normals and refinement.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scans import MUG, Scan, back_project, millimetres_off, read_scans

# The defaults of OpenCV's `PPF3DDetector`. The scene is as coarse as the model, which is quicker
# than the default of `match`.
STEP = 0.05


def with_normals(points: np.ndarray, away_from: np.ndarray | None) -> np.ndarray:
    """Normals face the camera at the origin, or away from the given point."""
    _, rows = cv2.ppf_match_3d.computeNormalsPC3d(points.astype(np.float32), 20, False, (0, 0, 0))
    outwards = -rows[:, :3] if away_from is None else rows[:, :3] - away_from
    rows[(rows[:, 3:] * outwards).sum(axis=1) < 0, 3:] *= -1
    return rows


def vertices(path: Path) -> np.ndarray:
    """Of a binary or ASCII PLY whose vertices come first and start with x, y and z."""
    header, body = path.read_bytes().split(b"end_header\n", 1)
    element = header.decode().split("element vertex ")[1].split("element")[0].splitlines()
    count, types = int(element[0]), [line.split()[1] for line in element if "property" in line]
    if b"format ascii" in header:
        return np.loadtxt(body.splitlines()[:count], usecols=(0, 1, 2))
    sizes = {"float": "<f4", "double": "<f8", "uchar": "u1"}
    rows = np.frombuffer(body, ",".join(sizes[name] for name in types), count)
    return np.stack([rows["f0"], rows["f1"], rows["f2"]], axis=1)


def train(folder: Path, scans: list[Scan]) -> dict[str, Any]:
    detectors = {}
    for name, unit in {scan["model"]: scan["model_unit"] for scan in scans}.items():
        start, model = time.process_time(), vertices(folder / name) * unit
        detectors[name] = cv2.ppf_match_3d.PPF3DDetector(STEP, STEP)
        detectors[name].trainModel(with_normals(model, model.mean(axis=0)))
        print(f"  trained {name} in {time.process_time() - start:.0f} s", flush=True)
    return detectors


def compare(folder: Path, scan: Scan, detector: Any, rotvote: str) -> None:
    scene = with_normals(np.load(folder / scan["points"]), None)
    start = time.perf_counter()
    detector.match(scene, 1 / 5, STEP)
    theirs = 1e3 * (time.perf_counter() - start)
    command = [rotvote, "pose", "--device", "cpu", "--json", "--repeat", "5"]
    command += ["--points", str(folder / scan["points"]), "--model", str(folder / scan["model"])]
    command += ["--model-unit", str(scan["model_unit"])]
    output = subprocess.run(command, capture_output=True, check=False).stdout
    ours = json.loads(output)["median_us"] / 1e3
    line = f"OpenCV {theirs:8.0f} ms   rotvote {ours:6.1f} ms   {theirs / ours:5.0f}x"
    print(f"  {scan['name']:<24} {line}", flush=True)


def match_frame(folder: Path, scan: Scan, detector: Any) -> None:
    """With the defaults of `match`, which sample a frame far more coarsely than the model."""
    scene = with_normals(back_project(cv2.imread(str(folder / scan["depth"]), cv2.IMREAD_UNCHANGED), scan), None)
    start = time.perf_counter()
    best = detector.match(scene)[0].pose
    took, off = time.perf_counter() - start, millimetres_off(best, scan, vertices(folder / scan["model"]))
    print(f"  {scan['name']}, whole frame: OpenCV {took:.1f} s, {off:.0f} mm off", flush=True)


def exact_scans(folder: Path) -> list[Scan]:
    return [scan for scan in read_scans(folder).values() if scan["truth"] != "loose"]


def main(folder: Path, rotvote: str) -> None:
    scans = exact_scans(folder)
    detectors = train(folder, scans)
    for scan in scans:
        compare(folder, scan, detectors[scan["model"]], rotvote)
    mug = read_scans(folder)[MUG]
    match_frame(folder, mug, detectors[mug["model"]])


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "scans", sys.argv[2])
