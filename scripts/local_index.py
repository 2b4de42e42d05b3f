#!/usr/bin/env python3
"""Make a wheel index and a conda channel of empty packages, to try `solve` without a network.

FOLDER/simple is the index, and FOLDER/conda-forge the channel. LIST has a release on each line:

    NAME VERSION [OPTION]... [: REQUIREMENT; ...]

    python=3.11,3.12   built for these Pythons, and not for any
    arch=x86_64        built for this architecture, and not for any
    date=2026-05-20    published on this day, and not in 2020; `none` gives no date
    only=wheel         in this format only: `wheel`, `conda`, or `source` for an sdist
    yanked             withdrawn: yanked from the index, and not in the channel

A requirement is written as in conda, such as `numpy >=2,<3`.
"""

import argparse
import io
import json
import tarfile
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "any": "noarch"}


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    options: dict[str, str]
    requirements: list[str]

    @classmethod
    def parse(cls, line: str) -> "Release":
        head, _, tail = line.partition(":")
        name, version, *words = head.split()
        options = {key: value for key, _, value in (word.partition("=") for word in words)}
        return cls(name, version, options, [part.strip() for part in tail.split(";") if tail])

    @property
    def time(self) -> str | None:
        day = self.options.get("date", "2020-01-01")
        return None if day == "none" else f"{day}T12:00:00Z"

    def builds(self) -> list[tuple[str, str]]:
        """Each Python and architecture that it is built for."""
        pythons = self.options.get("python", "any").split(",")
        arches = self.options.get("arch", "any" if pythons == ["any"] else "x86_64,aarch64")
        return [(python, arch) for python in pythons for arch in arches.split(",")]


def write_wheel(release: Release, python: str, arch: str, folder: Path) -> str:
    abi = "py3-none" if python == "any" else "-".join([f"cp{python.replace('.', '')}"] * 2)
    tag = f"{abi}-{arch if arch == 'any' else f'manylinux_2_28_{arch}'}"
    stem = f"{release.name.replace('-', '_')}-{release.version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {release.name}", f"Version: {release.version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in release.requirements]
    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(metadata) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{stem}-{tag}.whl"


def write_source(release: Release, folder: Path) -> str:
    """An sdist that leaves the file `was-run` beside itself if anything builds it."""
    stem = f"{release.name}-{release.version}"
    code = f"open({str(folder.resolve() / 'was-run')!r}, 'w')\n".encode()
    member = tarfile.TarInfo(f"{stem}/setup.py")
    member.size = len(code)
    with tarfile.open(folder / f"{stem}.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO(code))
    return f"{stem}.tar.gz"


def write_index(releases: list[Release], root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    pages: dict[Path, list[str]] = defaultdict(list)
    for release in releases:
        folder = root / release.name
        folder.mkdir(exist_ok=True)
        if release.options.get("only") == "source":
            files = [write_source(release, folder)]
        else:
            files = [write_wheel(release, *build, folder) for build in release.builds()]
        marks = f' data-upload-time="{release.time}"' if release.time else ""
        marks += ' data-yanked=""' if "yanked" in release.options else ""
        pages[folder] += [f'<a href="{file}"{marks}>{file}</a>' for file in files]
    for folder, links in pages.items():
        (folder / "index.html").write_text("\n".join(["<!DOCTYPE html>", *links, ""]))


def write_channel(releases: list[Release], root: Path) -> None:
    records: dict[str, dict[str, object]] = {subdir: {} for subdir in SUBDIRS.values()}
    for release in releases:
        for python, arch in release.builds():
            build = "0" if python == "any" else f"py{python.replace('.', '')}_0"
            record = {
                "name": release.name,
                "version": release.version,
                "build": build,
                "build_number": 0,
                "subdir": SUBDIRS[arch],
                "depends": release.requirements + [f"python {python}.*"] * (python != "any"),
            }
            if release.time:
                record["timestamp"] = int(datetime.fromisoformat(release.time).timestamp() * 1000)
            records[SUBDIRS[arch]][f"{release.name}-{release.version}-{build}.conda"] = record
    for subdir, packages in records.items():
        (root / subdir).mkdir(parents=True, exist_ok=True)
        repodata = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": packages}
        (root / subdir / "repodata.json").write_text(json.dumps(repodata))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("list", type=Path, metavar="LIST")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    lines = [line.strip() for line in arguments.list.read_text().splitlines()]
    releases = [Release.parse(line) for line in lines if line and not line.startswith("#")]
    in_index = [release for release in releases if release.options.get("only") != "conda"]
    in_channel = [
        release
        for release in releases
        if release.options.get("only", "conda") == "conda" and "yanked" not in release.options
    ]
    write_index(in_index, arguments.folder / "simple")
    write_channel(in_channel, arguments.folder / "conda-forge")


if __name__ == "__main__":
    main()
