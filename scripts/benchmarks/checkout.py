"""Times the commands that read RAPIDS' checkouts, beside rapids-dependency-file-generator."""

import json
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
BUMPS = [
    ["release", "26.12"],
    ["pin", "cmake", "--floor", "4.1"],
    ["pin", "setuptools", "--floor", "80"],
]


def copy_of(checkouts: Path, scratch: Path) -> Path:
    """Both tools write, so they get a copy. An empty `.git` keeps each `.gitignore` in force."""
    workspace = scratch / "workspace"
    shutil.copytree(checkouts, workspace, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    for repo in filter(Path.is_dir, workspace.iterdir()):
        (repo / ".git").mkdir()
    return workspace


def changing_every_repo(workspace: Path, scratch: Path) -> Command:
    """A render of the next release and a new pin, which also searches every file for the old ones."""
    manifest = shutil.copy(PROJECT / "repos.yaml", scratch / "changed.yaml")
    for bump in BUMPS:
        subprocess.run([BINARY, "-m", manifest, "bump", *bump], capture_output=True, check=True)
    render: Command = [BINARY, "-m", manifest, "render", "--workspace", workspace]
    done = subprocess.run(
        [*render, "--check", "--format", "json"], capture_output=True, check=False
    )
    changed = {change["repo"] for change in json.loads(done.stdout)["changes"]}
    unchanged = {path.parent.name for path in workspace.glob("*/VERSION")} - changed
    if unchanged:
        raise SystemExit(f"the bumps change nothing in {unchanged}")
    return render


def compare(
    what: str, command: Command, peer: float, peer_name: str, target: int, reset: Command = ()
) -> None:
    ours = seconds(command, runs=21, reset=reset)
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
    without_imports: Command = [*lint, "--no-imports"]
    compare("`lint --workspace --no-imports`", without_imports, sum(peers.values()), in_each, 50)
    compare("`lint --workspace`", lint, sum(peers.values()), in_each, 10)
    in_cudf: Command = [*RECIPEGEN, "render", "--checkout", workspace / "cudf", "--check"]
    compare("`render --checkout cudf --check`", in_cudf, peers["cudf"], "the generator there", 20)
    lint_cudf: Command = [*RECIPEGEN, "lint", "--checkout", workspace / "cudf"]
    compare("`lint --checkout cudf`", lint_cudf, peers["cudf"], "the generator there", 3)
    memory = max(peak_mebibytes(check), peak_mebibytes(lint))
    row("peak memory of these", f"{memory:.0f} MiB at most", "", "", "under 100 MiB")
    changing = changing_every_repo(workspace, setting.scratch)
    what = "`render --workspace`, with a change in every repo"
    compare(what, changing, sum(peers.values()), in_each, 5, reset=render)
