//! The supported Pythons, in every range, variable, roster and list that states them.

mod lists;

use base::condition::PythonVersion;
use base::requirement::{Clause, Format, Operator, Spec};
use formats::{Meaning, Purpose, Roster, VersionSite, Versions, last_python};

use super::selectors::unserved_environments;
use super::{Comparison, Drift, Start, Subject};

/// What the manifest supports, beside what the checkout did before any edit.
struct Support<'a> {
    supported: &'a [PythonVersion],
    oldest: PythonVersion,
    newest: PythonVersion,
    had: &'a Versions,
}

impl Comparison<'_> {
    pub(super) fn python_versions(&self, start: &Start) -> Vec<Drift> {
        let (repo, mut drifts) = (self.repo, Vec::new());
        let (oldest, newest) = (repo.oldest_python(), repo.newest_python());
        let support = Support { supported: &repo.pythons, oldest, newest, had: &start.versions };
        for file in &self.checkout.dependency_files {
            drifts.extend(file.sections.iter().flat_map(|section| support.lists(file, section)));
        }
        drifts.extend(self.checkout.version_sites().iter().filter_map(|site| support.site(site)));
        for roster in self.checkout.rosters().iter().enumerate() {
            drifts.extend(support.roster(roster, self.unlisted_pythons(roster.1)));
        }
        if drifts.iter().all(|drift| drift.stage().is_none()) {
            let files = self.checkout.dependency_files.iter();
            drifts.extend(files.flat_map(|file| unserved_environments(file, Subject::Python)));
        }
        drifts.into_iter().map(|drift| drift.because(repo.pythons_at)).collect()
    }

    /// The Pythons that the manifest leaves out of a wheel's classifiers.
    fn unlisted_pythons(&self, roster: &Roster<'_>) -> &[PythonVersion] {
        let mut wheels = self.declared_products(Format::Wheel);
        let wheel = wheels.find(|(_, product, _)| product.path == roster.path);
        wheel
            .and_then(|(.., package)| package.wheel.as_ref())
            .map_or(&[], |wheel| &wheel.unlisted_pythons)
    }
}

