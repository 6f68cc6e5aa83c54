"""Bad input raises an error that names it, and the next call works."""

import ctypes
import dataclasses
import multiprocessing
import signal
import subprocess
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scenes

import rotvote


def claim(array, **changes):
    """Says that a host array is CUDA memory."""
    interface = {**array.__array_interface__, "version": 3, "stream": None, **changes}
    return types.SimpleNamespace(owner=array, __cuda_array_interface__=interface)


class DlpackClaim:
    """The same through DLPack."""

    def __init__(self, array, device_type=2):
        self.array, self.device_type = array, device_type

    def __dlpack_device__(self):
        return (self.device_type, 0)

    def __dlpack__(self, **_):
        capsule, pointer = self.array.__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        ctypes.c_int.from_address(pointer(capsule, b"dltensor") + 8).value = self.device_type
        return capsule


class Failing:
    def __init__(self, error):
        self.error = error

    def __dlpack_device__(self):
        return (1, 0)

    def __dlpack__(self, **_):
        raise self.error


@pytest.mark.parametrize("lie", [claim, DlpackClaim])
def test_a_host_pointer_claimed_as_cuda_memory(engine, lie):
    points, pairs, angles = scenes.votes()
    words = "was passed as device memory" if engine.device == "cpu" else "is host memory"
    with pytest.raises(rotvote.InputError, match=f"angles: the pointer {angles.ctypes.data:#x} {words}"):
        engine.direction(points, pairs, lie(angles))
    assert scenes.degrees(engine.direction(points, pairs, angles).best.direction, scenes.UP) < 0.1


CLOUD = np.zeros((4, 3), np.float32)


