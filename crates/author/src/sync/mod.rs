//! `sync`: changes the manifest until it says what the checkouts do.

pub mod behind;
mod dependencies;
mod fleet_pins;
mod packages;
mod settings;
mod versions;

use std::collections::HashSet;

use indexmap::IndexSet;

use base::finding::{Failure, Finding, Severity, tidy};
use base::requirement::range::is_within;
use base::rules::checkout::{CHECKOUT_BEHIND, NOT_SYNCED, RISKY_EDIT};
use base::rules::input::{INVALID_SPEC, LIMIT};
use fleet::model::Fleet;
use reconcile::drift::{Drift, Subject};
use reconcile::plan::Options;

use crate::edit::{Alteration, Data, KeyPath, Resolved, SpecTable, alterations, entries};
use crate::import::{self, FoundRepo, Relations};
use crate::lift::unused::{self, Unused};
use crate::lift::{self, Lifter, Round, Source, View};

/// A round settles one level for every dependency at once, so few are needed however large the fleet.
const MAX_ROUNDS: usize = 120;

pub struct Synced {
    pub data: Data,
    pub alterations: Vec<Alteration>,
    pub notes: Vec<Finding>,
}

/// The manifest's data as it changes, with what `import` makes of the same checkouts.
struct Sync<'a> {
    fleet: &'a Fleet,
    data: Data,
    found: Vec<FoundRepo>,
    relations: Relations,
    /// What had no use before this run. Somebody has put it there on purpose, perhaps for a change
    /// that is still to come, so only what this run makes needless is removed.
    unused_before: HashSet<Unused>,
    notes: Vec<Finding>,
}

type Part = fn(&mut Sync<'_>, &Round<'_>) -> Result<(), Finding>;

/// In the order in which each depends on those before.
const PARTS: [Part; 11] = [
    versions::lift,
    packages::lift,
    packages::lift_settings,
    dependencies::lift,
    refuse_impossible_specs,
    |sync, round| sync.attempt_all(|data| lift::specs::lift(round, data)),
    settings::lift_changed,
    settings::lift_recurring,
    remove_unused,
    dependencies::tidy,
    add_places,
];

