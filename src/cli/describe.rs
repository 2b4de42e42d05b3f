//! `explain` and `graph`.

use base::finding::{Failure, Finding, closest, count};
use base::parallel;
use base::rules::input::USAGE;
use base::tree::Folder;
use fleet::model::Repo;
use fleet::render::Templates;
use reconcile::describe::{self, Explanation, Notation, Places};
use reconcile::plan::{Options, Planner};

use super::checkouts::Checkouts;
use super::output::Report;
use super::session::Session;

/// Say how a package links and why, or list every place in the checkouts that states a dependency
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen explain ucxx-tests                  how one package links
  rapids-recipegen explain numpy --workspace ~/rapids  every spec of numpy, and whether it agrees")]
pub struct Explain {
    /// A package of the manifest; with checkouts, any dependency
    name: String,
    #[command(flatten)]
    checkouts: Checkouts,
}

impl Explain {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let fleet = session.load_fleet()?;
        let explanation =
            fleet.find_package(&self.name).map(|id| Explanation::new(&fleet, &fleet.packages[id]));
        let Some(checkouts) = self.checkouts.open(session, &fleet)? else {
            let explanation = explanation?;
            return Ok(Report { text: explanation.to_string(), ..Report::default() }
                .with("explanation", explanation));
        };
        let templates = Templates::built_in()?;
        let options = Options::new(&templates, 0);
        let (mut places, mut names) = (Places(Vec::new()), Vec::new());
        let in_checkout = |(repo, folder): &(&Repo, Folder)| {
            let found = Planner::new(&fleet, repo, folder, &options)
                .map_err(Failure::from)
                .and_then(|planner| describe::places(&planner, &self.name));
            found.map_err(|Failure(faults)| {
                Failure(faults.into_iter().map(|fault| fault.repo(&repo.name)).collect())
            })
        };
        for outcome in parallel::map(&checkouts, parallel::cores(), in_checkout) {
            let (found, others) = outcome?;
            places.0.extend(found);
            names.extend(others);
        }
        let is_pinned = fleet.pins.all.iter().any(|pin| pin.key == self.name);
        if places.0.is_empty() && explanation.is_err() && !is_pinned {
            let help = closest(&self.name, names.iter().map(String::as_str))
                .map_or("check the name".to_owned(), |meant| format!("did you mean `{meant}`?"));
            return Err(Finding::new(USAGE, format!("no checkout mentions `{}`", self.name))
                .help(help)
                .into());
        }
        let summary = Some(format!("{} stands in {}", self.name, count(places.0.len(), "place")));
        Ok(Report { text: places.to_string(), summary, ..Report::default() }
            .with("places", places)
            .with("explanation", explanation.ok()))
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
