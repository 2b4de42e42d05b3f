//! `audit`.

use super::output::Report;
use super::session::Session;
use crate::finding::{Failure, Finding};

#[derive(clap::Args)]
pub struct Audit {}

impl Audit {
    pub fn run(self, _: &mut Session) -> Result<Report, Failure> {
        Err(Finding::new(crate::rules::input::USAGE, "`audit` is not available yet").into())
    }
}
