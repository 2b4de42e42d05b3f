//! `project.dependencies`, where no `dependencies.yaml` feeds it.

use std::ops::Range;

use serde_json::json;

use super::edit::{quoted, set};
use super::{Fix, Merge};
use crate::checkout::dependencies::marker_admits;
use crate::checkout::pyproject::Pyproject;
use crate::condition::Arch;
use crate::finding::Finding;
use crate::model::{WheelDependency, WheelTarget};
use crate::patch::step;
use crate::patch::wheel_entry::{Dropped, Wish};
use crate::requirement::{Format, Parts, family, split_cuda_suffix};
use crate::text::{self, Splice, line_number};

const KEYS: [&str; 2] = ["project", "dependencies"];

/// The array as it is written.
struct Array<'f> {
    file: &'f Pyproject,
    texts: Vec<&'f str>,
    ranges: Vec<Range<usize>>,
    families: Vec<Option<String>>,
}

/// A change that the array needs, and why it is left to a person, if it is.
struct Proposal {
    fix: Fix<'static>,
    line: Option<usize>,
    doubt: Option<&'static str>,
}

fn serves(entry: &Parts<'_>, arch: Option<Arch>) -> bool {
    arch.is_none_or(|arch| marker_admits(entry.marker, arch) != Some(false))
}

impl Merge<'_> {
    /// The first change that is certain. Those before it that are not become `steps`.
    pub(super) fn dependency(
        &self,
        file: &Pyproject,
        steps: &mut Vec<Finding>,
    ) -> Option<Fix<'static>> {
        if !self.owns_dependencies {
            return None;
        }
        let array = Array::of(file);
        // No backend adds suffixes to a project that has its own, so new entries need theirs.
        let name = file.string(&["project", "name"]).unwrap_or_default();
        let suffixed = self.target.suffixed || split_cuda_suffix(name).is_some();
        let wanted = WheelTarget { suffixed, ..self.target }.dependencies(&self.package.run.wheel);
        let dropped = Dropped::of(self.fleet, self.package, self.target);
        let updates = (0..array.texts.len())
            .filter_map(|index| self.update(&array, index, &wanted, &dropped));
        let additions = wanted
            .iter()
            .filter(|wanted| !array.has(wanted))
            .map(|missing| array.addition(missing));

        let is_locked = file.has_generated_dependencies()
            || file.strings(&["project", "dynamic"]).iter().any(|(key, _)| *key == "dependencies");
        let lock = is_locked
            .then_some("another tool writes these dependencies, from a source that is not here");
        for Proposal { fix, line, doubt } in updates.chain(additions) {
            let Some(why) = lock.or(doubt) else { return Some(fix) };
            let (key, help) = (&self.package.key, format!("make the change by hand: {why}"));
            steps.push(step(key, &file.path, line, format!("{key}: {}", fix.phrase), help));
        }
        None
    }

    /// What an entry that is there needs: to go, or another name, spec or extras.
    fn update(
        &self,
        array: &Array<'_>,
        index: usize,
        wanted: &[WheelDependency<'_>],
        dropped: &Dropped,
    ) -> Option<Proposal> {
        let (text, old, range) =
            (array.file.text(), array.texts[index], array.ranges[index].clone());
        let entry = Parts::split(old)?;
        let (name, line) = (family(entry.name), Some(line_number(text, range.start)));
        if dropped.families.contains(&name)
            || dropped.extra_in(&entry).is_some() && entry.extras.len() == 1
        {
            let splices = vec![text::remove_listed(text, &array.ranges, index)];
            let fix = array.fix(index..index + 1, None, Ok(splices), format!("wheel loses {name}"));
            return Some(Proposal { fix, line, doubt: None });
        }

        let declared = wanted
            .iter()
            .find(|wanted| family(&wanted.name) == name && serves(&entry, wanted.arch));
        let is_renamed = |wanted: &&WheelDependency<'_>| {
            self.target.suffixed
                && Format::Wheel.canonical(&wanted.name) != Format::Wheel.canonical(entry.name)
        };
        let wish = || {
            declared
                .map(Wish::of)
                .or_else(|| Wish::of_pin(self.fleet, self.repo, self.target, &entry))
        };
        let new = declared
            .filter(is_renamed)
            .map(|wanted| old.replacen(entry.name, &wanted.name, 1))
            .or_else(|| dropped.without_extra(old))
            .or_else(|| wish()?.applied_to(old))?;
        let has_rival = array.families.iter().flatten().filter(|other| **other == name).count() > 1
            && marker_admits(entry.marker, Arch::X86_64).is_none();
        let doubt = entry
            .is_url()
            .then_some("the entry is a URL")
            .or(has_rival.then_some("markers choose between several entries"));
        let splice = Splice { text: quoted(&new, &text[range.clone()]), range };
        let fix =
            array.fix(index..index + 1, Some(&new), Ok(vec![splice]), format!("wheel needs {new}"));
        Some(Proposal { fix, line, doubt })
    }
}

impl<'f> Array<'f> {
    fn of(file: &'f Pyproject) -> Self {
        let (texts, ranges): (Vec<_>, _) = file.dependencies().into_iter().unzip();
        let families = texts.iter().map(|text| Some(family(Parts::split(text)?.name))).collect();
        Self { file, texts, ranges, families }
    }

    fn has(&self, wanted: &WheelDependency<'_>) -> bool {
        let mut entries = self.texts.iter().filter_map(|text| Parts::split(text));
        entries
            .any(|entry| family(entry.name) == family(&wanted.name) && serves(&entry, wanted.arch))
    }

    fn addition(&self, missing: &WheelDependency<'_>) -> Proposal {
        let (text, new) = (self.file.text(), missing.to_string());
        let place = text::sorted_place(&self.families, &family(&missing.name));
        let splices = match self.ranges.first() {
            Some(first) => Ok(text::insert_listed(
                text,
                &self.ranges,
                place,
                &quoted(&new, &text[first.clone()]),
            )),
            None => set(self.file, &KEYS, &json!([new])),
        };
        let fix = self.fix(place..place, Some(&new), splices, format!("wheel gains {new}"));
        Proposal { fix, line: self.file.line(&KEYS), doubt: None }
    }

    /// The fix whose splices put `new` in the place of the entries at `old`.
    fn fix(
        &self,
        old: Range<usize>,
        new: Option<&str>,
        splices: Result<Vec<Splice>, &'static str>,
        phrase: String,
    ) -> Fix<'static> {
        let mut texts = self.texts.clone();
        texts.splice(old, new);
        Fix { keys: KEYS.to_vec(), value: json!(texts), splices, phrase }
    }
}
