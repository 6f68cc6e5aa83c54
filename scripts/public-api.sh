#!/usr/bin/env bash
# Lists the public API of Rust, Python and the command in api/. With --check, it fails if those files are out of date.
# ROTVOTE may name a command that is built already.
set -euo pipefail
cd "$(dirname "$0")/.."
case "${1:-}" in "" | --check) ;; *) echo "usage: $0 [--check]" >&2 && exit 2 ;; esac
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir "$work/api"

# JSON is an unstable output. Only rustdoc may see the variable, because build scripts would rerun for it.
cat >"$work/rustdoc" <<END
#!/bin/sh
RUSTC_BOOTSTRAP=1 exec rustdoc "\$@"
END
chmod +x "$work/rustdoc"
RUSTDOC=$work/rustdoc RUSTDOCFLAGS="-Z unstable-options --output-format json --document-hidden-items" \
  cargo doc -q --locked --workspace --all-features --no-deps
target=$(cargo metadata --no-deps --format-version 1 | python3 -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])')

python3 scripts/public-api/rust.py "$target/doc/rotvote.json" >"$work/api/rust.txt"
python3 scripts/public-api/python.py python/rotvote >"$work/api/python.txt"
# shellcheck disable=SC2086
python3 scripts/public-api/command.py ${ROTVOTE:-cargo run -q --locked --features cli --} >"$work/api/command.txt"

if [ $# = 0 ]; then
  cp "$work"/api/*.txt api/
elif ! diff -ru api "$work/api"; then
  echo "The public API has changed. If it has only grown, run $0 and commit api/." >&2
  exit 1
fi
