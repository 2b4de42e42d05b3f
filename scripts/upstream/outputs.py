"""Compares the outputs of an upstream recipe with those of the generated one."""

import re
from collections.abc import Iterator

from upstream.differences import Kind
from upstream.recipes import Output, Specs

# A kind of difference, and the requirement or setting that has it.
Found = Iterator[tuple[Kind, str]]

TOOL_EXPORTS = {
    "compiler-c": {"libgcc"},
    "compiler-cxx": {"libgcc", "libstdcxx"},
    "compiler-cuda": {"cuda-version"},
    "stdlib-c": {"__glibc"},
}
BUILD_TOOLS = {*TOOL_EXPORTS, "cmake", "ninja", "cuda-version"}
DERIVED_HOST = {"cuda-version", "cuda-cudart-dev", "pip", "python"}


def stem(name: str) -> str:
    """What a package's name has in common with that of its run export: `zlib` and `libzlib`."""
    return re.sub(r"^lib|(-dev|-devel|_abi)$", "", name)


def changed(theirs: Specs, ours: Specs) -> Iterator[tuple[str, str | None, str | None]]:
    for name in sorted(theirs.keys() | ours.keys()):
        if theirs.get(name) != ours.get(name):
            yield name, theirs.get(name), ours.get(name)


def is_exported(output: Output, name: str) -> bool:
    """Whether an output builds against `name` and does not ignore its run export."""
    host = output.lists["host"] | output.shared["host"]
    sources = {name, f"{name}-dev"} & host.keys() - output.ignored_packages
    return bool(sources) and name not in output.ignored_names


def shipped(theirs: Output, ours: Output) -> Found:
    for section in ("run", "run_constraints", "run_exports"):
        for name, old, new in changed(theirs.lists[section], ours.lists[section]):
            if name == "cuda-cudart" and new is None:
                yield Kind.STALE_CUDART, ""
            elif name == "cuda-version" and new is not None:
                yield Kind.CUDA_PIN, ""
            elif old is None and section == "run" and is_exported(theirs, name):
                yield Kind.EXPORTED_LINK, name
            else:
                yield Kind.UNEXPLAINED, f"{section}: {name} {old!r} -> {new!r}"


def is_tighter(old: str, new: str) -> bool:
    """Whether `new` only narrows a bare entry, a floor to itself, or a release to one version."""
    is_release_pin = re.fullmatch(r"[\d.]+\.\*", old) is not None
    if old.startswith(">=") and new == f"{old[2:]}.*":
        return True
    return not old or is_release_pin and (new.startswith((old[:-1], "pin_subpackage")))


def built_against(theirs: Output, ours: Output, in_recipe: set[str]) -> Found:
    """`in_recipe` has every name in any list of upstream's recipe."""
    for label, old_lists, new_lists in [
        ("", theirs.lists, ours.lists),
        ("shared ", theirs.shared, ours.shared),
    ]:
        for section in ("build", "host"):
            for name, old, new in changed(old_lists[section], new_lists[section]):
                if old is None and section == "build" and name in BUILD_TOOLS | in_recipe:
                    yield Kind.TOOLS, ""
                elif old is None and {name, name.removesuffix("-dev")} & (DERIVED_HOST | in_recipe):
                    yield Kind.MORE_HOST, name
                elif new is None and f"{name}-dev" in new_lists[section]:
                    yield Kind.MORE_HOST, f"{name}-dev"
                elif old is not None and new is not None and is_tighter(old, new):
                    yield Kind.TIGHTER_HOST, name
                else:
                    yield Kind.UNEXPLAINED, f"{label}{section}: {name} {old!r} -> {new!r}"


def run_exports(theirs: Output, ours: Output) -> Found:
    """The run exports that upstream ignores and we may not. Our shared build passes none on."""
    sources = ours.lists["build"].keys() | ours.lists["host"].keys()
    ignored = {stem(name) for name in ours.ignored_names | ours.ignored_packages}
    for name in sorted(theirs.ignored_names | theirs.ignored_packages):
        exports = {stem(export) for export in TOOL_EXPORTS.get(name, {name})}
        if stem(name) in map(stem, sources) and not exports <= ignored:
            yield Kind.UNEXPLAINED, f"the run export of {name} is not ignored"
    for name in (
        ours.lists["host"].keys() - theirs.lists["host"].keys() - theirs.shared["host"].keys()
    ):
        if name.endswith("-dev") and stem(name) not in ignored:
            yield Kind.UNEXPLAINED, f"{name} brings a run export that upstream lacks"


def settings(theirs: Output, ours: Output, recipe_text: str) -> Found:
    for key, old, new in changed(theirs.settings, ours.settings):
        shared_key = key.replace("script.", "shared.", 1)
        if old is None and key != shared_key and theirs.settings.get(shared_key) == new:
            yield Kind.INSTALL_ENVIRONMENT, ""
        elif key.startswith("shared.") and not theirs.shared["build"]:
            yield Kind.SHARED_BUILD, ""
        elif key == "number":
            yield Kind.BUILD_NUMBER, ""
        elif (
            key == "string"
            and "GIT_DESCRIBE" in recipe_text
            or re.search(rf"{key.split('.')[-1]}=.*# \[", recipe_text)
        ):
            yield Kind.NO_PLACEHOLDER, key
        else:
            yield Kind.UNEXPLAINED, f"{key} {old!r} -> {new!r}"


def compare_recipe(theirs: dict[str, Output], ours: dict[str, Output], text: str) -> Found:
    """`text` is that of upstream's recipe."""
    lists = (
        specs
        for output in theirs.values()
        for specs in [*output.lists.values(), *output.shared.values()]
    )
    in_recipe = {name for specs in lists for name in specs}
    for name in theirs.keys() ^ ours.keys():
        yield Kind.UNEXPLAINED, f"only one side has {name}"
    for name in theirs.keys() & ours.keys():
        sides = theirs[name], ours[name]
        found = [
            *shipped(*sides),
            *built_against(*sides, in_recipe),
            *run_exports(*sides),
            *settings(*sides, text),
        ]
        yield from ((kind, f"{name}: {what}" if what else name) for kind, what in found)
