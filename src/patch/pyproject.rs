//! Merges the keys of a wheel's fragment into its hand-written `pyproject.toml`.

use serde_json::{Value as Data, json};
use toml_edit::{Item, Key, Table, Value};

use super::wheel_entry::{Dropped, Wish};
use super::{Draft, Purpose, step};
use crate::checkout::dependencies::marker_admits;
use crate::checkout::pyproject::Pyproject;
use crate::condition::Arch;
use crate::finding::Finding;
use crate::model::{Fleet, Package, Repo, WheelBuild, WheelTarget};
use crate::requirement::{Format, Parts, family, split_cuda_suffix};
use crate::text::{self, Splice, line_number};

const DEPENDENCIES: [&str; 2] = ["project", "dependencies"];

pub struct Merge<'a> {
    pub fleet: &'a Fleet,
    pub repo: &'a Repo,
    pub package: &'a Package,
    pub wheel: &'a WheelBuild,
    pub target: WheelTarget<'a>,
    /// Whether `project.dependencies` is the way to the wheel's dependencies.
    pub owns_dependencies: bool,
}

/// Splices, and the value that they are meant to leave at `keys`.
struct Fix<'a> {
    keys: Vec<&'a str>,
    value: Data,
    splices: Result<Vec<Splice>, &'static str>,
    phrase: String,
}

impl<'a> Merge<'a> {
    pub fn apply(&self, draft: &mut Draft<'_>, mut file: Pyproject) -> Result<(), Finding> {
        let (key, path) = (&self.package.key, file.path.clone());
        draft.consider(&path);
        let mut steps = Vec::new();
        while let Some(Fix { keys, value, splices, phrase }) =
            self.setting(&file).or_else(|| self.dependency(&file, &mut steps))
        {
            let line =
                (0..=keys.len()).rev().find_map(|depth| file.line(&keys[..depth])).unwrap_or(1);
            let purposes = [Purpose::new(key, phrase, line)];
            let refuse = |obstacle: &str| purposes[0].refusal(&path, obstacle);
            let edited =
                Pyproject::parse(&path, text::splice(file.text(), &splices.map_err(refuse)?));
            let edited = edited.map_err(|finding| {
                refuse(&format!("the edit would break the file ({})", finding.message))
            })?;
            let mut expected = data(file.document.as_item());
            *keys.iter().fold(&mut expected, |table, key| &mut table[*key]) = value;
            if data(edited.document.as_item()) != expected {
                return Err(refuse("the edit would change other values too"));
            }
            draft.edit(&path, file.text(), edited.text().to_owned(), &purposes)?;
            file = edited;
            steps.clear();
        }
        draft.findings.extend(steps);
        Ok(())
    }

