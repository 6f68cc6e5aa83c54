"""Generated inputs whose answers are known."""

import itertools
import json
import subprocess
import sys

import numpy as np

import rotvote

UP = np.array([0.36, 0.48, 0.8])
TURN = np.array([[0.36, 0.48, -0.8], [-0.8, 0.6, 0.0], [0.48, 0.64, 0.6]])
SHIFT = np.array([0.01, -0.02, 0.5])
INTRINSICS = (300.0, 310.0, 80.0, 60.0)
CATEGORY = rotvote.Category(0.004, (0.15, 0.15), (0.05, 0.04, 0.03), regress_right=True)
BLOCKS = np.array([[[-0.05, -0.03, -0.02], [0.05, 0.03, 0.0]], [[-0.05, -0.03, 0.0], [-0.02, 0.01, 0.04]]])


def placer(name):
    if name == "torch":
        import torch

        return lambda array: torch.from_numpy(np.array(array)).to("cuda")
    if name == "cupy":
        import cupy

        return cupy.array
    if name == "jax":
        import jax

        return lambda array: jax.device_put(array, jax.devices("cuda")[0])
    return np.array


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def degrees(a, b):
    return np.degrees(np.arccos(np.clip(a @ b, -1, 1)))


def votes(count=4000, direction=UP):
    """Half of them are wrong."""
    rng = np.random.default_rng(0)
    points, pairs = rng.random((500, 3), np.float32), rng.integers(0, 250, (count, 2)) + [0, 250]
    angles = np.arccos(unit(points[pairs[:, 0]] - points[pairs[:, 1]]) @ direction)
    angles = np.where(rng.random(count) < 0.5, rng.uniform(0, np.pi, count), angles + rng.normal(0, 0.01, count))
    return points, pairs, angles.astype(np.float32)


def floor():
    """2,000 points in the plane UP @ x = -1, and then 1,000 elsewhere."""
    rng = np.random.default_rng(1)
    points = rng.uniform(-2, 2, (3000, 3))
    points[:2000] -= np.outer(points[:2000] @ UP + 1 + rng.normal(0, 0.002, 2000), UP)
    return points.astype(np.float32)


def matches():
    """The first 300 of 1,000 are right."""
    rng = np.random.default_rng(2)
    source, target = unit(rng.normal(size=(2, 1000, 3)))
    target[:300] = source[:300] @ TURN.T + rng.normal(0, 0.005, (300, 3))
    return source.astype(np.float32), target.astype(np.float32)


def coordinates():
    """The first 400 of 1,000 are right, at a scale of 0.2."""
    rng = np.random.default_rng(3)
    coords = rng.uniform(-0.5, 0.5, (1000, 3))
    points = 0.2 * coords @ TURN.T + SHIFT
    coords[400:] = rng.uniform(-0.5, 0.5, (600, 3))
    return points.astype(np.float32), (coords + rng.normal(0, 0.003, coords.shape)).astype(np.float32)


def predictions():
    """Plain values for an ellipsoid."""
    rng = np.random.default_rng(4)
    normals = unit(rng.normal(size=(600, 3)))
    points, normals = normals * CATEGORY.scale_mean @ TURN.T + SHIFT, normals @ TURN.T
    pairs = rng.integers(0, 300, (5000, 2)) + [0, 300]
    axes, offsets = unit(points[pairs[:, 0]] - points[pairs[:, 1]]), points[pairs[:, 0]] - SHIFT
    along, facing = (offsets * axes).sum(1), normals[pairs[:, 0]]
    facing = facing * np.sign((facing * axes).sum(1, keepdims=True))
    values = np.zeros((5000, 9))
    values[:, 0], values[:, 1] = along, np.linalg.norm(offsets - along[:, None] * axes, axis=1)
    values[:, 2:4], values[:, 4:6] = np.arccos(axes @ TURN[:, [1, 0]]), 4 * np.sign(facing @ TURN[:, [1, 0]])
    values[:, :4] += rng.normal(size=(5000, 4)) * [0.001, 0.001, 0.02, 0.02]
    return points.astype(np.float32), normals.astype(np.float32), pairs, values.astype(np.float32)


def bracket():
    corners = np.array([corner for block in BLOCKS for corner in itertools.product(*block.T)])
    faces = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
    triangles = np.concatenate([faces[:, :3], faces[:, [0, 2, 3]]])
    return corners, np.concatenate([triangles, triangles + 8])


def placed(shift=SHIFT):
    """A pose that shows the bracket's step."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.diag([1, -1, -1]) @ TURN, shift
    return matrix


def depth(pose):
    """The bracket in front of a wall, in metres."""
    fx, fy, cx, cy = INTRINSICS
    rows, columns = np.mgrid[:120, :160]
    rays = np.stack([(columns - cx) / fx, (rows - cy) / fy, np.ones(rows.shape)], -1) @ pose[:3, :3]
    image = np.full(rows.shape, 0.7)
    for block in BLOCKS + pose[:3, 3] @ pose[:3, :3]:
        with np.errstate(divide="ignore"):
            crossings = block[:, None, None] / rays
        enter, leave = crossings.min(0).max(-1), crossings.max(0).min(-1)
        image = np.where(enter < leave, np.minimum(image, enter), image)
    return image.astype(np.float32)


def command(*words):
    return subprocess.run([sys.executable, "-m", "rotvote", *map(str, words)], capture_output=True, text=True)


def from_rust(folder, *words, **arrays):
    """The results of the command, which reads the arrays from files in Rust."""
    for name, array in arrays.items():
        np.save(folder / name, array)
        words = (*words, f"--{name}", folder / f"{name}.npy")
    done = command(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["results"]
