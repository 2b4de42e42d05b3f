"""Has the builders render a recipe, and gives its outputs in one form for both dialects."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks.measure import TOOLS

# The spec of each name in a list of requirements.
Specs = dict[str, str]
SECTIONS = ["build", "host", "run", "run_constraints", "run_exports"]
# A call of `compiler` or `stdlib`, with any version after it.
TOOL_CALL = re.compile(r"""\$?\{\{ \(?(compiler|stdlib)\(["'](\w+)["']\).*""")


@dataclass
class Output:
    lists: dict[str, Specs]
    # `build` and `host` of the build that it shares with the recipe's other outputs.
    shared: dict[str, Specs]
    ignored_names: set[str]
    ignored_packages: set[str]
    # The build string, options, script variables and secrets, by their dotted keys.
    settings: dict[str, Any]


def output_of(command: list[str | Path], cwd: Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command} failed in {cwd}:\n{done.stderr[-2000:]}")
    return done.stdout


def specs(requirements: dict[str, Any], section: str) -> Specs:
    """The spec of each name in a section, spelled one way."""
    found = {}
    entries = requirements.get(section) or []
    # Run exports come grouped by strength.
    for entry in chain(*entries.values()) if isinstance(entries, dict) else entries:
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


def flattened(value: Any, keys: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {keys: sorted(value) if isinstance(value, list) else value}
    below = (flattened(inner, f"{keys}.{key}".lstrip(".")) for key, inner in value.items())
    return {key: inner for table in below for key, inner in table.items()}


def script_settings(build: dict[str, Any], prefix: str) -> dict[str, Any]:
    script = build.get("script")
    script = script if isinstance(script, dict) else {}
    secrets = dict.fromkeys(script.get("secrets", []), True)
    return flattened({"env": script.get("env", {}), "secrets": secrets}, prefix)


def rattler_output(recipe: dict[str, Any]) -> Output:
    own, cache = recipe.get("requirements", {}), recipe.get("cache") or {}
    ignores = own.get("ignore_run_exports", {})
    options = {key: value for key, value in recipe["build"].items() if key != "script"}
    return Output(
        lists={section: specs(own, section) for section in SECTIONS},
        shared={section: specs(cache.get("requirements", {}), section) for section in SECTIONS[:2]},
        ignored_names=set(ignores.get("by_name", [])),
        ignored_packages=set(ignores.get("from_package", [])),
        settings=flattened(options)
        | script_settings(recipe["build"], "script")
        | script_settings(cache.get("build", {}), "shared"),
    )


def conda_output(meta: dict[str, Any]) -> Output:
    build = meta["build"]
    own = meta.get("requirements", {})
    own |= {
        "run_constraints": own.get("run_constrained"),
        "run_exports": build.pop("run_exports", []),
    }
    entries = (entry.partition("=") for entry in build.pop("script_env", []))
    env = {name: value or "passed on" for name, _, value in entries}
    build.pop("script", None)
    return Output(
        lists={section: specs(own, section) for section in SECTIONS},
        shared={"build": {}, "host": {}},
        ignored_names=set(build.pop("ignore_run_exports", [])),
        ignored_packages=set(build.pop("ignore_run_exports_from", [])),
        settings=flattened(build) | flattened(env, "script.env"),
    )


def required_variables(recipe: Path) -> dict[str, str]:
    """A value of its own for each variable that a recipe takes from its caller with no default."""
    uses = r"""env\.get\(["'](\w+)["']\)|environ\[["'](\w+)["']\]|(?m:^ *- ([A-Z][A-Z_0-9]+)$)"""
    names = ("".join(groups) for groups in re.findall(uses, recipe.read_text()))
    return {name: name.lower() for name in names}


def render(recipe: Path, root: Path, variables: dict[str, str], arch: str) -> dict[str, Output]:
    """Each output of a recipe, by name. `root` is the checkout whose files the recipe reads."""
    env = dict(os.environ) | variables
    platform = "linux-64" if arch == "x86_64" else "linux-aarch64"
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(
            shutil.copytree(recipe.parent, Path(scratch, "repo/conda/recipes/copy")), recipe.name
        )
        # Plain names stand in for the compilers: this builder cannot ignore one that has a version.
        copy.write_text(TOOL_CALL.sub(r"\1-\2", recipe.read_text()))
        command: list[str | Path]
        if recipe.name == "meta.yaml":
            script = Path(__file__).with_name("print_meta.py")
            command = [TOOLS / "conda" / "bin" / "python", script, copy.parent, platform]
            metas = json.loads(output_of(command, root, env | {"CONDA_BLD_PATH": f"{scratch}/bld"}))
            return {meta["package"]["name"]: conda_output(meta) for meta in metas}
        # Upstream shares builds through `cache`, which later versions of rattler-build refuse.
        command = [TOOLS / "rattler-cache" / "bin" / "rattler-build", "build", "--render-only"]
        command += ["--experimental", "--recipe", copy]
        command += ["--target-platform", platform, "--output-dir", scratch]
        recipes = [item["recipe"] for item in json.loads(output_of(command, root, env))]
    return {recipe["package"]["name"]: rattler_output(recipe) for recipe in recipes}
