//! `schema` and `completions`, which need no manifest.

use clap::CommandFactory;
use clap_complete::Shell;

use super::output::Report;

/// Print the manifest's JSON Schema, for completion in an editor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rapids-recipegen schema > repos.schema.json")]
pub struct Schema {}

impl Schema {
    pub fn run(self) -> Report {
        let schema = fleet::manifest::json_schema();
        Report { text: format!("{schema:#}\n"), ..Report::default() }.with("schema", schema)
    }
}

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(rapids-recipegen completions bash)")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Report {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut super::Cli::command(),
            env!("CARGO_PKG_NAME"),
            &mut script,
        );
        let text = String::from_utf8_lossy(&script).into_owned();
        Report { text: text.clone(), ..Report::default() }.with("script", text)
    }
}
