"""The classic chain from logits to a two-axis pose, as well as PyTorch and CuPy allow.

    python3 torch_pose.py FOLDER

FOLDER holds points.npy, normals.npy, pairs.npy, outputs.npy (141 columns) and config.yaml, and gets the times as
torch.json. The chain starts from tensors on the GPU and never waits for it until the pose is read back: the
grid has a fixed capacity, and masks stand in for compaction. Needs a CUDA GPU, torch, cupy and pyyaml.

    compiled  CuPy kernels round the circles, and everything else fused by torch.compile
    graph     the same, replayed as one CUDA graph
"""

import importlib
import json
import math
import sys
from pathlib import Path

import cupy as cp
import numpy as np
import torch
from torch import Tensor
from torch_direction import fused_count
from workload import KEPT, STEPS, THRESHOLD, lattice, median_us

CAPACITY = 1 << 20

CIRCLES = cp.RawModule(
    code=r"""
// A circle is a hub and two spokes, in cells, and its number of steps.
__device__ float3 spot(const float* c, int k) {
    float sin, cos;
    __sincosf(6.2831853f * k / c[9], &sin, &cos);
    return {c[0] + cos * c[3] + sin * c[6], c[1] + cos * c[4] + sin * c[7], c[2] + cos * c[5] + sin * c[8]};
}

__device__ bool inside(float3 p, const long long* shape, float margin) {
    return fminf(p.x, fminf(p.y, p.z)) >= margin && p.x < shape[0] - 1 - margin && p.y < shape[1] - 1 - margin &&
           p.z < shape[2] - 1 - margin;
}

// Eight threads to a circle.
extern "C" __global__ void vote(const float* circles, const long long* shape, float* grid, int n) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x, row = shape[2], layer = shape[1] * row;
    const float* c = circles + thread / 8 * 10;
    for (int k = thread % 8; thread / 8 < n && k < c[9]; k += 8) {
        float3 p = spot(c, k);
        if (!inside(p, shape, 0.01f)) continue;
        int x = p.x, y = p.y, z = p.z;
        for (int corner = 0; corner < 8; ++corner) {
            int a = corner / 4, b = corner / 2 % 2, d = corner % 2;
            float share = fabsf((p.x - x - !a) * (p.y - y - !b) * (p.z - z - !d));
            atomicAdd(grid + (x + a) * layer + (y + b) * row + z + d, share);
        }
    }
}

extern "C" __global__ void keep(const float* circles, const long long* shape, const float* at, float* kept, int n) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    const float* c = circles + thread / 8 * 10;
    for (int k = thread % 8; thread / 8 < n && k < c[9]; k += 8) {
        float3 p = spot(c, k);
        float x = p.x - at[0], y = p.y - at[1], z = p.z - at[2];
        if (x * x + y * y + z * z <= 9.f && inside(p, shape, 0.f)) kept[thread / 8] = 1.f;
    }
}"""
)


