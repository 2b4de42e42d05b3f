//! `bump pin`.

use base::condition::CudaVersion;
use fleet::model::UNDECIDED;
use indexmap::IndexMap;
use serde_json::Value;

use base::finding::Finding;
use base::requirement::names::{identity, is_namesake};
use base::requirement::range::{self, is_within};
use base::requirement::{Format, Requirement, Spec, check_spec, cuda_major_in};
use base::rules::input::INVALID_SPEC;

use super::pin_change::{Directed, Owner, PinChange};
use super::{Bump, refusal};
use crate::edit::{ANY, Holder, KeyPath, PinPlace, SpecTable, below, entries, key_path};

impl Bump<'_> {
    pub fn pin(&mut self, name: &str, change: &PinChange<'_>) -> Result<(), Finding> {
        change.check()?;
        let key = self.pin_key(name)?;
        let own = self.project_of(&key);
        let is_for_it = |other: &str| {
            self.project_of(other) == own
                && cuda_major_in(other)
                    .is_none_or(|major| cuda_major_in(&key).is_none_or(|own| own == major))
        };
        let mut pins = self.data.pins();
        pins.retain(|pin| is_for_it(&pin.name) && pin.holder != Holder::Dependency);
        let listed: Vec<_> = entries::all(&self.data)
            .into_iter()
            .filter(|path| self.data.get(path).and_then(entries::name_of).is_some_and(is_for_it))
            .collect();
        let has_spec = |path: &KeyPath| {
            self.data.get(path).is_some_and(|pin| !self.table(pin).specs.is_empty())
        };
        let of_fleet = pins
            .iter()
            .find(|pin| pin.holder == Holder::Fleet && has_spec(&pin.path))
            .or_else(|| pins.iter().find(|pin| pin.holder == Holder::Fleet))
            .map_or_else(|| key_path(["pins", &key]), |pin| pin.path.clone());
        let of_pins = pins.iter().filter_map(|pin| self.data.get(&pin.path).cloned());
        let of_entries = listed.iter().filter_map(|path| entries::spec_of(self.data.get(path)?));
        let tables: Vec<_> = of_pins.chain(of_entries).map(|pin| self.table(&pin)).collect();
        let fleet_table = self.data.get(&of_fleet).map(|pin| self.table(pin)).unwrap_or_default();
        let directed = Directed::new(*change, &fleet_table, &tables);

        let is_new = change.spec.is_some() && fleet_table.specs.is_empty();
        if is_new {
            self.add_pin(&key, &of_fleet, &directed, tables)?;
        }
        // Lists come after their pins, and must be done before those are written anew.
        for pin in pins.iter().rev().filter(|pin| !is_new || pin.path != of_fleet) {
            self.change_pin(&key, pin, &directed, &of_fleet)?;
        }
        for path in &listed {
            self.change_entry(&key, path, &directed)?;
        }
        self.amend_the_rest(&key, &of_fleet, change, &pins)?;
        for pin in pins.iter().filter(|pin| !matches!(pin.holder, Holder::List(_))) {
            self.settle_exceptions(&key, &pin.path, &of_fleet);
        }
        Ok(())
    }

    /// Gives the fleet a whole spec, for the formats that the `known` specs are for.
    fn add_pin(
        &mut self,
        key: &str,
        path: &KeyPath,
        change: &Directed<'_>,
        known: Vec<SpecTable>,
    ) -> Result<(), Finding> {
        let closed = known.into_iter().filter(|table| table.is_closed);
        let table = closed
            .reduce(|one, other| one.updated(&other))
            .unwrap_or_else(|| self.table(&ANY.into()));
        let spec = change.change.applied_to("");
        let is_readable = |(format, cuda): &(Format, CudaVersion)| {
            spec == ANY || check_spec(*format, &cuda.fill(&spec)).is_ok()
        };
        // A new spec may leave out a format that cannot read it.
        let mut readable = table.clone();
        readable.specs.retain(|place, _| is_readable(place));
        readable.is_closed |= readable.specs.len() < table.specs.len();
        let table = if readable.specs.is_empty() { table } else { readable };
        let table = self.changed(key, path, (Owner::Fleet, "the pin"), table, change)?;
        self.data.set(path, table.written(self.data.get(path)));
        Ok(())
    }

    /// What all names of one dependency have in common, with those that the manifest gives it.
    fn project_of(&self, name: &str) -> String {
        let fleet = self.fleet;
        let in_conda = Format::Conda.identity(name);
        let mut pins = fleet.repos.iter().flat_map(|repo| &repo.pins.all).chain(&fleet.pins.all);
        if is_namesake(&in_conda) && pins.any(|pin| pin.key == name && pin.choices.wheel.is_none())
        {
            return in_conda;
        }
        let by_name = || {
            Format::ALL
                .into_iter()
                .find_map(|format| fleet.by_written_name(format, name))
                .filter(|id| !fleet.packages[*id].is_toolkit)
        };
        identity(
            fleet
                .by_key(name)
                .or_else(by_name)
                .map_or(&fleet.toolkits[0].fill(name), |id| &fleet.packages[id].key),
        )
    }

    /// The manifest's own spelling of `name`. A new name is taken, unless it looks misspelt.
    pub(super) fn pin_key(&self, name: &str) -> Result<String, Finding> {
        if Requirement::parse(name).is_none_or(|parts| parts.name != name) {
            return Err(refusal(
                format!("`{}` is not a package's name", name.escape_debug()),
                "give the name and the spec apart, as in `bump pin numpy '>=2'`",
            ));
        }
        let pinned = self.data.pins().into_iter().map(|pin| pin.name);
        let listed = entries::all(&self.data)
            .into_iter()
            .filter_map(|path| Some(entries::name_of(self.data.get(&path)?)?.to_owned()));
        let known: Vec<_> = pinned
            .chain(self.fleet.packages.iter().map(|package| package.key.clone()))
            .chain(listed)
            .collect();
        let same = known.iter().find(|other| *other == name).or_else(|| {
            known.iter().find(|other| {
                self.project_of(other) == self.project_of(name) && cuda_major_in(other).is_none()
            })
        });
        let distance = |other: &&String| strsim::osa_distance(&identity(name), &identity(other));
        match (same, known.iter().min_by_key(distance)) {
            (Some(key), _) => Ok(key.clone()),
            (_, Some(meant))
                if name.len() > 3 && (1..=1 + name.len() / 12).contains(&distance(&meant)) =>
            {
                Err(refusal(
                    format!("the manifest has no `{name}`"),
                    format!(
                        "did you mean `{meant}`? If not, add `{name}: \"*\"` under `pins` first"
                    ),
                ))
            }
            _ => Ok(name.to_owned()),
        }
    }

    pub(super) fn table(&self, pin: &Value) -> SpecTable {
        SpecTable::read(pin, &self.fleet.toolkits)
    }

    /// The table at `path` after the change. `whose` is what a note calls its owner.
    fn changed(
        &mut self,
        key: &str,
        path: &KeyPath,
        (owner, whose): (Owner, &str),
        mut table: SpecTable,
        directed: &Directed<'_>,
    ) -> Result<SpecTable, Finding> {
        if table.follows_releases && directed.change.spec.is_none() {
            return Err(refusal(
                format!("{key} is pinned to a release, which has no floor or cap"),
                "give it a whole spec, or move it with `bump release NEW --from OLD`",
            ));
        }
        let mut remarks = IndexMap::new();
        for ((format, cuda), spec) in &mut table.specs {
            let (change, own) = directed.for_spec(owner, *format, &cuda.fill(spec));
            for remark in own {
                remarks.entry(remark).or_insert_with(|| spec.clone());
            }
            let new = change.applied_to(spec);
            check_result(key, &change, (*format, *cuda), spec, &new)?;
            *spec = new;
        }
        for (remark, spec) in remarks {
            let (message, help) = remark.worded(&format!("{whose} of {key}"), &spec);
            self.leave(path, message, help);
        }
        table.is_closed &=
            Format::ALL.iter().any(|format| table.specs.keys().all(|(own, _)| own != format));
        Ok(table)
    }

    fn change_pin(
        &mut self,
        key: &str,
        PinPlace { path, holder, .. }: &PinPlace,
        directed: &Directed<'_>,
        of_fleet: &KeyPath,
    ) -> Result<(), Finding> {
        let Some(pin) = self.data.get(path).cloned() else { return Ok(()) };
        let old = self.table(&pin);
        if old.specs.is_empty() {
            return Ok(());
        }
        let (owner, whose) = match holder {
            Holder::Fleet => (Owner::Fleet, "the pin".to_owned()),
            Holder::Repo(repo) => (Owner::Repo, format!("{repo}'s own pin")),
            Holder::List(list) => (Owner::List, format!("the list `{list}`")),
            Holder::Dependency => (Owner::List, "this entry".to_owned()),
        };
        if owner == Owner::List && directed.change.spec.is_some() && old.is_bare() {
            let message = format!("{whose} of {key} has no spec on purpose, and stays as it is");
            self.leave(path, message, "to have it follow the pin, take it out of `lists`");
            return Ok(());
        }
        let early = directed.change.floor.and_then(|floor| early_floor(floor, &old));
        let mut directed = *directed;
        if owner == Owner::List {
            directed.change.floor = early.as_deref().or(directed.change.floor);
        }
        let new = if directed.change.spec.is_some() && path != of_fleet {
            Ok(SpecTable::default())
        } else {
            self.changed(key, path, (owner, &whose), old.clone(), &directed)
        };
        match (new, owner) {
            (Ok(new), _) if new.specs == old.specs => {}
            (Ok(new), _) => match new.written(Some(&pin)) {
                Value::Null => _ = self.data.remove(path, 1),
                written => self.data.set(path, written),
            },
            (Err(fault), Owner::Fleet) => return Err(fault),
            (Err(fault), Owner::Repo) => {
                let finding = Finding::new(fault.rule, format!("in {whose}, {}", fault.message));
                return Err(finding.help(fault.help.clone().unwrap_or_default()));
            }
            (Err(fault), Owner::List) => {
                let message = format!("{whose} keeps its spec: {}", fault.message);
                self.leave(path, message, "change it by hand, if it should follow");
            }
        }
        Ok(())
    }

    fn change_entry(
        &mut self,
        key: &str,
        path: &KeyPath,
        directed: &Directed<'_>,
    ) -> Result<(), Finding> {
        let Some(entry) = self.data.get(path).cloned() else { return Ok(()) };
        let Some(spec) = entries::spec_of(&entry) else { return Ok(()) };
        let mut old = self.table(&spec);
        if let Some(whole) = directed.change.spec {
            // A package may be built against the oldest version that it allows.
            let is_exact =
                |spec: &str| Spec::parse(spec).is_some_and(|spec| spec.exact_pin().is_some());
            let is_held = path.iter().any(|key| key == "host" || key == "build")
                && old.specs.values().all(|spec| is_exact(spec))
                && !is_exact(whole);
            if old.is_bare() || is_held {
                let what =
                    if is_held { "is built against one version" } else { "has no spec on purpose" };
                let message = format!("this entry of {key} {what}, and stays as it is");
                self.leave(path, message, "to have it follow the pin, remove its spec");
            } else {
                self.data.set(path, entries::with_spec(&entry, None));
            }
            return Ok(());
        }
        let section = path.iter().rev().nth(2);
        if let Some(format) =
            Format::ALL.into_iter().find(|format| section == Some(&format.to_string()))
        {
            old.specs.retain(|(own, _), _| *own == format || spec.is_object());
        }
        let new = self.changed(key, path, (Owner::List, "this entry"), old.clone(), directed)?;
        if new.specs != old.specs {
            let new = new.written(None);
            let of_one_format = new.get("conda").or(new.get("wheel")).filter(|_| spec.is_string());
            self.data
                .set(path, entries::with_spec(&entry, Some(of_one_format.unwrap_or(&new).clone())));
        }
        Ok(())
    }

    /// Removes what the change has made needless or untrue, and reports the exceptions that stay.
    fn settle_exceptions(&mut self, key: &str, path: &KeyPath, of_fleet: &KeyPath) {
        let Some(pin) = self.data.get(path).cloned() else { return };
        let (own, inherited) = (
            self.table(&pin),
            self.data.get(of_fleet).map(|pin| self.table(pin)).unwrap_or_default(),
        );
        let base = if own.specs.is_empty() { &inherited } else { &own };
        let oldest = below(path, &["oldest"]);
        if let Some(version) = self.data.texts(&oldest).pop() {
            if base.specs.iter().all(|((format, cuda), spec)| {
                is_within((Format::Conda, &format!("=={version}")), (*format, &cuda.fill(spec)))
            }) {
                self.leave(
                    &oldest,
                    format!("the oldest version of {key} stays {version}, since the pin names it"),
                    "remove `oldest` to have it follow the floor",
                );
            } else {
                self.data.remove(&oldest, 0);
            }
        }
        for name in self.data.texts(&below(path, &["except"])) {
            self.leave(
                &below(path, &["except"]),
                format!("{key} stays as it is in the list `{name}`, which is an exception"),
                "to have it follow the pin, take it out of `except`",
            );
        }
        let is_needless = path != of_fleet && inherited.covers(&own);
        match if is_needless {
            SpecTable::default().written(self.data.get(path))
        } else {
            self.data.get(path).cloned().unwrap_or_default()
        } {
            Value::Null => _ = self.data.remove(path, 1),
            Value::Object(pin) if pin.len() == 1 && pin.contains_key("spec") => {
                self.data.set(path, pin["spec"].clone())
            }
            pin => self.data.set(path, pin),
        }
    }
}

