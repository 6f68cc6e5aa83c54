"""Direction voting as a PyTorch + CuPy user would write it, from slowest to best effort.

    python3 torch_direction.py FOLDER [--points POINTS.npy]

Each variant starts from tensors already on the GPU and ends with the winning index on the
host. Times are wall-clock medians. Needs a CUDA GPU, torch and cupy.

    host      candidates from a CuPy kernel, subsample drawn by NumPy, matrix product, count
    device    the same with torch.randperm, so that nothing but the answer crosses the bus
    compiled  subsample first, then candidates and count fused by torch.compile
"""

import cupy as cp
import numpy as np
import torch
from workload import KEPT, PAIRS, SPHERES, STEPS, THRESHOLD, Times, Votes, lattice, median_us, run

SPOKES = cp.RawKernel(
    r"""
extern "C" __global__ void spokes(const float* xyz, const int* pairs, const float* angles,
                                  float* out, int n, int steps) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= n) return;
    const float *a = xyz + 3 * pairs[2 * p], *b = xyz + 3 * pairs[2 * p + 1];
    float u[3] = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    float len = norm3df(u[0], u[1], u[2]);
    if (len < 1e-7f) return;
    for (float& v : u) v /= len;
    float e[3] = {0.f, -u[2], u[1]};
    if (hypotf(u[1], u[2]) < 1e-7f) { e[0] = -u[1]; e[1] = u[0]; e[2] = 0.f; }
    len = norm3df(e[0], e[1], e[2]);
    for (float& v : e) v /= len;
    float f[3] = {e[1] * u[2] - e[2] * u[1], e[2] * u[0] - e[0] * u[2], e[0] * u[1] - e[1] * u[0]};
    float s, c;
    sincosf(angles[p], &s, &c);
    if (c < 0.f) s = -s;
    for (int k = 0; k < steps; ++k) {
        float sk, ck;
        sincospif(2.f * k / steps, &sk, &ck);
        for (int d = 0; d < 3; ++d)
            out[((size_t)p * steps + k) * 3 + d] = c * u[d] + s * (ck * e[d] + sk * f[d]);
    }
}""",
    "spokes",
)

MAX_PRODUCT = 1 << 29  # cosines held at once


def candidates(points: torch.Tensor, pairs: torch.Tensor, angles: torch.Tensor, steps: int) -> torch.Tensor:
    out = torch.zeros(len(pairs), steps, 3, device="cuda")
    arrays = [cp.asarray(t) for t in (points, pairs, angles, out)]
    SPOKES(((len(pairs) + 511) // 512,), (512,), (*arrays, np.int32(len(pairs)), np.int32(steps)))
    return out


def count(votes: torch.Tensor, sphere: torch.Tensor, threshold: float) -> torch.Tensor:
    return sum((part @ sphere > threshold).sum(0) for part in votes.split(MAX_PRODUCT // sphere.shape[1]))


@torch.compile(dynamic=False)
def fused_count(votes: torch.Tensor, sphere: torch.Tensor, threshold: float) -> torch.Tensor:
    x, y, z = votes.unbind(1)
    cosine = sphere[0, :, None] * x + sphere[1, :, None] * y + sphere[2, :, None] * z
    return (cosine > threshold).sum(1, dtype=torch.int32)


def measure_on(inputs: Votes, bins: int) -> dict[str, float]:
    points, pairs, angles, sphere = (torch.from_numpy(a).cuda() for a in (*inputs, lattice(bins)))

    def host() -> int:
        votes = candidates(points, pairs, angles, STEPS).reshape(-1, 3)
        rows = np.random.permutation(PAIRS)[:KEPT, None] * STEPS + np.arange(STEPS)
        return int(count(votes[torch.from_numpy(rows.ravel()).cuda()], sphere, THRESHOLD).cpu().argmax())

    def device() -> int:
        votes = candidates(points, pairs, angles, STEPS)[torch.randperm(PAIRS, device="cuda")[:KEPT]]
        return int(count(votes.reshape(-1, 3), sphere, THRESHOLD).argmax())

    def compiled() -> int:
        chosen = torch.randperm(PAIRS, device="cuda")[:KEPT]
        votes = candidates(points, pairs[chosen], angles[chosen], STEPS)
        return int(fused_count(votes.reshape(-1, 3), sphere, THRESHOLD).argmax())

    return {variant.__name__: round(median_us(variant), 1) for variant in (host, device, compiled)}


def measure(inputs: Votes) -> Times:
    print(torch.cuda.get_device_name())
    return {name: measure_on(inputs, bins) for name, bins in SPHERES.items()}


if __name__ == "__main__":
    run("torch", __doc__, measure)
