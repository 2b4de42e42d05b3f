"""The kinds of difference between upstream's files and ours."""

from collections import defaultdict
from enum import Enum


class Kind(Enum):
    STALE_CUDART = "a stale cuda-cudart in a static package"
    CUDA_PIN = "the derived cuda-version pin"
    EXPORTED_LINK = "a link that upstream has only in host, with its run export not ignored"
    TOOLS = "compilers and build tools that upstream leaves out of a step"
    MORE_HOST = "a host entry that upstream has in another list of the recipe, or that is derived"
    TIGHTER_HOST = (
        "a spec in host that narrows upstream's: a bare name, a Python floor or a release"
    )
    INSTALL_ENVIRONMENT = "an install step that gets the variables of the shared build"
    SHARED_BUILD = "a shared build, where upstream builds each output by itself"
    EARLIER_RELEASE = "wheel: release pins of a checkout from an earlier release"
    NO_PLACEHOLDER = "a value that a block cannot state: from `git describe`, or under a selector"
    BUILD_NUMBER = "a build number, which the manifest cannot state"
    UNEXPLAINED = "UNEXPLAINED"

    @property
    def is_loss(self) -> bool:
        """Whether a generated recipe with such a difference cannot replace upstream's."""
        return self in (Kind.NO_PLACEHOLDER, Kind.BUILD_NUMBER, Kind.UNEXPLAINED)


# The packages that differ in each way, with how.
Differences = defaultdict[Kind, set[str]]
