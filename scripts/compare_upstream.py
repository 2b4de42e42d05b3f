#!/usr/bin/env python3
"""Compare what repos.yaml renders with the hand-written files in a folder of RAPIDS checkouts.

Run it with the provisioned Python, after `cargo build --release`:

    .tools/venv/bin/python scripts/compare_upstream.py CHECKOUTS

rattler-build renders both sides' recipes, and rapids-dependency-file-generator gives upstream's
wheel dependencies. The exit code is 1 if a difference is of no known kind.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.measure import BINARY, PROJECT, TOOLS

BUILDS = [("12.9", "x86_64"), ("13.3", "x86_64"), ("13.3", "aarch64")]
UNEXPLAINED = "UNEXPLAINED"
# Upstream shares builds through `cache`, which later versions of rattler-build refuse.
UPSTREAM_BUILDER, OUR_BUILDER = "rattler-cache", "conda"

# The packages that differ in each way, with how.
Differences = defaultdict[str, set[str]]


def output_of(command: list[str | Path], cwd: Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command} failed in {cwd}:\n{done.stderr[-2000:]}")
    return done.stdout


def render(builder: str, recipe: Path, root: Path, variables: dict[str, str], arch: str) -> Any:
    """Each output of a recipe, by name."""
    text = recipe.read_text()
    env = dict.fromkeys(re.findall(r'env\.get\("(\w+)"\)', text), "0") | os.environ | variables
    platform = "linux-64" if arch == "x86_64" else "linux-aarch64"
    with tempfile.TemporaryDirectory() as scratch:
        # Compilers say nothing about `run`, and the older builder cannot ignore a versioned one.
        copy = Path(shutil.copytree(recipe.parent, Path(scratch, "recipe")), recipe.name)
        copy.write_text(re.sub(r"(?m)^ *- \$\{\{ (compiler|stdlib)\(.*\n", "", text))
        command: list[str | Path] = [TOOLS / builder / "bin" / "rattler-build", "build"]
        command += ["--render-only", "--experimental", "--recipe", copy]
        command += ["--target-platform", platform, "--output-dir", scratch]
        items = json.loads(output_of(command, root, env))
    return {item["recipe"]["package"]["name"]: item["recipe"] for item in items}


def specs(requirements: dict[str, Any], section: str) -> dict[str, str]:
    """The spec of each name in a section, spelled one way."""
    found = {}
    for entry in requirements.get(section) or []:
        if isinstance(entry, str):
            name, spec = re.split(r"(?=[ <>=!]|$)", entry, maxsplit=1)
            spec = re.sub(r"^==?(.*\*)$", r"\1", spec.strip())
            found[name] = re.sub(r"^=([^=]+)$", r"\1.*", spec)
        else:
            [(call, pin)] = entry.items()
            bounds = "exact" if pin.get("exact") else pin.get("upper_bound")
            floor = "" if pin.get("lower_bound") in (None, "x.x.x.x.x.x") else pin["lower_bound"]
            found[pin["name"]] = f"{call}({floor},{bounds})"
    return found


def is_exported(recipe: dict[str, Any], name: str) -> bool:
    """Whether an output builds against `name` and does not ignore its run export."""
    own = recipe.get("requirements", {})
    host = specs(own, "host") | specs((recipe.get("cache") or {}).get("requirements", {}), "host")
    ignores = own.get("ignore_run_exports", {})
    sources = {name, f"{name}-dev"} & host.keys() - set(ignores.get("from_package", []))
    return bool(sources) and name not in ignores.get("by_name", [])


def compare_conda(name: str, theirs: Any, ours: Any, differences: Differences) -> None:
    for section in ("run", "run_constraints"):
        upstream, generated = (specs(r.get("requirements", {}), section) for r in (theirs, ours))
        for dependency in upstream.keys() | generated.keys():
            old, new = upstream.get(dependency), generated.get(dependency)
            if old == new:
                continue
            if dependency == "cuda-cudart" and new is None:
                differences["stale cuda-cudart"].add(name)
            elif dependency == "cuda-version" and new is not None:
                differences["derived cuda-version pin"].add(name)
            elif old is None and section == "run" and is_exported(theirs, dependency):
                differences[
                    "a link that upstream has only in host, its run export not ignored"
                ].add(f"{name}: {dependency}")
            else:
                differences[UNEXPLAINED].add(f"{name} {section}: {dependency} {old!r} -> {new!r}")


def upstream_wheel(checkout: Path, folder: Path, cuda: str, arch: str) -> list[str]:
    pyproject = tomllib.loads((checkout / folder / "pyproject.toml").read_text())
    config = checkout / "dependencies.yaml"
    files = yaml.safe_load(config.read_text())["files"] if config.exists() else {}
    for key, file in files.items():
        if Path(file.get("pyproject_dir", "")) == folder and file["extras"]["table"] == "project":
            fixed = pyproject["tool"].get("rapids-build-backend", {}).get("matrix-entry")
            matrix = ";".join(filter(None, [fixed, f"cuda={cuda};arch={arch}"]))
            generator = TOOLS / "venv" / "bin" / "rapids-dependency-file-generator"
            flags = ["--file-key", key, "--output", "pyproject", "--matrix", matrix]
            pyproject = tomllib.loads(output_of([generator, *flags], checkout))
    return list(pyproject["project"].get("dependencies", []))


def parsed(dependencies: list[str], arch: str) -> dict[str, tuple[Any, Any]]:
    applying = [
        requirement
        for requirement in map(Requirement, dependencies)
        if not requirement.marker or requirement.marker.evaluate({"platform_machine": arch})
    ]
    return {canonicalize_name(r.name): (r.extras, r.specifier) for r in applying}


def compare_wheel(name: str, theirs: Any, ours: Any, is_behind: bool, into: Differences) -> None:
    for dependency in theirs.keys() | ours.keys():
        old, new = theirs.get(dependency), ours.get(dependency)
        if old == new:
            continue
        is_release = all(side and ">=0.0.0a0" in str(side[1]) for side in (old, new))
        if is_behind and is_release and old[0] == new[0]:
            into["wheel: release pins of a checkout from an earlier release"].add(name)
            continue
        into[UNEXPLAINED].add(f"{name} wheel: {dependency} {old} -> {new}")


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", type=Path, help="a folder with one checkout for each repo")
    parser.add_argument("--binary", type=Path, default=BINARY)
    arguments = parser.parse_args()
    manifest = yaml.safe_load((PROJECT / "repos.yaml").read_text())
    releases = {
        n: repo.get("release", manifest["release"]) for n, repo in manifest["repos"].items()
    }
    differences: Differences = defaultdict(set)
    packages, wheels = set(), set()

    for cuda, arch in BUILDS:
        with tempfile.TemporaryDirectory() as out:
            output_of([arguments.binary, "render", "--out", out, "--cuda", cuda[:2]], PROJECT)
            for repo, release in releases.items():
                print(f"{repo}, CUDA {cuda}, {arch}", file=sys.stderr)
                checkout, rendered = arguments.checkouts.resolve() / repo, Path(out, repo)
                variables = {
                    "RAPIDS_CUDA_VERSION": cuda,
                    "RAPIDS_PY_VERSION": "3.11",
                    "RAPIDS_PACKAGE_VERSION": f"{release}.0",
                    "UCXX_PACKAGE_VERSION": f"{release}.0",
                    "RAPIDS_PACKAGE_DEPENDENCY": f"{manifest['release']}.*",
                    "UCXX_PACKAGE_DEPENDENCY": f"{releases['ucxx']}.*",
                }
                for recipe in sorted(checkout.glob("conda/recipes/*/recipe.yaml")):
                    theirs = render(UPSTREAM_BUILDER, recipe, checkout, variables, arch)
                    generated = rendered / recipe.relative_to(checkout)
                    ours = render(OUR_BUILDER, generated, rendered, variables, arch)
                    differences[UNEXPLAINED] |= theirs.keys() ^ ours.keys()
                    for name in theirs.keys() & ours.keys():
                        packages.add(name)
                        compare_conda(name, theirs[name], ours[name], differences)

                is_behind = release_of((checkout / "VERSION").read_text()) < release_of(release)
                for fragment in rendered.glob("**/pyproject.fragment.toml"):
                    folder = fragment.parent.relative_to(rendered)
                    wheels.add(folder)
                    listed = tomllib.loads(fragment.read_text())["project"]["dependencies"]
                    sides = upstream_wheel(checkout, folder, cuda, arch), listed
                    old, new = (parsed(side, arch) for side in sides)
                    compare_wheel(folder.name, old, new, is_behind, differences)

    print(f"{len(packages)} conda packages and {len(wheels)} wheels, in {len(BUILDS)} builds")
    for kind, found in sorted(differences.items()):
        print(f"\n{kind}: {len(found)}", *sorted(found), sep="\n  ")
    return 1 if differences[UNEXPLAINED] else 0


if __name__ == "__main__":
    sys.exit(main())
