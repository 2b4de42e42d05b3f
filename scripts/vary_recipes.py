#!/usr/bin/env python3
"""Damages a few lines of real recipes, and checks that `import` still tells the truth.

    .tools/venv/bin/python scripts/vary_recipes.py WORKSPACE

Each variation is seeded, and is made in a copy of the workspace. `import` must end, and
`render --check` must then be clean. A variation that makes a file invalid must be refused with
that file and a line, and another is tried in its place.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RECIPE_FILES = ("recipe.yaml", "meta.yaml", "conda_build_config.yaml")
TIMEOUT_SECONDS = 60


def varied(line: str, others: list[str], dice: random.Random) -> str:
    """A line deleted, doubled, commented out, replaced, or with one number or word changed."""
    way = dice.choice(["delete"] * 3 + ["double", "comment", "replace", "number", "number", "word"])
    if way == "delete":
        return ""
    if way == "double":
        return line * 2
    if way == "comment":
        return "# " + line
    if way == "replace":
        indent = len(line) - len(line.lstrip())
        return dice.choice([own for own in others if len(own) - len(own.lstrip()) == indent])
    matches = list(re.finditer(r"\d+" if way == "number" else r"[A-Za-z_]+", line))
    if not matches:
        return ""
    match = dice.choice(matches)
    new = str(dice.randrange(30)) if way == "number" else match[0] + "x"
    return line[: match.start()] + new + line[match.end() :]


def vary(recipes: list[Path], seed: int) -> dict[Path, str]:
    """Changes a few lines, and returns what each changed file held before."""
    dice = random.Random(seed)
    originals: dict[Path, str] = {}
    for _ in range(dice.randint(2, 6)):
        path = dice.choice(recipes)
        lines = path.read_text().splitlines(keepends=True)
        originals.setdefault(path, "".join(lines))
        meant = [at for at, line in enumerate(lines) if line.strip() and line.strip()[0] != "#"]
        if meant:
            at = dice.choice(meant)
            lines[at] = varied(lines[at], lines, dice)
            path.write_text("".join(lines))
    return originals


@dataclass
class Trial:
    binary: Path
    workspace: Path
    repos: list[str]

    def run(self, *arguments: str) -> tuple[int, dict[str, Any]]:
        command = [str(self.binary), "--format", "json", *arguments]
        done = subprocess.run(
            command,
            cwd=self.workspace,
            capture_output=True,
            text=True,
            check=False,
            timeout=TIMEOUT_SECONDS,
        )
        return done.returncode, json.loads(done.stdout)

    def outcome(self, changed: list[Path]) -> str:
        """`clean`, `refused`, or else what is wrong."""
        code, report = self.run("import", *self.repos)
        if code:
            first = report["findings"][0]
            is_placed = self.workspace / first.get("file", "") in changed and "line" in first
            return "refused" if code == 2 and is_placed else f"import failed: {first}"
        (self.workspace / "repos.yaml").write_text(report["manifest"])
        code, report = self.run("render", "--workspace", ".", "--check")
        left = [found for found in report["findings"] if found["severity"] != "note"]
        return f"exit code {code}: {left[:2]}" if code or left else "clean"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path, help="a folder of checkouts")
    parser.add_argument("--binary", type=Path, default=Path("target/release/rapids-recipegen"))
    parser.add_argument("--count", type=int, default=200, help="how many valid variations to try")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch) / "workspace"
        shutil.copytree(
            options.workspace, workspace, symlinks=True, ignore=shutil.ignore_patterns(".git")
        )
        repos = sorted(path.name for path in workspace.iterdir() if path.is_dir())
        recipes = sorted(path for name in RECIPE_FILES for path in workspace.rglob(name))
        trial = Trial(options.binary.resolve(), workspace, repos)
        while tally["clean"] + tally["wrong"] < options.count:
            seed = options.seed + tally.total()
            originals = vary(recipes, seed)
            try:
                outcome = trial.outcome(list(originals))
            except subprocess.TimeoutExpired as expired:
                outcome = str(expired)
            if outcome not in ("clean", "refused"):
                print(f"seed {seed}: {outcome}", flush=True)
                outcome = "wrong"
            tally[outcome] += 1
            for path, text in originals.items():
                path.write_text(text)
    print(f"{tally['clean']} clean, {tally['wrong']} wrong, {tally['refused']} refused as invalid")
    return int(tally["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