    /// The first key, other than the dependencies, that differs from the fragment's.
    fn setting(&self, file: &Pyproject) -> Option<Fix<'a>> {
        let wheel = self.wheel;
        let skbuild = |key| vec!["tool", "scikit-build", "wheel", key];
        let name = self.target.name(&wheel.name, wheel.takes_suffix);
        let is_that_name = |found: &str| {
            let found = split_cuda_suffix(found)
                .filter(|_| !self.target.suffixed && wheel.takes_suffix)
                .map_or(found, |(base, _)| base);
            Format::Wheel.canonical(found) == Format::Wheel.canonical(&name)
        };
        let is_dynamic = |key: &str| {
            file.strings(&["project", "dynamic"]).iter().any(|(dynamic, _)| *dynamic == key)
        };
        // A licence in the older table form, or in classifiers, is the repo's own business.
        let takes_license = !is_dynamic("license")
            && file
                .get(&["project", "license"])
                .map_or_else(|| !file.text().contains("License ::"), Item::is_str);
        let entry_points = ["project", "entry-points", "cmake.prefix"];
        let has_entry_point =
            file.get(&entry_points).and_then(Item::as_table_like).is_some_and(|table| {
                table.iter().any(|(_, value)| value.as_str() == Some(&wheel.import))
            });
        let wanted = [
            (!file.string(&["project", "name"]).is_some_and(is_that_name))
                .then(|| (vec!["project", "name"], json!(name))),
            self.package
                .about
                .license
                .as_ref()
                .filter(|_| takes_license)
                .map(|license| (vec!["project", "license"], json!(license))),
            (wheel.entry_point && !has_entry_point)
                .then(|| ([&entry_points[..], &[&*wheel.import]].concat(), json!(wheel.import))),
            wheel.install_dir.as_ref().map(|folder| (skbuild("install-dir"), json!(folder))),
            (!wheel.packages.is_empty()).then(|| (skbuild("packages"), json!(wheel.packages))),
            wheel.py_api.as_ref().map(|tag| (skbuild("py-api"), json!(tag))),
        ];
        let (keys, value) = wanted
            .into_iter()
            .flatten()
            .find(|(keys, value)| file.get(keys).map(data).as_ref() != Some(value))?;
        let phrase = format!("{} becomes {value}", keys[1..].join("."));
        Some(Fix { splices: set(file, &keys, &value), keys, value, phrase })
    }

    fn dependency(&self, file: &Pyproject, steps: &mut Vec<Finding>) -> Option<Fix<'a>> {
        if !self.owns_dependencies {
            return None;
        }
        let (text, key) = (file.text(), &self.package.key);
        let (listed, ranges): (Vec<_>, Vec<_>) = file.dependencies().into_iter().unzip();
        let wanted = self.target.dependencies(&self.package.run.wheel);
        let dropped = Dropped::of(self.fleet, self.package, self.target);
        let fix = |edit: &dyn Fn(&mut Vec<String>), splices, phrase| {
            let mut values: Vec<_> = listed.iter().map(|entry| (*entry).to_owned()).collect();
            edit(&mut values);
            Fix { keys: DEPENDENCIES.to_vec(), value: json!(values), splices, phrase }
        };
        let is_locked = file.has_generated_dependencies()
            || file.strings(&["project", "dynamic"]).iter().any(|(key, _)| *key == "dependencies");
        let mut offer = |fix: Fix<'a>, line: Option<usize>, is_certain: bool| {
            if is_certain && !is_locked {
                return Some(fix);
            }
            let why = if is_locked {
                "another tool writes these dependencies, from a source that is not here"
            } else {
                "markers choose between several entries"
            };
            steps.push(step(
                key,
                &file.path,
                line,
                format!("{key}: {}", fix.phrase),
                format!("make the change by hand: {why}"),
            ));
            None
        };

        let entries: Vec<_> = listed.iter().map(|entry| Parts::split(entry)).collect();
        let names: Vec<_> =
            entries.iter().map(|entry| entry.as_ref().map(|entry| family(entry.name))).collect();
        let serves = |index: usize, arch: Option<Arch>| {
            arch.is_none_or(|arch| {
                entries[index]
                    .as_ref()
                    .is_some_and(|entry| marker_admits(entry.marker, arch) != Some(false))
            })
        };
        for (index, (entry, name)) in entries.iter().zip(&names).enumerate() {
            let (Some(entry), Some(name)) = (entry, name) else { continue };
            let declared = wanted
                .iter()
                .find(|wanted| family(&wanted.name) == *name && serves(index, wanted.arch));
            let wish = declared
                .map(Wish::of)
                .or_else(|| Wish::of_pin(self.fleet, self.repo, self.target, entry));
            let renamed = declared.filter(|wanted| {
                self.target.suffixed
                    && Format::Wheel.canonical(&wanted.name) != Format::Wheel.canonical(entry.name)
            });
            let renamed = renamed.map(|wanted| listed[index].replacen(entry.name, &wanted.name, 1));
            let is_alone = names.iter().filter(|other| other.as_ref() == Some(name)).count() == 1;
            let (found, is_certain) = if dropped.families.contains(name)
                || dropped.extra_in(entry).is_some() && entry.extras.len() == 1
            {
                (
                    fix(
                        &|values| _ = values.remove(index),
                        Ok(vec![text::remove_listed(text, &ranges, index)]),
                        format!("wheel loses {name}"),
                    ),
                    true,
                )
            } else if let Some(new) = renamed
                .or_else(|| dropped.without_extra(listed[index]))
                .or_else(|| wish?.applied_to(listed[index]))
            {
                let splice = Splice {
                    range: ranges[index].clone(),
                    text: quoted(&new, &text[ranges[index].clone()]),
                };
                let is_certain = is_alone || marker_admits(entry.marker, Arch::X86_64).is_some();
                (
                    fix(
                        &|values| values[index].clone_from(&new),
                        Ok(vec![splice]),
                        format!("wheel needs {new}"),
                    ),
                    is_certain,
                )
            } else {
                continue;
            };
            if let Some(found) =
                offer(found, Some(line_number(text, ranges[index].start)), is_certain)
            {
                return Some(found);
            }
        }

        let is_listed = |name: &str, arch| {
            (0..names.len())
                .any(|index| names[index].as_deref() == Some(name) && serves(index, arch))
        };
        wanted.iter().filter(|wanted| !is_listed(&family(&wanted.name), wanted.arch)).find_map(
            |missing| {
                let (new, place) =
                    (missing.to_string(), text::sorted_place(&names, &family(&missing.name)));
                let splices = match ranges.first() {
                    Some(first) => Ok(text::insert_listed(
                        text,
                        &ranges,
                        place,
                        &quoted(&new, &text[first.clone()]),
                    )),
                    None => set(file, &DEPENDENCIES, &json!([new])),
                };
                offer(
                    fix(
                        &|values| values.insert(place, new.clone()),
                        splices,
                        format!("wheel gains {new}"),
                    ),
                    file.line(&DEPENDENCIES),
                    true,
                )
            },
        )
    }
}

