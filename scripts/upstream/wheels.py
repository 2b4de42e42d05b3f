"""Compares a wheel's dependencies with those that upstream's generator gives it."""

import tomllib
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.measure import TOOLS
from upstream.differences import Differences, Kind
from upstream.recipes import output_of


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
            into[Kind.EARLIER_RELEASE].add(name)
            continue
        into[Kind.UNEXPLAINED].add(f"{name} wheel: {dependency} {old} -> {new}")
