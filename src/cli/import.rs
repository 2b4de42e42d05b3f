//! `import`.

use std::path::PathBuf;

use author::import::{Checkout, Imported, import};
use base::finding::{Failure, Finding};
use base::rules::checkout::NOT_IMPORTED;
use base::rules::input::{IO, USAGE};
use base::tree::Folder;
use fleet::render::Templates;
use reconcile::plan::{Options, left_out};

use super::folders::{folder_name, remotes};
use super::output::Report;
use super::progress::during;
use super::session::Session;

/// Print a manifest of what hand-written checkouts say today
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen import . > repos.yaml
  rapids-recipegen import ~/rapids/* > repos.yaml")]
pub struct Import {
    /// The root of a checkout; its folder's name becomes the repo's key
    #[arg(required = true, value_name = "CHECKOUT")]
    checkouts: Vec<PathBuf>,
}

impl Import {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let folders = self.checkouts.iter().map(Folder::checkout).collect::<Result<Vec<_>, _>>()?;
        let mut checkouts = Vec::new();
        for folder in &folders {
            let path = folder.root();
            let name = folder_name(path).filter(|_| path.is_dir());
            let name = name.ok_or_else(|| {
                Finding::new(IO, format!("there is no checkout at {}", path.display()))
                    .help("name the root folder of each")
            })?;
            if session.folders.insert(name.clone(), path.to_owned()).is_some() {
                let finding = Finding::new(USAGE, format!("two checkouts are named `{name}`"));
                return Err(finding.help("a repo's key is its folder's name: rename one").into());
            }
            let github =
                remotes(path).map(|all| all.into_iter().next()).unwrap_or_else(|failure| {
                    let message = format!("{name} gets no `github`: {}", failure.message);
                    session.notes.push(Finding::new(NOT_IMPORTED, message).repo(&name));
                    None
                });
            session.notes.extend(left_out::note(&name, &left_out::packaging_files(folder)));
            checkouts.push(Checkout { name, github, tree: folder });
        }
        let templates = Templates::built_in()?;
        let Imported { manifest, notes } =
            during("reading the checkouts", || import(&checkouts, &Options::new(&templates, 0)))?;
        Ok(Report { text: manifest.clone(), findings: notes, is_data: true, ..Report::default() }
            .with("manifest", manifest))
    }
}