/// A string, in the quotes that `like` has where it can be.
fn quoted(value: &str, like: &str) -> String {
    if like.starts_with('\'') && !value.contains('\'') {
        format!("'{value}'")
    } else {
        json!(value).to_string()
    }
}

/// The data in an item, without its layout.
fn data(item: &Item) -> Data {
    fn of_value(value: &Value) -> Data {
        match value {
            Value::String(text) => json!(text.value()),
            Value::Array(items) => items.iter().map(of_value).collect(),
            Value::InlineTable(table) => {
                table.iter().map(|(key, value)| (key, of_value(value))).collect()
            }
            Value::Integer(number) => json!(number.value()),
            Value::Float(number) => json!(number.value()),
            Value::Boolean(flag) => json!(flag.value()),
            Value::Datetime(moment) => json!(moment.value().to_string()),
        }
    }
    let of_table = |table: &Table| table.iter().map(|(key, item)| (key, data(item))).collect();
    match item {
        Item::None => Data::Null,
        Item::Value(value) => of_value(value),
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(of_table).collect::<Vec<Data>>().into(),
    }
}

/// The splices that set a string or an array of strings, in place or as a new key.
fn set(file: &Pyproject, keys: &[&str], value: &Data) -> Result<Vec<Splice>, &'static str> {
    let text = file.text();
    let spell = |like: &str| match value {
        Data::Array(items) => format!(
            "[{}]",
            items
                .iter()
                .map(|item| quoted(item.as_str().unwrap_or_default(), like))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        _ => quoted(value.as_str().unwrap_or_default(), like),
    };
    if let Some(existing) = file.get(keys) {
        let range = existing
            .as_value()
            .and_then(Value::span)
            .filter(|_| !existing.is_inline_table())
            .ok_or("it is a table")?;
        let old = &text[range.clone()];
        return match old.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')) {
            Some(inside)
                if inside.contains('#')
                    && existing.as_array().is_some_and(|array| array.is_empty()) =>
            {
                Ok(vec![Splice::insert(
                    range.start + 1,
                    spell("").trim_matches(['[', ']']).to_owned() + ",",
                )])
            }
            Some(inside) if inside.contains('#') => {
                Err("the array holds comments, which would be lost")
            }
            inside => Ok(vec![Splice { text: spell(inside.unwrap_or(old).trim_start()), range }]),
        };
    }
    let dotted = |keys: &[&str]| {
        keys.iter().map(|key| Key::new(*key).to_string()).collect::<Vec<_>>().join(".")
    };
    let depth =
        (0..keys.len()).rev().find(|depth| file.get(&keys[..*depth]).is_some()).unwrap_or(0);
    let nearest =
        file.get(&keys[..depth]).and_then(Item::as_table).ok_or("it belongs in an inline table")?;
    // The table that a new header would name: all but the last key, and never `wheel`.
    let section = if keys[0] == "tool" { 2 } else { keys.len() - 1 };
    if depth < section && !nearest.is_dotted() || nearest.is_implicit() && !nearest.is_dotted() {
        let section = section.max(depth);
        let lines = [
            String::new(),
            format!("[{}]", dotted(&keys[..section])),
            format!("{} = {}", dotted(&keys[section..]), spell("")),
        ];
        return Ok(vec![Splice::lines(
            text,
            text.len(),
            lines.into_iter().skip(usize::from(text.trim().is_empty())),
        )]);
    }
    let is_headed = |depth: &usize| {
        file.get(&keys[..*depth]).and_then(Item::as_table).is_some_and(|table| !table.is_dotted())
    };
    let header = (0..=depth).rev().find(is_headed).unwrap_or(0);
    let last = last_value_end(nearest)
        .or(nearest.span().map(|span| span.start))
        .ok_or("its table has no place in the file")?;
    let line =
        format!("{}{} = {}", text::indentation(text, last), dotted(&keys[header..]), spell(""));
    Ok(vec![Splice::lines(text, text::next_line(text, last), [line])])
}

/// The end of the last value that is written under a table's own header.
fn last_value_end(table: &Table) -> Option<usize> {
    let end = |item: &Item| match item {
        Item::Value(value) => value.span().map(|span| span.end),
        Item::Table(inner) if inner.is_dotted() => last_value_end(inner),
        _ => None,
    };
    table.iter().filter_map(|(_, item)| end(item)).max()
}