def launch(name: str, *tensors: Tensor) -> None:
    """The first tensor holds the circles."""
    rows = len(tensors[0])
    with cp.cuda.Stream.from_external(torch.cuda.current_stream()):
        arguments = (*(np.uint64(tensor.data_ptr()) for tensor in tensors), np.int32(rows))
        CIRCLES.get_function(name)(((rows + 31) // 32,), (256,), arguments)


def draw(logits: Tensor) -> Tensor:
    """From 0 to 1, by Gumbel's trick."""
    return (logits - (-torch.rand_like(logits).log()).log()).argmax(1, keepdim=True) / (logits.shape[1] - 1)


def frames(points: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each pair's axis, two unit vectors across it, and whether it has any length."""
    step = points[pairs[:, 0]] - points[pairs[:, 1]]
    u = torch.nn.functional.normalize(step, dim=1)
    x, y, z = u.unbind(1)
    e = torch.where((y * y + z * z < 1e-14)[:, None], torch.stack([-y, x, 0 * x], 1), torch.stack([0 * x, -z, y], 1))
    e = torch.nn.functional.normalize(e, dim=1)
    return u, e, torch.linalg.cross(e, u), step.norm(dim=1, keepdim=True) >= 1e-7


@torch.compile(dynamic=False)
def circles_of(points: Tensor, pairs: Tensor, out: Tensor, cell: float, reach: list[float]) -> tuple[Tensor, ...]:
    corner, (u, e, f, usable) = points.amin(0), frames(points, pairs)
    along, radius = (2 * draw(out[:, :32]) - 1) * reach[0], draw(out[:, 32:64]) * reach[1] / cell
    hub, steps = (points[pairs[:, 0]] - along * u - corner) / cell, (2 * math.pi * radius).floor().clamp(max=STEPS)
    shape = ((points.amax(0) - corner) / cell).long() + 1
    return torch.cat([hub, radius * e, radius * f, steps * usable], 1), corner, shape


@torch.compile(dynamic=False)
def best_cell(grid: Tensor, shape: Tensor) -> Tensor:
    best = grid.argmax()
    return torch.stack([best // (shape[1] * shape[2]), best // shape[2] % shape[1], best % shape[2]]).float()


@torch.compile(dynamic=False)
def candidates(points: Tensor, pairs: Tensor, out: Tensor, kept: Tensor) -> list[Tensor]:
    rows = (kept + torch.rand_like(kept)).topk(KEPT, sorted=False).indices
    (u, e, f, _), phase = frames(points, pairs[rows]), torch.arange(STEPS, device="cuda")[:, None] * (math.tau / STEPS)
    ring = phase.cos() * e[:, None] + phase.sin() * f[:, None]
    angles = (math.pi * draw(out[rows, first : first + 36])[..., None] for first in (64, 100))
    return [
        ((angle.cos() * u[:, None] + angle.sin() * ring) * kept[rows, None, None]).flatten(0, 1) for angle in angles
    ]


@torch.compile(dynamic=False)
def finish(points: Tensor, normals: Tensor, pairs: Tensor, out: Tensor, kept: Tensor, axes: Tensor) -> Tensor:
    """Up, right, and the mean log size."""
    normal = normals[pairs[:, 0]]
    normal = torch.where((normal * frames(points, pairs)[0]).sum(1, keepdim=True) < 0, -normal, normal)
    sides = torch.where((normal[:, None] * axes).sum(2) > 0, 1.0, -1.0)
    up, right = torch.where((sides * out[:, 136:138] * kept[:, None]).sum(0)[:, None] < 0, -axes, axes)
    right = torch.nn.functional.normalize(right - (right * up).sum() * up, dim=0)
    return torch.stack([up, right, (out[:, 138:] * kept[:, None]).sum(0) / kept.sum()])


def main(folder: Path) -> None:
    config = importlib.import_module("yaml").safe_load((folder / "config.yaml").read_text())
    cell, names = float(config["res"]), ("points", "normals", "pairs", "outputs")
    points, normals, pairs, out = (torch.from_numpy(np.load(folder / f"{name}.npy")).cuda() for name in names)
    sphere, sides = torch.from_numpy(lattice(480)).cuda(), 2 * torch.tensor(config["scale_mean"], device="cuda")
    if ((points.amax(0) - points.amin(0)) / cell + 1).prod() > CAPACITY:
        sys.exit("the cloud is too large for the grid")

    def chain() -> Tensor:
        circles, corner, shape = circles_of(points, pairs, out, cell, config["vote_range"])
        circles, grid, kept = circles.contiguous(), points.new_zeros(CAPACITY), points.new_zeros(len(pairs))
        launch("vote", circles, shape, grid)
        centre = best_cell(grid, shape)
        launch("keep", circles, shape, centre, kept)
        counts = torch.stack([fused_count(votes, sphere, THRESHOLD) for votes in candidates(points, pairs, out, kept)])
        up, right, log_size = finish(points, normals, pairs, out, kept, sphere.T[counts.argmax(1)])
        return torch.stack([up, right, corner + cell * centre, sides * log_size.exp()])

    times = {"compiled": median_us(lambda: chain().cpu())}
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pose = chain()

    def replay() -> Tensor:
        graph.replay()
        return pose.cpu()

    times["graph"] = median_us(replay)
    print(torch.cuda.get_device_name(), "microseconds:", times, "\nup, right, centre, size:", replay().tolist())
    (folder / "torch.json").write_text(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
