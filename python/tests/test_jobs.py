"""Each job finds the truth, and returns just what it does from Rust."""

import dataclasses
import json
import math

import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose, assert_array_equal
from scenes import CATEGORY, INTRINSICS, SHIFT, TURN, UP, degrees, from_rust

import rotvote


def assert_same(found, results):
    assert len(found) == len(results) > 0
    for own, theirs in zip(found, results, strict=True):
        shared = [field.name for field in dataclasses.fields(own) if field.name in theirs]
        assert len(shared) >= 4
        assert {key: np.asarray(getattr(own, key)).tolist() for key in shared} == {key: theirs[key] for key in shared}


@pytest.mark.parametrize("method", ["cone", "classic"])
def test_direction(library, tmp_path, method):
    (engine, place), (points, pairs, angles) = library, scenes.votes()
    weights = np.linspace(1, 2, len(angles))
    found = engine.direction(
        *map(place, (points, pairs, angles, weights)), classic=method == "classic", subsample=3000, seed=5
    )
    assert degrees(found.best.direction, UP) < (0.1 if method == "cone" else 6) and found.drawn == 3000
    flags = ["--method", method, "--subsample", 3000, "--seed", 5, "--device", engine.device]
    assert_same(
        found, from_rust(tmp_path, "direction", *flags, points=points, pairs=pairs, angles=angles, weights=weights)
    )


def test_plane(library, tmp_path):
    (engine, place), points = library, scenes.floor()
    found = engine.plane(place(points))
    assert degrees(found.best.normal, UP) < 0.05 and found.best.offset == pytest.approx(1, abs=1e-3)
    np.save(tmp_path / "floor", points)
    assert_same(found, from_rust(tmp_path, "plane", tmp_path / "floor.npy"))
    inliers = engine.plane_inliers(place(points), plane=found.best).numpy()
    assert inliers[:2000].mean() > 0.99 and inliers[2000:].mean() < 0.02


def test_rotation(library, tmp_path):
    (engine, place), (source, target) = library, scenes.matches()
    found = engine.rotation(place(source), place(target))
    assert_allclose(found.best.rotation, TURN, atol=2e-3)
    assert_same(found, from_rust(tmp_path, "rotation", source=source, target=target))
    inliers = engine.rotation_inliers(place(source), place(target), rotation=found.best).numpy()
    assert inliers[:300].mean() > 0.95 and inliers[300:].mean() < 0.02


def test_pose(library, tmp_path):
    (engine, place), (points, normals, pairs, outputs) = library, scenes.predictions()
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps(dataclasses.asdict(CATEGORY)))
    assert rotvote.io.read_config(config) == CATEGORY
    inputs = (*map(place, (points, normals, pairs, outputs)), CATEGORY)
    found = engine.pose(*inputs)
    assert_allclose(found.best.rotation, TURN, atol=5e-3)
    assert_allclose(found.best.translation, SHIFT, atol=2e-4)
    theirs = from_rust(
        tmp_path, "pose", "--config", config, points=points, normals=normals, pairs=pairs, outputs=outputs
    )
    assert_same(found, theirs)
    assert engine.pose_inliers(*inputs, pose=found.best).numpy()[:300].mean() > 0.9


def test_align(library, tmp_path):
    (engine, place), (points, coords) = library, scenes.coordinates()
    found = engine.align(place(points), place(coords))
    assert_allclose(found.best.matrix[:3], np.column_stack([0.2 * TURN, SHIFT]), atol=1e-3)
    assert_same(found, from_rust(tmp_path, "pose", points=points, coords=coords))
    assert engine.align_inliers(place(points), place(coords), pose=found.best).numpy()[:400].mean() > 0.95
    pairs = np.arange(1000).reshape(-1, 2)
    of_pairs = engine.align(place(points), place(coords[pairs]), place(pairs), scale=0.2).best
    assert of_pairs.scale == pytest.approx(0.2, abs=1e-7)
    assert_allclose(of_pairs.rotation, TURN, atol=5e-3)


def test_locate_and_refine(library, tmp_path, model):
    (engine, place), truth = library, scenes.placed()
    image = scenes.depth(truth)
    frame = rotvote.Depth(place(image), INTRINSICS)
    found = engine.locate(frame, model)
    errors = rotvote.pose_errors(scenes.bracket()[0], found.best, truth, model.symmetries)
    assert errors.add < 5e-4 and errors.rotation < math.radians(0.5)
    rotvote.io.write_model(tmp_path / "part.rvm", model)
    flags = ["--model", tmp_path / "part.rvm", "--intrinsics", ",".join(map(str, INTRINSICS))]
    assert_same(found, from_rust(tmp_path, "pose", *flags, depth=image))

    masked = rotvote.Depth(place(image), INTRINSICS, mask=place(image < 0.6))
    refined = engine.refine(masked, model, place(scenes.placed(SHIFT + 0.004)), previous=found)
    assert_allclose(refined.best.matrix, truth, atol=5e-3)
    cloud = engine.back_project(masked).points.numpy() + np.float32([1, 0, 0])
    moved = engine.locate(rotvote.Scene(place(cloud), viewpoint=(1, 0, 0)), model)
    assert_allclose(moved.best.translation, SHIFT + [1, 0, 0], atol=1e-3)


