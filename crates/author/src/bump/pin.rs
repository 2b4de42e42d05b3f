//! `bump pin`.

use serde_json::Value;

use base::finding::Finding;
use base::requirement::names::{identity, is_namesake};
use base::requirement::range::{self, is_within};
use base::requirement::{Format, Requirement, Spec, check_spec, cuda_major_in, tidy_spec};
use base::rules::input::INVALID_SPEC;
use fleet::model::UNDECIDED;

use super::{Bump, refusal};
use crate::edit::{ANY, Holder, KeyPath, PinPlace, SpecTable, below, entries, key_path};

/// A whole new spec, changes to single clauses, or the first and then the others.
#[derive(Default)]
pub struct PinChange<'a> {
    pub spec: Option<&'a str>,
    pub floor: Option<&'a str>,
    pub cap: Option<&'a str>,
    pub lifts_cap: bool,
    pub excluded: &'a [String],
}

impl PinChange<'_> {
    fn applied_to(&self, spec: &str) -> String {
        let text = tidy_spec(self.spec.unwrap_or(if spec == UNDECIDED { "" } else { spec }));
        // What cannot be read is passed on as it is, and then refused with the cause.
        let Some(mut spec) = Spec::intended(&text) else { return text };
        // The cap goes first, so that a floor above the old one does not take an alternative away.
        if self.lifts_cap || self.cap.is_some() && spec.has_alternatives() {
            spec = spec.without_cap();
        }
        if let Some(floor) = self.floor {
            spec = spec.with_floor(floor);
        }
        if let Some(cap) = self.cap.filter(|_| !self.lifts_cap) {
            spec = spec.with_cap(cap);
        }
        let spec = self.excluded.iter().fold(spec, |spec, version| spec.excluding(version));
        if spec.is_empty() { ANY.to_owned() } else { spec.to_string() }
    }

    fn check(&self) -> Result<(), Finding> {
        // An unset shell variable looks like this, and must not remove a pin.
        if self.spec.is_some_and(|spec| spec.chars().all(|c| c.is_whitespace() || ",|".contains(c)))
        {
            return Err(Finding::new(INVALID_SPEC, "the spec is empty")
                .help("write one such as '>=2.0,<3', or '*' to allow any version"));
        }
        let versions =
            self.floor.into_iter().chain(self.cap).chain(self.excluded.iter().map(String::as_str));
        let is_version = |text: &&str| {
            text.starts_with(|c: char| c.is_ascii_digit() || c == '{')
                && !text.contains([',', '|', ' '])
                && (text.contains(['{', '*']) || range::version(text).is_some())
        };
        versions.into_iter().find(|text| !is_version(text)).map_or(Ok(()), |text| {
            Err(Finding::new(INVALID_SPEC, format!("`{}` is not a version", text.escape_debug()))
                .help("write one version without an operator, such as 2.1"))
        })
    }
}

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
        let has_own_spec = |path: &KeyPath| {
            self.data.get(path).and_then(entries::spec_of).is_some_and(|spec| spec != ANY)
        };
        let of_fleet = pins
            .iter()
            .find(|pin| pin.holder == Holder::Fleet && has_spec(&pin.path))
            .map_or_else(|| key_path(["pins", &key]), |pin| pin.path.clone());
        let paths = || pins.iter().map(|pin| &pin.path);
        let is_new = !has_spec(&of_fleet)
            && (change.spec.is_some()
                || !paths().any(has_spec) && !listed.iter().any(has_own_spec));
        if is_new && change.applied_to("") == ANY && change.spec.is_none() {
            return Err(refusal(
                format!("{key} has no pin, and so no cap to remove"),
                "give it a whole spec, or check the name",
            ));
        }
        if is_new {
            let formats =
                paths().chain(&listed).filter_map(|path| self.data.get(path)).map(|pin| {
                    self.table(
                        &entries::spec_of(pin)
                            .filter(|_| pin.get("name").is_some())
                            .unwrap_or(pin.clone()),
                    )
                });
            let mut table = formats
                .filter(|table| table.is_closed)
                .reduce(|one, other| one.updated(&other))
                .unwrap_or_else(|| self.table(&ANY.into()));
            table = self.changed(&key, table, change, true)?;
            self.data.set(&of_fleet, table.written(self.data.get(&of_fleet)));
        }
        // Lists come after their pins, and must be done before those are written anew.
        for pin in pins.iter().rev().filter(|pin| !is_new || pin.path != of_fleet) {
            self.change_pin(&key, pin, change, &of_fleet)?;
        }
        for path in &listed {
            self.change_entry(&key, path, change)?;
        }
        for pin in pins.iter().filter(|pin| !matches!(pin.holder, Holder::List(_))) {
            self.settle_exceptions(&key, &pin.path, &of_fleet);
        }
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
    fn pin_key(&self, name: &str) -> Result<String, Finding> {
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

    fn table(&self, pin: &Value) -> SpecTable {
        SpecTable::read(pin, &self.fleet.toolkits)
    }

    /// A table after the change. In a pin that `is_new`, a spec may leave out a format that cannot read it.
    fn changed(
        &self,
        key: &str,
        mut table: SpecTable,
        change: &PinChange<'_>,
        is_new: bool,
    ) -> Result<SpecTable, Finding> {
        let old = std::mem::take(&mut table.specs);
        if table.follows_releases && change.spec.is_none() {
            return Err(refusal(
                format!("{key} is pinned to a release, which has no floor or cap"),
                "give it a whole spec, or move it with `bump release NEW --from OLD`",
            ));
        }
        let mut invalid = None;
        for ((format, cuda), spec) in &old {
            let new = change.applied_to(spec);
            let was_valid = spec == ANY || check_spec(*format, &cuda.fill(spec)).is_ok();
            match check_spec(*format, &cuda.fill(&new)).err().filter(|_| new != ANY) {
                Some(why) if was_valid && !is_new => {
                    return Err(Finding::new(
                        INVALID_SPEC,
                        format!("`{}` is not a valid {format} spec", new.escape_debug()),
                    )
                    .help(why));
                }
                Some(why) => {
                    invalid = Some(
                        Finding::new(
                            INVALID_SPEC,
                            format!("`{}` is not a valid spec", new.escape_debug()),
                        )
                        .help(why),
                    )
                }
                None if range::releases(*format, &cuda.fill(&new))
                    .is_some_and(|fitting| fitting.is_empty()) =>
                {
                    let was = if spec == ANY || change.spec.is_some() {
                        String::new()
                    } else {
                        format!(", which is what `{spec}` would become")
                    };
                    return Err(Finding::new(
                        INVALID_SPEC,
                        format!("no version of {key} fits `{new}`{was}"),
                    )
                    .help("move the floor and the cap together, or give a whole spec"));
                }
                None => _ = table.specs.insert((*format, *cuda), new),
            }
        }
        table.is_closed = invalid.is_some()
            || table.is_closed
                && Format::ALL.iter().any(|format| old.keys().all(|(own, _)| own != format));
        invalid.filter(|_| table.specs.is_empty()).map_or(Ok(table), Err)
    }

    fn change_pin(
        &mut self,
        key: &str,
        PinPlace { path, holder, .. }: &PinPlace,
        change: &PinChange<'_>,
        of_fleet: &KeyPath,
    ) -> Result<(), Finding> {
        let Some(pin) = self.data.get(path).cloned() else { return Ok(()) };
        let old = self.table(&pin);
        let is_list = matches!(holder, Holder::List(_));
        if let Holder::List(list) = holder
            && change.spec.is_none()
            && old.is_bare()
        {
            let message =
                format!("the list `{list}` has no spec for {key} on purpose, and stays as it is");
            self.leave(path, message, "to have it follow the pin, take it out of `lists`");
            return Ok(());
        }
        // A list whose floor lets pre-releases in is there for them, and goes on doing so.
        let takes_prereleases = |spec: &String| {
            Spec::parse(spec)
                .is_some_and(|spec| spec.floor().is_some_and(|floor| floor.ends_with("a0")))
        };
        let is_final = |floor: &&str| !floor.contains(char::is_alphabetic);
        let early = change
            .floor
            .filter(is_final)
            .filter(|_| is_list && old.specs.values().any(takes_prereleases))
            .map(|floor| format!("{floor}a0"));
        let change = &PinChange { floor: early.as_deref().or(change.floor), ..*change };
        let new = match self.changed(key, old.clone(), change, false) {
            _ if old.specs.is_empty() => return Ok(()),
            _ if change.spec.is_some() && path != of_fleet => SpecTable::default(),
            Ok(new) if new.specs == old.specs => return Ok(()),
            Ok(new) => new,
            Err(fault) => match holder {
                Holder::List(list) => {
                    let message = format!("the list `{list}` keeps its spec: {}", fault.message);
                    self.leave(path, message, "change it by hand, if it should follow");
                    return Ok(());
                }
                Holder::Repo(repo) => {
                    let message = format!("in {repo}'s own pin, {}", fault.message);
                    return Err(Finding::new(fault.rule, message)
                        .help(fault.help.clone().unwrap_or_default()));
                }
                _ => return Err(fault),
            },
        };
        match new.written(Some(&pin)) {
            Value::Null => _ = self.data.remove(path, 1),
            written => self.data.set(path, written),
        }
        Ok(())
    }

    fn change_entry(
        &mut self,
        key: &str,
        path: &KeyPath,
        change: &PinChange<'_>,
    ) -> Result<(), Finding> {
        let Some((entry, spec)) =
            self.data.get(path).and_then(|entry| Some((entry.clone(), entries::spec_of(entry)?)))
        else {
            return Ok(());
        };
        let old = self.table(&spec);
        let is_bare = old.is_bare();
        // A package may be built against the oldest version that it allows.
        let is_exact =
            |spec: &str| Spec::parse(spec).is_some_and(|spec| spec.exact_pin().is_some());
        let is_held = path.iter().any(|key| key == "host" || key == "build")
            && old.specs.values().all(|spec| is_exact(spec))
            && !change.spec.is_some_and(is_exact);
        if is_bare || is_held {
            let what =
                if is_bare { "has no spec on purpose" } else { "is built against one version" };
            self.leave(
                path,
                format!("this entry of {key} {what}, and stays as it is"),
                "to have it follow the pin, remove its spec",
            );
            return Ok(());
        }
        let mut own = old.clone();
        if let Some(format) = Format::ALL
            .into_iter()
            .find(|format| path.iter().rev().nth(2).is_some_and(|key| *key == format.to_string()))
        {
            own.specs.retain(|(own, _), _| *own == format || spec.is_object());
        }
        let new = if change.spec.is_some() {
            None
        } else {
            Some(self.changed(key, own, change, false)?.written(None))
        };
        let new = new.map(|new| {
            if spec.is_string() {
                new.get("conda").or(new.get("wheel")).cloned().unwrap_or(new)
            } else {
                new
            }
        });
        self.data.set(path, entries::with_spec(&entry, new));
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
