"""Print what Python's own parsers find in the fragments and loaders below a folder."""

import ast
import io
import json
import sys
import tokenize
import tomllib
from pathlib import Path


def read_loader(source):
    assigned = (node for node in ast.parse(source).body if isinstance(node, ast.Assign))
    folders = next(node.value for node in assigned if node.targets[0].id == "_FOLDERS")
    # The reason is the only comment inside `load_library` that has a line to itself.
    function = source[source.index("\ndef load_library") : source.index("\ndef _load(")]
    tokens = tokenize.generate_tokens(io.StringIO(function).readline)
    comments = [token.string[2:] for token in tokens if token.type == tokenize.COMMENT]
    return {"folder": ast.literal_eval(folders)[0], "reason": " ".join(comments)}


wheels = {}
for path in Path(sys.argv[1]).rglob("pyproject.fragment.toml"):
    fragment = tomllib.loads(path.read_text("utf-8"))
    name, settings = fragment["project"]["name"], fragment["tool"]["scikit-build"]["wheel"]
    wheels[name] = {
        "license": fragment["project"].get("license"),
        "install_dir": settings["install-dir"],
        "packages": settings["packages"][0],
        **read_loader((path.parent / name / "load.py").read_text("utf-8")),
    }
print(json.dumps(wheels))
