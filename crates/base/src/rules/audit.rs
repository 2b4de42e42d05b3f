//! What `audit` can tell from built packages.

rules! {
    CUDART_MISMATCH = "cudart-mismatch", Error, "A binary does not link the CUDA runtime in the way that its package declares.";
    CUDART_UNKNOWN = "cudart-unknown", Error, "A binary has only some of the strings of a static CUDA runtime, so the declaration cannot be confirmed.";
    CUDART_UNDERLINKED = "cudart-underlinked", Error, "A binary calls the CUDA runtime, but links neither the static nor the shared one.";
    MISSING_CUDART = "missing-cudart", Error, "A built package needs the shared runtime, or must supply it, and does not depend on it.";
    NEEDLESS_CUDART = "needless-cudart", Error, "A built package depends on the shared runtime, or ships it, but none of its files links it.";
    UNROUTED_LIBRARY = "unrouted-library", Error, "A binary needs a library that no RPATH and no preload leads to. A warning or a note where the audit cannot tell.";
    MISSING_DEPENDENCY = "missing-dependency", Warning, "A binary needs a library, but the built package does not depend on the package that provides or preloads it.";
    UNDECLARED_LINK = "undeclared-link", Warning, "A wheel finds the library of another package, but the manifest has no link to that package.";
    BUNDLED_MISMATCH = "bundled-mismatch", Error, "A `bundled` library is absent, is not where the loader looks, or has another SONAME.";
    LOAD_ORDER = "load-order", Error, "A `bundled` library needs another that is neither loaded before it nor on its RPATH.";
    VENDORED_BY_MISTAKE = "vendored-by-mistake", Error, "A built package holds a copy of a library that must come from elsewhere.";
    UNUSED_LINK = "unused-link", Note, "No binary needs the libraries of a declared link. They may be opened at run time.";
    BUILD_RPATH = "build-rpath", Warning, "An RPATH names a folder of the build machine.";
    SKIPPED_FOLDER = "skipped-folder", Warning, "An unpacked package or an environment has a link to a folder outside it, which was not read.";
}
