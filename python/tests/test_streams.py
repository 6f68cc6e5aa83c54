"""Jobs wait for their inputs' streams, copy nothing, and leave the caller's CUDA state alone."""

import ctypes
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import scenes
from numpy.testing import assert_array_equal
from test_arrays import OldDlpack, OnlyDlpack, only_interface

import rotvote

pytestmark = pytest.mark.gpu

CYCLES = 400_000_000
SPIN = 'extern "C" __global__ void spin(long long n) { for (auto start = clock64(); clock64() - start < n;); }'


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, OnlyDlpack, OldDlpack])
def test_a_tensor_behind_a_slow_kernel(gpu, wrap):
    import torch

    points, pairs, angles = map(scenes.placer("torch"), scenes.votes())
    expected, late, side = gpu.direction(points, pairs, angles), torch.zeros_like(angles), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(CYCLES)
        late.copy_(angles)
        assert not side.query()
        assert gpu.direction(wrap(points), wrap(pairs), wrap(late)) == expected
        assert torch.cuda.current_stream() == side


@pytest.mark.parametrize("through", ["dlpack", "interface"])
def test_a_cupy_array_behind_a_slow_kernel(gpu, through):
    import cupy

    points, pairs, angles = scenes.votes()
    points, angles = scenes.placer("torch")(points), cupy.array(angles)
    expected, late = gpu.direction(points, pairs, angles), cupy.zeros_like(angles)
    spin, side = cupy.RawKernel(SPIN, "spin"), cupy.cuda.Stream(non_blocking=True)
    spin((1,), (1,), (np.int64(0),))
    cupy.cuda.Device().synchronize()
    with side:
        spin((1,), (1,), (np.int64(CYCLES),))
        late.data.copy_from_device_async(angles.data, angles.nbytes, side)
        assert not side.done
        found, described = gpu.direction(points, pairs, late) if through == "dlpack" else None, only_interface(late)
    # The interface names its stream, which need not be the current one.
    assert (found if through == "dlpack" else gpu.direction(points, pairs, described)) == expected


def test_a_jax_array_behind_a_slow_kernel(gpu):
    import jax

    @jax.jit
    def slowly(angles, matrix):
        product = jax.lax.fori_loop(0, 60, lambda _, m: jax.numpy.sin(m @ m), matrix, unroll=True)
        return jax.numpy.where(product[0, 0] < 2, angles, 0)

    points, pairs, angles = map(scenes.placer("jax"), scenes.votes())
    expected, matrix = gpu.direction(points, pairs, angles), jax.numpy.ones((8192, 8192), "float32")
    slowly(0 * angles, matrix).block_until_ready()
    late = slowly(angles, matrix)
    assert not late.is_ready()
    assert gpu.direction(points, pairs, late) == expected


def test_an_output_is_read_at_once_on_another_stream(gpu, cpu):
    import cupy
    import torch

    rng, side = np.random.default_rng(0), torch.cuda.Stream()
    for _ in range(3):
        points = rng.random((200_000, 3), np.float32)
        expected, tensor = cpu.normals(points, 16), torch.tensor(points, device="cuda")
        torch.cuda._sleep(CYCLES // 4)
        normals = gpu.normals(tensor, 16)
        with torch.cuda.stream(side):
            # The copy is still queued when the last reference to the output goes.
            first, shared = torch.from_dlpack(normals).clone(), torch.from_dlpack(normals)
            torch.cuda._sleep(CYCLES // 4)
            second = shared.clone()
            del normals, shared
        with cupy.cuda.Stream(non_blocking=True):
            third = cupy.from_dlpack(gpu.normals(tensor, 16)).get()
        side.synchronize()
        for copy in (first.cpu(), second.cpu(), third):
            assert_array_equal(copy, expected)


@pytest.mark.parametrize("name", ["torch", "cupy", "jax"])
def test_a_profile_shows_no_copy(gpu, name):
    import torch
    from torch.profiler import ProfilerActivity, profile

    def events(work):
        work()
        torch.cuda.synchronize()
        with profile(activities=[ProfilerActivity.CUDA]) as recorded:
            work()
            torch.cuda.synchronize()
        return [event.name for event in recorded.events() if event.device_type == torch.autograd.DeviceType.CUDA]

    place = scenes.placer(name)
    (points, pairs, angles), predictions = map(place, scenes.votes()), [*map(place, scenes.predictions())]
    points = place(np.tile(scenes.votes()[0], 2))[:, :3]
    (source, target), floor = map(place, scenes.matches()), place(scenes.floor())
    assert len(events(lambda: gpu.direction(points, pairs, angles, classic=True))) == 1
    for job in (
        lambda: gpu.direction(points, pairs, angles),
        lambda: gpu.plane(floor),
        lambda: gpu.rotation(source, target),
        lambda: gpu.pose(*predictions, scenes.CATEGORY),
    ):
        names = events(job)
        assert names and not [name for name in names if "memcpy" in name.lower()]
    # The profiler does see a copy where there is one.
    assert any("memcpy" in name.lower() for name in events(lambda: gpu.plane(scenes.floor())))


def test_the_callers_context_stays_current(gpu):
    import torch

    driver, votes = ctypes.CDLL("libcuda.so.1"), [*map(scenes.placer("torch"), scenes.votes())]

    def current():
        context = ctypes.c_void_p()
        assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    def contexts_around(arrays):
        before, engine = current(), rotvote.Engine("cuda")
        engine.direction(*arrays)
        engine.upload(arrays[0]).numpy()
        with pytest.raises(rotvote.InputError):
            engine.direction(arrays[0][:9], *arrays[1:])
        del engine
        return before, current()

    before, after = contexts_around(votes)
    assert before == after and before and torch.cuda.current_device() == 0

    seen = []
    thread = threading.Thread(target=lambda: seen.append(contexts_around(scenes.votes())))
    thread.start()
    thread.join()
    assert seen == [(None, None)]

    own = ctypes.c_void_p()
    assert driver.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0
    try:
        assert contexts_around(scenes.votes()) == (own.value, own.value)
    finally:
        driver.cuCtxDestroy_v2(own)


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_pytorchs_other_allocators(allocator):
    program = """
import rotvote, scenes, torch
wide = torch.zeros(3000, 10_000, device="cuda")
wide[:, :3] = torch.tensor(scenes.floor())
assert rotvote.Engine("cuda").plane(wide[:, :3]) == rotvote.Engine("cpu").plane(scenes.floor())
"""
    environment = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": allocator}
    subprocess.run([sys.executable, "-c", program], env=environment, cwd=Path(__file__).parent, check=True)
