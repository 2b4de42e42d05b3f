//! `bump python`.

use base::condition::PythonVersion;
use base::finding::{Finding, list};

use super::{Bump, refusal};
use crate::edit::matrices::AxisChange;
use crate::edit::{below, entries};

fn parse(text: &str) -> Result<PythonVersion, Finding> {
    PythonVersion::parse(text).ok_or_else(|| {
        refusal(
            format!("`{}` is not a Python version", text.escape_debug()),
            "write two numbers, such as 3.14",
        )
    })
}

impl Bump<'_> {
    pub fn python(&mut self, added: &[String], dropped: &[String]) -> Result<(), Finding> {
        let [added, dropped] = [added, dropped]
            .map(|texts| texts.iter().map(|text| parse(text)).collect::<Result<Vec<_>, _>>());
        let (fleet, added, dropped) = (self.fleet, added?, dropped?);
        let is_known = |python: &&PythonVersion| {
            fleet.pythons.contains(python)
                || fleet.repos.iter().any(|repo| repo.pythons.contains(python))
        };
        if let Some(python) =
            dropped.iter().find(|python| !is_known(python) || added.contains(python))
        {
            let known = list(fleet.pythons.iter().map(ToString::to_string), 12);
            return Err(refusal(
                format!("there is no Python {python} to drop"),
                format!("the manifest supports {known}"),
            ));
        }
        for layer in entries::layers(&self.data) {
            let (path, repo) =
                (below(&layer, &["python"]), layer.get(1).and_then(|name| fleet.repo_named(name)));
            let old = repo.map_or(&fleet.pythons, |repo| &repo.pythons);
            // A repo that supports older Pythons than the fleet is not left with a gap.
            let is_dropped = |python: &PythonVersion| {
                let mut kept = old.iter().filter(|own| !dropped.contains(own));
                let leaves_gap =
                    kept.clone().any(|own| own < python) && kept.any(|own| own > python);
                dropped.contains(python) && (old[0] >= fleet.pythons[0] || !leaves_gap)
            };
            if let Some(python) = dropped.iter().find(|python| {
                old.contains(python) && !is_dropped(python) && self.data.get(&path).is_some()
            }) {
                let up_to_it = old.iter().filter(|own| *own <= python);
                let options: String = up_to_it.map(|own| format!(" --drop {own}")).collect();
                self.leave(
                    &path,
                    format!(
                        "{} keeps Python {python}, since it supports an older one too",
                        layer[1]
                    ),
                    &format!("if it should follow, run `bump python{options}`"),
                );
            }
            let mut new: Vec<_> =
                old.iter().chain(&added).filter(|python| !is_dropped(python)).collect();
            new.sort();
            new.dedup();
            let Some(oldest) = new.first() else {
                let whose = repo.map_or("the fleet", |repo| &repo.name);
                return Err(refusal(
                    format!("{whose} would have no Python left"),
                    "add another in the same command, with `--add`",
                ));
            };
            // A tag that was written out for the oldest Python follows it from now on.
            let owners = entries::packages(&self.data).into_iter().filter(|owner| {
                owner.starts_with(&layer) && (owner.len() == 1) == layer.is_empty()
            });
            for tag in owners
                .map(|owner| below(&owner, &["wheel", "py_api"]))
                .filter(|_| **oldest != old[0])
                .collect::<Vec<_>>()
            {
                if self.data.texts(&tag) == [format!("cp{}", old[0].tag())] {
                    self.data.set(&tag, "abi3");
                }
            }
            if (repo.is_none() || self.data.get(&path).is_some()) && !new.iter().copied().eq(old) {
                self.data.set(&path, new.iter().map(ToString::to_string).collect::<Vec<_>>());
            }
        }
        self.follow_pythons(&added, &dropped);
        Ok(())
    }

    pub fn follow_pythons(&mut self, added: &[PythonVersion], dropped: &[PythonVersion]) {
        let matrix = &self.fleet.matrix;
        let mut before = matrix.python_values().to_vec();
        for gained in
            added.iter().map(ToString::to_string).filter(|_| !matrix.python_values().is_empty())
        {
            AxisChange {
                axis: matrix.python_axis(),
                before: &before,
                gained: Some(gained.clone()),
                lost: Vec::new(),
            }
            .apply(&mut self.data);
            before.extend(Some(gained).filter(|gained| !before.contains(gained)));
        }
        let lost = before
            .iter()
            .filter(|value| {
                PythonVersion::parse(value).is_some_and(|python| dropped.contains(&python))
            })
            .cloned()
            .collect();
        AxisChange { axis: matrix.python_axis(), before: &before, gained: None, lost }
            .apply(&mut self.data);
    }
}
