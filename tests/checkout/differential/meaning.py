"""Print what the real consumer makes of each checkout, as one line of JSON for each.

usage: meaning.py (generator | conda-build | PATH_OF_RATTLER_BUILD) CHECKOUT...

A line has `lists`, or the consumer's `error`. Each list has its owner, role and cell, and for each
entry the name and the versions that its spec admits.
"""

import contextlib
import functools
import io
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
import warnings
from pathlib import Path
from unittest import mock

import yaml

VERSIONS = ["0.5", "1.0", "1.5", "2.0", "2.5", "2.5.1", "3.0", "26.10"]
PYTHONS = ["3.11", "3.12", "3.13"]
ARCHES = ["x86_64", "aarch64"]


def entry(name, admits, **more):
    admitted = [*filter(admits, PYTHONS if name == "python" else VERSIONS)]
    return {"name": name, "admits": "any" if admitted == VERSIONS else " ".join(admitted), **more}


@functools.cache
def conda_entry(text):
    from conda.models.match_spec import MatchSpec

    spec = MatchSpec(text)
    admits = spec.version.match if spec.version else lambda _: True
    return entry(spec.name, admits, build=spec.get_raw_value("build") or "")


def recipe_lists(owner, arch, variant, lists):
    """Both builders give a bare entry of `host` the value of the variant of its name."""
    for role, texts in lists.items():
        texts = [text for text in texts or [] if text]
        if role == "host":
            texts = [f"{text} {variant.get(text, '')}".strip() for text in texts]
        cell = {"cuda": str(variant["cuda_compiler_version"]), "arch": arch}
        yield {"owner": owner, "role": role, "cell": cell, "entries": [*map(conda_entry, texts)]}


def rattler_lists(item, arch):
    recipe = item["recipe"]
    needs = recipe["requirements"]
    ignores = needs.get("ignore_run_exports", {})
    tests = [test.get("requirements", {}).get("run") for test in recipe.get("tests", [])]
    shared = [build["requirements"]["host"] for build in recipe.get("staging_caches", [])]
    lists = {
        "host": needs.get("host"),
        "shared": shared[0] if shared else [],
        "run": needs.get("run"),
        "constraint": needs.get("run_constraints"),
        "test": tests[0] if tests else [],
        "ignored": ignores.get("by_name", []) + ignores.get("from_package", []),
    }
    script = recipe["build"].get("script", {})
    script = script if isinstance(script, dict) else {"content": script}
    # The script's variables and its one command are compared as if they were requirements.
    commands = script.get("content") or []
    commands = [commands] if isinstance(commands, str) else commands
    lists["script"] = [*script.get("env", {}), *commands]
    variant = item["build_configuration"]["variant"]
    return recipe_lists(recipe["package"]["name"], arch, variant, lists)


def rattler_build(program, checkouts):
    """Starting it takes most of the time, so it reads many copies, told apart by their version."""
    meanings = [{"lists": []} for _ in checkouts]
    with tempfile.TemporaryDirectory() as scratch:
        command = [program, "build", "--render-only", "--experimental"]
        for index, checkout in enumerate(checkouts):
            copy = shutil.copytree(checkout / "recipe", Path(scratch, str(index))) / "recipe.yaml"
            copy.write_text(copy.read_text().replace("  version: 1\n", f"  version: {index}\n"))
            command += ["-r", copy]
        for arch, platform in zip(ARCHES, ["linux-64", "linux-aarch64"], strict=True):
            arguments = [*command, "--target-platform", platform]
            done = subprocess.run(arguments, capture_output=True, text=True, check=False)
            if done.returncode and len(checkouts) == 1:
                return [{"error": done.stderr}]
            if done.returncode:
                return [rattler_build(program, [checkout])[0] for checkout in checkouts]
            for item in json.loads(done.stdout):
                index = int(item["recipe"]["package"]["version"])
                meanings[index]["lists"] += rattler_lists(item, arch)
    return meanings


