//! `pr open`, `pr status` and `pr close`.

mod report;
mod terminal;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use base::finding::{Failure, Finding, Severity};
use base::rules::campaign::NO_PERMISSION;
use base::rules::input::USAGE;
use campaign::{Access, Campaign, Changed, Forge, Request, Token, Wording, is_branch_name};
use fleet::history::History;
use fleet::model::Fleet;
use reconcile::plan::Options;

use super::manifest_cache::cache_folder;
use super::output::Report;
use super::render::Files;
use super::session::Session;
use super::solve;
use terminal::Terminal;

/// In order of precedence.
const TOKEN_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];

/// Apply the manifest to the repos as pull requests, in link order
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen pr open --branch static-cudart --diff       see what would happen
  rapids-recipegen pr open --branch static-cudart --title 'Link cudart statically' --execute
  rapids-recipegen pr status --branch static-cudart

The token comes from GH_TOKEN or GITHUB_TOKEN. Nothing is ever merged.")]
pub struct Pr {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Open or update one pull request in each repo that needs a change
    Open(Open),
    /// Show each pull request's state, checks and reviews, and what it waits for
    Status(Shared),
    /// Close the pull requests, and delete the branches that hold only the tool's commit
    Close(Shared),
}

/// The options that all three subcommands take, so that one command line works for each.
#[derive(clap::Args)]
struct Shared {
    /// The campaign's branch, the same in every repo
    #[arg(long, value_name = "BRANCH")]
    branch: String,
    /// The branch to merge into, such as release/26.10 [default: each repo's own]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// The title of the pull requests and commits that `open` makes [default: what changes]
    #[arg(long)]
    title: Option<String>,
    /// The root of the forge's API: https://HOST/api/v3 for GitHub Enterprise, .../api/v1 for Gitea
    #[arg(long, value_name = "URL", default_value = "https://api.github.com")]
    api_url: String,
    /// Let `open` and `close` write to the forge; without this they are dry runs
    #[arg(long)]
    execute: bool,
    /// Only this repo; may be repeated
    #[arg(long = "repo", value_name = "NAME", value_delimiter = ',')]
    repos: Vec<String>,
    /// Push the branch to forks under OWNER, not to the repos [default: the token's user]
    #[arg(long, value_name = "OWNER", num_args = 0..=1)]
    fork: Option<Option<String>>,
    /// Where to keep clones [default: rapids-recipegen in $XDG_CACHE_HOME or ~/.cache]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Open {
    #[command(flatten)]
    shared: Shared,
    /// Why the change is made, as Markdown for the top of each body
    #[arg(long, value_name = "TEXT")]
    body: Option<String>,
    /// The tracking issue to link: a URL or OWNER/NAME#NUMBER
    #[arg(long)]
    issue: Option<String>,
    /// Add this label to those that the manifest gives each repo; may be repeated
    #[arg(long = "label", value_name = "NAME")]
    labels: Vec<String>,
    /// Run this shell command in each clone, before the repo's `after` commands; may be repeated
    ///
    /// It runs once the manifest's changes are written, even if there are none, and in a dry run
    /// too. RECIPEGEN_REPO and RECIPEGEN_RELEASE hold the repo's name and release from the
    /// manifest.
    #[arg(long = "run", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Stop a `--run` or `after` command that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    command_timeout: u64,
    /// Open drafts, even where no step is left to a person
    #[arg(long)]
    draft: bool,
    /// Add Signed-off-by to the commits
    #[arg(long)]
    signoff: bool,
    /// Open only the pull requests whose prerequisites have merged
    #[arg(long)]
    next_wave: bool,
    /// Ask the package indexes, and open a draft where the change makes something unsolvable
    #[arg(long)]
    solve: bool,
    /// Print the diff of each commit
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    files: Files,
}

impl Pr {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        match &self.step {
            Step::Open(open) => open.run(session),
            Step::Status(shared) => {
                shared.with_campaign(&session.load_fleet()?, false, |campaign| {
                    Ok(report::status(campaign.status()))
                })
            }
            Step::Close(shared) => {
                shared.with_campaign(&session.load_fleet()?, shared.execute, |campaign| {
                    Ok(report::closed(campaign.close(), shared.execute))
                })
            }
        }
    }
}

