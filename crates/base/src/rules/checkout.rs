//! What `render` and `lint` find in checkouts.

rules! {
    MANUAL_STEP = "manual-step", Warning, "A hand-written file contradicts the manifest in a way that only a person can settle.";
    GENERATOR_PENDING = "generator-pending", Note, "`dependencies.yaml` changed, so `rapids-dependency-file-generator` must run.";
    OUTDATED_ARRAY = "outdated-array", Note, "A generated array of a `pyproject.toml` has an entry that `dependencies.yaml` no longer has.";
    BUILD_REQUIREMENT = "build-requirement", Note, "A wheel gained a link, which its build requirements may need too.";
    MISSING_SCRIPT = "missing-script", Note, "A recipe that was just generated calls a script that the checkout lacks.";
    NOT_IMPORTED = "not-imported", Note, "`import` could not express something that a checkout says.";
    UNMANAGED_COPY = "unmanaged-copy", Note, "An entry or repo does not follow a change, because `manage` lacks the word for it.";
    UNMANAGED_RELEASE = "unmanaged-release", Note, "A release pin was added, and the manifest does not manage `release`.";
    UNREADABLE_ENTRY = "unreadable-entry", Note, "An entry was not checked, because only a builder can work out its name or condition; or an environment file or a symlink could not be read.";
    LEFT_BEHIND = "left-behind", Warning, "A file still has a spec, a CUDA version or a Python that the change has just moved on from.";
    OLD_RELEASE = "old-release", Warning, "A file still mentions the release that the checkout has just moved on from.";
    UNREACHED_PIN = "unreached-pin", Warning, "A pin applies to no entry in the whole workspace.";
    UNMATCHED_TEXT = "unmatched-text", Warning, "A text under `elsewhere` matches nothing in a whole workspace.";
    HIDDEN_PIN = "hidden-pin", Note, "A repo's own setting, or an exception, keeps a place out of a change to the fleet.";
    DRIFT_LEFT = "drift-left", Note, "`--since` left a difference alone, because it is older than that revision.";
    REPO_LEFT_OUT = "repo-left-out", Note, "A folder or repo of a workspace was not looked at.";
    FILE_LEFT_OUT = "file-left-out", Note, "A sparse checkout leaves out a file, which was therefore neither checked nor changed.";
    NOT_SYNCED = "not-synced", Note, "`sync` could not express something that a checkout says.";
    CHECKOUT_BEHIND = "checkout-behind", Note, "A checkout has not received a change to the manifest yet, so `sync` left that key alone.";
    NO_HISTORY = "no-history", Warning, "`sync` could not tell a checkout that is behind from one that was edited, because the manifest is in a shallow clone. It is a note if the manifest has no earlier version in git.";
    RISKY_EDIT = "risky-edit", Note, "`sync` took over a change of cudart or a loosened pin, which may be an accident.";
    MANIFEST_DRIFT = "manifest-drift", Warning, "A file differs from the manifest, so `render` would change it.";
    SPEC_MISMATCH = "spec-mismatch", Warning, "A conda package and its wheel ask for different versions of one dependency. It is an error if no version fits both.";
    ONE_FORMAT_ONLY = "one-format-only", Warning, "A conda package has a run dependency that its wheel lacks, for every CUDA major or for one, or the reverse.";
    SPEC_CONFLICT = "spec-conflict", Error, "Specs that must hold together have no version in common.";
    STALE_RELEASE = "stale-release", Warning, "A release pin disagrees with `VERSION`, or with the other pins to its series.";
    PYTHON_MISMATCH = "python-mismatch", Warning, "A wheel's `requires-python` differs from its siblings', or allows a Python that a dependency does not.";
    CMAKE_MISMATCH = "cmake-mismatch", Warning, "A recipe and CMake disagree about the CUDA runtime.";
    CUDART_LEAK = "cudart-leak", Warning, "`cuda-cudart-dev` is in `host` with its run export not ignored, which brings `cuda-cudart` into a package that is meant to do without.";
    PRELOAD_ORDER = "preload-order", Warning, "A hand-written loader loads a package before one that the package links.";
    MISSING_PRELOAD = "missing-preload", Note, "A hand-written loader does not load a link or the shared runtime, which then only an RPATH can find.";
    MISSING_EXCLUDE = "missing-exclude", Warning, "A wheel script neither reads the generated exclude list nor excludes a linked library, so auditwheel may copy it in.";
    WHEEL_DEPENDENCY = "wheel-dependency", Warning, "A wheel's dependency is missing, or differs from the manifest's.";
    UNDECLARED_PACKAGE = "undeclared-package", Warning, "A checkout builds a package that the manifest does not declare.";
    UNDEFINED_VARIABLE = "undefined-variable", Warning, "A recipe uses a variable that neither it nor its variant file defines. It is a note if a script passes variants that cannot be read.";
    UNQUOTED_NUMBER = "unquoted-number", Warning, "An unquoted `context` value becomes a number, and loses its leading zeros or is compared with text.";
    MISSING_PIP = "missing-pip", Warning, "A recipe's build runs pip, and `host` lacks it.";
    ENVIRONMENT_MISMATCH = "environment-mismatch", Warning, "A recipe has no version of a dependency in common with any conda environment that lists it.";
    PRERELEASE_CAP = "prerelease-cap", Warning, "A cap such as `<3.0a0` on a third-party package makes pip take its pre-releases.";
    INVALID_FOR_PIP = "invalid-for-pip", Warning, "A list for pip has an entry in conda's syntax, or a constraints file gets an extra.";
    SUFFIX_CONFLICT = "suffix-conflict", Warning, "A wheel needs one package both with and without its CUDA suffix, or with two suffixes.";
    UNGUARDED_SUFFIX = "unguarded-suffix", Warning, "A list that is chosen without `cuda_suffixed` names one CUDA major of a package that has a plain name.";
    WRONG_TARGET = "wrong-target", Warning, "A list for one architecture or CUDA major names a package of another.";
    UNREACHABLE_LIST = "unreachable-list", Warning, "A list of `dependencies.yaml` is never chosen, because another covers its selector.";
    UNDECLARED_IMPORT = "undeclared-import", Warning, "A module imports, at its top level, a package that neither the dependencies nor the extras declare. It is a note if the need is not certain.";
    UNUSED_DEPENDENCY = "unused-dependency", Note, "No module of a package mentions one of its run dependencies.";
}

/// Those that `lint` looks for, and so can tell an unused waiver of.
pub const LINTED: &[&super::Rule] = &[
    MANIFEST_DRIFT,
    SPEC_MISMATCH,
    ONE_FORMAT_ONLY,
    STALE_RELEASE,
    PYTHON_MISMATCH,
    CMAKE_MISMATCH,
    CUDART_LEAK,
    PRELOAD_ORDER,
    MISSING_PRELOAD,
    MISSING_EXCLUDE,
    WHEEL_DEPENDENCY,
    UNDECLARED_PACKAGE,
    UNDEFINED_VARIABLE,
    UNQUOTED_NUMBER,
    MISSING_PIP,
    ENVIRONMENT_MISMATCH,
    PRERELEASE_CAP,
    INVALID_FOR_PIP,
    SUFFIX_CONFLICT,
    UNGUARDED_SUFFIX,
    WRONG_TARGET,
    UNREACHABLE_LIST,
];

/// Those that it looks for only if it reads the Python sources.
pub const OF_IMPORTS: &[&super::Rule] = &[UNDECLARED_IMPORT, UNUSED_DEPENDENCY];
