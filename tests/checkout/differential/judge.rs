//! Holds what a consumer read after a render against the manifest, and against what it read before.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Checkout;
use super::wishes::VARIABLE;
use super::wishes::{EXTRA, LINK, Need, Package, Spec, When, Wishes};

const RUNTIME: &str = "cuda-cudart";
const HEADERS: &str = "cuda-cudart-dev";
const ANY: &str = "any";
/// What an entry under `dependencies: oldest` admits before it moves.
const OLDEST: &str = "1.0";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Meaning {
    pub error: Option<String>,
    pub unused_anchors: BTreeSet<String>,
    lists: Vec<List>,
}

#[derive(Debug, Deserialize)]
struct List {
    owner: String,
    role: String,
    cell: BTreeMap<String, String>,
    entries: BTreeSet<Entry>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default)]
struct Entry {
    name: String,
    admits: String,
    build: String,
    extras: Vec<String>,
}

/// Something that is not as it should be.
#[derive(Debug)]
pub struct Fault {
    pub name: String,
    /// The package whose run list it is in, if it is in one.
    pub package: Option<String>,
    /// True if the manifest asks for something that was not done, which a finding can excuse.
    /// False if something moved that should not have.
    pub is_omission: bool,
    pub message: String,
}

impl List {
    fn named(&self, name: &str) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| entry.name == name).collect()
    }

    fn has(&self, name: &str) -> bool {
        !self.named(name).is_empty()
    }

    fn value(&self, key: &str) -> &str {
        self.cell.get(key).map_or("", String::as_str)
    }

    fn is_for_cpu(&self) -> bool {
        self.value("cuda") == "None"
    }

    fn wants(&self, need: &Need) -> bool {
        match need.when {
            When::Always => true,
            When::OnX86 => self.value("arch") == "x86_64",
            When::OnCuda12 => self.value("cuda") == "12.9",
        }
    }
}

impl Meaning {
    fn beside(&self, list: &List, role: &str) -> Option<&List> {
        let is_it =
            |own: &&List| (&own.owner, &*own.role, &own.cell) == (&list.owner, role, &list.cell);
        self.lists.iter().find(is_it)
    }

    /// Whether the package of a run list gets the shared runtime, by name or by a run export.
    fn has_runtime(&self, run: &List) -> bool {
        let has = |role, name| self.beside(run, role).is_some_and(|list| list.has(name));
        let is_ignored = has("ignored", RUNTIME) || has("ignored", HEADERS);
        run.has(RUNTIME) || !is_ignored && (has("host", HEADERS) || has("shared", HEADERS))
    }
}

/// One list in one cell, before and after.
struct Pair<'a> {
    wishes: &'a Wishes,
    old: &'a List,
    new: &'a List,
    /// The package whose run list this is, if it is one.
    shipped_by: Option<&'a Package>,
    /// The packages whose dependencies may bring an entry into this list, or take one out of it.
    sharers: Vec<&'a Package>,
}

impl Pair<'_> {
    /// What the manifest asks of the list's entries for `name`, and has not got.
    fn omission(&self, name: &str) -> Option<&'static str> {
        let (old, new) = (self.old.named(name), self.new.named(name));
        if name == "python" && self.wishes.drops_oldest_python {
            return new.iter().any(|entry| entry.admits.contains("3.11")).then_some("allows 3.11");
        }
        if name == VARIABLE.to_lowercase() {
            let is_due = self.wishes.sets_variable && self.new.role == "script";
            return (is_due && new.is_empty()).then_some("is not set");
        }
        let pin = self.wishes.pins.get(name);
        let all_have = |spec: &Spec| new.iter().all(|entry| entry.admits == spec.admits);
        if let Some(package) = self.shipped_by {
            let need = package.run.get(name);
            let is_wanted = need.is_some_and(|need| self.new.wants(need));
            if package.drop.contains(&name) || need.is_some() && !is_wanted {
                return (!new.is_empty()).then_some("should be absent");
            }
            if name == LINK && package.has_link {
                return (new.len() != 1 || new[0].admits != "26.10").then_some("should be linked");
            }
            if let Some(need) = need {
                let has_extra = new.iter().any(|entry| entry.extras.iter().any(|own| own == EXTRA));
                let is_met = !new.is_empty()
                    && need.spec.as_ref().or(pin).is_none_or(all_have)
                    && (has_extra || !need.has_extra);
                return (!is_met).then_some("is not as its package declares");
            }
        }
        let is_reached = self.wishes.manages_pins || self.shipped_by.is_some();
        let specs = self.specs(name);
        let is_behind = |entry: &&Entry| {
            let is_oldest = self.new.value("dependencies") == "oldest";
            let follows = |spec: &Spec| {
                entry.admits == spec.admits || is_oldest && entry.admits == spec.oldest
            };
            entry.admits != ANY && !specs.iter().any(follows)
        };
        (pin.is_some() && is_reached && !old.is_empty() && new.iter().any(is_behind))
            .then_some("does not follow its pin")
    }

    /// The specs that the manifest has for `name`, and that may reach this list.
    fn specs(&self, name: &str) -> Vec<Spec> {
        let packages = match self.shipped_by {
            Some(package) => vec![package],
            None => self.wishes.packages.values().collect(),
        };
        let own = packages.into_iter().filter_map(|package| package.run.get(name)?.spec);
        own.chain(self.wishes.pins.get(name).copied()).collect()
    }

    /// A change to the list's entries for `name` that nothing in the manifest asks for.
    fn side_effect(&self, name: &str) -> Option<&'static str> {
        let (old, new) = (self.old.named(name), self.new.named(name));
        if name == "python" && self.wishes.drops_oldest_python {
            let keeps_the_others = new.iter().all(|entry| entry.admits.contains("3.12 3.13"));
            return (!keeps_the_others || new.len() != old.len()).then_some("changed unasked");
        }
        if name == VARIABLE.to_lowercase() && self.wishes.sets_variable {
            return None;
        }
        let is_runtime = [RUNTIME, HEADERS].contains(&name);
        let joins_environment = name == LINK
            && self.old.owner == "environment"
            && self.wishes.packages.values().any(|package| package.has_link);
        let may_come = joins_environment
            || self.sharers.iter().any(|package| {
                let is_wanted = |need| self.shipped_by.is_none() || self.new.wants(need);
                package.run.get(name).is_some_and(is_wanted)
                    || name == LINK && package.has_link
                    || is_runtime && package.cudart.is_some()
                    || self.new.role == "ignored" && package.drop.contains(&name)
            });
        let may_go = self.sharers.iter().any(|package| {
            let is_unwanted = |need: &Need| match self.shipped_by {
                Some(_) => !self.new.wants(need),
                None => need.when != When::Always,
            };
            package.drop.contains(&name)
                || package.run.get(name).is_some_and(is_unwanted)
                || is_runtime && package.cudart == Some("static")
        });
        let specs = self.specs(name);
        let is_asked = |entry: &&Entry| {
            let is_spec = |spec: &Spec| {
                entry.admits == spec.admits
                    || entry.admits == spec.oldest && old.iter().any(|old| old.admits == OLDEST)
            };
            let has_old_spec = old.iter().any(|old| old.admits == entry.admits);
            let keeps_the_rest = |old: &&Entry| {
                old.build == entry.build && old.extras.iter().all(|own| entry.extras.contains(own))
            };
            old.iter().any(keeps_the_rest) && (has_old_spec || specs.iter().any(is_spec))
        };
        match (old.is_empty(), new.is_empty()) {
            (true, false) if !may_come => Some("came unasked"),
            (false, true) if !may_go => Some("is lost"),
            (false, false)
                if !new.iter().all(is_asked) && (self.shipped_by.is_some() || !may_come) =>
            {
                Some("changed unasked")
            }
            _ => None,
        }
    }
}

