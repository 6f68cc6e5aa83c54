"""Pickles, text, the command and the examples."""

import doctest
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose
from scenes import CATEGORY, INTRINSICS

import rotvote

ROOT = Path(__file__).parents[2]


def again(value):
    return pickle.loads(pickle.dumps(value))


def test_options_and_results_survive_a_pickle(engine):
    classic = rotvote.Classic(sphere=rotvote.sphere_points(99), tolerance=0.2, keep_counts=True)
    options = rotvote.DirectionOptions(classic=classic, seed=3)
    plane = engine.plane(scenes.floor())
    for value in [
        options,
        CATEGORY,
        rotvote.Symmetries(discrete=[np.eye(4)], turns=[((0, 0, 1), (0, 0, 0), 2)]),
        rotvote.Depth(np.full((2, 2), np.nan), INTRINSICS),
        engine.direction(*scenes.votes(), **again(options)),
        plane,
        engine.rotation(*scenes.matches()),
        engine.align(*scenes.coordinates()),
        engine.thin(scenes.floor(), 0.5),
        engine.centre_grid(*scenes.predictions(), CATEGORY),
    ]:
        assert again(value) == value != plane.best
    assert engine.plane_inliers(scenes.floor(), plane=again(plane.best)).numpy().sum() > 1990
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(engine)


def test_a_pickled_model_gives_the_same_pose(cpu, model):
    frame = rotvote.Depth(scenes.depth(scenes.placed()), INTRINSICS, range=(0.1, 0.6))
    found = cpu.locate(frame, model)
    assert found and cpu.locate(frame, again(model)) == found


def test_a_pickled_network_gives_the_same_outputs(cpu, data):
    network, inputs = rotvote.io.read_network(data / "networks" / "mug"), scenes.predictions()[:3]
    built = rotvote.Network(dict(np.load(data / "networks" / "mug" / "weights.npz")), network.category)
    outputs = [cpu.network_outputs(each, *inputs).numpy() for each in (network, again(network), built)]
    assert outputs[0].shape == (5000, 141) and all(np.array_equal(outputs[0], other) for other in outputs)


def test_errors_survive_a_pickle(cpu):
    for call in (
        lambda: cpu.direction(np.ones((2, 3)), [[0, 1], [0, 2]], [0.0, 0.0]),
        lambda: rotvote.io.read_mask(""),
    ):
        with pytest.raises(rotvote.Error) as caught:
            call()
        copy = again(caught.value)
        assert (type(copy), str(copy), vars(copy)) == (type(caught.value), str(caught.value), vars(caught.value))


def test_reprs_are_short_and_telling(cpu, model):
    found = cpu.direction(*scenes.votes(), classic=rotvote.Classic(keep_counts=True))
    assert re.fullmatch(
        r"Found\(results=\[Mode\(direction=\[0\.\d{1,6}, .*\)\], drawn=4000, skipped=0, counts=<uint32 \[480\]>\)",
        repr(found),
    )
    assert repr(cpu.randperm(5, 5)) == "Buffer(shape=(5,), dtype='int32', device='cpu')"
    assert repr(cpu).startswith("<rotvote.Engine on cpu") and "0.1000 × 0.0600 × 0.0600 m" in repr(model)


def test_everything_has_a_docstring():
    things = [getattr(module, name) for module in (rotvote, rotvote.io) for name in module.__all__]
    for owner in (rotvote.Engine, rotvote.Buffer, rotvote.Model, rotvote.Network):
        things += [getattr(owner, name) for name in vars(owner) if not name.startswith("_")]
    assert [thing for thing in things if not thing.__doc__] == []
    outcome = doctest.testmod(rotvote)
    assert outcome.attempted and not outcome.failed


def test_the_commands_exit_status(tmp_path):
    np.save(tmp_path / "blob", np.random.default_rng(0).normal(size=(500, 3)))
    assert scenes.command("--version").stdout == f"rotvote {rotvote.__version__}\n"
    assert json.loads(scenes.command("doctor", "--json").stdout)["cpu"]["usable"]
    assert scenes.command("info", tmp_path / "absent.ply").returncode == 1
    assert "Usage: rotvote plane" in (misused := scenes.command("plane")).stderr and misused.returncode == 2
    assert scenes.command("plane", tmp_path / "blob.npy").returncode == 3


@pytest.mark.parametrize("gpus", [0, pytest.param(1, marks=pytest.mark.gpu)])
def test_the_dask_example(tmp_path, model, gpus):
    poses = [scenes.placed(scenes.SHIFT + [0.01 * step, 0, 0]) for step in range(4)]
    frames = [tmp_path / f"{number}.npy" for number in range(5)]
    for path, pose in zip(frames[1:], poses, strict=True):
        np.save(path, scenes.depth(pose))
    rotvote.io.write_model(tmp_path / "part.rvm", model)
    words = [ROOT / "python/examples/dask_frames.py", tmp_path / "part.rvm", *frames, f"--gpus={gpus}", "--workers=2"]
    words.append("--intrinsics=" + ",".join(map(str, INTRINSICS)))
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout, done.stderr
    absent, *lines = map(json.loads, done.stdout.splitlines())
    assert "0.npy" in absent["error"]
    assert_allclose([line["poses"][0]["matrix"] for line in lines], poses, atol=5e-3)


def test_the_code_of_the_cppf_page(library, data):
    (engine, place), folder = library, data / "networks" / "mug"
    scan = next(s for s in json.loads((data / "scans/scans.json").read_text()) if s["name"] == "ycbv_025_mug")
    points, normals = (np.load(data / "scans" / scan["network"][key]) for key in ("points", "normals"))
    pairs = np.random.default_rng(0).integers(0, len(points), (20_000, 2))
    preds = engine.network_outputs(rotvote.io.read_network(folder), points, normals, pairs).numpy()
    names = {"pcs": place(points[None]), "pc_normals": place(normals[None]), "preds": place(preds[None])}
    names |= {"point_idxs": pairs, "path": folder, "RTs": np.zeros((1, 4, 4)), "scales": np.zeros((1, 3)), "i": 0}
    names |= {"depth": rotvote.io.read_depth(data / "scans" / scan["depth"]) / 10_000, "intrinsics": scan["intrinsics"]}
    names["masks"] = rotvote.io.read_mask(data / "scans" / scan["mask"])[..., None] == scan["label"]
    names["args"] = type("Args", (), {"cp_device": engine.device, "num_rots": 72, "angle_prec": 1.5})
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/cppf.md").read_text(), re.DOTALL)
    assert len(blocks) == 4
    for block in blocks[1:]:
        names.pop("found", None)
        exec(blocks[0] + block, names)
        assert_allclose(names["found"].best.translation, scan["network"]["translation"], atol=0.02)
    assert_allclose(names["RTs"][0, :3, 3], scan["network"]["translation"], atol=0.02)
