#!/usr/bin/env python3
"""Open a shell in which to try campaigns against a Gitea of your own, on loopback.

Each FOLDER becomes the repo `me/<its name>` there, with a clone in the shell's folder. A FOLDER
that holds a repos.yaml is a workspace: its subfolders become repos, and the manifest is copied too.
GH_TOKEN and FORGE, the value for `--api-url`, are set. All of it is gone when the shell exits.
"""

import argparse
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import provision

MANIFEST = "repos.yaml"
NOBODY = 65534
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[repository]
ENABLE_PUSH_CREATE_USER = true
DEFAULT_PUSH_CREATE_PRIVATE = false
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
"""
IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "me"), ("EMAIL", "me@example.invalid"))
}


def start_gitea(home: Path, port: int) -> tuple[subprocess.Popen[bytes], str]:
    """The server, and its one user's token."""
    binary = shutil.copy(provision.TOOLS / "forge" / "bin" / "gitea", home)
    (home / "custom" / "conf").mkdir(parents=True)
    (home / "custom" / "conf" / "app.ini").write_text(SETTINGS.format(port=port))
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "USER": "gitea"}
    options: dict[str, Any] = {"cwd": home, "env": env | {"GITEA_WORK_DIR": str(home)}}
    if os.geteuid() == 0:  # Gitea refuses to run as root.
        options |= {"user": NOBODY, "group": NOBODY}
        for path in (home, *home.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
    subprocess.check_output([binary, "migrate"], **options)
    user = "--username me --email me@example.invalid --random-password --must-change-password=false"
    create = [binary, "admin", "user", "create", *user.split(), "--access-token"]
    [token] = re.findall(r"\b[0-9a-f]{40}\b", subprocess.check_output(create, **options).decode())
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        [binary, "web"], stdin=quiet, stdout=quiet, stderr=quiet, **options
    ), token


def wait_for(url: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            direct.open(url, timeout=10).close()
            return
        except OSError:
            time.sleep(0.2)
    raise SystemExit(f"Gitea does not answer at {url}")


def git(folder: Path, env: dict[str, str], *commands: str) -> None:
    """Runs each command, and shows what git prints only if it fails."""
    for arguments in commands:
        done = subprocess.run(
            ["git", *arguments.split()], cwd=folder, env=env, capture_output=True, check=False
        )
        if done.returncode:
            raise SystemExit(f"git failed in {folder.name}: {done.stderr.decode(errors='replace')}")


def commit(folder: Path, path: str, env: dict[str, str]) -> None:
    start = "commit --quiet --no-gpg-sign --message Start"
    git(folder, env, "init --quiet --initial-branch main", f"add {path}", start)


def publish(folder: Path, clone: Path, port: int, token: str, env: dict[str, str]) -> None:
    shutil.copytree(folder, clone, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    commit(clone, ".", env)
    remote = f"remote add origin http://me:{token}@127.0.0.1:{port}/me/{clone.name}.git"
    # Without an empty helper first, the user's own would store this token.
    with (clone / ".git" / "config").open("a") as settings:
        settings.write("[credential]\nhelper =\n")
    git(clone, env, remote, "push --quiet origin main")


def repos_in(folder: Path) -> list[Path]:
    """The folder itself, or its subfolders if it is a workspace."""
    if not (folder / MANIFEST).is_file():
        return [folder]
    return sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    folders = parser.parse_args().folders
    for folder in folders:
        if not folder.is_dir():
            parser.error(f"there is no folder {folder}")
    provision.main(["forge"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as work:
        server, token = start_gitea(Path(home), port)
        try:
            api = f"http://127.0.0.1:{port}/api/v1"
            wait_for(f"{api}/version")
            env = os.environ | IDENTITY | {"XDG_CACHE_HOME": f"{work}/.cache"}
            env |= {"GH_TOKEN": token, "FORGE": api}
            for repo in (repo for folder in folders for repo in repos_in(folder)):
                name = repo.resolve().name
                publish(repo, Path(work, name), port, token, env)
                # Gitea takes a moment to notice that the repo is no longer empty.
                wait_for(f"{api}/repos/me/{name}/pulls")
            for manifest in (folder / MANIFEST for folder in folders):
                if manifest.is_file():
                    shutil.copy(manifest, work)
                    commit(Path(work), MANIFEST, env)
                    break
            print(f"Gitea is at http://127.0.0.1:{port}/me until you exit.", file=sys.stderr)
            return subprocess.run(["bash"], cwd=work, env=env, check=False).returncode
        finally:
            server.kill()
            server.wait()


if __name__ == "__main__":
    sys.exit(main())
