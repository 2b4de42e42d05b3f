//! Finds where versions and the branch stand in other files, and writes that under `elsewhere`.

mod past;
mod sightings;
mod values;
mod wording;

use std::collections::{HashMap, HashSet};

use base::finding::{Finding, count, list};
use base::packaging::MAIN_BRANCH;
use base::rules::checkout::NOT_IMPORTED;
use fleet::model::{Managed, Mention, Mentioned, is_trial_branch};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Round, View, commonest};
use crate::edit::{Data, below, key_path, table};
use sightings::{Sighting, Verdict};
pub use values::stated_branch;
use values::{Kind, Values};

/// The places of one checkout.
struct Survey<'a> {
    view: &'a View<'a>,
    sightings: Vec<Sighting>,
    /// What each place that may follow stands for, by its file and offset.
    meanings: HashMap<(String, usize), Mentioned>,
    /// The places that the manifest or `found` speaks for.
    covered: HashSet<(String, usize)>,
    found: Vec<Mention>,
}

/// Gives the fleet the branch that most checkouts are on, and each of the others its own. The trial
/// branches that workflows are called from are recorded, so that they stay until `bump branch`.
pub fn add_branches(round: &Round<'_>, data: &mut Data) {
    let stated =
        round.views.iter().filter_map(|view| Some((view, stated_branch(view.source.tree)?.0)));
    let stated: Vec<_> = stated.collect();
    let Some(usual) = commonest(&Vec::from_iter(stated.iter().map(|(_, branch)| branch))) else {
        return;
    };
    if usual != MAIN_BRANCH {
        data.set(&key_path(["branch"]), usual.as_str());
    } else {
        let called = round.views.iter().flat_map(|view| values::called_branches(view.source.tree));
        let trials: IndexSet<_> =
            called.map(|(branch, _)| branch).filter(|branch| is_trial_branch(branch)).collect();
        trials
            .into_iter()
            .for_each(|branch| data.push(&key_path(["other_branches"]), branch.into()));
    }
    for (view, branch) in stated.iter().filter(|(_, branch)| branch != usual) {
        data.set(&below(&view.path(), &["branch"]), branch.as_str());
    }
}

