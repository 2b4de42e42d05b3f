//! One dependency, from what each build sees of it to the fewest entries that say the same.

use crate::condition::{Arch, Cell, Condition, CudaVersion};
use crate::model::Release;
use crate::requirement::{Format, cuda_major_in};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spec {
    /// Empty for none.
    Text(String),
    ByMajor(Vec<(u32, String)>),
    /// A release pin. `None` if it comes from the build's own version or environment.
    Release(Option<Release>),
    /// Jinja that only a builder can work out.
    Opaque,
}

/// A dependency in one cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub name: String,
    pub extras: Vec<String>,
    pub spec: Spec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Run,
    Link,
    Constraint,
    /// In `host` only, with its run export not ignored.
    Exported,
    /// Not recorded, but a pin of its name would be applied to it.
    Bystander,
}

#[derive(Clone, Debug)]
pub struct Need {
    /// The manifest's key for it; until packages are related, its name or wheel family.
    pub key: String,
    pub format: Format,
    pub role: Role,
    pub forms: Vec<(Condition, Sighting)>,
    /// Whether the recipe also builds against it.
    pub is_hosted: bool,
}

impl Sighting {
    fn map(&self, names: impl Fn(&str) -> String, spec: impl Fn(&str) -> String) -> Self {
        Self {
            name: names(&self.name),
            extras: self.extras.iter().map(|extra| names(extra)).collect(),
            spec: if let Spec::Text(text) = &self.spec {
                Spec::Text(spec(text))
            } else {
                self.spec.clone()
            },
        }
    }

    fn filled(&self, cuda: CudaVersion) -> Self {
        self.map(|text| cuda.fill(text), |text| cuda.fill(text))
    }
}

fn name_pattern(text: &str, major: u32) -> String {
    let holds_major = cuda_major_in(text) == Some(major) || text == format!("cu{major}");
    match text.rsplit_once(&major.to_string()).filter(|_| holds_major) {
        Some((before, after)) => format!("{before}{{cuda_major}}{after}"),
        None => text.to_owned(),
    }
}

fn spec_pattern(spec: &str, cuda: CudaVersion) -> String {
    let clause = |(operator, version): (&str, &str)| match version {
        _ if version == cuda.to_string() => format!("{operator}{{cuda_version}}"),
        _ if version == format!("{}.*", cuda.major) => format!("{operator}{{cuda_major}}.*"),
        _ if version == (cuda.major + 1).to_string() => format!("{operator}{{cuda_next_major}}"),
        _ => format!("{operator}{version}"),
    };
    crate::requirement::clauses(spec).map(clause).collect::<Vec<_>>().join(",")
}

/// `seen` has an item for each of `cells`, which hold one toolkit for each CUDA major.
pub fn forms(seen: &[Option<Sighting>], cells: &[Cell]) -> Vec<(Condition, Sighting)> {
    let present: Vec<_> =
        cells.iter().zip(seen).filter_map(|(cell, seen)| Some((*cell, seen.as_ref()?))).collect();
    let Some(&(newest, sample)) = present.last() else { return Vec::new() };
    let general = |cuda: CudaVersion, sighting: &Sighting| {
        sighting.map(|text| name_pattern(text, cuda.major), str::to_owned)
    };
    let named = general(newest.cuda, sample);

    let conditions =
        [None, Some(newest.arch)].map(|arch| Condition { arch, ..Condition::default() });
    if let Some(when) = conditions
        .into_iter()
        .find(|when| cells.iter().zip(seen).all(|(cell, seen)| when.holds(*cell) == seen.is_some()))
    {
        let candidates =
            [named.clone(), named.map(str::to_owned, |spec| spec_pattern(spec, newest.cuda))];
        if let Some(form) = candidates
            .into_iter()
            .find(|form| present.iter().all(|(cell, seen)| form.filled(cell.cuda) == **seen))
        {
            return vec![(when, form)];
        }
        let spec_of = |(cell, seen): &(Cell, &Sighting)| match &seen.spec {
            Spec::Text(text)
                if Sighting { spec: seen.spec.clone(), ..named.filled(cell.cuda) } == **seen =>
            {
                Some((cell.cuda.major, text.clone()))
            }
            _ => None,
        };
        if let Some(mut specs) = present.iter().map(spec_of).collect::<Option<Vec<_>>>() {
            specs.dedup();
            if specs.windows(2).all(|pair| pair[0].0 != pair[1].0) {
                return vec![(when, Sighting { spec: Spec::ByMajor(specs), ..named })];
            }
        }
    }

    let mut forms = Vec::new();
    for same_toolkit in present.chunk_by(|(one, _), (other, _)| one.cuda == other.cuda) {
        let is_alike = same_toolkit.len() == Arch::ALL.len()
            && same_toolkit.windows(2).all(|pair| pair[0].1 == pair[1].1);
        for (cell, seen) in &same_toolkit[..if is_alike { 1 } else { same_toolkit.len() }] {
            forms.push((
                Condition {
                    arch: Some(cell.arch).filter(|_| !is_alike),
                    ..Condition::major(cell.cuda.major)
                },
                general(cell.cuda, seen),
            ));
        }
    }
    forms
}

/// The release that a spec such as `=26.10` or `==26.10.*` pins.
pub fn pinned_release(format: Format, spec: &str) -> Option<Release> {
    let mut clauses =
        crate::requirement::clauses(spec).filter(|(_, version)| *version != "0.0.0a0");
    let (operator, version) = clauses.next().filter(|_| clauses.next().is_none())?;
    let is_prefix = matches!(operator, "" | "=" | "==") && version.ends_with(".*")
        || format == Format::Conda && operator == "=";
    let version = version.trim_end_matches(".*");
    Release::parse(version).filter(|_| is_prefix && version.matches('.').count() == 1)
}