def conda_build(checkout):
    from conda_build import api

    options = {"finalize": False, "bypass_env_check": True, "verbose": False, "platform": "linux"}
    for arch, bits in zip(ARCHES, ["64", "aarch64"], strict=True):
        for output, _, _ in api.render(str(checkout / "recipe"), arch=bits, **options):
            needs, build = output.meta.get("requirements", {}), output.meta["build"]
            ignores = [build.get(f"ignore_run_exports{end}") or [] for end in ["", "_from"]]
            lists = {
                "host": needs.get("host"),
                "run": needs.get("run"),
                "constraint": needs.get("run_constrained"),
                "test": output.meta.get("test", {}).get("requires"),
                "ignored": ignores[0] + ignores[1],
                "script": [text.split("=")[0] for text in build.get("script_env") or []],
            }
            yield from recipe_lists(output.name(), arch, output.config.variant, lists)


def pip_entries(texts, cell):
    from packaging.requirements import Requirement

    for needed in map(Requirement, texts):
        machine = {"platform_machine": cell.get("arch", ARCHES[0])}
        # On the oldest Python, a dependency for newer ones only is missing.
        if not needed.marker or needed.marker.evaluate({**machine, "python_version": "3.11"}):
            name = needed.name.lower().removesuffix(f"-cu{cell.get('cuda', '')[:2]}")
            yield entry(name, needed.specifier.contains, extras=sorted(needed.extras))


def unused_anchors(path):
    events = [event for event in yaml.parse(path.read_text()) if getattr(event, "anchor", None)]
    used = {event.anchor for event in events if isinstance(event, yaml.AliasEvent)}
    return {event.anchor for event in events} - used


def generator(checkout):
    import rapids_dependency_file_generator as api

    with warnings.catch_warnings(action="error"):
        config = api.load_config_from_file(checkout / "dependencies.yaml")

    def generate(key, cell):
        writer = f"{api.make_dependency_files.__module__}.make_dependency_file"
        matrix = {name: [value] for name, value in cell.items()}
        options = {"output": None, "prepend_channels": [], "to_stdout": True}
        with mock.patch(writer) as written:
            api.make_dependency_files(
                parsed_config=config, file_keys=[key], matrix=matrix, **options
            )
        return [*pip_entries(written.call_args.kwargs["dependencies"], cell)]

    for key, file in config.files.items():
        if not file.output:
            continue
        matrices = {"generated": file.matrix}
        if file.extras and file.extras.table == "project":
            # This is what rapids-build-backend asks for when it builds the wheel.
            project = tomllib.loads((checkout / file.pyproject_dir / "pyproject.toml").read_text())
            has_entry = "matrix-entry" in project["tool"]["rapids-build-backend"]
            own = {"cuda_suffixed": ["true"]} if has_entry else file.matrix
            matrices["run"] = {**own, "cuda": ["12.9", "13.3"], "arch": ARCHES}
        for role, matrix in matrices.items():
            for values in itertools.product(*matrix.values()):
                cell = dict(zip(matrix, values, strict=True))
                yield {"owner": key, "role": role, "cell": cell, "entries": generate(key, cell)}


def read(consumer, checkout):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            if consumer == "conda-build":
                return {"lists": [*conda_build(checkout)]}
            anchors = sorted(unused_anchors(checkout / "dependencies.yaml"))
            return {"lists": [*generator(checkout)], "unused_anchors": anchors}
    except (Exception, SystemExit) as error:  # noqa: BLE001 (any failure is the answer)
        return {"error": f"{type(error).__name__}: {error}"}


def main(consumer, *folders):
    checkouts = [*map(Path, folders)]
    if consumer in ["generator", "conda-build"]:
        meanings = [read(consumer, checkout) for checkout in checkouts]
    else:
        meanings = rattler_build(consumer, checkouts)
    for meaning in meanings:
        print(json.dumps(meaning))


main(*sys.argv[1:])
