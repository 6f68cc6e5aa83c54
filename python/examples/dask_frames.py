"""Finds a CAD model in many depth images, spread over Dask workers with one engine each.

    python dask_frames.py part.stl frames/*.png --intrinsics 572.4,573.6,325.3,242.0 --model-unit 0.001 --gpus 4

It starts a cluster on this machine, with a worker for each GPU, and prints a line of JSON for each image.
`locate_all` takes the client of any other cluster whose workers can read the files. It needs `dask[distributed]`.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence

from dask.distributed import Client, LocalCluster, WorkerPlugin, get_worker

import rotvote

Outcome = rotvote.Found[rotvote.Pose] | rotvote.Error


class Locator(WorkerPlugin):
    """Each worker gets a pickled copy of this, and then opens an engine of its own."""

    def __init__(self, model: rotvote.Model, devices: Sequence[str]) -> None:
        self.model, self.devices = model, devices

    def setup(self, worker: object) -> None:
        # A local cluster numbers its workers. Elsewhere, give each its GPU with CUDA_VISIBLE_DEVICES.
        name = getattr(worker, "name", None)
        self.engine = rotvote.Engine(self.devices[name % len(self.devices) if isinstance(name, int) else 0])


def locate(path: str, intrinsics: Sequence[float], unit: float | None, options: rotvote.LocateOptions) -> Outcome:
    locator = get_worker().plugins["rotvote"]
    assert isinstance(locator, Locator)
    try:
        frame = rotvote.Depth(rotvote.io.read_depth(path), intrinsics, unit=unit)
        return locator.engine.locate(frame, locator.model, **options)
    except rotvote.Error as error:
        return error


def locate_all(
    client: Client,
    devices: Sequence[str],
    model: rotvote.Model,
    paths: Sequence[str],
    intrinsics: Sequence[float],
    unit: float | None,
    options: rotvote.LocateOptions,
) -> Iterator[Outcome]:
    """The outcome of each image, in their order. One that cannot be read does not stop the others."""
    client.register_plugin(Locator(model, devices), name="rotvote")
    for future in client.map(locate, paths, intrinsics=intrinsics, unit=unit, options=options, pure=False):
        yield future.result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a mesh, or a saved model")
    parser.add_argument("frames", nargs="+", help="depth images, as PNG or NPY")
    parser.add_argument("--intrinsics", required=True, type=lambda text: [float(x) for x in text.split(",")])
    parser.add_argument("--model-unit", type=float, help="metres in one unit of the mesh")
    parser.add_argument("--depth-unit", type=float, help="metres in one unit of the images")
    parser.add_argument("--top", type=int, help="the most instances in an image")
    parser.add_argument("--gpus", type=int, default=0, help="how many to use; 0 is the CPU")
    parser.add_argument("--workers", type=int, help="by default one for each GPU")
    args = parser.parse_args()

    model = rotvote.io.read_model(args.model, unit=args.model_unit)
    devices = [f"cuda:{number}" for number in range(args.gpus)] or ["cpu"]
    workers, failed = args.workers or len(devices), False
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=workers, threads_per_worker=1) as own,
        Client(own) as client,
    ):
        options = rotvote.LocateOptions(top=args.top)
        outcomes = locate_all(client, devices, model, args.frames, args.intrinsics, args.depth_unit, options)
        for path, outcome in zip(args.frames, outcomes, strict=True):
            if isinstance(outcome, rotvote.Error):
                print(json.dumps({"frame": path, "error": str(outcome)}))
                failed = True
            else:
                poses = [{"matrix": pose.matrix.tolist(), "score": pose.score} for pose in outcome]
                print(json.dumps({"frame": path, "poses": poses}))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