def test_detect(library, tmp_path, data):
    (engine, place), folder = library, data / "scans"
    scan = next(scan for scan in json.loads((folder / "scans.json").read_text()) if scan["name"] == "ycbv_025_mug")
    network = rotvote.io.read_network(data / "networks" / "mug")
    image, mask = rotvote.io.read_depth(folder / scan["depth"]), rotvote.io.read_mask(folder / scan["mask"])
    frame = rotvote.Depth(place(image), scan["intrinsics"], unit=scan["depth_unit"], mask=place(mask))
    mug = dataclasses.replace(frame, label=scan["label"])
    found = engine.detect(mug, network, pairs=20_000)
    assert degrees(found.best.rotation[:, 1], np.array(scan["network"]["rotation"])[:, 1]) < 6
    flags = ["--depth", folder / scan["depth"], "--mask", folder / scan["mask"], "--label", scan["label"]]
    flags += ["--intrinsics", ",".join(map(str, scan["intrinsics"])), "--depth-unit", scan["depth_unit"]]
    assert_same(found, from_rust(tmp_path, "pose", *flags, "--network", data / "networks/mug", "--pair-count", 20_000))

    present, absent = engine.detect_frame(frame, [(scan["label"], network), (200, network)], pairs=20_000)
    assert present == found and isinstance(absent, rotvote.InputError)
    assert engine.detect_batch([(mug, network)], pairs=20_000) == [found]

    category = network.category
    points = engine.thin(engine.back_project(mug).points, category.res).points
    normals, pairs = engine.normals(points, category.knn), engine.random_pairs(len(points), 20_000)
    assert (
        engine.pose(points, normals, pairs, engine.network_outputs(network, points, normals, pairs), category) == found
    )


def test_batches_equal_single_calls_and_fail_by_item(engine, model):
    frame = rotvote.Depth(scenes.depth(scenes.placed()), INTRINSICS, range=(0.1, 0.6))
    for job, item in {
        "direction": scenes.votes(),
        "rotation": (*scenes.matches(), np.ones(1000)),
        "pose": (*scenes.predictions(), CATEGORY),
        "align": scenes.coordinates(),
        "locate": (frame, model),
        "refine": (frame, model, scenes.placed()),
    }.items():
        single, batch = getattr(engine, job)(*item, top=2), getattr(engine, f"{job}_batch")
        short, first, unreadable, last = batch([item[:1], item, ("text", *item[1:]), list(item)], top=2)
        assert single and first == single == last and batch([]) == []
        assert isinstance(short, rotvote.InputError) and isinstance(unreadable, rotvote.InputError)
    assert engine.plane_batch(np.stack([scenes.floor()] * 2)) == [engine.plane(scenes.floor())] * 2

    points, pairs, angles = scenes.votes()
    stray, good = engine.direction_batch([(points[:400], pairs, angles), (points, pairs, angles)])
    assert stray.argument == "pairs" and good.best


def test_classic_stages_give_the_jobs_counts(engine):
    points, pairs, angles = scenes.votes()
    classic = rotvote.Classic(steps=36, sphere=1000, tolerance=0.05, keep_counts=True)
    found = engine.direction(points, pairs, angles, classic=classic, subsample=900, seed=2)
    drawn = [engine.subsample(array, 900, seed=2) for array in (pairs, angles)]
    assert_array_equal(drawn[0], pairs[engine.randperm(len(pairs), 900, seed=2).numpy()])
    sphere = rotvote.sphere_points(1000)
    assert_array_equal(engine.sphere_counts(engine.candidates(points, *drawn, steps=36), sphere, 0.05), found.counts)
    assert_allclose(sphere[found.counts.argmax()], found.best.direction, atol=1e-7)


def test_pose_stages_give_the_classic_chains_pose(engine):
    points, normals, pairs, outputs = scenes.predictions()
    inputs = (points, normals, pairs, outputs, CATEGORY)
    pose, grid = engine.pose(*inputs, classic=True).best, engine.centre_grid(*inputs, classic=True)
    assert_array_equal(grid.best, pose.translation)
    assert_array_equal(engine.draw_values(*inputs), outputs)
    kept = engine.back_vote(*inputs, centre=grid.best, classic=True)
    assert_array_equal(kept.pairs, pairs[kept.rows.numpy()])
    rest = engine.signs_and_size(points, normals, kept.pairs, kept.values, CATEGORY, up=TURN[:, 1], right=-TURN[:, 0])
    assert rest.evidence[0] > 0 > rest.evidence[1]
    assert_array_equal(rest.size, pose.size)


