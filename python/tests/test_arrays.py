"""Arrays of any type and layout give what their packed copies do, and outputs export in place."""

import gc
import itertools
import pickle
import sys
import types

import numpy as np
import pytest
import scenes
from numpy.testing import assert_array_equal

import rotvote


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldDlpack:
    """From before `max_version`."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def only_interface(array):
    return types.SimpleNamespace(
        owner=array, dtype=array.dtype, __cuda_array_interface__=array.__cuda_array_interface__
    )


def is_torch(array):
    return type(array).__module__ == "torch"


LAYOUTS = {
    "slice of a wider one": lambda place, a: place(np.concatenate([a, a, a], 1))[:, a.shape[1] : 2 * a.shape[1]],
    "every other row": lambda place, a: place(a.repeat(2, 0))[1::2],
    "transposed": lambda place, a: place(a.T.copy()).T,
    # PyTorch has no negative strides.
    "reversed": lambda place, a: b.flip(0, 1) if is_torch(b := place(a[::-1, ::-1].copy())) else b[::-1, ::-1],
    "batch of one": lambda place, a: place(a)[None],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classic", [False, True])
def test_layouts(library, cpu, layout, classic):
    (engine, place), (points, pairs, angles) = library, scenes.votes()
    arrays = [LAYOUTS[layout](place, array) for array in (points, pairs, angles[:, None])]
    expected = cpu.direction(points, pairs, angles, classic=classic)
    assert expected and "int64" in str(arrays[1].dtype)
    assert engine.direction(*arrays, classic=classic) == expected
    assert engine.direction(*map(OnlyDlpack, arrays), classic=classic) == expected
    assert engine.direction(*map(OldDlpack, arrays), classic=classic) == expected
    if hasattr(arrays[0], "__cuda_array_interface__"):
        assert engine.direction(*map(only_interface, arrays), classic=classic) == expected


@pytest.mark.parametrize("real", ["float16", "float32", "float64"])
@pytest.mark.parametrize("index", ["int16", "int32", "uint32", "int64"])
def test_element_types(library, cpu, real, index):
    (engine, place), (points, pairs, angles) = library, scenes.votes()
    points, angles = points.astype(np.float16), angles.astype(np.float16)
    found = engine.direction(place(points.astype(real)), place(pairs.astype(index)), place(angles.astype(real)))
    wide = np.float64 if real == "float64" else np.float32
    assert found and found == cpu.direction(points.astype(wide), pairs, angles.astype(wide))


def test_bfloat16(library, cpu):
    from ml_dtypes import bfloat16

    (engine, place), (points, pairs, angles) = library, scenes.votes()
    points, angles = (array.astype(bfloat16).astype(np.float32) for array in (points, angles))
    short = [a.bfloat16() if is_torch(a) else a.astype(bfloat16) for a in map(place, (points, angles))]
    found = engine.direction(short[0], place(pairs), short[1])
    assert found and found == cpu.direction(points, pairs, angles)
    copy = engine.upload(short[0])
    assert copy.dtype == "bfloat16"
    assert_array_equal(copy, points)


def test_empty_arrays_give_no_consensus(library):
    (engine, place), (points, pairs, angles) = library, scenes.votes()
    for cloud in (place(points), place(points)[:0], place(points[:0])):
        found = engine.direction(cloud, place(pairs[:0]), place(angles)[:0])
        assert not found and found.drawn == 0
    assert not engine.plane(place(points[:0])) and not engine.rotation(place(points[:0]), place(points[:0]))
    assert engine.normals(place(points[:0]), 8).numpy().shape == (0, 3)


def test_awkward_numpy_arrays(engine):
    points, pairs, angles = scenes.votes()
    expected = engine.direction(points, pairs, angles)
    rows = np.zeros(len(points), [("flag", "u1"), ("xyz", "f4", 3)])
    rows["xyz"], frozen = points, points.copy()
    frozen.flags.writeable = False
    for cloud in (points.astype(">f4"), rows["xyz"], frozen, points.view(np.recarray), memoryview(points)):
        assert engine.direction(cloud, pairs.tolist(), angles) == expected
    assert engine.direction(points, pairs, angles, np.broadcast_to(np.float32(1), angles.shape)) == expected


def test_inputs_are_let_go(library):
    (engine, place), votes = library, scenes.votes()
    arrays = [place(array) for array in votes]
    before = list(map(sys.getrefcount, arrays))
    for wrap in (lambda array: array, OnlyDlpack, OldDlpack):
        engine.direction(*map(wrap, arrays))
        with pytest.raises(rotvote.InputError):
            engine.direction(*map(wrap, arrays), weights=arrays[0])
    gc.collect()
    assert list(map(sys.getrefcount, arrays)) == before


def test_a_host_buffer_exports_in_place_and_outlives_its_engine():
    buffer = rotvote.Engine("cpu").random_pairs(10, 6)
    assert (buffer.shape, buffer.dtype, buffer.device, len(buffer)) == ((6, 2), "int32", "cpu", 6)
    assert not hasattr(buffer, "__cuda_array_interface__")
    copy, shared, legacy = buffer.numpy(), np.from_dlpack(buffer), np.from_dlpack(OldDlpack(buffer))
    assert np.shares_memory(shared, legacy) and not np.shares_memory(shared, copy)
    del buffer, legacy
    gc.collect()
    assert_array_equal(shared, copy)
    assert np.from_dlpack(rotvote.Buffer(np.zeros((0, 3)))).shape == (0, 3)


def test_masks_are_booleans(library):
    (engine, place), points = library, scenes.floor()
    mask = engine.plane_inliers(place(points), plane=engine.plane(points).best)
    expected = points[mask]
    assert 1990 < len(expected) < 2020
    for copy in (mask, pickle.loads(pickle.dumps(mask)), engine.upload(place(mask.numpy()))):
        assert copy.dtype == "bool"
        assert_array_equal(points[copy.numpy()], expected)
    assert engine.upload(mask.numpy().view(np.uint8)).dtype == "uint8"


def test_booleans_are_weights(library):
    (engine, place), (source, target) = library, scenes.matches()
    buffer = engine.rotation_inliers(source, target, rotation=engine.rotation(source, target).best)
    mask = buffer.numpy()
    expected = engine.rotation(source, target, mask.astype(np.float32))
    assert expected.best and expected.skipped == (~mask).sum() > 600
    for weights in (place(mask), buffer, mask.tolist()):
        assert engine.rotation(source, target, weights) == expected
    with pytest.raises(rotvote.InputError, match="weights: 999 rows"):
        engine.rotation(source, target, place(mask[1:]))
    with pytest.raises(rotvote.InputError, match="weights: elements of type u8"):
        engine.rotation(source, target, place(mask.view(np.uint8)))


def test_indices_are_int32(engine, tmp_path):
    points, inputs = scenes.floor(), (*scenes.predictions(), scenes.CATEGORY)
    kept = engine.back_vote(*inputs, centre=scenes.SHIFT)
    few = engine.neighbours(points[:2], 3)
    for rows in (engine.randperm(9, 9), engine.thin(points, 0.5).rows, kept.rows, kept.pairs, few):
        assert rows.dtype == rows.numpy().dtype == pickle.loads(pickle.dumps(rows)).dtype == "int32"
    assert few.numpy().tolist() == [[0, 1, -1], [1, 0, -1]]
    (tmp_path / "face.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 3 1 2\n")
    triangles = rotvote.io.read_cloud(tmp_path / "face.obj").triangles
    assert triangles.dtype == "int32" and triangles.tolist() == [[2, 0, 1]]


@pytest.mark.gpu
def test_a_mask_indexes_on_the_device(gpu):
    import cupy
    import jax
    import torch

    points = scenes.floor()
    mask = gpu.plane_inliers(points, plane=gpu.plane(points).best)
    assert_array_equal(torch.tensor(points).cuda()[torch.from_dlpack(mask)].cpu(), points[mask])
    assert_array_equal(jax.numpy.array(points)[jax.numpy.from_dlpack(mask)], points[mask])
    for adopt in (cupy.from_dlpack, cupy.asarray):
        assert_array_equal(cupy.array(points)[adopt(mask)].get(), points[mask])


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="from_dlpack has no keywords")
def test_dlpack_copies_to_the_host_when_asked(engine):
    buffer = engine.randperm(9, 9)
    copy = np.from_dlpack(buffer, device="cpu", copy=True)
    assert_array_equal(copy, buffer)
    copy[:] = 0
    assert buffer.numpy().sum() == 36


@pytest.mark.gpu
def test_a_device_buffer_exports_in_place(gpu):
    import cupy
    import jax
    import torch

    points = scenes.floor()
    buffer = gpu.normals(points, 8)
    address, expected = buffer.__cuda_array_interface__["data"][0], buffer.numpy()
    tensors = [torch.from_dlpack(buffer), torch.as_tensor(buffer, device="cuda")]
    arrays, other = [cupy.from_dlpack(buffer), cupy.asarray(buffer)], jax.numpy.from_dlpack(buffer)
    assert buffer.device == "cuda:0" and other.unsafe_buffer_pointer() == address
    assert {tensor.data_ptr() for tensor in tensors} == {array.data.ptr for array in arrays} == {address}
    del buffer
    gpu.normals(-points, 8)
    for copy in (tensors[0].cpu(), tensors[1].cpu(), arrays[0].get(), arrays[1].get(), other):
        assert_array_equal(copy, expected)
    assert torch.from_dlpack(gpu.normals(points[:0], 8)).shape == (0, 3)
    assert torch.from_dlpack(gpu.upload(tensors[0].bfloat16())).dtype == torch.bfloat16
    short = tensors[0].bfloat16()
    on_host = torch.from_dlpack(gpu.upload(short).__dlpack__(dl_device=(1, 0)))
    assert on_host.dtype == torch.bfloat16 and on_host.equal(short.cpu())
    assert torch.arange(9, device="cuda")[torch.from_dlpack(gpu.randperm(9, 9))].sum() == 36


@pytest.mark.gpu
def test_any_mix_of_libraries(gpu, cpu):
    votes = scenes.votes()
    expected = cpu.direction(*votes)
    for places in itertools.permutations([*map(scenes.placer, ["numpy", "torch", "cupy", "jax"]), gpu.upload], 3):
        assert gpu.direction(*(place(array) for place, array in zip(places, votes, strict=True))) == expected


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize("has_c_interface", [True, False])
def test_special_tensors(gpu, cpu, monkeypatch, device, has_c_interface):
    import torch

    if not has_c_interface:
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    votes = scenes.votes()
    expected, (points, pairs, angles) = cpu.direction(*votes), (torch.tensor(a, device=device) for a in votes)
    leaf = torch.nn.Parameter(points)
    assert gpu.direction(leaf, pairs, angles.clone().requires_grad_() * 1) == expected and leaf.requires_grad
    assert gpu.direction(torch.complex(points, -points).conj().imag, pairs, angles) == expected
    assert gpu.direction(points.cpu().pin_memory(), pairs, angles, angles.new_ones(1).expand(4000)) == expected
    for bad in (points.to_sparse(), points.to("meta"), torch.complex(points, points)):
        with pytest.raises(rotvote.InputError, match="points: "):
            gpu.direction(bad, pairs, angles)
    with pytest.raises(rotvote.InputError, match="points: "):
        torch.func.functionalize(lambda hollow: gpu.plane(hollow[1:]))(points)
