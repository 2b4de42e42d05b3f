"""`render --check` of the whole fleet, and how it grows with the number of packages."""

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


def synthetic_fleet(packages: int) -> str:
    """Repos of five packages. Each links a repo nearer the root of a tree, as real ones do."""
    lines = [
        'schema: 1\nrelease: "26.10"\ndefaults: {cudart: static}\npins: {numpy: ">=2,<3"}\nrepos:'
    ]
    for index in range(packages // 5):
        name, below = f"p{index}", f"libp{(index - 1) // 8}" if index else ""
        library = "conda: {recipe: conda/lib}"
        lines.append(f"""\
  {name}:
    packages:
      lib{name}: {{links: [{below}], bundled: [lib{name}.so], {library}, wheel: {{path: lib}}}}
      lib{name}-tests: {{kind: programs, links: [lib{name}], {library}}}
      lib{name}-examples: {{kind: programs, links: [lib{name}], {library}}}
      {name}: {{kind: extension, links: [lib{name}], run: [numpy], conda: {{recipe: py}}, wheel: {{path: py}}}}
      dask-{name}: {{kind: pure, run: [{name}], conda: {{recipe: dask}}, wheel: {{path: dask}}}}""")
    return "\n".join(lines) + "\n"


def check_command(manifest: Path, out: Path) -> Command:
    """Renders once, so that the check finds every file and compares it."""
    render: Command = [BINARY, "-m", manifest, "render", "--out", out]
    subprocess.run(render, check=True, capture_output=True)
    return [*render, "--check"]


def run(setting: Setting) -> None:
    check = check_command(PROJECT / "repos.yaml", setting.scratch / "fleet")
    ours = seconds(check, runs=31)
    what = "`render --check`, whole fleet"
    if setting.checkouts:
        cudf = setting.scratch / "cudf"
        shutil.copytree(
            setting.checkouts / "cudf", cudf, symlinks=True, ignore=shutil.ignore_patterns(".git")
        )
        peer = seconds([TOOLS / "venv" / "bin" / "rapids-dependency-file-generator"], cwd=cudf)
        named = f"`rapids-dependency-file-generator`, cudf alone: {duration(peer)}"
        row(what, duration(ours), named, f"{peer / ours:.0f} times faster", "20 times faster")
    else:
        row(what, duration(ours), "needs --checkouts", "", "20 times faster")
    row("its peak memory", f"{peak_mebibytes(check):.0f} MiB at most", "", "", "50 MiB")

    times = []
    for packages in (700, 7000):
        manifest = setting.scratch / f"{packages}.yaml"
        manifest.write_text(synthetic_fleet(packages))
        times.append(seconds(check_command(manifest, setting.scratch / str(packages)), runs=7))
    small, large = times
    growth = f"{large / small:.1f} times as long"
    row(
        "`render --check`, 7,000 packages",
        duration(large),
        f"700: {duration(small)}",
        growth,
        "at most 13 times",
    )
