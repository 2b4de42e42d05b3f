//! `diff`.

use super::output::Report;
use super::session::Session;
use crate::finding::{Failure, Finding};

#[derive(clap::Args)]
pub struct Diff {}

impl Diff {
    pub fn run(self, _: &mut Session) -> Result<Report, Failure> {
        Err(Finding::new(crate::rules::input::USAGE, "`diff` is not available yet").into())
    }
}
