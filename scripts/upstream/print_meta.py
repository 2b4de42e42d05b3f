"""Print the outputs of a `meta.yaml` as JSON. Runs in conda-build's own Python.

usage: print_meta.py FOLDER PLATFORM
"""

import contextlib
import json
import sys

from conda_build import api  # type: ignore[import-not-found]

folder, platform = sys.argv[1:]
options = {"finalize": False, "bypass_env_check": True, "verbose": False}
with contextlib.redirect_stdout(sys.stderr):
    outputs = api.render(folder, platform="linux", arch=platform.removeprefix("linux-"), **options)
print(json.dumps([output.meta for output, _, _ in outputs], default=list))
