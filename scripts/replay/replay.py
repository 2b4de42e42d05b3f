#!/usr/bin/env python3
"""Replay RAPIDS' real fleet-wide commits with rapids-recipegen, and score the result. Needs PyYAML.

Each commit's parent is checked out, a manifest is applied to it, and the facts that changed are
compared with those that the real commit changed. The manifest comes about in one of two ways:

  told    import the parent, then run the campaign's `bump` commands. Only facts that match `about` are expected.
  lifted  import the commit itself. Every fact is expected.

A fact is a value at a place in VERSION, dependencies.yaml, a recipe.yaml, a variant file or a
pyproject.toml. A changed value counts twice: one fact goes and one comes. A stray is a change that
the real commit did not make. A commit is whole when nothing is missed and nothing strays.
"""

import argparse
import re
import shlex
import subprocess
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import facts
import yaml

SPARSE = [
    "/conda/",
    "/VERSION",
    "/*_VERSION",
    "/dependencies.yaml",
    "pyproject.toml",
    "/ci/",
    "load.py",
    "__init__.py",
    "CMakeLists.txt",
    "*.cmake",
    "/LICENSE*",
    "/.pre-commit-config.yaml",
]
Campaign = dict[str, Any]


def run(*command: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=check)


@dataclass
class Replayer:
    binary: Path
    git: str
    scratch: Path
    verbose: bool = False

    def checkout(self, repo: str, revision: str, patterns: list[str] = SPARSE) -> Path:
        path = self.scratch / repo
        if not path.exists():
            run("git", "clone", "-q", "--shared", "--no-checkout", self.git.format(repo=repo), path)
            run("git", "-C", path, "sparse-checkout", "set", "--no-cone", *patterns)
        run("git", "-C", path, "checkout", "-qf", revision)
        run("git", "-C", path, "clean", "-qfd")
        return path

    def tool(self, *arguments: str | Path) -> str:
        done = run(self.binary, *arguments, check=False)
        if done.returncode and self.verbose:
            print(f"    exit {done.returncode}: {done.stderr.strip()[:300]}")
        return done.stdout

    def commit(self, campaign: Campaign, repo: str, told: bool) -> Counter[str]:
        manifest, revision = self.scratch / "repos.yaml", campaign["commits"][repo]
        path = self.checkout(repo, revision)
        after = facts.read(path)
        if not told:
            manifest.write_text(self.tool("import", path))
        before = facts.read(self.checkout(repo, revision + "^"))
        expected = {
            fact for fact in before ^ after if not told or re.search(campaign["about"], str(fact))
        }
        if not expected:
            return Counter()
        if self.verbose:
            print(f"  {repo} {revision}")
        if told:
            manifest.write_text(self.tool("import", path))
            for command in campaign["bump"]:
                self.tool("-m", manifest, "bump", *shlex.split(command))
        self.tool("-m", manifest, "render", "--checkout", path)
        made = before ^ facts.read(path)
        missed, strays = expected - made, made - (before ^ after)
        for word, group in (("missed", missed), ("stray", strays)) if self.verbose else ():
            for fact in sorted(group):
                print(f"    {word} {'-' if fact in before else '+'} {fact}")
        return Counter(
            commits=1,
            whole=int(not missed and not strays),
            expected=len(expected),
            made=len(expected & made),
            strays=len(strays),
        )

    def score(self, campaigns: list[Campaign], told: bool) -> dict[str, Counter[str]]:
        """Totals by kind, and under `all`."""
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        for campaign in campaigns:
            if told and "bump" not in campaign:
                continue
            total = sum(
                (self.commit(campaign, repo, told) for repo in campaign["commits"]), Counter[str]()
            )
            print(self.row(campaign["name"], total))
            totals[campaign["kind"]] += total
            totals["all"] += total
        return totals

    def row(self, name: str, total: Counter[str]) -> str:
        return (
            f"{name:28} facts {total['made']:5}/{total['expected']:<5} ({total['made'] / max(total['expected'], 1):4.0%})"
            f"  strays {total['strays']:4}  whole commits {total['whole']:3}/{total['commits']}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=["told", "lifted"])
    parser.add_argument(
        "--git", required=True, help="where each repo's history is, with {repo} for its name"
    )
    parser.add_argument("--binary", type=Path, default=Path("target/release/rapids-recipegen"))
    parser.add_argument("--only", help="one kind, or one campaign")
    parser.add_argument("--verbose", action="store_true", help="list each missed and stray fact")
    options = parser.parse_args()
    campaigns = yaml.load(Path(__file__).with_name("campaigns.yaml").read_text(), yaml.CBaseLoader)
    chosen = [
        campaign
        for campaign in campaigns
        if options.only in (None, campaign["kind"], campaign["name"])
    ]
    with tempfile.TemporaryDirectory() as scratch:
        replayer = Replayer(options.binary.resolve(), options.git, Path(scratch), options.verbose)
        totals = replayer.score(chosen, options.mode == "told")
    print()
    for kind, total in sorted(totals.items(), key=lambda item: item[0] == "all"):
        print(replayer.row(kind, total))


if __name__ == "__main__":
    main()
