//! `solve` and `outdated`.

rules! {
    UNSOLVABLE = "unsolvable", Error, "A package or an environment cannot be installed in some cell.";
    UNINSTALLABLE_FLOOR = "uninstallable-floor", Warning, "Under `--oldest`, the oldest version that a spec allows cannot be installed on the oldest Python.";
    NOT_SOLVED = "not-solved", Note, "A requirement is left out of the solve, because it cannot be read with certainty or asked of an index.";
}
