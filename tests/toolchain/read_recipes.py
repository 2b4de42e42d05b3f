"""Print what a builder makes of recipes, in one form for both dialects.

usage: read_recipes.py (conda-build | PATH_OF_RATTLER_BUILD) ARCH RECIPE_FILE...
Runs in conda-build's own Python.
"""

import contextlib
import json
import os
import re
import subprocess
import sys

from conda.models.match_spec import MatchSpec
from conda_build import api


def spec(entry):
    """One spelling for each meaning. Without a solve, conda-build gives a pin only its name."""
    if isinstance(entry, dict):
        return next(iter(entry.values()))["name"]
    return re.sub(r"(?<=\.)0+(?=\d)", "", MatchSpec(entry).conda_build_form())


def specs(requirements, key):
    return [spec(entry) for entry in requirements.get(key) or []]


def rattler_build(program, arch, file):
    platform = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[arch]
    command = [program, "build", "--render-only", "--experimental", "--target-platform", platform]
    done = subprocess.run([*command, "-r", file], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{file}: {done.stderr}")
    for item in json.loads(done.stdout):
        recipe = item["recipe"]
        requirements, script = recipe.get("requirements", {}), recipe["build"]["script"]
        script = script if isinstance(script, dict) else {"file": script}
        commands = [test["script"] for test in recipe.get("tests", []) if "script" in test]
        yield {
            "name": recipe["package"]["name"],
            "version": recipe["package"]["version"],
            "string": recipe["build"]["string"],
            "host": specs(requirements, "host"),
            "run": specs(requirements, "run"),
            "constraints": specs(requirements, "run_constraints"),
            "ignored": requirements.get("ignore_run_exports", {}).get("by_name", []),
            "script": script["file"],
            "env": script.get("env", {}),
            "commands": commands[0] if commands else [],
            "about": recipe.get("about", {}),
            "variant": item["build_configuration"]["variant"],
            "whole": recipe,
        }


def conda_build(arch, file):
    arch = {"x86_64": "64"}.get(arch, arch)
    options = {"finalize": False, "bypass_env_check": True, "verbose": False}
    for output, _, _ in api.render(os.path.dirname(file), platform="linux", arch=arch, **options):
        requirements, build = output.meta.get("requirements", {}), output.meta["build"]
        assigned = (entry.split("=", 1) for entry in build.get("script_env", []) if "=" in entry)
        about = output.meta.get("about", {})
        yield {
            "name": output.name(),
            "version": output.version(),
            "string": output.build_id(),
            "host": specs(requirements, "host"),
            "run": specs(requirements, "run"),
            "constraints": specs(requirements, "run_constrained"),
            "ignored": build.get("ignore_run_exports", []),
            "script": build.get("script"),
            "env": dict(assigned),
            "commands": output.meta.get("test", {}).get("commands", []),
            "about": {"homepage" if key == "home" else key: about[key] for key in about},
            "variant": output.config.variant,
            "whole": output.meta,
        }


def main(builder, arch, *files):
    packages = {}
    with contextlib.redirect_stdout(sys.stderr):
        for file in files:
            is_conda = builder == "conda-build"
            outputs = conda_build(arch, file) if is_conda else rattler_build(builder, arch, file)
            packages.update((output["name"], output) for output in outputs)
    print(json.dumps(packages, default=list))


main(*sys.argv[1:])