impl Support<'_> {
    /// Whether the checkout did not list a supported Python.
    fn is_new(&self, python: PythonVersion) -> bool {
        !self.had.pythons.contains(&python)
    }

    /// Whether something that ends at `last` has yet to follow the manifest's newest Python. It does
    /// if it ends where the checkout does, or if a change has reached other places and not this one.
    fn is_behind(&self, last: PythonVersion) -> bool {
        last != self.newest
            && (self.had.pythons.last() == Some(&last) || last.next() == self.newest)
    }

    /// A floor above the checkout's oldest Python is that package's own.
    fn floor_for(&self, floor: PythonVersion) -> PythonVersion {
        let was_oldest = self.had.pythons.first().or(self.had.python_floors.first());
        if floor < self.oldest || Some(&floor) == was_oldest { self.oldest } else { floor }
    }

    fn site(&self, site: &VersionSite) -> Option<Drift> {
        if site.meaning == Meaning::PythonRange {
            return self.range(site, &Spec::parse(&site.written)?);
        }
        let held = PythonVersion::parse(&site.written)?;
        let nearest = held.clamp(self.oldest, self.newest);
        let wanted = match site.meaning {
            Meaning::OldestPython => self.floor_for(nearest.min(held)),
            Meaning::NewestPython if held != nearest || self.is_behind(held) => self.newest,
            Meaning::PythonCap if self.is_behind(held.previous()?) => self.newest.next(),
            Meaning::TestedPython
                if self.had.pythons.last() == Some(&held) && held != self.oldest =>
            {
                self.newest
            }
            Meaning::TestedPython => nearest,
            _ => return None,
        };
        let message = format!("`{}` is {held}, but by the manifest it is {wanted}", site.name);
        let drift = Drift::new(Subject::Python, &site.path, site.line, message);
        (wanted != held).then(|| drift.rewriting(site, &wanted.to_string()))
    }

    fn range(&self, site: &VersionSite, spec: &Spec) -> Option<Drift> {
        let drift = |what: String| {
            let message = match site.name.as_str() {
                "python" => format!("this entry allows Python `{spec}`, but the manifest {what}"),
                key => format!("`{key}` is `{spec}`, but the manifest {what}"),
            };
            Drift::new(Subject::Python, &site.path, site.line, message)
        };
        let new = spec.with_versions(|clause| self.moved(clause));
        if new != *spec && !spec.has_alternatives() {
            return Some(drift(format!("supports `{new}`")).rewriting(site, &new.to_string()));
        }
        let admitted = spec.releases(Format::Conda)?;
        let admits = |python: &PythonVersion| {
            let series = Spec::of(vec![Clause::new(Operator::Bare, &format!("{python}.*"))]);
            series.releases(Format::Conda).is_some_and(|series| !series.is_disjoint(&admitted))
        };
        let is_one_python = spec.exact_pin().is_some() && !spec.has_alternatives();
        let what = if !self.supported.iter().any(admits) {
            "supports no such Python".to_owned()
        } else if !is_one_python && !admits(&self.newest) {
            format!("supports Python {} too", self.newest)
        } else if new != *spec && self.oldest.previous().is_some_and(|dropped| admits(&dropped)) {
            format!("starts at Python {}", self.oldest)
        } else {
            return None;
        };
        Some(
            drift(what)
                .step("change it by hand, or give this repo a `python` of its own in the manifest"),
        )
    }

    /// The version that a floor or a cap should have, if not its own.
    fn moved(&self, clause: &Clause) -> Option<String> {
        let old = PythonVersion::starting(&clause.version)?;
        let new = match (clause.operator, last_python(clause)) {
            (Operator::AtLeast, _) => self.floor_for(old),
            (Operator::Compatible, _) if clause.version == old.to_string() => self.floor_for(old),
            (Operator::AtMost, Some(last)) if self.is_behind(last) => self.newest,
            (Operator::Below, Some(last)) if self.is_behind(last) => self.newest.next(),
            _ => return None,
        };
        (new != old).then(|| new.in_place_of(&clause.version))
    }

    /// New items come first, since the ones that go may be their models.
    fn roster(&self, at: (usize, &Roster<'_>), unlisted: &[PythonVersion]) -> Vec<Drift> {
        let (roster, listed) = (at.1, at.1.pythons());
        let name = &roster.name;
        let drift = |message| Drift::new(Subject::Python, roster.path, roster.line, message);
        if let Some(python) = self.missing_from(roster, &listed, unlisted) {
            let older = listed.iter().filter(|(_, own)| *own < python);
            // Of a Python's several builds, the first is the usual one.
            let nearest = older.clone().rev().max_by_key(|(_, own)| *own);
            let (model, old) = *nearest.unwrap_or(&listed[0]);
            let place = older.map(|(index, _)| index + 1).max().unwrap_or(model);
            let edit = roster.list.insert(place, &roster.item_for(model, old, python), model);
            let drift = drift(format!("Python {python} is missing from {name}"));
            return vec![drift.in_roster(at, format!("Python {python} is added to {name}"), edit)];
        }
        let is_classifiers = matches!(roster.purpose, Purpose::Classifiers { .. });
        let surplus = |&(index, old): &(usize, PythonVersion)| {
            let drift =
                drift(format!("Python {old} is in {name}, but the manifest does not support it"));
            if is_classifiers
                || listed.iter().any(|(_, other)| self.supported.contains(other))
                || index != listed[0].0
            {
                return drift.in_roster(
                    at,
                    format!("Python {old} goes from {name}"),
                    Ok(roster.list.remove(index)),
                );
            }
            let new = old.clamp(self.oldest, self.newest);
            let edit = roster.list.replace(index, &roster.item_for(index, old, new));
            drift.in_roster(at, format!("Python {old} becomes {new} in {name}"), Ok(edit))
        };
        listed.iter().filter(|(_, python)| !self.supported.contains(python)).map(surplus).collect()
    }

    /// The first supported Python that a roster should gain.
    fn missing_from(
        &self,
        roster: &Roster<'_>,
        listed: &[(usize, PythonVersion)],
        unlisted: &[PythonVersion],
    ) -> Option<PythonVersion> {
        let last = listed.iter().map(|(_, python)| *python).max()?;
        let is_due = |python: PythonVersion| {
            self.is_new(python) || python == self.newest && self.is_behind(last)
        };
        let is_wanted = |python: &PythonVersion| match roster.purpose {
            Purpose::Classifiers { floor } => {
                is_due(*python) && floor.is_none_or(|floor| floor <= *python)
            }
            Purpose::Builds => is_due(*python) && listed.len() > 1,
            // Environments may be made for only some Pythons. Those that reached the newest go on doing so.
            Purpose::Environments => {
                let reached_newest = self.had.pythons.last().is_some_and(|newest| *newest <= last);
                self.is_new(*python) && listed.len() > 1 && reached_newest && *python > last
            }
            Purpose::OneFile => false,
        };
        let absent =
            self.supported.iter().filter(|python| listed.iter().all(|(_, own)| own != *python));
        absent.copied().filter(|python| !unlisted.contains(python)).find(is_wanted)
    }
}
