"""The pairs that the test matrices cover, beside upstream's hand-picked rows."""

import itertools
import json
import re
import subprocess
from pathlib import Path

from .measure import BINARY, PROJECT, Setting, duration, row, seconds

Rows = list[dict[str, str]]
TYPES = ("pull-request", "nightly")
TARGETS = {8: 134, 12: 159, 13: 165}


def pairs(rows: Rows) -> int:
    return len({pair for r in rows for pair in itertools.combinations(sorted(r.items()), 2)})


def ours(name: str, run_type: str) -> Rows:
    printed = subprocess.check_output([BINARY, "matrix", name, "--type", run_type], cwd=PROJECT)
    return list(json.loads(printed)["include"])


def upstream(checkout: Path) -> dict[tuple[str, str], Rows]:
    """Reads the table in the workflow. A list without rows of its own repeats the one before."""
    table: dict[tuple[str, str], Rows] = {}
    name = ""
    current: Rows = []
    for line in (checkout / ".github/workflows/compute-matrix.yaml").read_text().splitlines():
        key = line.strip().partition(":")[0]
        if key in TYPES:
            current = table[name, key] = current if "*" in line else []
        elif line.strip().startswith("- {"):
            current.append(dict(re.findall(r"(\w+): '([^']*)'", line)))
        elif re.fullmatch(r"\s+[\w-]+:", line):
            name = key
    return table


def run(setting: Setting) -> None:
    theirs = upstream(setting.checkouts / "shared-workflows") if setting.checkouts else {}
    for name, run_type in itertools.product(
        ("conda-cpp-tests", "conda-python-tests", "wheels-test"), TYPES
    ):
        rows = ours(name, run_type)
        peer = theirs.get((name, run_type))
        hand_picked = f"hand-picked: {pairs(peer)}" if peer else "needs --checkouts"
        gain = f"{pairs(rows) - pairs(peer):+} pairs" if peer else ""
        what = f"pairs in {name}, {len(rows)} jobs"
        row(what, str(pairs(rows)), hand_picked, gain, str(TARGETS.get(len(rows), "")))

    if theirs:
        builds = [key for key in theirs if key[0].endswith("-build")]
        equal = [
            key for key in builds if sorted(map(str, ours(*key))) == sorted(map(str, theirs[key]))
        ]
        row("build lists equal to upstream's", str(len(equal)), str(len(builds)), "", "all")

    axes = ", ".join(f"A{axis}: {list(range(10))}" for axis in range(10))
    manifest = setting.scratch / "repos.yaml"
    manifest.write_text(f"schema: 1\nmatrix: {{axes: {{{axes}}}, matrices: {{m: {{jobs: 40}}}}}}\n")
    taken = seconds([BINARY, "-m", manifest, "matrix", "m"], runs=5)
    row("choosing 40 rows from ten axes of ten values", duration(taken), "", "", "1 s")
