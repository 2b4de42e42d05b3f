#!/usr/bin/env python3
"""Make typical changes to copies of the RAPIDS checkouts, and run each repo's own hooks on them.

Run it with the provisioned Python, after `cargo build --release`:

    .tools/venv/bin/python scripts/check_repo_hooks.py CHECKOUTS HOOKS ENVIRONMENT

HOOKS is a checkout of rapidsai/pre-commit-hooks. ENVIRONMENT is a virtual environment that has it
installed with its `alpha-spec` extra, and also rapids-dependency-file-generator, ruff and yamllint.
Each repo's `.pre-commit-config.yaml` says which hooks run, on which files and with what arguments.
The exit code is 1 if a hook fails or changes a file.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measure import BINARY, PROJECT, TOOLS

GENERATOR = "rapids-dependency-file-generator"
RAPIDS_HOOKS = ["verify-alpha-spec", "verify-copyright", "verify-hardcoded-version"]
RUFF_CHECK = {"entry": "ruff check --force-exclude --no-cache", "types": ["python"]}
OTHER_HOOKS: dict[str, dict[str, Any]] = {
    GENERATOR: {"entry": GENERATOR, "pass_filenames": False},
    "ruff": RUFF_CHECK,
    "ruff-check": RUFF_CHECK,
    "ruff-format": {"entry": "ruff format --force-exclude --no-cache", "types": ["python"]},
    "yamllint": {"entry": "yamllint", "types": ["yaml"]},
}
BASE_BRANCH = "before-the-change"


def packages(manifest: Any) -> Iterator[tuple[str, Any]]:
    for repo in manifest["repos"].values():
        yield from repo["packages"].items()


def bump_pins(manifest: Any) -> None:
    for pins in [manifest["pins"], *(repo.get("pins", {}) for repo in manifest["repos"].values())]:
        pins |= {"cython": ">=3.2.9", "numpy": ">=2.1,<3.0", "rapids-build-backend": ">=0.4.2,<0.6"}


def add_links(manifest: Any) -> None:
    """Each higher library gains a RAPIDS package, one with a spec of its own, and NVIDIA wheels."""
    for name, package in packages(manifest):
        is_library = package.get("kind", "library") == "library" and "wheel" in package
        if is_library and name not in ("rapids-logger", "librmm", "libkvikio", "libucx", "libucxx"):
            known = str(package)
            links = ["libkvikio >=26.6", "libucxx", "cufft", "nvcomp"]
            package["links"] = [
                *package.get("links", []),
                *(link for link in links if f"'{link.split()[0]}'" not in known),
            ]


def drop(manifest: Any) -> None:
    """Packages lose numpy, and the libraries above librmm lose that."""
    for _, package in packages(manifest):
        for key, name in [("run", "numpy"), ("links", "librmm")]:
            if name in package.get(key, []) and (key == "run" or len(package[key]) > 1):
                package[key] = [other for other in package[key] if other != name]
                package["drop"] = [name]


def go_dynamic(manifest: Any) -> None:
    manifest["defaults"]["cudart"] = "dynamic"


def generate(manifest: Any) -> None:
    manifest["defaults"]["conda"]["generate"] = True


# What each change does to the manifest, and the further arguments of `render`.
CHANGES: dict[str, tuple[Callable[[Any], None], list[str]]] = {
    "pin": (bump_pins, []),
    "link": (add_links, []),
    "drop": (drop, []),
    "dynamic": (go_dynamic, []),
    "adopt": (lambda _: None, ["--adopt"]),
    "generate": (generate, []),
}


def run(command: list[str | Path], cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command} failed in {cwd}:\n{done.stdout}{done.stderr}")
    return done.stdout


def local_config(checkout: Path, definitions: dict[str, dict[str, Any]]) -> Any:
    """A repo's pre-commit configuration, cut down to the known hooks, which run from `PATH`."""
    config = yaml.safe_load((checkout / ".pre-commit-config.yaml").read_text())
    hooks = [
        {"name": hook["id"]}
        | definitions[hook["id"]]
        | hook
        | {"language": "system", "additional_dependencies": []}
        for repo in config["repos"]
        for hook in repo["hooks"]
        if hook["id"] in definitions
    ]
    return config | {"repos": [{"repo": "local", "hooks": hooks}]}


