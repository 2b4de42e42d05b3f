//! The example workflow.

use std::process::Command;

use crate::common::{project, run, tool};

#[test]
#[ignore = "needs scripts/provision.py"]
fn passes_actionlint() {
    let mut actionlint = Command::new(tool("forge/bin/actionlint"));
    run(actionlint.arg(project("examples/workflows/campaign.yaml"))).expect_code(0);
}
