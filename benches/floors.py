"""Each job's launches, arithmetic and slowest kernels, as Nsight Compute counts them.

    python benches/floors.py JOBS [FOLDER] [JOB...]

JOBS is the built `jobs` benchmark, which gets the other arguments.
"""

import csv
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

TIME = "gpu__time_duration.sum"
ARITHMETIC = "smsp__sass_thread_inst_executed_op_fp32_pred_on.sum"
Row = dict[str, str]


def profile(command: list[str]) -> dict[str, list[Row]]:
    """Each job's rows: one for each launch and metric."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        ncu = ["ncu", "--csv", "--log-file", str(log), "--print-units", "base", "--metrics", f"{TIME},{ARITHMETIC}"]
        ncu += ["--profile-from-start", "off", "--clock-control", "none", "--cache-control", "none"]
        printed = subprocess.run([*ncu, *command, "--gpu", "--once"], check=True, stdout=subprocess.PIPE, text=True)
        lines = [line for line in log.read_text().splitlines() if line.startswith('"')]
    streams: dict[str, list[Row]] = defaultdict(list)
    for row in csv.DictReader(lines):
        streams[row["Stream"]].append(row)
    names = [line.removeprefix("called ") for line in printed.stdout.splitlines() if line.startswith("called ")]
    return dict(zip(names, streams.values(), strict=True))


def by_kernel(rows: list[Row], metric: str) -> Counter[str]:
    sums: Counter[str] = Counter()
    for row in rows:
        if row["Metric Name"] == metric:
            sums[row["Kernel Name"]] += round(float(row["Metric Value"].replace(",", "")))
    return sums


def main(command: list[str]) -> None:
    print(f"{'job':<14} launches  million f32 operations  kernels, µs  the slowest")
    for name, rows in profile(command).items():
        times, operations = by_kernel(rows, TIME), by_kernel(rows, ARITHMETIC).total()
        slowest = ", ".join(f"{kernel} {time / 1e3:.0f}" for kernel, time in times.most_common(4))
        print(f"{name:<14} {len(rows) // 2:>8} {operations / 1e6:>23.0f} {times.total() / 1e3:>12.0f}  {slowest}")


if __name__ == "__main__":
    main(sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