pub fn sync(
    text: &str,
    fleet: &Fleet,
    sources: &[Source<'_>],
    options: &Options<'_>,
    is_for_fleet: bool,
) -> Result<Synced, Failure> {
    let original = Data::read(text)?;
    let checkouts: Vec<_> = sources
        .iter()
        .map(|source| import::Checkout {
            name: source.repo.clone(),
            github: None,
            tree: source.tree,
        })
        .collect();
    let (found, relations) = import::survey(&checkouts, true)?;
    let mut lifter = Lifter::new(sources, options, is_for_fleet);
    let unused_before =
        lifter.look(&resolve(&original)?, |round| unused::find(round, &original))?;
    let mut sync =
        Sync { fleet, data: original.clone(), found, relations, unused_before, notes: Vec::new() };
    sync.settle(&mut lifter, &original)?;
    if is_for_fleet {
        sync.notes.extend(fleet_pins::carry_to_repos(fleet, &original, &mut sync.data)?);
    }
    let alterations = alterations(&original, &sync.data);
    sync.notes
        .extend(alterations.iter().filter_map(|alteration| risk(fleet, &original, alteration)));
    Ok(Synced { data: sync.data, alterations, notes: tidy(sync.notes) })
}

fn resolve(data: &Data) -> Result<Resolved, Failure> {
    data.resolve().map_err(|(failure, _)| failure)
}

/// A checkout that has yet to get a new version does not show where that version stands.
fn add_places(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let is_of_versions = |drift: &Drift| {
        matches!(
            drift.subject,
            Subject::Release | Subject::Cuda | Subject::Python | Subject::Mention
        )
    };
    let views =
        Vec::from_iter(round.views.iter().filter(|view| !view.drifts.iter().any(is_of_versions)));
    sync.attempt_all(|data| {
        lift::elsewhere::add(round, &views, data);
        Ok(())
    })
}

fn remove_unused(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let mut data = sync.data.clone();
    unused::remove(round, &mut data, &sync.unused_before);
    let note = sync.take(data);
    sync.notes.extend(note);
    Ok(())
}

/// `bump` refuses a spec that no version fits, so none may come in from a checkout either.
fn refuse_impossible_specs(_: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let Some((view, site)) = lift::specs::impossible_edit(round) else { return Ok(()) };
    Err(Finding::new(INVALID_SPEC, format!("no version fits `{}`", site.text))
        .help("correct this entry and sync again, or run `render` to take the edit back")
        .repo(&view.repo().name)
        .in_file(site.path(), site.line))
}

impl Sync<'_> {
    /// Runs each part until it changes nothing more. After every change the checkouts are compared anew.
    fn settle(&mut self, lifter: &mut Lifter<'_>, original: &Data) -> Result<(), Failure> {
        // `tried` holds what the data has been since the present part began.
        let (mut next, mut tried) = (0, Vec::new());
        for _ in 0..MAX_ROUNDS {
            let before = self.data.clone();
            let changer =
                lifter.look(&resolve(&before)?, |round| self.run_parts(round, next))??;
            let Some(changer) = changer else { return Ok(()) };
            if changer != next {
                tried.clear();
            }
            tried.push(before);
            next = changer;
            if let Some(start) = tried.iter().position(|earlier| *earlier == self.data) {
                self.leave_circle(&tried[start..], &tried[0]);
                (next, tried) = (next + 1, Vec::new());
            }
            if lifter.is_for_fleet {
                let paths = lift::changed_keys(original, &self.data).into_iter();
                lifter.set_for_fleet = paths.filter(|path| path[0] != "repos").collect();
            }
        }
        let keys = lift::changed_keys(tried.last().unwrap_or(original), &self.data);
        let help = "the manifest is unchanged: set those keys by hand, or sync one repo at a time with `--repo`";
        Err(Finding::new(LIMIT, lift::gave_up("sync", &keys)).help(help).into())
    }

    /// Runs the parts from `first` on, and gives the index of the first one that changes the data.
    fn run_parts(&mut self, round: &Round<'_>, first: usize) -> Result<Option<usize>, Finding> {
        let before = self.data.clone();
        for (index, part) in PARTS.iter().enumerate().skip(first) {
            part(self, round)?;
            if self.data != before {
                return Ok(Some(index));
            }
        }
        self.notes.extend(round.views.iter().flat_map(|view| what_is_left(round, view)));
        Ok(None)
    }

    /// Files that contradict each other can send a part round in a `circle`. The keys that it keeps
    /// changing go back to what they were at its `start`, and all its other edits stay.
    fn leave_circle(&mut self, circle: &[Data], start: &Data) {
        let keys: IndexSet<_> =
            circle.iter().flat_map(|data| lift::changed_keys(data, &self.data)).collect();
        for key in &keys {
            match start.get(key) {
                Some(value) => self.data.set(key, value.clone()),
                None => _ = self.data.remove(key, 0),
            }
        }
        let help = "those keys are left as they were: make the checkout's files agree with each other, and sync again";
        let warning = Finding::new(NOT_SYNCED, lift::gave_up("sync", &keys));
        self.notes.push(warning.severity(Severity::Warning).help(help));
    }

    /// Makes an edit for something at `place` of a checkout, unless the manifest would then be invalid.
    fn attempt(
        &mut self,
        view: &View<'_>,
        (path, line): (&str, Option<usize>),
        edit: impl FnOnce(&mut Data),
    ) {
        let mut data = self.data.clone();
        edit(&mut data);
        if let Some(note) = self.take(data) {
            self.notes.push(note.repo(&view.repo().name).in_file(path, line));
        }
    }

    fn attempt_all(
        &mut self,
        edit: impl FnOnce(&mut Data) -> Result<(), Finding>,
    ) -> Result<(), Finding> {
        let mut data = self.data.clone();
        edit(&mut data)?;
        let note = self.take(data);
        self.notes.extend(note);
        Ok(())
    }

    /// Takes new data if it is valid, and otherwise says why not.
    fn take(&mut self, data: Data) -> Option<Finding> {
        if let Some((Failure(faults), _)) =
            (data != self.data).then(|| data.resolve().err()).flatten()
        {
            let note = Finding::new(
                NOT_SYNCED,
                format!("the manifest cannot take this over: {}", faults[0].message),
            );
            return Some(note.help(faults[0].help.clone().unwrap_or_default()));
        }
        self.data = data;
        None
    }

    fn found(&self, view: &View<'_>) -> &[import::Found] {
        self.found
            .iter()
            .find(|repo| repo.name == view.repo().name)
            .map_or(&[], |repo| &repo.packages)
    }
}

