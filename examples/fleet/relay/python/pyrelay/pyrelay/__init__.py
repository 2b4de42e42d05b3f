# The librelay module exists only as a wheel. In a conda environment, RPATH finds the library.
try:
    import librelay
except ModuleNotFoundError:
    pass
else:
    librelay.load_library()

from ._relay import runtime_versions

__all__ = ["runtime_versions"]
