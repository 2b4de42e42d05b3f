"""Times `solve` on RAPIDS' manifest, beside uv and micromamba run once for each package and cell.

The peers get what each package needs from outside the fleet, worked out here from the output of
`render` and `explain`. So their verdicts are also a check on those of `solve`.
"""

import json
import os
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import provision

from .measure import (
    BINARY,
    PROJECT,
    TOOLS,
    Command,
    Setting,
    duration,
    peak_mebibytes,
    row,
    seconds,
)

UV = TOOLS / "venv" / "bin" / "uv"
MICROMAMBA = TOOLS / "micromamba" / "bin" / "micromamba"
TOOLKITS = {"12": "12.9", "13": "13.3"}
SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# The fleet pins this to an earlier release than its own, so it comes from the index.
PUBLISHED = re.compile(r"rapids-logger ?==?0\.2")


@dataclass(frozen=True)
class Job:
    name: str
    python: str
    cuda: str
    arch: str
    installs: bool


def json_of(*arguments: str) -> Any:
    done = subprocess.run(
        [BINARY, *arguments, "--format", "json"], cwd=PROJECT, capture_output=True, check=False
    )
    return json.loads(done.stdout)


def outside(name: str, needs_of: Callable[[str], list[str] | None]) -> list[str]:
    """What a package needs from outside the fleet. `needs_of` has no list for an outside name."""
    found, seen, pending = set(), {name}, list(needs_of(name) or [])
    while pending:
        need = pending.pop()
        own = re.split(r"[^\w.-]", need)[0]
        below = None if PUBLISHED.match(need) else needs_of(own)
        if below is None:
            found.add(need)
        elif own not in seen:
            seen.add(own)
            pending += below
            # Where the fleet's own release meets a pin to the earlier one, that is a conflict.
            found.update([need] if own == "rapids-logger" else [])
    return sorted(found)


def uv_command(scratch: Path) -> Callable[[Job], tuple[Command, str]]:
    wheels: dict[str, dict[str, list[str]]] = {cuda: {} for cuda in TOOLKITS}
    for cuda, by_name in wheels.items():
        json_of("render", "--only", "wheels", "--cuda", cuda, "--out", str(scratch / cuda))
        for fragment in (scratch / cuda).rglob("pyproject.fragment.toml"):
            project = tomllib.loads(fragment.read_text())["project"]
            by_name[project["name"]] = project.get("dependencies", [])

    def command(job: Job) -> tuple[Command, str]:
        by_name = wheels[job.cuda]
        name = job.name if job.name in by_name else f"{job.name}-cu{job.cuda}"
        options = ["--only-binary=:all:", "--no-python-downloads", f"--python={sys.executable}"]
        options += [
            f"--python-version={job.python}",
            f"--python-platform={job.arch}-manylinux_2_28",
        ]
        return [UV, "pip", "compile", "-", *options], "\n".join(outside(name, by_name.get))

    return command


def micromamba_command(scratch: Path, names: set[str]) -> Callable[[Job], tuple[Command, str]]:
    @cache
    def listed(name: str) -> list[str]:
        formats = json_of("explain", name)["explanation"]["formats"]
        conda = next(one for one in formats if one["format"] == "conda")
        return [one["requirement"] for one in conda["dependencies"] if one["section"] == "run"]

    def command(job: Job) -> tuple[Command, str]:
        def needs_of(name: str) -> list[str] | None:
            if name not in names:
                return None
            parts = [need.rstrip(")").partition(" (") for need in listed(name)]
            ruled_out = [f"CUDA {cuda}" for cuda in TOOLKITS if cuda != job.cuda]
            ruled_out += [arch for arch in SUBDIRS if arch != job.arch]
            return [need for need, _, when in parts if not any(no in when for no in ruled_out)]

        of_cell = {"python": f"python={job.python}", "cuda-version": f"cuda-version={job.cuda}"}
        needs = [of_cell.get(need, need) for need in outside(job.name, needs_of)]
        virtual = [f"CONDA_OVERRIDE_CUDA={TOOLKITS[job.cuda]}", "CONDA_OVERRIDE_GLIBC=2.28"]
        # The channel gives no lifetime for its files, so this keeps it from being fetched each time.
        options = ["--repodata-ttl=86400", f"--platform={SUBDIRS[job.arch]}", "-c", "conda-forge"]
        create = ["create", "--dry-run", "-y", "-r", str(scratch / "mamba"), "-n", "unused"]
        return ["env", *virtual, MICROMAMBA, *create, *options, *needs], ""

    for name in names:
        listed(name)
    return command


def compare(only: str, peer: str, target: int, scratch: Path) -> float:
    """Prints one row, and returns the peak memory of `solve`."""
    jobs = [
        Job(result["name"], **cell, installs=verdict == "installs")
        for result in json_of("solve", "--only", only)["results"]
        for verdict in ("installs", "blocked")
        for cell in result[verdict]
    ]
    names = {job.name for job in jobs}
    command = uv_command(scratch) if only == "wheel" else micromamba_command(scratch, names)

    def installs(job: Job) -> bool:
        arguments, text = command(job)
        done = subprocess.run(
            arguments, cwd=scratch, input=text.encode(), capture_output=True, check=False
        )
        return done.returncode == 0

    # `solve` has warmed uv's cache. micromamba has one of its own.
    for job in {job.arch: job for job in jobs if job.name == "cudf"}.values():
        installs(job)
    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(installs, jobs))
    theirs = time.perf_counter() - start
    differing = [
        job for job, verdict in zip(jobs, verdicts, strict=True) if verdict != job.installs
    ]
    for job in differing:
        print(f"{peer} disagrees: {job}", file=sys.stderr)

    solve: Command = [BINARY, "solve", "--only", only]
    ours = seconds(solve, runs=3, code=int(not all(job.installs for job in jobs)))
    outcome = f"{theirs / ours:.0f} times faster; {len(differing)} verdicts differ"
    of_peer = f"{peer}, {len(jobs):,} runs: {duration(theirs)}"
    row(f"`solve --only {only}`", duration(ours), of_peer, outcome, f"{target} times faster")
    return peak_mebibytes(solve)


def run(setting: Setting) -> None:
    provision.ensure("micromamba", ["micromamba=2.9"], provision.install_conda)
    os.environ["PATH"] += f"{os.pathsep}{UV.parent}"
    memory = max(
        compare("wheel", "uv", 5, setting.scratch),
        compare("conda", "micromamba", 10, setting.scratch),
    )
    row("peak memory of `solve`", f"{memory:.0f} MiB at most", "", "", "under 1 GiB")
