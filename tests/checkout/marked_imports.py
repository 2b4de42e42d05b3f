"""Copies installed modules into a folder, with a new name in each import statement.

Prints the names that Python's parser finds directly in a module's body.
"""

import ast
import itertools
import sys
import sysconfig
from pathlib import Path

names = (f"marked{number}" for number in itertools.count())
installed = Path(sysconfig.get_path("purelib"))
for number, path in enumerate(sorted(installed.glob("conda*/**/*.py"))):
    source = path.read_bytes()
    module, lines = ast.parse(source), source.splitlines(keepends=True)
    # A `with` or a loop does not guard what it holds, so that counts as the body too.
    body, pending = [], list(module.body)
    while pending:
        body.append(node := pending.pop())
        if isinstance(node, ast.For | ast.With) and "suppress" not in ast.dump(node):
            pending += node.body
    imports = [node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)]
    for node in sorted(imports, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        name = next(names)
        before = lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :]
        lines[node.lineno - 1 : node.end_lineno] = [before + f"import {name}".encode() + after]
        if node in body:
            print(name)
    Path(sys.argv[1], f"module{number}.py").write_bytes(b"".join(lines))
