//! `bump cuda`.

use serde_json::{Value, json};

use base::condition::{Condition, CudaVersion};
use base::finding::{Finding, Severity, list};
use base::requirement::for_cuda_major;
use base::requirement::names::follows_cuda_versions;
use base::rules::checkout::HIDDEN_PIN;
use base::rules::fleet::UNDECIDED_PIN;
use base::text::numbers_in;
use fleet::model::{ANY_OLDER_MINOR, UNDECIDED};

use super::{Bump, refusal};
use crate::edit::PinPlace;
use crate::edit::matrices::{AxisChange, insert_version, matrices};
use crate::edit::{KeyPath, SpecTable, below, entries, generalized, key_path};

/// A minor version, or with `is_major` every minor of its major.
#[derive(Clone, Copy)]
struct Named {
    version: CudaVersion,
    is_major: bool,
}

impl Named {
    fn parse(text: &str) -> Result<Self, Finding> {
        let version = CudaVersion::parse(text).filter(|version| {
            (9..100).contains(&version.major)
                && text.split('.').all(|part| part.parse::<u16>().is_ok())
        });
        let version = version.ok_or_else(|| {
            refusal(
                format!("`{}` is not a CUDA version", text.escape_debug()),
                "write one such as 13.4; to drop a whole major, one such as 12",
            )
        })?;
        Ok(Self { version, is_major: !text.contains('.') })
    }

    fn names(self, text: &str) -> bool {
        CudaVersion::parse(text).is_some_and(|other| {
            other.major == self.version.major
                && (self.is_major || other == self.version && text.contains('.'))
        })
    }
}