/// A list whose floor lets pre-releases in is there for them, and its new floor does so too.
fn early_floor(floor: &str, old: &SpecTable) -> Option<String> {
    let takes_prereleases = |spec: &String| {
        Spec::parse(spec)
            .is_some_and(|spec| spec.floor().is_some_and(|floor| floor.ends_with("a0")))
    };
    let is_final = !floor.contains(char::is_alphabetic);
    (is_final && old.specs.values().any(takes_prereleases)).then(|| format!("{floor}a0"))
}

/// Refuses a spec that the change has made invalid, or that no version fits.
pub(super) fn check_result(
    key: &str,
    change: &PinChange<'_>,
    (format, cuda): (Format, CudaVersion),
    old: &str,
    new: &str,
) -> Result<(), Finding> {
    let fault =
        |spec: &str| if spec == ANY { None } else { check_spec(format, &cuda.fill(spec)).err() };
    if let Some(why) = fault(new).filter(|_| old == UNDECIDED || fault(old).is_none()) {
        let message = format!("`{}` is not a valid {format} spec", new.escape_debug());
        return Err(Finding::new(INVALID_SPEC, message).help(why));
    }
    if range::releases(format, &cuda.fill(new)).is_none_or(|fitting| !fitting.is_empty()) {
        return Ok(());
    }
    let is_derived = old != ANY && change.spec.is_none();
    let was =
        if is_derived { format!(", which is what `{old}` would become") } else { String::new() };
    let is_held = is_derived && Spec::parse(old).is_some_and(|spec| spec.exact_pin().is_some());
    let help = if is_held || change.floor.is_some() && change.cap.is_some() || !is_derived {
        "give a whole spec that some version fits"
    } else {
        "move the floor and the cap together, or give a whole spec"
    };
    Err(Finding::new(INVALID_SPEC, format!("no version of {key} fits `{new}`{was}")).help(help))
}
