#!/usr/bin/env bash
# Tests and benchmarks on a Linux GPU host that has no Rust. Packing needs maturin.
#
#   scripts/gpu-host.sh pack                  build everything into gpu-pack/
#   gpu-pack/gpu-host.sh run [STEP...]        run it, on the host
#   scripts/gpu-host.sh ssh HOST [STEP...]    both, with the copy in between
#
# Steps; the default is the first three:
#   test       the tests, with the ignored ones
#   sanitize   compute-sanitizer's four tools, on the tests that match $TESTS, or `few`
#   soak       a million mixed calls
#   jobs       every job at its usual size and at ten times that
#   floors     each job's launches, arithmetic and slowest kernels, by ncu
#   headline   the PyTorch baseline, then rotvote on the same inputs
#   poses      the PyTorch pose baseline, rotvote on the same inputs, and the scans that have a network
#   sensors    the network in PyTorch, then rotvote from depth images to poses
#   models     CAD models: times and errors on the scans and on generated parts
#   python     the Python tests with PyTorch, CuPy, JAX and Dask, and the time and memory of calls
#   accuracy   error beside time, for classic and cone voting
#   bench      the criterion benchmarks of the GPU that match $FILTER
#   sweep      the headline figures for each launch shape in $SHAPES
set -euo pipefail

pack() {
  cd "$(dirname "$0")/.."
  local data=${ROTVOTE_DATA:-../shared/data} built
  rm -rf gpu-pack && mkdir -p gpu-pack/data
  built=$(
    cargo build --release --all-features --bins --examples --message-format=json-render-diagnostics &&
      cargo test --release --all-features --no-run --lib --test engine --test cli \
        --bench jobs --bench soak --bench voting --bench headline --bench poses --bench sensors --bench models --bench accuracy --message-format=json-render-diagnostics
  )
  sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' <<<"$built" | while read -r path; do
    # The library's own tests are the one rotvote-HASH.
    strip -o "gpu-pack/$(basename "$path" | sed -E 's/^rotvote-[0-9a-f]+$/unit/; s/-[0-9a-f]{16}$//')" "$path"
  done
  cp -r scripts/gpu-host.sh benches/baseline benches/{floors,networks,python_calls}.py gpu-pack/
  maturin build -q --release -m python/Cargo.toml -o gpu-pack
  cp -r --parents python/{examples,tests,pyproject.toml} docs/cppf.md gpu-pack/
  cp -r --no-preserve=mode "$data/../reference" gpu-pack/
  cp -r --no-preserve=mode "$data/bop" "$data/classic" "$data/planes" "$data/networks" gpu-pack/data/
  mkdir gpu-pack/data/scans
  cp -r --no-preserve=mode "$data"/scans/{scans.json,clouds,frames,models,prepared} gpu-pack/data/scans/
}

step_test() {
  ./rotvote doctor --device cuda
  ./unit --include-ignored -q
  ./engine -q
  ./engine --ignored -q --test-threads 1 --nocapture
  ./cli --include-ignored -q --nocapture
  ./cad_pose && ./quickstart && ./object_pose && ./perception_loop && ./on_device && ./ground_normal data/planes/kitti_000001.bin
}

# For TESTS=few, as the race check is slow. Between them, these launch every kernel.
FEW="digests:: the_fused_job every_vote_in_one a_tie_goes counts_ignore subsample_takes batches::gpu::each_item
  cones::gpu::each_item weights_choose_between a_flat_cloud_gives_both planes::gpu::each_cloud the_mask_and
  the_mask_marks two_rotations three_instances the_stages_give holes_weights instances_and_rivals exact_coordinates
  detection_equals thinning_keeps neighbours_equal batches_and_queues"

step_sanitize() {
  local tools=(memcheck racecheck initcheck synccheck) jobs=() status=0 tests=${TESTS:-} slow
  [ "$tests" != few ] || tests=$FEW
  for tool in "${tools[@]}"; do
    # The race check leaves out the largest workloads, and the property tests' hundreds of jobs.
    slow=()
    [ "$tool" != racecheck ] ||
      slow=(--skip large:: --skip accuracy:: --skip cad_scans:: --skip teams_of_many --skip arbitrary_bits)
    # A sanitizer needs memory of its own, and runs one kernel at a time.
    compute-sanitizer --tool "$tool" --error-exitcode 1 ./engine --ignored -q --test-threads 1 \
      --skip out_of_memory --skip overlap_ "${slow[@]}" $tests >"$tool.log" 2>&1 &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  tail -n 12 "${tools[@]/%/.log}"
  return $status
}

step_soak() {
  ./soak --gpu
}

predict() {
  [ -d predicted ] && return
  python3 reference/predict.py bunny_bun000 predicted
  cp data/networks/bunny/.hydra/config.yaml predicted/
}

step_jobs() {
  predict
  ./jobs --gpu predicted
}

step_floors() {
  predict
  python3 floors.py ./jobs predicted
}

step_headline() {
  python3 baseline/torch_direction.py inputs --points data/classic/bunny/points.npy
  ./headline --gpu inputs
}

step_poses() {
  predict
  python3 baseline/torch_pose.py predicted
  ./poses --gpu predicted
  python3 networks.py ./rotvote --device cuda --seeds "${SEEDS:-1}"
}

step_sensors() {
  python3 baseline/torch_network.py data/networks/mug data/scans/prepared/ycbv_025_mug_{points,normals}.npy
  ./sensors --gpu
}

step_models() {
  ./models --gpu
}

step_python() {
  python3 -m pip install -q --no-index --no-deps --upgrade --target site ./*.whl
  export PYTHONPATH=$PWD/site:$PWD/baseline:${PYTHONPATH:-}
  python3 -m pytest python -m gpu -q --tb=short
  python3 python_calls.py data/classic/bunny/points.npy
}

step_accuracy() {
  ./accuracy --gpu
}

step_bench() {
  ./voting --bench --noplot --output-format bencher "^cuda.*${FILTER:-}" | grep .
}

step_sweep() {
  for shape in ${SHAPES:-1x1024 2x1024 1x512 2x512 4x512 4x256}; do
    echo "-- $shape"
    ROTVOTE_LAUNCH=$shape ./headline --gpu inputs | grep -E 'classic  |dense  |batch'
  done
}

run() {
  cd "$(dirname "$0")"
  export ROTVOTE_DATA=$PWD/data ROTVOTE_BIN=$PWD/rotvote
  [ $# -gt 0 ] || set -- test sanitize headline
  local failed=()
  # A failed step must not waste the others' turn on the GPU.
  for step; do
    echo "== $step"
    set +e
    (set -e; "step_$step")
    [ $? = 0 ] || failed+=("$step")
    set -e
  done
  echo "== failed: ${failed[*]:-none} (${SECONDS} s)"
  [ ${#failed[@]} = 0 ]
}

case "${1:-}" in
  pack) pack ;;
  run) run "${@:2}" ;;
  ssh)
    pack
    # shellcheck disable=SC2016,SC2029
    tar cz gpu-pack | ssh "${2:?which host?}" \
      'cd "$(mktemp -d)" && trap '\''rm -rf "$PWD"'\'' EXIT && tar xz && gpu-pack/gpu-host.sh run' "${@:3}"
    ;;
  *) sed -n '2,21s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