impl Bump<'_> {
    pub fn cuda(&mut self, added: &[String], dropped: &[String]) -> Result<(), Finding> {
        let mut axis = self.fleet.matrix.cuda_values().to_vec();
        for text in added {
            self.add_cuda(Named::parse(text)?.version, text, &mut axis);
        }
        for text in dropped {
            self.drop_cuda(Named::parse(text)?, text, &mut axis)?;
        }
        Ok(())
    }

    /// The toolkits of the fleet or of a repo, as the data has them now.
    fn toolkits(&self, layer: &[String]) -> Vec<CudaVersion> {
        let listed = [below(layer, &["cuda"]), key_path(["cuda"])]
            .into_iter()
            .map(|path| self.data.texts(&path))
            .find(|texts| !texts.is_empty());
        let mut toolkits = listed.map_or(self.fleet.toolkits.clone(), |texts| {
            texts.iter().filter_map(|text| CudaVersion::parse(text)).collect()
        });
        toolkits.sort();
        toolkits
    }

    fn others(&self, layer: &[String]) -> Vec<String> {
        let path = [below(layer, &["other_cuda"]), key_path(["other_cuda"])]
            .into_iter()
            .find(|path| self.data.get(path).is_some());
        path.map_or(vec![ANY_OLDER_MINOR.to_owned()], |path| self.data.texts(&path))
    }

    /// Gives each layer new toolkits and other versions, and writes down what it does not inherit.
    fn change_layers(
        &mut self,
        mut change: impl FnMut(&mut Self, &KeyPath, &mut Vec<CudaVersion>, &mut Vec<String>),
    ) {
        let layers: Vec<_> = entries::layers(&self.data)
            .into_iter()
            .map(|layer| (self.toolkits(&layer), self.others(&layer), layer))
            .collect();
        for (mut toolkits, mut others, layer) in layers {
            change(self, &layer, &mut toolkits, &mut others);
            toolkits.sort();
            others.sort_by_key(|text| CudaVersion::parse(text));
            others.dedup();
            if toolkits != self.toolkits(&layer) {
                self.data.set(
                    &below(&layer, &["cuda"]),
                    toolkits.iter().map(ToString::to_string).collect::<Vec<_>>(),
                );
            }
            match (others != self.others(&layer), below(&layer, &["other_cuda"])) {
                (true, path) if layer.is_empty() && others == [ANY_OLDER_MINOR] => {
                    _ = self.data.remove(&path, 0)
                }
                (true, path) => self.data.set(&path, others),
                (false, _) => {}
            }
        }
    }

    fn add_cuda(&mut self, version: CudaVersion, written: &str, axis: &mut Vec<String>) {
        let before = self.toolkits(&[]);
        let of_major = |toolkits: &[CudaVersion]| {
            toolkits.iter().rfind(|toolkit| toolkit.major == version.major).copied()
        };
        self.change_layers(|bump, layer, toolkits, others| match of_major(toolkits) {
            Some(old) if old == version => {}
            Some(old) if old > version => others.push(version.to_string()),
            Some(old) if of_major(&before).is_some_and(|of_fleet| old < of_fleet) => {
                let message = format!("{} stays on CUDA {old}, since it did not build with the fleet's toolkit before either", layer[1]);
                bump.leave(&below(layer, &["cuda"]), message, "to have it follow, remove its own `cuda`");
            }
            old => {
                toolkits.retain(|toolkit| Some(*toolkit) != old);
                toolkits.push(version);
                others.retain(|text| *text != version.major.to_string() && *text != version.to_string());
                others.extend(old.map(|old| old.to_string()));
            }
        });
        if let Some(model) = before
            .iter()
            .rfind(|toolkit| **toolkit < version)
            .filter(|_| of_major(&before).is_none())
        {
            self.add_major(*model, version, &before);
        }
        self.add_to_axis(version, written, axis);
        self.follow_toolkits(&before);
    }

    fn add_to_axis(&mut self, version: CudaVersion, written: &str, axis: &mut Vec<String>) {
        if axis.is_empty() || axis.iter().any(|value| CudaVersion::parse(value) == Some(version)) {
            return;
        }
        let has_patch = axis.iter().all(|value| value.matches('.').count() == 2);
        let gained = if written.matches('.').count() == 2 {
            written.to_owned()
        } else {
            format!("{version}{}", if has_patch { ".0" } else { "" })
        };
        AxisChange {
            axis: self.fleet.matrix.cuda_axis(),
            before: axis,
            gained: Some(gained.clone()),
            lost: Vec::new(),
        }
        .apply(&mut self.data);
        axis.push(gained);
    }

    /// A matrix that lists just the toolkits goes on doing so.
    fn follow_toolkits(&mut self, before: &[CudaVersion]) {
        let after = self.toolkits(&[]);
        for path in matrices(&self.data)
            .iter()
            .map(|matrix| below(matrix, &["axes", self.fleet.matrix.cuda_axis()]))
        {
            let texts = self.data.texts(&path);
            let listed: Vec<_> = texts
                .iter()
                .filter(|text| text.contains('.'))
                .filter_map(|text| CudaVersion::parse(text))
                .collect();
            if listed.len() != texts.len()
                || listed.is_empty()
                || !listed.iter().all(|version| before.contains(version))
            {
                continue;
            }
            let is_kept = |toolkit: &&CudaVersion| {
                listed.len() == before.len()
                    || listed.iter().any(|version| version.major == toolkit.major)
            };
            let spelled = |toolkit: &CudaVersion| {
                listed
                    .iter()
                    .position(|version| version == toolkit)
                    .map_or(toolkit.to_string(), |index| texts[index].clone())
            };
            let new: Vec<_> = after.iter().filter(is_kept).map(spelled).collect();
            if new != texts && !new.is_empty() {
                self.data.set(&path, json!([]));
                new.iter().for_each(|version| insert_version(&mut self.data, &path, version));
            }
        }
    }

    /// Gives the new major what `model` has: names, conditions, and a place for each spec.
    fn add_major(&mut self, model: CudaVersion, new: CudaVersion, toolkits: &[CudaVersion]) {
        let (old_key, new_key) = (model.major.to_string(), new.major.to_string());
        for PinPlace { name, path, .. } in self.data.pins() {
            if let Some(pin) =
                self.data.get(&path).and_then(|pin| with_major(&name, pin, toolkits, (model, new)))
            {
                self.data.set(&path, pin);
                self.note_undecided(&name, &path, new);
            }
        }
        for key in self.data.keys(&key_path(["external"])) {
            for names in
                ["conda", "wheel"].map(|format| key_path(["external", &key, format, "name"]))
            {
                if let Some(name) = self
                    .data
                    .texts(&below(&names, &[&old_key]))
                    .pop()
                    .filter(|_| self.data.get(&below(&names, &[&new_key])).is_none())
                {
                    self.data.set(
                        &below(&names, &[&new_key]),
                        for_cuda_major(&name, model.major, new.major),
                    );
                }
            }
        }
        for path in entries::all(&self.data).into_iter().rev() {
            let Some((entry, name)) = self
                .data
                .get(&path)
                .and_then(|entry| Some((entry.clone(), entries::name_of(entry)?.to_owned())))
            else {
                continue;
            };
            let inline = entries::spec_of(&entry).filter(|_| entry.get("spec").is_none());
            let mut entry =
                match inline.and_then(|spec| with_major(&name, &spec, toolkits, (model, new))) {
                    Some(spec) => entries::with_spec(&entry, Some(spec)),
                    None => entry,
                };
            if self.data.texts(&below(&path, &["when", "cuda"])) == [old_key.clone()] {
                let general = entry["name"].as_str().map(|text| {
                    text.replace(&format!("cu{old_key}"), "cu{cuda_major}")
                        .replace(&format!("cuda{old_key}"), "cuda{cuda_major}")
                });
                (entry["name"], entry["when"]["cuda"]) =
                    (json!(general), json!(format!(">={old_key}")));
            }
            self.data.set(&path, entry);
        }
    }

    fn note_undecided(&mut self, name: &str, path: &KeyPath, new: CudaVersion) {
        if self.data.get(path).is_some_and(|pin| pin.to_string().contains(UNDECIDED)) {
            let message = format!(
                "{name} needs a spec for CUDA {}, which only a person can choose",
                new.major
            );
            self.notes.push((path.clone(), Finding::new(UNDECIDED_PIN, message).help("write it in place of `todo`; until then, `render` leaves a step at each of its entries")));
        }
    }

    fn drop_cuda(
        &mut self,
        dropped: Named,
        written: &str,
        axis: &mut Vec<String>,
    ) -> Result<(), Finding> {
        let (before, original, major) =
            (self.toolkits(&[]), self.data.clone(), dropped.version.major);
        let (mut emptied, mut is_implied, mut without_major) = (None, false, Vec::new());
        self.change_layers(|_, layer, toolkits, others| {
            let had_toolkit = toolkits.iter().any(|toolkit| dropped.names(&toolkit.to_string()));
            toolkits.retain(|toolkit| !dropped.names(&toolkit.to_string()));
            others.retain(|text| !dropped.names(text));
            // The newest minor that is left becomes the major's toolkit.
            let heir = others.iter().rposition(|text| {
                text.contains('.')
                    && CudaVersion::parse(text).is_some_and(|other| other.major == major)
            });
            if let Some(heir) = heir
                .filter(|_| had_toolkit && toolkits.iter().all(|toolkit| toolkit.major != major))
            {
                toolkits.extend(CudaVersion::parse(&others.remove(heir)));
            }
            if had_toolkit && toolkits.iter().all(|toolkit| toolkit.major != major) {
                without_major.push(layer.clone());
            }
            is_implied |= others.iter().any(|text| text == ANY_OLDER_MINOR)
                && toolkits
                    .iter()
                    .any(|toolkit| toolkit.major == major && dropped.version < *toolkit);
            emptied = emptied.take().or(toolkits
                .is_empty()
                .then(|| layer.get(1).cloned().unwrap_or("the fleet".to_owned())));
        });
        if let Some(whose) = emptied {
            return Err(refusal(
                format!("{whose} would have no CUDA version left"),
                "add another in the same command, with `--add`",
            ));
        }
        let is_gone = entries::layers(&self.data)
            .iter()
            .all(|layer| self.toolkits(layer).iter().all(|toolkit| toolkit.major != major));
        // With the fleet among them, it is the whole major that was asked to go.
        if !without_major.iter().any(Vec::is_empty) {
            for layer in without_major {
                let message = format!(
                    "{} no longer builds for CUDA {major}, though the fleet does",
                    layer[1]
                );
                let warning = Finding::new(HIDDEN_PIN, message)
                    .severity(Severity::Warning)
                    .help(format!("if it should, add the fleet's {major}.x toolkit to its `cuda`"));
                self.notes.push((below(&layer, &["cuda"]), warning));
            }
        }
        let lost: Vec<_> = axis.iter().filter(|value| dropped.names(value)).cloned().collect();
        let help = "`*` in `other_cuda`, which is the default, allows any older minor: list those that stay in its place";
        match (self.data == original && lost.is_empty(), is_implied) {
            (true, true) => {
                return Err(refusal(format!("the manifest does not list CUDA {written}"), help));
            }
            (true, false) => {
                let known = before
                    .iter()
                    .map(ToString::to_string)
                    .chain(self.others(&[]).into_iter().filter(|text| text != ANY_OLDER_MINOR));
                return Err(refusal(
                    format!("there is no CUDA {written} to drop"),
                    format!("the manifest has {}", list(known, 20)),
                ));
            }
            (false, true) => self.leave(
                &key_path(["other_cuda"]),
                format!("the lists for CUDA {written} stay in the checkouts"),
                help,
            ),
            (false, false) => {}
        }
        for heir in self.toolkits(&[]).into_iter().filter(|toolkit| !before.contains(toolkit)) {
            self.add_to_axis(heir, "", axis);
        }
        self.follow_toolkits(&before);
        AxisChange {
            axis: self.fleet.matrix.cuda_axis(),
            before: axis,
            gained: None,
            lost: lost.clone(),
        }
        .apply(&mut self.data);
        axis.retain(|value| !lost.contains(value));
        if is_gone {
            self.drop_major(major);
        }
        Ok(())
    }

    /// Removes the specs, names and dependencies that only one major had.
    fn drop_major(&mut self, major: u32) {
        let key = major.to_string();
        let externals = self.data.keys(&key_path(["external"])).into_iter().flat_map(|name| {
            ["conda", "wheel"].map(|format| key_path(["external", &name, format, "name"]))
        });
        let pins = self.data.pins().into_iter().rev().flat_map(|PinPlace { path: pin, .. }| {
            ["cuda", "conda", "wheel"].map(|format| below(&pin, &[format]))
        });
        for by_major in externals.chain(pins).collect::<Vec<_>>() {
            self.data.remove(&below(&by_major, &[&key]), 2);
        }
        let toolkits: Vec<_> =
            entries::layers(&self.data).iter().flat_map(|layer| self.toolkits(layer)).collect();
        for path in entries::all(&self.data).into_iter().rev() {
            let when = self
                .data
                .texts(&below(&path, &["when", "cuda"]))
                .pop()
                .and_then(|text| Condition::parse_cuda(&text));
            let was_for_it =
                |when: &Condition| (0..100).any(|minor| when.admits(CudaVersion { major, minor }));
            if when.is_some_and(|when| {
                was_for_it(&when) && !toolkits.iter().any(|toolkit| when.admits(*toolkit))
            }) {
                self.data.remove(&path, 1);
            }
        }
    }
}

/// A pin with a place for a new major, if its spec depends on the major.
fn with_major(
    name: &str,
    pin: &Value,
    toolkits: &[CudaVersion],
    (model, new): (CudaVersion, CudaVersion),
) -> Option<Value> {
    let old = SpecTable::read(pin, toolkits);
    let is_by_major =
        |format: &str| pin.get(format).or(pin.get("cuda")).is_some_and(Value::is_object);
    let has_old_major = |spec: &str| {
        follows_cuda_versions(name)
            && numbers_in(spec)
                .any(|number| spec[number].split('.').next() == Some(&model.major.to_string()))
    };
    let (mut table, mut is_changed) = (old.clone(), false);
    for ((format, _), spec) in old.specs.iter().filter(|((format, cuda), _)| {
        cuda.major == model.major && old.get(*format, new.major).is_none()
    }) {
        let general = generalized(spec, model);
        let for_new = match is_by_major(&format.to_string()) || has_old_major(spec) {
            false => spec,
            true if has_old_major(spec) && !has_old_major(&general) => &general,
            true => UNDECIDED,
        };
        is_changed |= for_new != spec;
        table.specs.insert((*format, new), for_new.to_owned());
    }
    is_changed.then(|| table.written(Some(pin)))
}
