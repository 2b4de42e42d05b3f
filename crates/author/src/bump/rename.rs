//! `bump rename`.

use base::finding::Finding;
use base::requirement::{Requirement, family};
use serde_json::Value;

use super::{Bump, refusal};
use crate::edit::{Holder, below, entries, key_path};

impl Bump<'_> {
    /// Gives a dependency a new name in the manifest, and records that checkouts are to follow.
    pub fn rename(&mut self, old: &str, new: &str) -> Result<(), Finding> {
        self.check_rename(old, new)?;
        let is_old = |name: &str| family(name) == family(old);
        self.rename_entries(&is_old, new);
        let pins = self
            .data
            .pins()
            .into_iter()
            .filter(|pin| matches!(pin.holder, Holder::Fleet | Holder::Repo(_)));
        let externals = self
            .data
            .keys(&key_path(["external"]))
            .into_iter()
            .map(|key| key_path(["external", &key]));
        for path in pins.map(|pin| pin.path).chain(externals) {
            let Some((_, above)) = path.split_last().filter(|(key, _)| is_old(key)) else {
                continue;
            };
            // What the manifest says of the new name already is left as it is.
            if self.data.get(&below(above, &[new])).is_some() {
                self.data.remove(&path, 0);
            } else {
                self.data.rename_key(&path, new);
            }
        }
        for layer in entries::layers(&self.data) {
            if let Some(elsewhere) = self.data.get_mut(&below(&layer, &["elsewhere"])) {
                replace_in(elsewhere, &format!("{{floor:{old}}}"), &format!("{{floor:{new}}}"));
            }
        }
        for earlier in self.data.keys(&key_path(["renamed"])) {
            let path = key_path(["renamed", &earlier]);
            if family(&earlier) == family(new) {
                self.data.remove(&path, 0);
            } else if self.data.texts(&path).iter().any(|name| is_old(name)) {
                self.data.set(&path, new);
            }
        }
        self.data.set(&key_path(["renamed", old]), new);
        Ok(())
    }

    fn check_rename(&self, old: &str, new: &str) -> Result<(), Finding> {
        let is_name =
            |name: &&str| Requirement::parse(name).is_some_and(|parts| parts.name == *name);
        if let Some(name) = [old, new].into_iter().find(|name| !is_name(name)) {
            let help = "give the two names alone; `bump pin` then sets the spec";
            return Err(refusal(
                format!("`{}` is not a package's name", name.escape_debug()),
                help,
            ));
        }
        self.pin_key(old)?;
        if family(old) == family(new) {
            return Err(refusal(
                format!("`{old}` and `{new}` are one name"),
                "give another new name",
            ));
        }
        if self.fleet.by_key(old).is_some_and(|id| self.fleet.packages[id].repo.is_some()) {
            let help = "give the package a new `name` under `conda` and `wheel`";
            return Err(refusal(format!("the fleet builds `{old}` itself"), help));
        }
        Ok(())
    }

    fn rename_entries(&mut self, is_old: &dyn Fn(&str) -> bool, new: &str) {
        for path in entries::all(&self.data).into_iter().rev() {
            let Some(entry) = self.data.get_mut(&path) else { continue };
            let Some(name) = entries::name_of(entry).filter(|name| is_old(name)).map(str::to_owned)
            else {
                continue;
            };
            let text = if entry.is_object() { &mut entry["name"] } else { entry };
            *text = text.as_str().unwrap_or_default().replacen(&name, new, 1).into();
        }
    }
}

fn replace_in(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_in(item, old, new)),
        Value::Object(entries) => entries.values_mut().for_each(|item| replace_in(item, old, new)),
        _ => {}
    }
}
