//! Bad input, and the outcome of `render --check`.

rules! {
    USAGE = "usage", Error, "The command line names something that does not exist, or its options conflict.";
    WRONG_CHECKOUT = "wrong-checkout", Error, "A folder is not the root of the repo that it was given for: it is a subfolder, or holds none of that repo's packages.";
    IO = "io", Error, "A file or folder could not be read or written.";
    CHANGED_MEANWHILE = "changed-meanwhile", Error, "A file changed between the time that it was read and the time that it was to be replaced.";
    ENCODING = "encoding", Error, "A file is not UTF-8 text.";
    SYNTAX = "syntax", Error, "A file is not valid YAML, TOML or Jinja.";
    LIMIT = "limit", Error, "A file is past a limit on size, nesting or alias expansion, or a matrix is too large to settle.";
    UNKNOWN_KEY = "unknown-key", Error, "The manifest has a key that the tool does not know.";
    DUPLICATE_KEY = "duplicate-key", Error, "A mapping has the same key twice.";
    MISSING_KEY = "missing-key", Error, "A required key is absent.";
    INVALID_VALUE = "invalid-value", Error, "A value has the wrong type, or is not one of the choices.";
    UNSUPPORTED_SCHEMA = "unsupported-schema", Error, "`schema` or `requires` asks for another version of the tool.";
    INVALID_NAME = "invalid-name", Error, "A package, module, variable or library name cannot be used as one.";
    INVALID_PATH = "invalid-path", Error, "A path is absolute or leaves its repo.";
    INVALID_SPEC = "invalid-spec", Error, "A version spec is not valid in a format that uses it.";
    LITERAL_SUFFIX = "literal-suffix", Error, "A fleet package is named with `-cuNN`, which is derived.";
    LITERAL_ALPHA_FLOOR = "literal-alpha-floor", Error, "A spec holds the `>=0.0.0a0` floor, which is derived, and only for packages that follow a release.";
    UNKNOWN_REFERENCE = "unknown-reference", Error, "A link, preload, environment block or waiver names something that is not declared.";
    LINK_CYCLE = "link-cycle", Error, "Packages link each other in a circle.";
    CONFLICT = "conflict", Error, "Two declarations contradict each other, or claim one name or one file.";
    INVALID_MATRIX = "invalid-matrix", Error, "A matrix is empty, names an unknown axis or value, or cannot meet its constraints within its budget.";
    TEMPLATE = "template", Error, "A template under `--templates` is unknown or does not render.";
    UNPATCHABLE = "unpatchable", Error, "A hand-written file needs a change that cannot be made without risk to the rest of it.";
    BAD_ARTIFACT = "bad-artifact", Error, "An archive or ELF file is truncated, corrupt or past a limit.";
    SOLVER = "solver", Error, "A channel or an index is down or refuses, uv is missing, or a solver gave no answer. Nothing is known about what can be installed.";
    DRIFT = "drift", Error, "Under `--check`, a file differs from what `render` would leave.";
}