impl Open {
    fn run(&self, session: &mut Session) -> Result<Report, Failure> {
        let Self { shared, files, .. } = self;
        let wording = Wording {
            title: shared.title.as_deref(),
            reason: self.body.as_deref(),
            issue: self.issue.as_deref(),
        };
        wording.check()?;
        let templates = files.templates()?;
        let older = session.load_since(files.since.as_deref())?;
        let fleet = session.load_fleet()?;
        let history = if older.is_none() { history(session, &fleet) } else { None };
        let sources = solve::sources_of(session, &fleet)?;
        let fleets = [older.as_ref().unwrap_or(&fleet), &fleet];
        let solve = |clones: &[Changed<'_>]| solve::of_campaign(fleets, &sources, clones);
        let request = Request {
            solve: self.solve.then_some(&solve),
            options: &Options {
                since: older.as_ref(),
                history: history.as_ref(),
                ..files.options(&templates)
            },
            wording,
            labels: &self.labels,
            commands: &self.commands,
            command_timeout: Duration::from_secs(self.command_timeout),
            from_fork: shared.fork.is_some(),
            is_draft: self.draft,
            signs_off: self.signoff,
            next_wave_only: self.next_wave,
            shows_diff: self.diff,
        };
        shared.with_campaign(&fleet, shared.execute, |campaign| {
            Ok(report::opened(campaign.open(&request)?, shared.execute))
        })
    }
}

impl Shared {
    fn with_campaign(
        &self,
        fleet: &Fleet,
        execute: bool,
        step: impl FnOnce(&Campaign<'_>) -> Result<Report, Failure>,
    ) -> Result<Report, Failure> {
        let repos = fleet.select_repos(&self.repos)?;
        self.check_names()?;
        let access = Access::new(&self.api_url, token()?)?;
        if execute && access.token().is_none() {
            let failure = Finding::new(NO_PERMISSION, "`--execute` needs a token");
            return Err(failure.help("set GH_TOKEN or GITHUB_TOKEN").into());
        }
        let (environment, host) = (child_environment(access.token()), Terminal::new());
        step(&Campaign {
            fleet,
            repos,
            branch: &self.branch,
            base: self.base.as_deref(),
            cache: self.cache()?,
            forge: &Forge::connect(access, &host)?,
            fork_owner: self.fork.as_ref().and_then(Option::as_deref),
            environment,
            execute,
            host: &host,
        })
    }

    fn check_names(&self) -> Result<(), Finding> {
        if let Some(name) =
            self.base.iter().chain([&self.branch]).find(|name| !is_branch_name(name))
        {
            return Err(Finding::new(USAGE, format!("{name:?} is not a valid branch name"))
                .help("use letters, digits, `-` and `/`, as in `static-cudart`"));
        }
        let is_account = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match &self.fork {
            Some(Some(owner)) if !is_account(owner) => {
                Err(Finding::new(USAGE, format!("{owner:?} is not a valid account name")).help(
                    "give `--fork` a user or an organization, or no value for the token's user",
                ))
            }
            _ => Ok(()),
        }
    }

    fn cache(&self) -> Result<PathBuf, Finding> {
        self.cache.clone().or_else(cache_folder).ok_or_else(|| {
            Finding::new(USAGE, "there is no home folder to keep clones in")
                .help("name a folder with `--cache`")
        })
    }
}

/// The history only adds a remark to pull requests, so they are opened without it too.
fn history(session: &mut Session, fleet: &Fleet) -> Option<History> {
    let outcome = session.file().and_then(|file| file.history(fleet));
    let note = |failure: &Finding| {
        let message = format!(
            "the pull requests cannot say which of a repo's own edits they undo: {}",
            failure.message
        );
        session.notes.push(Finding::new(failure.rule, message).severity(Severity::Note));
    };
    outcome.inspect_err(note).ok()
}

fn token() -> Result<Option<Token>, Finding> {
    let values = TOKEN_VARIABLES.iter().filter_map(std::env::var_os);
    let mut values = values.map(|value| value.to_string_lossy().into_owned());
    values.find(|value| !value.trim().is_empty()).map(|value| Token::new(&value)).transpose()
}

/// This process's environment, without the token under any name.
fn child_environment(token: Option<&Token>) -> Vec<(OsString, OsString)> {
    let mut environment: Vec<_> = std::env::vars_os().collect();
    environment.retain(|(name, _)| !TOKEN_VARIABLES.iter().any(|hidden| name == hidden));
    // These are emptied, not removed, because git fails if GIT_CONFIG_COUNT counts a missing one.
    for (name, value) in &mut environment {
        if token.is_some_and(|token| token.is_in(value)) {
            let is_git_key = name.to_string_lossy().starts_with("GIT_CONFIG_KEY_");
            *value = if is_git_key { "recipegen.withheld" } else { "" }.into();
        }
    }
    environment
}
