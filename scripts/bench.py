#!/usr/bin/env python3
"""Measure every figure in docs/benchmarks.md, each beside its peer, and print the table."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import audit, campaign, checkout, growth, matrix, render, solve
from benchmarks.measure import PROJECT, Setting, row

BENCHMARKS = {
    "render": render.run,
    "checkout": checkout.run,
    "growth": growth.run,
    "matrix": matrix.run,
    "campaign": campaign.run,
    "audit": audit.run,
    "solve": solve.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--checkouts",
        type=Path,
        help="a folder with checkouts of the 14 repos and shared-workflows",
    )
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    arguments = parser.parse_args()
    subprocess.run([sys.executable, PROJECT / "scripts" / "provision.py"], check=True)
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT, check=True)

    row("what", "rapids-recipegen", "peer", "outcome", "target")
    print("|---" * 5 + "|")
    checkouts = arguments.checkouts and arguments.checkouts.resolve()
    for name in arguments.only or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            BENCHMARKS[name](Setting(Path(scratch), checkouts))


if __name__ == "__main__":
    main()
