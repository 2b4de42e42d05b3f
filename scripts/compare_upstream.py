#!/usr/bin/env python3
"""Compare what repos.yaml renders with the hand-written files in a folder of RAPIDS checkouts.

Run it with the provisioned Python, after `cargo build --release`:

    .tools/venv/bin/python scripts/compare_upstream.py CHECKOUTS

It switches a copy of each checkout's recipes to `generate: true`, and has the builders render both
sides. rapids-dependency-file-generator gives upstream's wheel dependencies. The exit code is 1 if
a difference is of no known kind.
"""

import argparse
import shutil
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measure import BINARY, PROJECT
from upstream.differences import Differences, Kind
from upstream.outputs import compare_recipe
from upstream.recipes import output_of, render, required_variables
from upstream.wheels import compare_wheel, parsed, upstream_wheel

BUILDS = [("12.9", "x86_64"), ("13.3", "x86_64"), ("13.3", "aarch64")]


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def generate_recipes(binary: Path, manifest: Any, checkouts: Path, copies: Path) -> None:
    """Copies the recipes and version files of each checkout, and replaces the recipes there."""
    for repo in manifest["repos"]:
        (copies / repo).mkdir(parents=True)
        if (checkouts / repo / "conda/recipes").exists():
            shutil.copytree(checkouts / repo / "conda/recipes", copies / repo / "conda/recipes")
        for version in (checkouts / repo).glob("*VERSION"):
            shutil.copy(version, copies / repo)
    manifest["defaults"]["conda"]["generate"] = True
    (copies / "repos.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))
    output_of([binary, "render", "--workspace", ".", "--only", "recipes"], copies)


def build_variables(checkout: Path, release: str, cuda: str) -> dict[str, str]:
    """What upstream's CI sets for a build."""
    variables = {
        "RAPIDS_CUDA_VERSION": cuda,
        "RAPIDS_PY_VERSION": "3.11",
        "CONDA_PY": "311",
        "GIT_DESCRIBE_NUMBER": "7",
        "RAPIDS_PACKAGE_VERSION": f"{release}.0",
        "UCXX_PACKAGE_VERSION": f"{release}.0",
    }
    for file in checkout.glob("*_VERSION"):
        series = ".".join(file.read_text().split(".")[:2])
        variables[file.name.replace("VERSION", "PACKAGE_DEPENDENCY")] = f"{series}.*"
    return variables


def compare_recipes(
    checkout: Path, generated: Path, release: str, into: Differences
) -> dict[str, bool]:
    """Whether each of a checkout's recipes could be replaced."""
    replaceable = {}
    for recipe in sorted(checkout.glob("conda/recipes/*/*.yaml")):
        if recipe.name not in ("recipe.yaml", "meta.yaml"):
            continue
        print(recipe, file=sys.stderr)
        sides = recipe, generated / recipe.relative_to(checkout)
        found = []
        for cuda, arch in BUILDS:
            variables = required_variables(recipe) | build_variables(checkout, release, cuda)
            theirs, ours = (render(side, checkout, variables, arch) for side in sides)
            found += list(compare_recipe(theirs, ours, recipe.read_text()))
        for kind, what in found:
            into[kind].add(what)
        replaceable[recipe.parent.name] = not any(kind.is_loss for kind, _ in found)
    return replaceable


def compare_wheels(
    binary: Path, checkouts: Path, releases: dict[str, str], into: Differences
) -> int:
    """Returns the number of wheels."""
    wheels = set()
    for cuda, arch in BUILDS:
        with tempfile.TemporaryDirectory() as out:
            output_of(
                [binary, "render", "--out", out, "--cuda", cuda[:2], "--only", "wheels"], PROJECT
            )
            for repo, release in releases.items():
                checkout, rendered = checkouts / repo, Path(out, repo)
                is_behind = release_of((checkout / "VERSION").read_text()) < release_of(release)
                for fragment in rendered.glob("**/pyproject.fragment.toml"):
                    folder = fragment.parent.relative_to(rendered)
                    wheels.add(folder)
                    listed = tomllib.loads(fragment.read_text())["project"]["dependencies"]
                    sides = upstream_wheel(checkout, folder, cuda, arch), listed
                    old, new = (parsed(side, arch) for side in sides)
                    compare_wheel(folder.name, old, new, is_behind, into)
    return len(wheels)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", type=Path, help="a folder with one checkout for each repo")
    parser.add_argument("--binary", type=Path, default=BINARY)
    arguments = parser.parse_args()
    binary, checkouts = arguments.binary.resolve(), arguments.checkouts.resolve()
    manifest = yaml.safe_load((PROJECT / "repos.yaml").read_text())
    releases = {
        n: repo.get("release", manifest["release"]) for n, repo in manifest["repos"].items()
    }
    differences: Differences = defaultdict(set)
    replaceable: dict[str, bool] = {}
    with tempfile.TemporaryDirectory() as copies:
        generate_recipes(binary, manifest, checkouts, Path(copies))
        for repo, release in releases.items():
            replaceable |= compare_recipes(
                checkouts / repo, Path(copies, repo), release, differences
            )
    wheels = compare_wheels(binary, checkouts, releases, differences)

    print(f"{len(replaceable)} recipes and {wheels} wheels, in {len(BUILDS)} builds")
    for kind in Kind:
        print(f"\n{kind.value}: {len(differences[kind])}", *sorted(differences[kind]), sep="\n  ")
    others = ", ".join(name for name, is_replaceable in replaceable.items() if not is_replaceable)
    print(f"\nA generated recipe could replace {sum(replaceable.values())}, scripts aside.")
    print(f"It could not replace: {others or 'none'}")
    return 1 if differences[Kind.UNEXPLAINED] else 0


if __name__ == "__main__":
    sys.exit(main())