def test_neighbours_and_normals(engine):
    points = scenes.floor()[:2000]
    assert_array_equal(engine.neighbours(points, 4).numpy()[:, 0], np.arange(2000))
    assert (engine.normals(points, 30).numpy() @ UP).min() > 0.99
    assert (engine.normals(points, 30, viewpoint=-5 * UP).numpy() @ UP).max() < -0.99


def test_keywords_reach_the_job(engine):
    (points, pairs, angles), other = scenes.votes(), np.array([1.0, 0, 0])
    both = (points, np.concatenate([pairs, pairs]), np.concatenate([angles, scenes.votes(direction=other)[2]]))
    two = engine.direction(*both, top=2)
    assert len(two) == 2 and [two[0], two[-1]] == two.results
    for wanted in (UP, other):
        assert degrees(engine.direction(*both, near=wanted, within=0.3).best.direction, wanted) < 0.2
    assert degrees(engine.direction(points, pairs, np.pi - angles, axial=True).best.direction, UP) < 0.2
    assert engine.direction(*scenes.votes(12_000), subsample="all").drawn == 12_000
    usual = engine.direction(points, pairs, angles)
    assert engine.direction(points, pairs, angles, noise=0.05) != usual != engine.direction(*both, equal_mass=True)
    assert engine.direction(points, pairs, angles, **dict.fromkeys(rotvote.DirectionOptions.__annotations__)) == usual
    assert degrees(engine.direction(points[pairs[:, 0]] - points[pairs[:, 1]], None, angles).best.direction, UP) < 0.1
    assert engine.plane(scenes.floor(), band=0.02, subsample=3000).best.band == pytest.approx(0.02)
    clouds = [scenes.floor(), np.tile(scenes.floor(), (4, 1))]
    assert [found.drawn for found in engine.plane_batch(clouds, subsample="all")] == [10_000, 12_000]


def test_typed_keywords_are_the_accepted_ones(cpu):
    for job, count, options in [
        (cpu.direction, 3, rotvote.DirectionOptions),
        (cpu.plane, 1, rotvote.PlaneOptions),
        (cpu.rotation, 2, rotvote.RotationOptions),
        (cpu.pose, 5, rotvote.PoseOptions),
        (cpu.align, 2, rotvote.AlignOptions),
        (cpu.detect, 2, rotvote.DetectOptions),
        (cpu.locate, 2, rotvote.LocateOptions),
        (rotvote.Model.from_mesh, 2, rotvote.ModelOptions),
    ]:
        with pytest.raises(TypeError, match="unexpected keyword 'tpo'") as caught:
            job(*[None] * count, tpo=1)
        assert set(str(caught.value).split("options are ")[1].split(", ")) == options.__optional_keys__


def test_classics_defaults_are_the_librarys(cpu):
    votes = scenes.votes()
    assert cpu.direction(*votes, classic=rotvote.Classic()) == cpu.direction(*votes, classic=True)


def test_no_consensus_is_empty(engine):
    points, pairs, angles = scenes.votes()
    found = engine.direction(points, pairs, np.random.default_rng(0).uniform(0, np.pi, len(angles)))
    assert not found and found.best is None and list(found) == [] and found.drawn == 4000


def test_a_poses_other_forms(cpu):
    pose = cpu.align(*scenes.coordinates()).best
    assert_allclose(pose.corners.mean(0), pose.box_centre)
    assert_allclose(pose.nocs_rt[:3, :3] * pose.nocs_scales, pose.rotation * pose.size)
    assert 2 * math.acos(pose.quaternion[3]) == pytest.approx(math.acos((np.trace(pose.rotation) - 1) / 2))


def test_models_from_clouds_and_with_symmetries():
    corners, triangles = scenes.bracket()
    box = corners[:8] - corners[:8].mean(0)
    assert len(rotvote.Model.from_mesh(box, triangles[:12]).symmetries.discrete) == 3
    half_turn = rotvote.Symmetries(turns=[((0, 0, 1), (0, 0, 0), 2)])
    declared = rotvote.Model.from_mesh(1000 * box, triangles[:12], unit=0.001, symmetries=half_turn)
    assert_allclose(declared.symmetries.discrete, [np.diag([-1, -1, 1, 1])], atol=1e-9)
    assert_allclose(declared.size, [0.1, 0.06, 0.02])
    ball = scenes.unit(np.random.default_rng(0).normal(size=(4000, 3)))
    spindle = rotvote.Symmetries(continuous=[((0, 0, 2), (0, 0, 0))])
    egg = rotvote.Model.from_cloud(ball * [0.02, 0.02, 0.05], symmetries=spindle)
    assert_allclose(np.abs(egg.symmetries.continuous[0][0]), [0, 0, 1], atol=1e-9)
    assert rotvote.pose_errors(box, np.diag([-1, -1, 1, 1]), np.eye(4), half_turn).mssd < 1e-9
