#!/usr/bin/env python3
"""Install the tools that the tests and benchmarks run, into .tools/.

Each set is installed once, and again only when its list below changes.
"""

import shutil
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
PYTHON = TOOLS / "venv" / "bin" / "python"

PYPI = [
    "auditwheel==6.8.2",
    "maturin==1.16.0",
    "mypy==2.5.0",
    "packaging==26.4",
    "patchelf==0.19.3.0",
    "pre-commit==4.7.0",
    "py-rattler==0.30.0",
    "pyyaml==6.0.5",
    "check-jsonschema==0.40.0",
    "rapids-dependency-file-generator==1.22.0",
    "ruff==0.17.8",
    "types-pyyaml==6.0.12.20261223",
    "uv==0.13.15",
    "validate-pyproject==0.27",
]

# One conda-forge environment each.
CONDA = {
    "conda": ["conda-build=26.3", "python=3.12", "rattler-build=0.63.0"],
    "rattler-cache": ["rattler-build=0.39.0"],
    "forge": ["actionlint=1.7", "gitea=1.25", "jq=1.8"],
    "cudart": ["cuda-cudart-dev", "cuda-cudart-static", "cuda-version=12.9"],
}

# Downloaded but not installed: all that the example's wheels need to build and run offline.
WHEELHOUSE = [
    "cmake==4.5.1",
    "cuda-pathfinder==1.10.2",
    "ninja==1.13.2",
    "nvidia-cuda-runtime-cu12==12.9.79",
    "scikit-build-core==1.2.1",
]


def install_pypi(prefix: Path, specs: list[str]) -> None:
    venv.create(prefix, with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *specs], check=True)


def download_pypi(folder: Path, specs: list[str]) -> None:
    subprocess.run([PYTHON, "-m", "pip", "download", "--quiet", "-d", folder, *specs], check=True)


def install_conda(prefix: Path, specs: list[str]) -> None:
    script = Path(__file__).with_name("conda_forge.py")
    subprocess.run([PYTHON, script, "install", *specs, prefix], check=True)


def ensure(name: str, specs: list[str], install: Callable[[Path, list[str]], None]) -> None:
    prefix = (TOOLS / name).resolve()
    # The prefix is part of the stamp, since environments do not survive a move.
    stamp, wanted = prefix / ".provisioned", "\n".join([str(prefix), *specs])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"installing {name}: {' '.join(specs)}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    install(prefix, specs)
    stamp.write_text(wanted)


def main(only: list[str] | None = None) -> None:
    """Installs everything, or `only` some conda environments."""
    ensure("venv", PYPI, install_pypi)
    if only is None:
        ensure("wheelhouse", WHEELHOUSE, download_pypi)
    for name in only or CONDA:
        ensure(name, CONDA[name], install_conda)


if __name__ == "__main__":
    main()
