"""Open3D on the `plane`, `refine` and `normals` workloads of the `jobs` benchmark. Needs open3d.

python3 open3d_jobs.py DATA
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import open3d
from scans import MUG, back_project, millimetres_off, read_scans, true_pose
from workload import median_us


def cloud_of(points: np.ndarray) -> Any:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(np.float64)))


def degrees_between(lines: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(lines, truth), axis=-1), np.abs((lines * truth).sum(-1))))


def plane(folder: Path) -> None:
    """RANSAC is told the band, and stops as soon as it is 99% sure."""
    sweep = json.loads((folder / "planes.json").read_text())[0]
    cloud = cloud_of(np.fromfile(folder / sweep["file"], np.float32).reshape(-1, 4)[:, :3])

    def normal() -> np.ndarray:
        return cloud.segment_plane(sweep["band"], 3, 1000, 0.99)[0][:3]

    worst = max(degrees_between(normal(), np.array(sweep["normal"])) for _ in range(40))
    print(f"  plane: {median_us(normal) / 1e3:.1f} ms, {worst:.2f}° at worst")


def refine(folder: Path) -> None:
    """Point-to-plane ICP from the true pose, on the points near it, at about rotvote's voxel and gate."""
    scan, registration = read_scans(folder)[MUG], open3d.pipelines.registration
    mesh = open3d.io.read_triangle_mesh(folder / scan["model"])
    model, vertices = mesh.sample_points_uniformly(8192, use_triangle_normal=True), np.asarray(mesh.vertices)
    size, start = math.dist(vertices.min(0), vertices.max(0)), true_pose(scan)
    frame = cloud_of(back_project(np.asarray(open3d.io.read_image(folder / scan["depth"])), scan))
    centre = start[:3, :3] @ vertices.mean(0) + start[:3, 3]
    box = open3d.geometry.AxisAlignedBoundingBox(centre - size / 2, centre + size / 2)

    def pose() -> np.ndarray:
        near, method = frame.crop(box).voxel_down_sample(size / 48), registration.TransformationEstimationPointToPlane()
        fit = registration.registration_icp(near, model, 0.04 * size, np.linalg.inv(start), method)
        return np.linalg.inv(fit.transformation)

    print(f"  refine: {median_us(pose) / 1e3:.1f} ms, {millimetres_off(pose(), scan, vertices):.1f} mm")


def normals() -> None:
    """Also on the million-point clouds of the `sensors` benchmark."""
    rng = np.random.default_rng(1)
    ways = rng.normal(size=(1_000_000, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)

    def estimate(name: str, points: np.ndarray) -> np.ndarray:
        cloud = cloud_of(points)
        took = median_us(lambda: cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(30)))
        print(f"  normals, {name}: {took / 1e3:.0f} ms", flush=True)
        return np.asarray(cloud.normals)

    few = ways[:100_000]
    print(f"      {np.median(degrees_between(estimate('1e5 on a sphere', few), few)):.2f}°")
    estimate("1e6 on a sphere", ways)
    estimate("1e6 in a cube", rng.random(ways.shape))


if __name__ == "__main__":
    print(f"Open3D {open3d.__version__}")
    plane(Path(sys.argv[1]) / "planes")
    refine(Path(sys.argv[1]) / "scans")
    normals()
