//! What `render` and `lint` find in checkouts.

rules! {
    MANUAL_STEP = "manual-step", Warning, "A hand-written file contradicts the manifest in a way that only a person can settle.";
    GENERATOR_PENDING = "generator-pending", Note, "`dependencies.yaml` changed, so `rapids-dependency-file-generator` must run.";
    BUILD_REQUIREMENT = "build-requirement", Note, "A wheel gained a link, which its build requirements may need too.";
    MISSING_SCRIPT = "missing-script", Note, "A recipe that was just generated calls a script that the checkout lacks.";
    NOT_IMPORTED = "not-imported", Note, "`import` could not express something that a checkout says.";
    CMAKE_MISMATCH = "cmake-mismatch", Warning, "A recipe and CMake disagree about the CUDA runtime.";
    CUDART_LEAK = "cudart-leak", Warning, "`cuda-cudart-dev` is in `host` with its run export not ignored, which brings in `cuda-cudart`.";
    PRELOAD_ORDER = "preload-order", Warning, "A hand-written loader loads a package before one that the package links.";
    MISSING_PRELOAD = "missing-preload", Note, "A hand-written loader does not load a link or the shared runtime, which then only an RPATH can find.";
    MISSING_EXCLUDE = "missing-exclude", Warning, "A wheel script neither reads the generated exclude list nor excludes a linked library, so auditwheel may copy it in.";
    WHEEL_DEPENDENCY = "wheel-dependency", Warning, "A wheel's dependency is missing, or differs from the manifest's.";
    UNDECLARED_PACKAGE = "undeclared-package", Warning, "A checkout builds a package that the manifest does not declare.";
    UNDEFINED_VARIABLE = "undefined-variable", Warning, "A recipe uses a variable that neither it nor its variant file defines.";
}

/// Those that `lint` looks for, and so can tell an unused waiver of.
pub const LINTED: &[&super::Rule] = &[
    CMAKE_MISMATCH,
    CUDART_LEAK,
    PRELOAD_ORDER,
    MISSING_PRELOAD,
    MISSING_EXCLUDE,
    WHEEL_DEPENDENCY,
    UNDECLARED_PACKAGE,
    UNDEFINED_VARIABLE,
];
