//! The differences between two versions of the data, in words.

use std::fmt;

use serde_json::Value;

use super::print::flow;
use super::{Data, KeyPath, below};

/// A value, or an item of the list at `path`, that comes, goes or changes.
pub struct Alteration {
    pub path: KeyPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
    is_item: bool,
}

pub fn alterations(old: &Data, new: &Data) -> Vec<Alteration> {
    let mut all = Vec::new();
    compare(Vec::new(), Some(&old.0), Some(&new.0), &mut all);
    all
}

fn compare(path: KeyPath, old: Option<&Value>, new: Option<&Value>, all: &mut Vec<Alteration>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                compare(below(&path, &[key]), old.get(key), new.get(key), all);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            let mut gained: Vec<_> = new.iter().filter(|item| !old.contains(item)).collect();
            for lost in old.iter().filter(|item| !new.contains(item)) {
                let name = super::entries::name_of(lost);
                let successor = gained
                    .iter()
                    .position(|item| name.is_some() && super::entries::name_of(item) == name)
                    .map(|index| gained.remove(index));
                all.push(Alteration {
                    path: path.clone(),
                    old: Some(lost.clone()),
                    new: successor.cloned(),
                    is_item: true,
                });
            }
            all.extend(gained.into_iter().map(|item| Alteration {
                path: path.clone(),
                old: None,
                new: Some(item.clone()),
                is_item: true,
            }));
        }
        _ => all.push(Alteration { path, old: old.cloned(), new: new.cloned(), is_item: false }),
    }
}

impl fmt::Display for Alteration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.path.join(".");
        match (self.old.as_ref().map(flow), self.new.as_ref().map(flow), self.is_item) {
            (Some(old), Some(new), _) => write!(f, "{key}: {old} becomes {new}"),
            (Some(old), None, true) => write!(f, "{key} loses {old}"),
            (Some(old), None, false) => write!(f, "{key} goes; it was {old}"),
            (None, new, true) => write!(f, "{key} gains {}", new.unwrap_or_default()),
            (None, new, false) => write!(f, "{key} is new: {}", new.unwrap_or_default()),
        }
    }
}
