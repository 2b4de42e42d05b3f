//! `pr`.

use super::output::Report;
use super::session::Session;
use crate::finding::{Failure, Finding};

#[derive(clap::Args)]
pub struct Pr {}

impl Pr {
    pub fn run(self, _: &mut Session) -> Result<Report, Failure> {
        Err(Finding::new(crate::rules::input::USAGE, "`pr` is not available yet").into())
    }
}
