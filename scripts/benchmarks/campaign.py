"""A campaign across the shipped manifest's 14 repos, against a GitHub stand-in on loopback.

The tool's own time is the wall time, less the time in which any git ran and the pauses that
GitHub requires between writes.
"""

import json
import os
import re
import subprocess
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .measure import BINARY, PROJECT, Setting, duration, row

Interval = tuple[float, float]
WRITE_GAP = 1.0


class Forge(ThreadingHTTPServer):
    """The part of GitHub's API that a campaign needs, over bare repositories in `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.pulls: dict[str, dict[str, Any]] = {}
        self.writes: list[float] = []

    def answer(self, method: str, path: str, body: Any) -> tuple[int, Any]:
        parts = path.partition("?")[0].split("/")
        name = "/".join(parts[2:4])
        match method, parts[1], parts[4:]:
            case "GET", "repos", []:
                return 200, {"full_name": name, "clone_url": (self.folder / name).as_uri()}
            case "GET", "repos", ["pulls"]:
                return 200, [self.pulls[name]] if name in self.pulls else []
            case "POST", "repos", ["pulls"]:
                refs = {"head": {"ref": body["head"]}, "base": {"ref": body["base"]}}
                self.pulls[name] = body | refs | {"number": 1}
                return 201, self.pulls[name]
            case "POST", "repos", ["issues", _, "labels"]:
                self.pulls[name]["labels"] = [{"name": label} for label in body["labels"]]
                return 200, self.pulls[name]["labels"]
        return 404, {}


class Handler(BaseHTTPRequestHandler):
    server: Forge

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(self.command, self.path, json.loads(sent or "null"))
        if self.command != "GET":
            self.server.writes.append(time.time())
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass


def git_intervals(trace: Path) -> list[Interval]:
    """When each git ran, from git's own event trace."""
    intervals = []
    for event in map(json.loads, trace.read_text().splitlines()):
        if event["event"] == "atexit":
            end = datetime.fromisoformat(event["time"]).replace(tzinfo=UTC).timestamp()
            intervals.append((end - event["t_abs"], end))
    return intervals


def covered(intervals: list[Interval]) -> float:
    """The time that lies in at least one of `intervals`."""
    total, reached = 0.0, 0.0
    for start, end in sorted(intervals):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def run(setting: Setting) -> None:
    scratch = setting.scratch / "campaign"
    scratch.mkdir(parents=True)
    (scratch / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}

    def git(*arguments: str | Path) -> None:
        subprocess.run(["git", *arguments], env=environment, check=True, capture_output=True)

    # Leave out the `after` commands: their time is not the tool's, and these repos are empty.
    manifest = re.sub(r"(?m)^ +after: .*\n", "", (PROJECT / "repos.yaml").read_text())
    (scratch / "repos.yaml").write_text(manifest)
    names = dict(re.findall(r"(?m)^  (\S+):.*\n +github: (\S+)", manifest))
    git("init", "--initial-branch=main", scratch / "seed")
    git("-C", scratch / "seed", "commit", "--allow-empty", "--message=Start")
    for name in names.values():
        git("clone", "--bare", scratch / "seed", scratch / "forge" / name)

    with Forge(scratch / "forge") as forge:
        threading.Thread(target=forge.serve_forever, daemon=True).start()
        command = [str(BINARY), "pr", "open", "--branch=bench", "--execute", "--format=json"]
        command.append(f"--api-url=http://127.0.0.1:{forge.server_port}")
        command.append(f"--repo={','.join(names)}")
        for what, action in [("open", "create"), ("rerun", "unchanged")]:
            trace = scratch / f"{what}.trace"
            forge.writes.clear()
            traced = environment | {"GH_TOKEN": "bench-token", "GIT_TRACE2_EVENT": str(trace)}
            start = time.time()
            done = subprocess.run(
                command, check=False, cwd=scratch, env=traced, capture_output=True, text=True
            )
            wall = time.time() - start
            actions = [repo["action"] for repo in json.loads(done.stdout).get("repos", [])]
            if done.returncode != 0 or actions != [action] * len(names):
                raise SystemExit(f"the campaign went wrong:\n{done.stdout}{done.stderr}")
            pauses = [(write, write + WRITE_GAP) for write in forge.writes[:-1]]
            own = wall - covered(git_intervals(trace) + pauses)
            row(
                f"`pr open`, {len(names)} repos, {what}: beyond git and pauses",
                duration(own),
                "",
                f"{duration(wall)} in all, {len(forge.writes)} API writes",
                "under 5 s",
            )
        forge.shutdown()
