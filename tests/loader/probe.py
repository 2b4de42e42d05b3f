"""What the loader tests call from their scripts, to see what a loader did."""

import ctypes
import importlib
import json
import os
import warnings


def origin(result):
    """The path that a handle's library was compiled to, keeping the result's shape."""
    if isinstance(result, list):
        return [origin(handle) for handle in result]
    return result and ctypes.c_char_p.in_dll(result, "origin").value.decode()


def mapped():
    """The test's libraries that are in this process."""
    with open("/proc/self/maps") as maps:
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps}
    return sorted(os.path.relpath(path) for path in paths if path.startswith(os.getcwd()))


def is_global(symbol):
    return hasattr(ctypes.CDLL(None), symbol)


def report(module):
    """Call a package's loader, and print all that came of it."""
    outcome = {"result": None, "error": ""}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome["result"] = origin(importlib.import_module(module).load_library())
        except Exception as error:  # noqa: BLE001 (the test judges it)
            outcome["error"] = f"{type(error).__name__}: {error}"
    outcome.update(warnings=[str(warning.message) for warning in caught], mapped=mapped())
    print(json.dumps(outcome))
