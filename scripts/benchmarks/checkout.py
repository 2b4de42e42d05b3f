"""Times `render --check` in a cudf checkout, beside rapids-dependency-file-generator."""

import shutil
import subprocess

from .measure import BINARY, PROJECT, TOOLS, Command, Setting, duration, row, seconds

GENERATOR = TOOLS / "venv" / "bin" / "rapids-dependency-file-generator"
WHAT = "`render --checkout cudf --check`"
TARGET = "20 times faster"


def run(setting: Setting) -> None:
    if setting.checkouts is None:
        row(WHAT, "skipped: no checkouts were given", "", "", TARGET)
        return

    # Both tools write, so they get a copy.
    cudf = setting.scratch / "cudf"
    without_history = shutil.ignore_patterns(".git")
    shutil.copytree(setting.checkouts / "cudf", cudf, symlinks=True, ignore=without_history)
    render: Command = [BINARY, "-m", PROJECT / "repos.yaml", "render", "--checkout", cudf]
    subprocess.run(render, capture_output=True, check=True)

    ours = seconds([*render, "--check"], runs=21)
    peer = seconds([GENERATOR], cwd=cudf, runs=5)
    row(
        WHAT,
        duration(ours),
        f"`{GENERATOR.name}`: {duration(peer)}",
        f"{peer / ours:.0f} times faster",
        TARGET,
    )
