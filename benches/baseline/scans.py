"""The real scans, as the CPU baselines read them."""

import json
from pathlib import Path
from typing import Any

import numpy as np

Scan = dict[str, Any]
# The one that the `jobs` benchmark times.
MUG = "ycbv_025_mug"


def read_scans(folder: Path) -> dict[str, Scan]:
    return {scan["name"]: scan for scan in json.loads((folder / "scans.json").read_text())}


def back_project(depth: np.ndarray, scan: Scan) -> np.ndarray:
    fx, fy, cx, cy = scan["intrinsics"]
    rows, columns = np.nonzero(depth)
    z = depth[rows, columns] * scan["depth_unit"]
    return np.stack([(columns - cx) * z / fx, (rows - cy) * z / fy, z], axis=1)


def true_pose(scan: Scan) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = scan["rotation"], scan["translation"]
    return pose


def millimetres_off(pose: np.ndarray, scan: Scan, vertices: np.ndarray) -> float:
    """The mean distance of the model's vertices from their true places."""
    error = (pose - true_pose(scan))[:3]
    return 1e3 * float(np.linalg.norm(vertices @ error[:, :3].T + error[:, 3], axis=1).mean())
