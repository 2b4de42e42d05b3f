"""Times `audit` on two published wheels, beside `auditwheel show` and `unzip -t`."""

import subprocess
import tempfile
from pathlib import Path

from .measure import BINARY, TOOLS, Setting, duration, peak_mebibytes, row, seconds

PROGRAMS = TOOLS / "venv" / "bin"


def wheel(requirement: str) -> Path:
    """A published wheel, downloaded on first use to where the tests keep theirs."""
    folder = TOOLS / "wheels" / requirement
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TOOLS) as staging:
            target = Path(staging) / "wheel"
            options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={target}"]
            subprocess.run([PROGRAMS / "pip", "download", *options, requirement], check=True)
            target.rename(folder)
    return next(folder.iterdir())


def run(setting: Setting) -> None:
    libucx = wheel("libucx-cu12==1.21.0")
    ours = seconds([BINARY, "audit", libucx])
    peer = seconds([PROGRAMS / "auditwheel", "show", libucx], cwd=setting.scratch, runs=5)
    row(
        "`audit`, libucx-cu12 1.21.0",
        duration(ours),
        f"`auditwheel show`: {duration(peer)}",
        f"{peer / ours:.0f} times faster",
        "10 times faster",
    )

    libcudf = wheel("libcudf-cu12==26.10.0")
    name = f"libcudf-cu12 26.10.0 ({libcudf.stat().st_size / 1e6:.0f} MB)"
    ours = seconds([BINARY, "audit", libcudf], runs=5)
    peer = seconds(["unzip", "-tq", libcudf], runs=3)
    row(
        f"`audit`, {name}",
        duration(ours),
        f"`unzip -t`: {duration(peer)}",
        f"{peer / ours:.0f} times faster",
        "no slower",
    )
    memory = f"{peak_mebibytes([BINARY, 'audit', libcudf]):.0f} MiB"
    row(f"`audit`, {name}, peak memory", memory, "", "", "under 200 MiB")
