//! What `lint` can tell from the manifest alone.

rules! {
    MIXED_CUDART = "mixed-cudart", Warning, "A static package links one that loads the shared CUDA runtime, as declared or as `audit` finds them built, so it and everything above it lose minor version compatibility.";
    STALE_CUDART = "stale-cudart", Warning, "A package that does not link the shared runtime still vendors it or lists it by hand.";
    LINK_WITHOUT_FORMAT = "link-without-format", Warning, "A conda package or wheel depends on a package that does not exist in that format, so the dependency is left out.";
    UNPROVIDED_PRELOAD = "unprovided-preload", Warning, "A loader preloads a module that no wheel dependency provides, at any depth.";
    CONDITION_GAP = "condition-gap", Warning, "A conditional dependency is missing for some CUDA version or architecture that needs it.";
    CONDITION_OVERLAP = "condition-overlap", Warning, "Two entries for one dependency apply at once.";
    CONDITION_NEVER = "condition-never", Warning, "A condition holds for no CUDA version that the fleet builds or tests.";
    FLOOR_BELOW_BUILD = "floor-below-build", Warning, "A library that must be at least as new as the toolkit that built its consumer has an older floor.";
    EXTERNAL_PRERELEASE = "external-prerelease", Warning, "A wheel's floor on a third-party package is a pre-release, which lets pip pick any pre-release of it.";
    UNUSED_PIN = "unused-pin", Warning, "A pin that nothing uses is named almost like a dependency that has none.";
    UNDECIDED_PIN = "undecided-pin", Warning, "A spec is `todo`: a person has yet to choose it.";
    VERSION_MISMATCH = "version-mismatch", Warning, "A matrix axis or a `py_api` disagrees with the manifest's `cuda` or `python`.";
    UNBUILDABLE = "unbuildable", Error, "Outputs of one recipe need each other in a circle, or a conda name is one that YAML reads as a boolean.";
    INVALID_ABOUT = "invalid-about", Warning, "A licence is no SPDX expression or a homepage no URL, which rattler-build and wheel builds refuse.";
    WAIVER_WITHOUT_REASON = "waiver-without-reason", Error, "An `allow` entry gives no reason, so it waives nothing.";
    UNUSED_WAIVER = "unused-waiver", Warning, "An `allow` entry waives nothing.";
}
