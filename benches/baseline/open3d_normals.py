"""Open3D's normals from 30 neighbours, for the million-point clouds of benches/sensors.rs. Needs open3d."""

import time

import numpy as np
import open3d

rng = np.random.default_rng(1)
ways = rng.normal(size=(1_000_000, 3))
clouds = {"on a sphere": ways / np.linalg.norm(ways, axis=1, keepdims=True), "in a cube": rng.random(ways.shape)}
for name, points in clouds.items():
    times = []
    for _ in range(3):
        cloud, start = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)), time.perf_counter()
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(30))
        times.append(time.perf_counter() - start)
    print(f"Open3D {open3d.__version__}, {name}: {np.median(times):.2f} s")
