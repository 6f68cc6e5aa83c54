"""CPPF's network in PyTorch, from a thinned cloud with normals to the logits of 100,000 pairs.

    python3 torch_network.py NETWORK_FOLDER POINTS.npy NORMALS.npy

The folder holds weights.npz and check.npz. Everything starts and stays on the GPU, and neighbours are included.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from workload import PAIRS, median_us

CONV = "point_encoder.spconvs.0"


def network(weights: dict[str, Tensor], points: Tensor, normals: Tensor, pairs: Tensor) -> Tensor:
    def linear(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"])

    near = (points[:, None] - points).square().sum(2).topk(60, largest=False, sorted=False).indices
    ways = points[near] - points[:, None]
    middle = ways.mean(1, keepdim=True).expand_as(ways)
    sides = torch.stack([middle - ways, ways, -middle], 2)
    lengths = sides.norm(dim=3)
    x = torch.cat([lengths, (sides * sides.roll(-1, 2)).sum(3) / (lengths * lengths.roll(-1, 2) + 1e-7)], 2)
    for layer in (0, 3, 6, 9):
        x = norm(f"{CONV}.kernel.{layer + 1}", linear(f"{CONV}.kernel.{layer}", x)).relu()
    signal = torch.stack([lengths[..., 1], (normals[near] * normals[:, None]).sum(2)], 2)
    local = norm(
        f"{CONV}.layer_norm", linear(f"{CONV}.outnet", (linear(f"{CONV}.kernel.12", x).mT @ signal).flatten(1))
    )
    features = torch.cat([local, linear("point_encoder.aggrs.0.linear", local).amax(0).expand(len(local), -1)], 1)

    i, j = pairs.unbind(1)
    step, a, b = points[i] - points[j], normals[i], normals[j]
    axis = functional.normalize(step, dim=1)
    shape = torch.stack([(a * axis).sum(1), (b * axis).sum(1), (a * b).sum(1), step.norm(dim=1)], 1)
    x = torch.cat([features[i], features[j], shape], 1)
    for name in (f"ppf_encoder.res_layers.{layer}" for layer in range(3)):
        skip = linear(f"{name}.fc0", x) if f"{name}.fc0.weight" in weights else x
        x = skip + linear(f"{name}.fc2", linear(f"{name}.fc1", x).relu())
    return linear("ppf_encoder.final", x)


def main(folder: Path, *cloud: Path) -> None:
    weights = {name: torch.from_numpy(array).cuda() for name, array in np.load(folder / "weights.npz").items()}
    (points, normals), check = (torch.from_numpy(np.load(path)).cuda() for path in cloud), np.load(folder / "check.npz")
    checked = network(weights, points, normals, torch.from_numpy(check["pairs"]).long().cuda())
    print(torch.cuda.get_device_name(), "median difference", np.median(np.abs(checked.cpu().numpy() - check["output"])))
    pairs = torch.randint(len(points), (PAIRS, 2), device="cuda")

    def timed(run: Callable[..., Tensor]) -> int:
        return round(median_us(lambda: (run(weights, points, normals, pairs), torch.cuda.synchronize())))

    print("microseconds:", {"eager": timed(network), "compiled": timed(torch.compile(network, dynamic=False))})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) == 4 else sys.exit(__doc__)