/// Adds an entry for each place that follows a value and has none. The notes name the doubtful places.
pub fn add(round: &Round<'_>, views: &[&View<'_>], data: &mut Data) -> Vec<Finding> {
    let managed = views.iter().filter(|view| view.repo().manages(Managed::Elsewhere));
    let surveys: Vec<_> = managed.map(|view| Survey::of(view)).collect();
    let is_whole_fleet = round.unseen().next().is_none() && surveys.len() == round.views.len();
    let mut users: IndexMap<_, (&Mention, Vec<&Survey<'_>>)> = IndexMap::new();
    for survey in &surveys {
        for mention in &survey.found {
            let key = (mention.files[0].as_str(), &mention.line, &mention.text);
            users.entry(key).or_insert((mention, Vec::new())).1.push(survey);
        }
    }
    let mut homes: IndexMap<_, Vec<Mention>> = IndexMap::new();
    for (mention, users) in users.into_values() {
        if users.len() == 1 {
            homes.entry(round.home(users[0].view)).or_default().push(mention.clone());
            continue;
        }
        let is_for_all =
            is_whole_fleet && surveys.iter().all(|survey| survey.places(mention).is_some());
        let repos =
            users.iter().filter(|_| !is_for_all).map(|survey| survey.view.repo().name.clone());
        homes
            .entry(Vec::new())
            .or_default()
            .push(Mention { repos: repos.collect(), ..mention.clone() });
    }
    for (home, mentions) in homes {
        entries(&mentions).for_each(|entry| data.push(&below(&home, &["elsewhere"]), entry));
    }
    surveys.iter().filter_map(Survey::note).collect()
}

/// One entry for all files that have the same texts.
fn entries(mentions: &[Mention]) -> impl Iterator<Item = Value> {
    let mut texts: IndexMap<_, Vec<_>> = IndexMap::new();
    for mention in mentions {
        let key = (mention.files[0].as_str(), (&mention.repos, &mention.line, mention.is_in_path));
        texts.entry(key).or_default().push(mention.text.as_str());
    }
    let mut files: IndexMap<_, Vec<_>> = IndexMap::new();
    for ((file, scope), mut texts) in texts {
        texts.sort_unstable();
        files.entry((scope, texts)).or_default().push(file);
    }
    let one_or_all =
        |items: Vec<&str>| if items.len() == 1 { json!(items[0]) } else { json!(items) };
    files.into_iter().map(move |(((repos, line, is_in_path), texts), files)| {
        let texts = (if is_in_path { "path" } else { "text" }, one_or_all(texts));
        table([("files", one_or_all(files)), ("line", json!(line)), texts, ("repos", json!(repos))])
    })
}

impl<'a> Survey<'a> {
    fn of(view: &'a View<'a>) -> Self {
        let fleet = view.comparison.fleet;
        let values = Values::of(fleet, view);
        let sightings = sightings::find(view, &values);
        let may_follow = sightings.iter().filter(|sighting| sighting.verdict != Verdict::Stays);
        let meanings =
            may_follow.map(|sighting| (place_of(sighting), sighting.mentioned.clone())).collect();
        let mut survey =
            Self { view, sightings, meanings, covered: HashSet::new(), found: Vec::new() };
        for mention in fleet.mentions_for(view.repo()) {
            let places = survey.matches(mention).into_iter().map(|(place, _)| place);
            survey.covered.extend(places.collect::<Vec<_>>());
        }
        survey.name_folders(&values);
        survey.name_sightings();
        survey
    }

    /// Each place that a mention speaks for, and whether it has what the mention would put there.
    fn matches(&self, mention: &Mention) -> Vec<((String, usize), bool)> {
        let (tree, mut found) = (self.view.source.tree, Vec::new());
        for path in tree.files().iter().filter(|path| mention.is_for(path)) {
            let text =
                if mention.is_in_path { path.clone() } else { tree.scan(path).unwrap_or_default() };
            for (range, wanted) in self.view.comparison.wanted_in(mention, &text) {
                let offset = if mention.is_in_path { usize::MAX } else { range.start };
                found.push(((path.clone(), offset), text[range] == wanted));
            }
        }
        found
    }

    /// The places of a mention. `None` if it would change one now, or has one that is to stay.
    fn places(&self, mention: &Mention) -> Option<Vec<(String, usize)>> {
        let may_follow = |place: &(String, usize)| {
            mention.is_in_path || self.meanings.get(place) == Some(&mention.version)
        };
        let matches = self.matches(mention).into_iter();
        matches.map(|(place, agrees)| (agrees && may_follow(&place)).then_some(place)).collect()
    }

    /// Takes a mention for `files`, if it names `place` and nothing wrong.
    fn try_out(&mut self, mention: &Mention, files: &str, place: &(String, usize)) {
        let mention =
            Mention { files: Vec::from_iter(glob::Pattern::new(files)), ..mention.clone() };
        if let Some(places) = self.places(&mention).filter(|places| places.contains(place)) {
            self.covered.extend(places);
            self.found.push(mention);
        }
    }

    fn name_folders(&mut self, values: &Values<'_>) {
        let mention = Mention {
            text: "cuda{cuda}".to_owned(),
            is_in_path: true,
            ..Mention::new("cuda", Mentioned::Cuda, "")
        };
        let toolkits =
            values.spellings.iter().filter(|(text, kind)| *kind == Kind::Cuda(text.clone()));
        for name in toolkits.map(|(toolkit, _)| format!("cuda{toolkit}")) {
            for path in self.view.source.tree.files().iter() {
                let (Some((above, _)), place) =
                    (path.split_once(&name), (path.clone(), usize::MAX))
                else {
                    continue;
                };
                let folder =
                    glob::Pattern::escape(&above[..above.rfind('/').map_or(0, |at| at + 1)]);
                if !self.covered.contains(&place) {
                    self.try_out(&mention, &format!("{folder}**"), &place);
                }
            }
        }
    }

    fn name_sightings(&mut self) {
        let following =
            self.sightings.iter().filter(|sighting| sighting.verdict == Verdict::Follows);
        let mut choices: Vec<_> =
            following.map(|sighting| (place_of(sighting), wording::texts(sighting))).collect();
        // A short text often names the other places too.
        choices.sort_by_key(|(_, texts)| texts.first().map(|mention| mention.text.len()));
        for (place, texts) in choices {
            let patterns = wording::patterns(&place.0);
            let mut ways =
                texts.iter().flat_map(|text| patterns.iter().map(move |files| (text, files)));
            while !self.covered.contains(&place)
                && let Some((text, files)) = ways.next()
            {
                self.try_out(text, files, &place);
            }
        }
    }

    fn note(&self) -> Option<Finding> {
        let is_open = |sighting: &&Sighting| {
            // A link to the main branch stays good, and most mentions of a Python are not about the supported ones.
            let is_version =
                matches!(sighting.mentioned, Mentioned::Release { .. } | Mentioned::Cuda);
            let is_doubtful = sighting.verdict == Verdict::Follows
                || sighting.verdict == Verdict::Unsure && is_version;
            is_doubtful && !self.covered.contains(&place_of(sighting))
        };
        let files: IndexSet<_> =
            self.sightings.iter().filter(is_open).map(|sighting| &sighting.path).collect();
        let message = format!(
            "a current version stands in {} that `elsewhere` does not name: {}",
            count(files.len(), "file"),
            list(&files, 8)
        );
        let note = Finding::new(NOT_IMPORTED, message)
            .help("add an entry for each place that should follow the version");
        Some(note.repo(&self.view.repo().name).in_file(files.first()?, None))
    }
}

fn place_of(sighting: &Sighting) -> (String, usize) {
    (sighting.path.clone(), sighting.line_start + sighting.range.start)
}
