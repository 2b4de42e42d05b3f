//! Stored matrix rows.

rules! {
    MATRIX_OUTDATED = "matrix-outdated", Warning, "A matrix's stored rows no longer fit its axes, constraints or budget. It is an error if one of them cannot run.";
}
