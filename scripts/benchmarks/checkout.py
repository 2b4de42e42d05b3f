"""Times the commands that read RAPIDS' checkouts, beside rapids-dependency-file-generator."""

import shutil
import subprocess
from pathlib import Path

from .measure import (
    BINARY,
    PROJECT,
    TOOLS,
    Command,
    Setting,
    duration,
    peak_mebibytes,
    row,
    seconds,
)

GENERATOR = TOOLS / "venv" / "bin" / "rapids-dependency-file-generator"
RECIPEGEN: Command = [BINARY, "-m", PROJECT / "repos.yaml"]


def copy_of(checkouts: Path, scratch: Path) -> Path:
    """Both tools write, so they get a copy. An empty `.git` keeps each `.gitignore` in force."""
    workspace = scratch / "workspace"
    shutil.copytree(checkouts, workspace, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    for repo in filter(Path.is_dir, workspace.iterdir()):
        (repo / ".git").mkdir()
    return workspace


def compare(what: str, command: Command, peer: float, peer_name: str, target: int) -> None:
    ours = seconds(command, runs=21)
    outcome = f"{peer / ours:.0f} times faster"
    row(what, duration(ours), f"{peer_name}: {duration(peer)}", outcome, f"{target} times faster")


def run(setting: Setting) -> None:
    if setting.checkouts is None:
        row("commands in checkouts", "needs --checkouts", "", "", "")
        return
    workspace = copy_of(setting.checkouts, setting.scratch)
    render: Command = [*RECIPEGEN, "render", "--workspace", workspace]
    subprocess.run(render, capture_output=True, check=True)
    sources = sorted(workspace.glob("*/dependencies.yaml"))
    peers = {path.parent.name: seconds([GENERATOR], cwd=path.parent, runs=3) for path in sources}

    check: Command = [*render, "--check"]
    lint: Command = [*RECIPEGEN, "lint", "--workspace", workspace]
    in_each = f"the generator in each of {len(peers)} repos"
    compare("`render --workspace --check`", check, sum(peers.values()), in_each, 100)
    compare("`lint --workspace`", lint, sum(peers.values()), in_each, 50)
    in_cudf: Command = [*RECIPEGEN, "render", "--checkout", workspace / "cudf", "--check"]
    compare("`render --checkout cudf --check`", in_cudf, peers["cudf"], "the generator there", 20)
    memory = max(peak_mebibytes(check), peak_mebibytes(lint))
    row("peak memory of these", f"{memory:.0f} MiB at most", "", "", "under 100 MiB")
