//! `sync`: changes the manifest until it says what the checkouts do.

pub mod behind;
mod dependencies;
mod fleet_pins;
mod packages;
mod settings;
mod versions;

use crate::edit::{Alteration, Data, KeyPath, SpecTable, alterations, entries};
use crate::finding::{Failure, Finding, tidy};
use crate::import::{self, FoundRepo, Relations};
use crate::lift::{self, Lifter, Round, Source, View};
use crate::model::Fleet;
use crate::plan::Options;
use crate::requirement::range::is_within;
use crate::rules::checkout::{CHECKOUT_BEHIND, NOT_SYNCED, RISKY_EDIT};

/// No part needs nearly as many looks.
const MAX_ROUNDS: usize = 12;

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
    notes: Vec<Finding>,
}

type Part = fn(&mut Sync<'_>, &Round<'_>) -> Result<(), Finding>;

/// In the order in which each depends on those before.
const PARTS: [Part; 9] = [
    versions::lift,
    packages::lift,
    packages::lift_settings,
    dependencies::lift,
    |sync, round| sync.attempt_all(|data| lift::specs::lift(round, data)),
    settings::lift_changed,
    settings::lift_recurring,
    |sync, round| {
        sync.attempt_all(|data| {
            lift::unused::remove(round, data);
            Ok(())
        })
    },
    dependencies::tidy,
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
    let mut sync = Sync { fleet, data: original.clone(), found, relations, notes: Vec::new() };
    let mut lifter = Lifter::new(sources, options, is_for_fleet);
    let resolve = |data: &Data| data.resolve().map_err(|(failure, _)| failure);
    let mut resolved = resolve(&sync.data)?;
    let mut next = 0;
    for _ in 0..MAX_ROUNDS * PARTS.len() {
        let before = sync.data.clone();
        lifter.look(&resolved, |round| {
            while next < PARTS.len() && sync.data == before {
                PARTS[next](&mut sync, round)?;
                next += usize::from(sync.data == before);
            }
            if next == PARTS.len() {
                sync.notes.extend(round.views.iter().flat_map(|view| what_is_left(round, view)));
            }
            Ok::<_, Finding>(())
        })??;
        if next == PARTS.len() {
            break;
        }
        resolved = resolve(&sync.data)?;
        lifter.set_for_fleet = alterations(&original, &sync.data)
            .into_iter()
            .map(|alteration| alteration.path)
            .filter(|path| is_for_fleet && path[0] != "repos")
            .collect();
    }
    if is_for_fleet {
        sync.notes.extend(fleet_pins::carry_to_repos(fleet, &original, &mut sync.data));
    }
    let alterations = alterations(&original, &sync.data);
    sync.notes
        .extend(alterations.iter().filter_map(|alteration| risk(fleet, &original, alteration)));
    Ok(Synced { data: sync.data, alterations, notes: tidy(sync.notes) })
}

impl Sync<'_> {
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