def changed_files(checkout: Path) -> list[str]:
    run(["git", "add", "--all"], checkout)
    return run(["git", "diff", "--cached", "--name-only", "--diff-filter=d"], checkout).splitlines()


def failures_of(checkout: Path, config: Path, files: list[str], skipped: str = "") -> list[str]:
    """What the hooks print about these files, if any of them fails."""
    command: list[str | Path] = [TOOLS / "venv" / "bin" / "pre-commit", "run", "--config", config]
    env = os.environ | {"SKIP": skipped}
    done = subprocess.run(
        [*command, "--files", *files],
        cwd=checkout,
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    lines = (done.stdout + done.stderr).splitlines() if done.returncode else []
    return [line for line in lines if not line.endswith(("Passed", "Skipped"))]


def copy_checkout(source: Path, copy: Path, config: Path) -> None:
    """Makes a repository of one commit, in which the hooks have fixed what they already disliked."""
    shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    run(["git", "init", "--initial-branch", BASE_BRANCH], copy)
    run(["git", "add", "--all", "--force"], copy)
    if failures_of(copy, config, ["dependencies.yaml"], skipped="verify-copyright"):
        print(f"{source.name}: the hooks fail before any change, and their fixes are taken first")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(["git", *author, "commit", "--all", "--no-gpg-sign", "--message", "Start"], copy)


def check(checkout: Path, config: Path, after: list[str]) -> tuple[int, list[str]]:
    """The number of changed files, and the output of the hooks that fail on those."""
    written = changed_files(checkout)
    if not written:
        return 0, []
    for command in after:
        run(["sh", "-c", command], checkout)
    regenerated = [path for path in changed_files(checkout) if path not in written]
    output = failures_of(checkout, config, written)
    # `render` does not run the generator, so the headers of what that writes are not its work.
    if regenerated:
        output += failures_of(checkout, config, regenerated, skipped="verify-copyright")
    return len(written + regenerated), output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", type=Path, help="a folder with one checkout for each repo")
    parser.add_argument("hooks", type=Path, help="a checkout of rapidsai/pre-commit-hooks")
    parser.add_argument("environment", type=Path, help="a virtual environment with the hooks")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--change", action="append", choices=CHANGES, help="only this change")
    parser.add_argument("--repo", action="append", help="only this repo")
    arguments = parser.parse_args()
    published = yaml.safe_load((arguments.hooks / ".pre-commit-hooks.yaml").read_text())
    definitions = OTHER_HOOKS | {
        hook["id"]: hook for hook in published if hook["id"] in RAPIDS_HOOKS
    }
    os.environ["PATH"] = (
        f"{arguments.environment.resolve() / 'bin'}{os.pathsep}{os.environ['PATH']}"
    )
    os.environ["TARGET_BRANCH"] = BASE_BRANCH
    shipped = (PROJECT / "repos.yaml").read_text()
    repos = arguments.repo or list(yaml.safe_load(shipped)["repos"])

    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["PRE_COMMIT_HOME"] = str(scratch / "pre-commit")
        for repo in repos:
            checkout, config = scratch / repo, scratch / f"{repo}.yaml"
            config.write_text(yaml.safe_dump(local_config(arguments.checkouts / repo, definitions)))
            copy_checkout(arguments.checkouts / repo, checkout, config)
            for name in arguments.change or CHANGES:
                manifest, (edit, flags) = yaml.safe_load(shipped), CHANGES[name]
                edit(manifest)
                (scratch / "repos.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))
                run(["git", "reset", "--hard"], checkout)
                run(["git", "clean", "--force", "-d"], checkout)
                run([arguments.binary.resolve(), "render", "--checkout", repo, *flags], scratch)
                count, output = check(checkout, config, manifest["repos"][repo].get("after", []))
                print(
                    f"{repo}, {name}: {count} files, {'FAILED' if output else 'passed'}",
                    *output,
                    sep="\n",
                    flush=True,
                )
                failures += bool(output)
    print(f"{failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
