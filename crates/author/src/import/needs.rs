//! One dependency, from what each build sees of it to the fewest entries that say the same.

use indexmap::IndexMap;
use serde_json::{Value, json};

use base::condition::{Arch, Cell, Condition, CudaVersion};
use base::finding::Finding;
use base::packaging::{CUDA_VERSION, CUDART, Release};
use base::requirement::{Format, cuda_major_in, family};
use formats::{self, Demand, Product, Site};

use super::note;
use crate::edit::table;

/// A dependency's name and extras, which may hold `{cuda_major}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    pub name: String,
    pub extras: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Run,
    Link,
    Constraint,
    /// In `host` only, with its run export not ignored.
    Exported,
}

#[derive(Clone, Debug)]
pub struct Need {
    /// The manifest's key for it; until packages are related, its name or wheel family.
    pub key: String,
    pub format: Format,
    pub role: Role,
    pub forms: Vec<(Condition, Form)>,
    /// Whether the recipe also builds against it.
    pub is_hosted: bool,
    /// Whether its name is not the same wherever it is used, so that it is written out and has no key.
    pub is_literal: bool,
}

/// An entry that pins a package to a release.
pub struct ReleasePin {
    /// Its conda name or wheel family.
    pub name: String,
    pub format: Format,
    /// `None` if it follows the recipe's own version.
    pub release: Option<Release>,
    /// Whether it has the alpha floor or follows the recipe's version, as only such a pin does.
    pub is_sure: bool,
}

fn key_of(site: &Site) -> String {
    if site.format == Format::Wheel { family(&site.name) } else { site.name.clone() }
}

pub fn release_pins(checkout: &formats::Checkout) -> Vec<ReleasePin> {
    let pin = |site: &Site| {
        let follows_version = site.spec == Demand::Derived
            && !site.text.contains("pin_compatible")
            && site.text.contains("version");
        let release = site.pinned_release();
        let is_sure = follows_version || site.has_alpha_floor();
        (follows_version || release.is_some() && site.role() != formats::Role::Oldest)
            .then(|| ReleasePin { name: key_of(site), format: site.format, release, is_sure })
    };
    checkout
        .sites()
        .filter(|(_, site)| !site.name.is_empty() && !site.name.contains('('))
        .filter_map(|(_, site)| pin(site))
        .collect()
}

/// A product's run dependencies and constraints, and what its `host` exports to it.
pub fn read(product: &Product, notes: &mut Vec<Finding>) -> Vec<Need> {
    let mut by_key: IndexMap<_, Vec<_>> = IndexMap::new();
    let exported = |site: &&Site| {
        product.own(formats::Role::Run).all(|other| other.name != site.name)
            && product
                .cells
                .iter()
                .all(|cell| product.certain_export(&site.name, &site.name, *cell).is_some())
    };
    let lists = [(Role::Run, formats::Role::Run), (Role::Constraint, formats::Role::Constraint)]
        .map(|(role, own)| product.own(own).map(move |site| (role, site)));
    let hosted =
        product.with_role(formats::Role::Host).filter(exported).map(|site| (Role::Exported, site));
    for (role, site) in lists
        .into_iter()
        .flatten()
        .chain(hosted)
        .filter(|(_, site)| site.format == product.format && !site.cells.is_empty())
    {
        let is_derived = site.name == CUDA_VERSION
            || site.name == CUDART && role == Role::Run
            || site.name == "python" && product.format == Format::Conda;
        if site.name.is_empty() && role != Role::Exported {
            notes.push(note(
                site.path(),
                site.line,
                format!(
                    "`{}` is not recorded: its name cannot be worked out without a builder",
                    site.text
                ),
            ));
        } else if !is_derived && !site.name.is_empty() {
            by_key.entry((key_of(site), role as u8)).or_default().push((role, site));
        }
    }
    let mut needs = Vec::new();
    for ((key, _), entries) in by_key {
        let (role, sites) =
            (entries[0].0, entries.iter().map(|(_, site)| *site).collect::<Vec<_>>());
        if let Some(site) = sites.iter().find(|site| {
            !site.is_certain || site.format == Format::Wheel && site.spec == Demand::Unknown
        }) {
            let why = if site.format == Format::Conda {
                "its condition is about more than the CUDA version and the architecture"
            } else {
                "the manifest has no such marker or URL"
            };
            let shown = if site.format == Format::Conda { &site.name } else { &site.text };
            notes.extend((role != Role::Exported).then(|| {
                note(site.path(), site.line, format!("`{shown}` is not recorded: {why}"))
            }));
            continue;
        }
        let is_hosted = product
            .with_role(formats::Role::Host)
            .any(|host| host.name == key || host.name.strip_suffix("-dev") == Some(&key));
        needs.push(Need {
            key,
            format: product.format,
            role,
            forms: forms(&sites, &product.cells),
            is_hosted,
            is_literal: false,
        });
    }
    needs
}

