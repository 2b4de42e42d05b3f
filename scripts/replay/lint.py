#!/usr/bin/env python3
"""Score `lint` against RAPIDS' real commits. Needs PyYAML.

  fixes  Each fix in fixes.yaml must be named at its parent, and not after it.
  hook   Counts the everyday packaging commits that the recommended hook would have stopped.

An everyday commit changes a recipe, `dependencies.yaml` or a `pyproject.toml`, and no other repo has
a commit with its subject.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from replay import SPARSE, Replayer, run

PROJECT = Path(__file__).resolve().parents[2]
WITH_SOURCES = [*SPARSE, "*.py", "*.pyx", "*.pxd", "*.pxi", "*.sh", "/.github/"]
PACKAGING = ["conda/recipes", "dependencies.yaml", "*pyproject.toml"]
Finding = dict[str, Any]


def lint(replayer: Replayer, repo: str, revision: str, *options: str) -> list[Finding]:
    path = replayer.checkout(repo, revision, WITH_SOURCES)
    printed = replayer.tool("--format", "json", "lint", "--checkout", path, *options)
    findings: list[Finding] = json.loads(printed)["findings"]
    return findings


def score_fixes(replayer: Replayer) -> bool:
    fixes = yaml.safe_load(Path(__file__).with_name("fixes.yaml").read_text())
    right = 0
    for repo, commit, rule, word in fixes:
        before, after = (
            [one for one in lint(replayer, repo, revision) if one["rule"] == rule]
            for revision in (f"{commit}^", commit)
        )
        named = [one["severity"] for one in before if word in one["message"]]
        if named and not any(word in one["message"] for one in after):
            right += 1
            print(f"{repo} {commit}: {named[0]}[{rule}]")
        else:
            print(f"{repo} {commit}: {'still named after it' if named else 'missed'}")
    print(f"{right} of {len(fixes)} are named at their parent, and not after it")
    return right == len(fixes)


def everyday_commits(git: str, repos: list[str], since: str) -> list[tuple[str, str]]:
    commits = []
    for repo in repos:
        log = ["log", "--no-merges", "--min-parents=1", f"--since={since}", "--format=%h %s"]
        listed = run("git", "-C", git.format(repo=repo), *log, "--", *PACKAGING)
        for line in listed.stdout.splitlines():
            commit, subject = line.split(" ", 1)
            commits.append((repo, commit, re.sub(r" \(#\d+\)$", "", subject).lower()))
    sharing = Counter(subject for _, subject in {(repo, subject) for repo, _, subject in commits})
    return [(repo, commit) for repo, commit, subject in commits if sharing[subject] == 1]


def score_hook(replayer: Replayer, since: str, with_manifest: bool) -> None:
    repos = list(yaml.safe_load((PROJECT / "repos.yaml").read_text())["repos"])
    commits = everyday_commits(replayer.git, repos, since)
    stopped, by_rule = 0, Counter[str]()
    for repo, commit in commits:
        options = ["--strict", "--base", f"{commit}^"]
        if with_manifest:
            manifest = replayer.scratch / "imported.yaml"
            parent = replayer.checkout(repo, f"{commit}^", WITH_SOURCES)
            # A repo's first commits have no package to import.
            if imported := replayer.tool("import", parent):
                manifest.write_text(imported)
                options += ["-m", str(manifest)]
        found = lint(replayer, repo, commit, *options)
        mistakes = [one for one in found if one["severity"] != "note"]
        stopped += bool(mistakes)
        by_rule.update({one["rule"] for one in mistakes})
        for one in mistakes if replayer.verbose else ():
            print(f"{repo} {commit}: {one['rule']}: {one['message']}")
    print(f"{stopped} of {len(commits)} commits are stopped")
    for rule, count in by_rule.most_common():
        print(f"  {rule}: {count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["fixes", "hook"])
    parser.add_argument("--git", required=True, help="where each clone is, with {repo} in it")
    parser.add_argument("--binary", type=Path, default=PROJECT / "target/release/rapids-recipegen")
    parser.add_argument("--since", default="2025-03-01", help="the first day of `hook`")
    parser.add_argument("--manifest", action="store_true", help="import one at each parent")
    parser.add_argument("--verbose", action="store_true", help="list what stops each commit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        binary, git = arguments.binary.resolve(), os.path.abspath(arguments.git)
        replayer = Replayer(binary, git, Path(scratch), arguments.verbose)
        # From the project's folder, lint would find today's manifest.
        os.chdir(scratch)
        if arguments.mode == "hook":
            score_hook(replayer, arguments.since, arguments.manifest)
        elif not score_fixes(replayer):
            sys.exit(1)


if __name__ == "__main__":
    main()
