//! `explain` and `graph`.

use super::output::Report;
use super::session::Session;
use crate::describe::{self, Explanation, Notation};
use crate::finding::Failure;

/// Say how a package links, why it has each derived dependency, and what that costs it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rapids-recipegen explain ucxx-tests")]
pub struct Explain {
    /// A package's key, conda name or wheel name
    package: String,
}

impl Explain {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let fleet = session.load_fleet()?;
        let explanation =
            Explanation::new(&fleet, &fleet.packages[fleet.find_package(&self.package)?]);
        Ok(Report { text: explanation.to_string(), ..Report::default() }
            .with("explanation", explanation))
    }
}

/// Draw the links, coloured by cudart: green is static, red dynamic, grey none
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rapids-recipegen graph --as dot | dot -Tsvg > links.svg")]
pub struct Graph {
    /// The graph language
    #[arg(long = "as", value_enum, default_value = "mermaid")]
    notation: Notation,
}

impl Graph {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let fleet = session.load_fleet()?;
        let graph = describe::Graph::new(&fleet);
        Ok(Report { text: graph.draw(self.notation), ..Report::default() }.with("graph", graph))
    }
}