impl Form {
    fn map(&self, change: impl Fn(&str) -> String) -> Self {
        Self {
            name: change(&self.name),
            extras: self.extras.iter().map(|extra| change(extra)).collect(),
        }
    }

    /// The manifest's entry for it, under this name.
    pub fn entry(&self, name: &str, when: Condition) -> Value {
        let extras = if self.extras.is_empty() {
            String::new()
        } else {
            format!("[{}]", self.extras.join(","))
        };
        let when = table([
            ("cuda", json!(when.whole_major())),
            ("arch", json!(when.arch.map(|arch| arch.to_string()))),
        ]);
        if when == json!({}) {
            json!(format!("{name}{extras}"))
        } else {
            json!({"name": format!("{name}{extras}"), "when": when})
        }
    }
}

fn name_pattern(text: &str, major: u32) -> String {
    let holds_major = cuda_major_in(text) == Some(major) || text == format!("cu{major}");
    match text.rsplit_once(&major.to_string()).filter(|_| holds_major) {
        Some((before, after)) => format!("{before}{{cuda_major}}{after}"),
        None => text.to_owned(),
    }
}

/// `cells` hold one toolkit for each CUDA major.
fn forms(sites: &[&Site], cells: &[Cell]) -> Vec<(Condition, Form)> {
    let seen_in = |cell: Cell| {
        let here: Vec<_> = sites.iter().filter(|site| site.may_hold(cell)).collect();
        let mut extras: Vec<_> =
            here.iter().flat_map(|site| site.extras()).map(str::to_owned).collect();
        extras.sort();
        extras.dedup();
        Some((cell, Form { name: here.first()?.name.clone(), extras }, &here[0].spec))
    };
    let present: Vec<_> = cells.iter().filter_map(|cell| seen_in(*cell)).collect();
    let Some((newest, sample, _)) = present.last() else { return Vec::new() };
    let general = |cuda: CudaVersion, form: &Form| form.map(|text| name_pattern(text, cuda.major));
    let by_toolkit = || present.chunk_by(|one, other| one.0.cuda == other.0.cuda);
    // A pin can differ by CUDA major, but only a dependency's own spec can by architecture.
    let is_alike = |same_toolkit: &[(Cell, Form, &Demand)]| {
        same_toolkit.windows(2).all(|pair| (&pair[0].1, pair[0].2) == (&pair[1].1, pair[1].2))
    };
    let named = general(newest.cuda, sample);
    let fits = |when: &Condition| {
        cells.iter().filter(|cell| when.holds(**cell)).eq(present.iter().map(|(cell, ..)| cell))
    };
    let when = [None, Some(newest.arch)]
        .map(|arch| Condition { arch, ..Condition::default() })
        .into_iter()
        .find(fits);
    if let Some(when) = when.filter(|_| {
        by_toolkit().all(is_alike)
            && present.iter().all(|(cell, form, _)| named.map(|text| cell.cuda.fill(text)) == *form)
    }) {
        return vec![(when, named)];
    }
    let mut forms = Vec::new();
    for same_toolkit in by_toolkit() {
        let is_whole = same_toolkit.len() == Arch::ALL.len() && is_alike(same_toolkit);
        for (cell, form, _) in &same_toolkit[..if is_whole { 1 } else { same_toolkit.len() }] {
            let of_major = if cells.len() > Arch::ALL.len() {
                Condition::major(cell.cuda.major)
            } else {
                Condition::default()
            };
            forms.push((
                Condition { arch: Some(cell.arch).filter(|_| !is_whole), ..of_major },
                general(cell.cuda, form),
            ));
        }
    }
    forms
}
