#!/usr/bin/env bash
# Checks what a release gives its users, outside the checkout. It needs no GPU.
#
#   scripts/check-package.sh [STEP...]
#
# Steps; the default is all of them, and `files` always runs:
#   files        the crate has every source, and is small
#   verify       cargo's own build of the crate
#   users        a new crate runs the quickstart from the crate and from git's HEAD, without nvcc and with it
#   neighbours   it builds beside crates that choose another cudarc, or other features of it
#   docs         the crate's docs have no warning with the default, all and no features
#   oldest       the compiler that `rust-version` names builds it, with locked and with fresh dependencies
#   sdist        the Python source distribution builds a wheel that works
#
# nvcc and the oldest Rust come from conda-forge, through micromamba. `sdist` needs maturin and NumPy.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
tools=${XDG_CACHE_HOME:-$HOME/.cache}/rotvote-ci
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=$tools/package-target CARGO_INCREMENTAL=0
export CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=0
export NVCC=none
unset CUDA_HOME CUDA_PATH ROTVOTE_CUDA_ARCH CUDARC_CUDA_VERSION

setting() { sed -n "s/^$1 = \"\(.*\)\"/\1/p" Cargo.toml | head -n 1; }
name=rotvote-$(setting version)
crate=$work/$name
fail() { echo "$*" >&2; exit 1; }

# Installs packages under $tools/$1, unless the program $2 is there.
install() {
  [ -x "$tools/$1/bin/$2" ] || micromamba create -q -y -p "$tools/$1" -c conda-forge "${@:3}"
}

# Makes and enters a crate whose program is the quickstart. Each argument is a dependency.
new_user() {
  cd "$(mktemp -d -p "$work")"
  mkdir src && cp "$crate/examples/quickstart.rs" src/main.rs
  printf '%s\n' '[package]' 'name = "user"' 'edition = "2024"' \
    '[dependencies]' 'ndarray = "0.17"' 'rand = "0.10"' "$@" >Cargo.toml
}

# The quickstart finds its direction, and each module has $1 builds of PTX. Without that count, a failure of
# nvcc would hide behind the committed PTX.
run_quickstart() {
  local out
  out=$(cargo build -q --message-format=json-render-diagnostics |
    grep ROTVOTE_COMMITTED_PTX | sed 's/.*"out_dir":"\([^"]*\)".*/\1/')
  [ "$(sed -n 2p "$out/modules.rs" | grep -o include_str | wc -l)" -eq "$1" ] ||
    fail "expected $1 builds of each module in $out/modules.rs"
  cargo run -q | grep -E '^error: +0\.[01][0-9]*°' | sed 's/^error: */  off by /'
}

step_files() {
  cargo package -q --locked --allow-dirty --no-verify
  local archive=$CARGO_TARGET_DIR/package/$name.crate bytes
  # The archive's dates are fixed, and would make an earlier build look current.
  tar -xzmf "$archive" -C "$work"
  for path in build.rs src cuda examples tests README.md LICENSE-APACHE LICENSE-MIT; do
    diff -rq -x __pycache__ "$path" "$crate/$path" || fail "mend \`include\` in Cargo.toml"
  done
  bytes=$(wc -c <"$archive")
  echo "  $(find "$crate" -type f | wc -l) files, $((bytes / 1000)) kB"
  [ "$bytes" -lt 3000000 ] || fail "the crate is larger than 3 MB"
}

step_verify() {
  cargo package -q --locked --allow-dirty
}

step_users() {
  install cuda-12.0 nvcc cuda-version=12.0 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-cccl
  git clone -q --bare "$root" "$work/rotvote.git"
  local sources=("path = \"$crate\"" "git = \"file://$work/rotvote.git\"")
  # Where there is no toolkit, let the build find that out.
  command -v nvcc /usr/local/cuda/bin/nvcc >/dev/null || unset NVCC
  for source in "${sources[@]}"; do
    new_user "rotvote = { $source }"
    run_quickstart 1
  done
  # As with an installed toolkit, which cudarc sees too.
  unset NVCC
  export CUDA_HOME=$tools/cuda-12.0 PATH=$tools/cuda-12.0/bin:$PATH
  for source in "${sources[@]}"; do
    new_user "rotvote = { $source }"
    run_quickstart 2
  done
}

step_neighbours() {
  beside() {
    echo "  cudarc $1 with $2"
    new_user "rotvote = { path = \"$crate\" }" \
      "cudarc = { version = \"$1\", default-features = false, features = [\"std\", \"driver\", $2] }"
  }
  beside 0.19 '"cuda-12040", "dynamic-loading"'
  run_quickstart 1
  beside 0.16 '"cuda-12040", "dynamic-loading"'
  run_quickstart 1
  beside =0.19.4 '"cuda-11040", "dynamic-loading"'
  cargo check -q
}

step_docs() {
  cd "$crate"
  for features in --features=default --all-features --no-default-features; do
    DOCS_RS=1 RUSTDOCFLAGS="-D warnings" cargo doc -q --locked --no-deps "$features"
  done
}

step_oldest() {
  local version
  version=$(setting rust-version)
  install "rust-$version" cargo "rust=$version"
  export PATH=$tools/rust-$version/bin:$PATH
  rustc --version | grep -F "rustc $version."
  cargo check -q --locked --workspace --all-targets --all-features
  cargo check -q --locked --no-default-features
  cd "$crate" && rm Cargo.lock
  cargo check -q --all-features
}

step_sdist() {
  export PATH=$tools/python/bin:$PATH
  maturin sdist -m python/Cargo.toml -o "$work/sdist"
  cd "$work/sdist" && tar -xzmf ./*.tar.gz && cd "$name"
  maturin build -q --profile dev -o "$work/wheel"
  cd "$work/wheel"
  python3 -m pip install -q --disable-pip-version-check --no-index --no-deps --target site ./*.whl
  PYTHONPATH=site python3 -m rotvote doctor
}

[ $# -gt 0 ] || set -- verify users neighbours docs oldest sdist
steps=(files)
for step; do
  declare -F "step_$step" >/dev/null || { sed -n '2,15s/^# \?//p' scripts/check-package.sh >&2 && exit 2; }
  [ "$step" = files ] || steps+=("$step")
done
for step in "${steps[@]}"; do
  echo "== package: $step (${SECONDS} s)"
  ("step_$step")
done
echo "== package: passed (${SECONDS} s)"
