"""Errors of both pose chains on the real scans that have a network.

    python3 networks.py ROTVOTE [--device cpu] [--seeds 5]

ROTVOTE is the command, built with --release. The data is looked for in $ROTVOTE_DATA or ../shared/data,
and the script that runs the networks in `reference` beside it. Needs numpy and scipy.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(os.environ.get("ROTVOTE_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
PAIRS = 100_000
NO_POSE = {"up": 180.0, "right": 180.0, "centre": np.inf}


def inputs(case: dict[str, Any], seed: int, folder: Path) -> list[str]:
    """Runs the scan's network on random pairs, and returns the flags that name the files."""
    network = DATA / "networks" / case["name"]
    points, normals = (DATA / "scans" / case[key] for key in ("points", "normals"))
    pairs = np.random.default_rng(seed).integers(0, len(np.load(points)), (PAIRS, 2))
    outputs = importlib.import_module("predict").predict(network, np.load(points), np.load(normals), pairs)
    np.save(folder / "pairs.npy", pairs)
    np.save(folder / "outputs.npy", outputs)
    files = {"points": points, "normals": normals, "config": network / ".hydra/config.yaml"}
    files |= {name: folder / f"{name}.npy" for name in ("pairs", "outputs")}
    return [f"--{name}={path}" for name, path in files.items()]


def errors(case: dict[str, Any], results: list[dict[str, Any]]) -> Iterator[tuple[str, float]]:
    """Degrees and millimetres. A missing pose counts as the worst."""
    has_right = "regress_right: true" in (DATA / "networks" / case["name"] / ".hydra/config.yaml").read_text()
    found = dict(NO_POSE)
    if results:
        cosines = (np.array(results[0]["rotation"]) * case["rotation"]).sum(0)
        found["right"], found["up"], _ = np.degrees(np.arccos(cosines.clip(-1, 1)))
        found["centre"] = 1e3 * float(np.linalg.norm(np.subtract(results[0]["translation"], case["translation"])))
    return ((name, error) for name, error in found.items() if has_right or name != "right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rotvote")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(DATA.parent / "reference"))

    figures: dict[str, dict[str, list[float]]] = {method: defaultdict(list) for method in ("classic", "cone")}
    scans = [scan["network"] for scan in json.loads((DATA / "scans/scans.json").read_text()) if "network" in scan]
    with tempfile.TemporaryDirectory() as folder:
        for case, seed in ((case, seed) for case in scans for seed in range(args.seeds)):
            command = [args.rotvote, "pose", *inputs(case, seed, Path(folder)), f"--seed={seed}", "--json"]
            for method, own in figures.items():
                flags = [
                    f"--method={method}",
                    f"--device={args.device}",
                    f"--repeat={3 if args.device == 'cpu' else 99}",
                ]
                printed = json.loads(subprocess.run(command + flags, stdout=subprocess.PIPE, check=False).stdout)
                for name, value in (*errors(case, printed["results"]), ("time", printed["median_us"])):
                    own[name].append(value)

    for method, own in figures.items():
        up, right, centre, time = (np.array(own[name]) for name in ("up", "right", "centre", "time"))
        print(
            f"{method:8} up {np.median(up):.1f}°, right {np.median(right):.1f}°, centre {np.median(centre):.1f} mm;",
            f"within 10°: up {np.mean(up < 10):.0%}, right {np.mean(right < 10):.0%},",
            f"all {np.mean(np.r_[up, right] < 10):.0%}; {np.median(time):.0f} µs, slowest scan {time.max():.0f} µs",
        )


if __name__ == "__main__":
    main()
