"""Times whole commands, and prints the results as rows of a Markdown table."""

import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
TOOLS = PROJECT / ".tools"
BINARY = PROJECT / "target" / "release" / "rapids-recipegen"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Setting:
    """Where a benchmark finds its inputs, and may write."""

    scratch: Path
    # A folder of RAPIDS checkouts, if the caller gave one.
    checkouts: Path | None


def seconds(
    command: Command, cwd: Path = PROJECT, runs: int = 11, code: int = 0, reset: Command = ()
) -> float:
    """The median wall time of `runs` runs, after one to warm the caches.

    `reset` runs before each, and is not timed.
    """
    times = []
    for _ in range(runs + 1):
        if reset:
            subprocess.run(reset, capture_output=True, check=True)
        start = time.perf_counter()
        done = subprocess.run(command, cwd=cwd, capture_output=True, check=False)
        times.append(time.perf_counter() - start)
        if done.returncode != code:
            raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stderr.decode()}")
    return statistics.median(times[1:])


def peak_mebibytes(command: Command, cwd: Path = PROJECT) -> float:
    """The peak resident memory of one run. Never below this script's own, which it starts from."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=cwd, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / 1024


def duration(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.2f} s"


def row(what: str, ours: str, peer: str, outcome: str, target: str) -> None:
    print(f"| {what} | {ours} | {peer} | {outcome} | {target} |", flush=True)