@pytest.mark.parametrize(
    ("points", "words"),
    [
        (None, "None; expected an array"),
        ("cloud.ply", "'cloud.ply'; expected an array"),
        ({"x": 1}, "expected an array"),
        ([[1.0, 2.0], [3.0]], "cannot be read as an array|elements of type object"),
        (CLOUD.astype(complex), "elements of type complex128"),
        (CLOUD.astype(int), "expected f32"),
        (CLOUD.view("V2"), "elements of type"),
        (CLOUD.T, r"shape \[3, 4\]"),
        (CLOUD[None, None, None], "5 axes"),
        (np.ma.masked_array(CLOUD), "a masked array"),
        (np.broadcast_to(CLOUD[0], (10**12, 3)), "beyond the limit"),
        (claim(CLOUD, typestr=">f4"), "little-endian"),
        (claim(CLOUD, shape=(-4, 3)), "cannot be read"),
        (claim(CLOUD, strides=(12,)), "one for each axis"),
        (claim(CLOUD, strides=(13, 4)), "not aligned"),
        (claim(CLOUD, data=None), "has no data"),
        (claim(CLOUD, data=(0, False)), "the pointer 0x0"),
        (claim(CLOUD, mask=CLOUD), "a masked array"),
        (DlpackClaim(CLOUD, device_type=10), "DLPack type 10"),
        (Failing(BufferError("it is sharded")), "it is sharded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays(engine, points, words):
    with pytest.raises(rotvote.InputError, match=words) as caught:
        engine.plane(points)
    assert caught.value.argument == "points" and engine.plane(scenes.floor())


@pytest.mark.parametrize(
    ("options", "argument"),
    [
        ({"top": -1}, "top"),
        ({"top": 1.5}, "top"),
        ({"seed": 2**64}, "seed"),
        ({"subsample": "most"}, "subsample"),
        ({"near": (0, 0, 1)}, "near"),
        ({"within": 0.1}, "within"),
        ({"near": (0, 1), "within": 0.1}, "near"),
        ({"noise": float("nan")}, "noise"),
        ({"axial": "no"}, "axial"),
        ({"classic": "yes"}, "classic"),
        ({"classic": rotvote.Classic(steps=-1)}, "steps"),
        ({"classic": rotvote.Classic(sphere=10**12)}, "sphere"),
        ({"classic": rotvote.Classic(tolerance=15)}, "tolerance"),
    ],
)
def test_bad_options(engine, options, argument):
    with pytest.raises(ValueError, match=f"^{argument}: ") as caught:
        engine.direction(*scenes.votes(), **options)
    assert caught.value.argument == argument


def test_other_bad_arguments(cpu, model):
    image, skewed = scenes.depth(scenes.placed()), [[300, 1, 80], [0, 310, 60], [0, 0, 1]]
    for argument, call in [
        ("intrinsics", lambda: cpu.locate(rotvote.Depth(image, skewed), model)),
        ("model", lambda: cpu.locate(CLOUD, "part.stl")),
        ("pose", lambda: cpu.refine(CLOUD, model, np.eye(3))),
        ("previous", lambda: cpu.locate(CLOUD, model, previous=np.eye(4))),
        ("category", lambda: cpu.pose(*scenes.predictions(), {"res": 0.004})),
        ("depth", lambda: cpu.back_project(image)),
        ("items", lambda: cpu.plane_batch(iter(int, 1))),
        ("weights", lambda: rotvote.Network([], scenes.CATEGORY)),
        ("bytes", lambda: rotvote.Model.from_bytes(model.to_bytes()[:-1])),
        ("device", lambda: rotvote.Engine("tpu")),
        ("device", lambda: rotvote.Engine(-1)),
    ]:
        with pytest.raises(rotvote.InputError) as caught:
            call()
        assert caught.value.argument == argument
    matrix = np.array([[300, 0, 80], [0, 310, 60], [0, 0, 1]])
    assert cpu.back_project(rotvote.Depth(image, matrix)) == cpu.back_project(rotvote.Depth(image, scenes.INTRINSICS))


def test_a_stray_index_names_its_row(library):
    (engine, place), (points, pairs, angles) = library, scenes.votes()
    pairs[1234, 1] = -1
    with pytest.raises(rotvote.InputError) as caught:
        engine.direction(place(points), place(pairs), place(angles))
    assert (caught.value.argument, caught.value.row) == ("pairs", 1234)


def test_an_interrupt_stays_one(cpu):
    with pytest.raises(KeyboardInterrupt):
        cpu.plane_batch([CLOUD, Failing(KeyboardInterrupt())])


def test_what_a_collection_raises_is_kept(cpu, request):
    # A shell's background job starts with the signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))

    class Frames:
        def __len__(self):
            return 1

        def __iter__(self):
            yield rotvote.io.read_cloud("absent.ply").points

    class Unprintable:
        def __repr__(self):
            raise KeyboardInterrupt

    with pytest.raises(rotvote.MissingFileError):
        cpu.plane_batch(Frames())
    with pytest.raises(KeyboardInterrupt):
        cpu.rotation_batch([Unprintable()])
        time.sleep(0)


def test_answers_made_by_hand_are_checked(engine):
    plane = engine.plane(scenes.floor()).best
    for change in ({"normal": [0, 0, 0]}, {"normal": 10 * plane.normal}, {"band": float("nan")}):
        with pytest.raises(rotvote.InputError, match="^plane: "):
            engine.plane_inliers(scenes.floor(), plane=dataclasses.replace(plane, **change))


@pytest.mark.parametrize("call", ["engine.upload(swapped)", "engine.plane(swapped, top=swapped[:30])"])
def test_daemon_threads_do_not_crash_the_exit(engine, call):
    program = f"""
import atexit, contextlib, threading, numpy as np
ran = threading.Event()
atexit.register(lambda: (ran.clear(), print(ran.wait(60))))
import rotvote
engine, swapped = rotvote.Engine("{engine.device}"), np.ones((100_000, 3), ">f4")
def loop():
    while True:
        with contextlib.suppress(rotvote.InputError):
            {call}
        ran.set()
for _ in range(2):
    threading.Thread(target=loop, daemon=True).start()
"""
    for _ in range(3):
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
def test_running_out_of_host_memory():
    program = """
import resource, numpy as np, pytest, rotvote
engine, points = rotvote.Engine("cpu"), np.random.default_rng(0).random((3_000_000, 3))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 20_000_000, resource.RLIM_INFINITY))
pytest.raises(rotvote.OutOfMemoryError, engine.thin, points, 0.001)
pytest.raises(rotvote.OutOfMemoryError, rotvote.sphere_points, 4_000_000)
assert len(engine.thin(points, 0.5).rows) == 8
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_files(tmp_path):
    path = tmp_path / "cloud.ply"
    with pytest.raises(FileNotFoundError) as caught:
        rotvote.io.read_cloud(path)
    assert isinstance(caught.value, rotvote.FileError) and caught.value.path == path
    rotvote.io.write_ply(path, scenes.floor(), normals=-scenes.floor(), labels=np.ones(3000, bool))
    assert rotvote.io.read_cloud(str(path)) == rotvote.Cloud(
        points=scenes.floor(), normals=-scenes.floor(), triangles=None
    )
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(rotvote.FileError, match="cloud.ply"):
        rotvote.io.read_cloud(path)


def test_devices():
    with pytest.raises(rotvote.UnavailableError):
        rotvote.Engine("cuda:999")
    engine = rotvote.Engine()
    assert (engine.device == "cpu") == (engine.fallback_reason is not None)


def test_other_threads_run_during_a_call(engine):
    votes, gate, ran = scenes.votes(200_000), threading.Lock(), []
    thread = threading.Thread(target=lambda: ran.append(gate.acquire()))
    gate.acquire()
    thread.start()
    interval = sys.getswitchinterval()
    # Now only a thread that lets go of the interpreter gives another its turn.
    sys.setswitchinterval(1000)
    try:
        gate.release()
        assert any(engine.direction(*votes, subsample="all") and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_threads_share_an_engine(library):
    engine, place = library
    votes = [place(array) for array in scenes.votes()]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda seed: engine.direction(*votes, subsample=999, seed=seed), range(40)))
    assert results == [engine.direction(*votes, subsample=999, seed=seed) for seed in range(40)]


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_needs_its_own_engine(cpu):
    expected = cpu.plane(scenes.floor())

    def child():
        with pytest.raises(rotvote.UnavailableError, match="forked"):
            cpu.plane(scenes.floor())
        assert rotvote.Engine("cpu").plane(scenes.floor()) == expected

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