pub fn faults(
    checkout: &Checkout,
    wishes: &Wishes,
    before: &Meaning,
    after: &Meaning,
) -> Vec<Fault> {
    let is_dropped = |list: &&List| wishes.drops_cuda_12 && list.value("cuda") == "12.9";
    let staying = |meaning: &Meaning| meaning.lists.iter().filter(|list| !is_dropped(list)).count();
    assert!(staying(before) > 0 && staying(before) == staying(after));
    let mut faults = Vec::new();
    // The wheels' own lists are asked for with both majors, whatever the files say.
    if let Some(list) = after.lists.iter().filter(is_dropped).find(|list| list.role != "run") {
        let message = format!("{} is still made for CUDA 12", list.owner);
        faults.push(Fault { name: "cuda".to_owned(), package: None, is_omission: true, message });
    }
    for old in before.lists.iter().filter(|list| !is_dropped(list)) {
        let new = after.beside(old, &old.role).expect("the same lists as before");
        let owner = wishes.packages.get(&*old.owner);
        let sharers = match (owner, checkout.shared_with.get(&*old.owner)) {
            _ if old.role == "shared" => wishes.packages.values().collect(),
            (Some(_), _) if ["constraint", "test"].contains(&&*old.role) => Vec::new(),
            (Some(package), _) => vec![package],
            (None, keys) => keys.into_iter().flatten().map(|key| &wishes.packages[key]).collect(),
        };
        let pair =
            Pair { wishes, old, new, shipped_by: owner.filter(|_| old.role == "run"), sharers };
        let mut note = |name: &str, is_omission, what: &str| {
            let (from, to) = (old.named(name), new.named(name));
            let place = format!("{} of {} in {:?}", old.role, old.owner, old.cell);
            let message = format!("{name} {what}: {place} had {from:?}, and has {to:?}");
            let package = pair.shipped_by.map(|_| old.owner.clone());
            faults.push(Fault { name: name.to_owned(), package, is_omission, message });
        };
        let listed = old.entries.iter().chain(&new.entries).map(|entry| entry.name.as_str());
        for name in listed
            .chain(super::wishes::NAMES)
            .chain([LINK, &VARIABLE.to_lowercase()])
            .collect::<BTreeSet<_>>()
        {
            if let Some(what) = pair.side_effect(name) {
                note(name, false, what);
            }
            // The manifest speaks of builds with CUDA. An output that only installs from a shared
            // build leaves the variables to that.
            let only_installs = old.role == "script" && before.beside(old, "shared").is_some();
            if let Some(what) = pair.omission(name).filter(|_| !old.is_for_cpu() && !only_installs)
            {
                note(name, true, what);
            }
        }
        if let Some(package) = pair.shipped_by {
            let (had, has) = (before.has_runtime(old), after.has_runtime(new));
            match package.cudart.filter(|_| !old.is_for_cpu()) {
                Some(cudart) if has != (cudart == "dynamic") => {
                    note(RUNTIME, true, "is not as declared")
                }
                None if has != had => note(RUNTIME, false, "moved unasked"),
                _ => {}
            }
        }
    }
    faults
}