fn what_is_left(round: &Round<'_>, view: &View<'_>) -> Vec<Finding> {
    let mut notes = Vec::new();
    for drift in view.drifts.iter().filter(|drift| !round.is_set_for_fleet(drift.origin)) {
        let (rule, help) = match view.is_behind(drift) {
            true if view.source.undecided.contains(&drift.topic()) => (
                NOT_SYNCED,
                "the manifest's history is too short to tell whether the checkout is behind here, so the key is left alone",
            ),
            true => (
                CHECKOUT_BEHIND,
                "the manifest has changed here, and the checkout is behind, so the key is left alone: `render` or `pr open` brings the change",
            ),
            false => (
                NOT_SYNCED,
                "`sync` cannot express this: change the manifest by hand, or run `render`",
            ),
        };
        notes.push(drift.finding(round.fleet(), rule, help).origin(None));
    }
    for change in
        view.planner.generated(None).map(|generated| generated.set.changes).unwrap_or_default()
    {
        let note = Finding::new(
            NOT_SYNCED,
            format!(
                "`render` would {} this file, which is generated and so is not read",
                change.action()
            ),
        );
        notes.push(
            note.help("to keep an edit, make it in the manifest")
                .in_file(&change.path, change.first_line()),
        );
    }
    notes.into_iter().map(|note| note.repo(&view.repo().name)).collect()
}

/// A note for an edit that may be an accident: a change of cudart, a spec that now differs between
/// the formats, or one that allows all that it did and more.
fn risk(fleet: &Fleet, original: &Data, alteration: &Alteration) -> Option<Finding> {
    let Alteration { path, old, new, .. } = alteration;
    let note = |what: &str| {
        Some(
            Finding::new(RISKY_EDIT, format!("{what}: {alteration}"))
                .help("check that the checkout's edit was meant"),
        )
    };
    if path.iter().any(|key| key == "cudart") {
        return note("a package links the CUDA runtime in another way");
    }
    let pin = path
        .iter()
        .position(|key| key == "pins")
        .filter(|_| !path.iter().any(|key| key == "except" || key == "oldest"));
    let inherited =
        || original.get(&KeyPath::from(["pins".to_owned(), path.get(pin? + 1)?.clone()])).cloned();
    let (old, new) = match pin {
        Some(_) => (old.clone().or_else(inherited)?, new.clone().or_else(inherited)?),
        None => (
            entries::spec_of(old.as_ref()?)?,
            entries::spec_of(new.as_ref()?).unwrap_or("*".into()),
        ),
    };
    let [old, new] = [old, new].map(|spec| SpecTable::read(&spec, &fleet.toolkits));
    let is_looser = old.specs.iter().any(|((format, cuda), spec)| {
        let Some((old, new)) =
            new.get(*format, cuda.major).map(|new| (cuda.fill(spec), cuda.fill(new)))
        else {
            return false;
        };
        is_within((*format, &old), (*format, &new)) && !is_within((*format, &new), (*format, &old))
    });
    let differs_by_format = |table: &SpecTable| {
        table.specs.iter().any(|((format, cuda), spec)| {
            table.get(format.other(), cuda.major).is_some_and(|other| {
                !is_within((*format, &cuda.fill(spec)), (format.other(), &cuda.fill(other)))
            })
        })
    };
    if differs_by_format(&new) && !differs_by_format(&old) {
        return note("conda and the wheel now differ, and `lint` will take that to be intended");
    }
    if is_looser { note("a spec is loosened") } else { None }
}
