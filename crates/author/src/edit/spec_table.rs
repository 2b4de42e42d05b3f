//! What a pin says, as one spec for each format and CUDA major; and the shortest way to write that.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use base::condition::CudaVersion;
use base::packaging::Release;
use base::requirement::Clause;
use base::requirement::{Format, Spec, check_spec, same_spec};
use fleet::model::UNDECIDED;

/// The spec that asks for no version in particular.
pub const ANY: &str = "*";
/// The keys of a pin that give its spec.
const SPEC_KEYS: [&str; 5] = ["spec", "conda", "wheel", "cuda", "release"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpecTable {
    /// A spec may hold CUDA placeholders.
    pub specs: BTreeMap<(Format, CudaVersion), String>,
    /// Whether a format that it lacks must stay without a spec.
    pub is_closed: bool,
    /// Whether a pin to one release may be written as `release`.
    pub follows_releases: bool,
}

fn is_same(format: Format, cuda: CudaVersion, one: &str, other: &str) -> bool {
    let is_valid = |spec: &str| {
        [ANY, UNDECIDED].contains(&spec) || check_spec(format, &cuda.fill(spec)).is_ok()
    };
    is_valid(one) && (one == other || same_spec(format, &cuda.fill(one), &cuda.fill(other)))
}

/// A spec with the numbers of this toolkit as placeholders.
pub fn generalized(spec: &str, cuda: CudaVersion) -> String {
    let placeholder = |clause: &Clause| match (&clause.version, clause.has_wildcard()) {
        (version, false) if *version == cuda.to_string() => Some("{cuda_version}".to_owned()),
        (version, true) if *version == cuda.major.to_string() => Some("{cuda_major}".to_owned()),
        (version, false) if *version == (cuda.major + 1).to_string() => {
            Some("{cuda_next_major}".to_owned())
        }
        _ => None,
    };
    let parsed = Spec::parse(spec).filter(|parsed| !parsed.is_empty());
    parsed.map_or(spec.to_owned(), |parsed| parsed.tidy().with_versions(placeholder).to_string())
}

/// One spec that means all of `specs`, if there is one. pip's spelling is tried first.
fn common<'a>(
    specs: impl DoubleEndedIterator<Item = (&'a (Format, CudaVersion), &'a String)> + Clone,
) -> Option<String> {
    let written = specs.clone().rev().map(|(_, spec)| spec.clone());
    let mut candidates =
        written.chain(specs.clone().rev().map(|((_, cuda), spec)| generalized(spec, *cuda)));
    candidates.find(|candidate| {
        specs.clone().all(|((format, cuda), spec)| is_same(*format, *cuda, candidate, spec))
    })
}

impl SpecTable {
    /// Reads a pin for `toolkits`, and for each further major that it names.
    pub fn read(pin: &Value, toolkits: &[CudaVersion]) -> Self {
        let mut table = Self {
            is_closed: pin.get("conda").is_some() || pin.get("wheel").is_some(),
            ..Self::default()
        };
        let release = pin
            .get("release")
            .and_then(Value::as_str)
            .map(|release| json!(format!("=={release}.*")));
        table.follows_releases = release.is_some();
        for format in Format::ALL {
            let stated = [&*format.to_string(), "cuda", "spec"]
                .into_iter()
                .find_map(|key| pin.get(key))
                .or(release.as_ref())
                .or(Some(pin).filter(|pin| pin.is_string()));
            match stated {
                Some(Value::String(spec)) => {
                    table.specs.extend(toolkits.iter().map(|cuda| ((format, *cuda), spec.clone())))
                }
                Some(Value::Object(majors)) => {
                    for (major, spec) in majors
                        .iter()
                        .filter_map(|(major, spec)| Some((major.parse().ok()?, spec.as_str()?)))
                    {
                        let cuda = toolkits
                            .iter()
                            .rfind(|cuda| cuda.major == major)
                            .copied()
                            .unwrap_or(CudaVersion::first_of(major));
                        table.specs.insert((format, cuda), spec.to_owned());
                    }
                }
                _ => {}
            }
        }
        table
    }

    pub fn get(&self, format: Format, major: u32) -> Option<&String> {
        self.specs
            .iter()
            .rfind(|((own, cuda), _)| (*own, cuda.major) == (format, major))
            .map(|(_, spec)| spec)
    }

    pub fn has(&self, format: Format, cuda: CudaVersion, spec: &str) -> bool {
        self.get(format, cuda.major).is_some_and(|own| is_same(format, cuda, own, spec))
    }

    /// Whether it asks for no spec anywhere.
    pub fn is_bare(&self) -> bool {
        !self.specs.is_empty() && self.specs.values().all(|spec| spec == ANY)
    }

    /// Whether it says all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        other.specs.iter().all(|((format, cuda), spec)| self.has(*format, *cuda, spec))
    }

    /// Whether the two say nothing that is at odds.
    pub fn agrees_with(&self, other: &Self) -> bool {
        other.specs.iter().all(|((format, cuda), spec)| {
            self.get(*format, cuda.major).is_none() || self.has(*format, *cuda, spec)
        })
    }

    /// `self` with what `seen` says in its place. Where `self` made no difference between formats or
    /// majors, those that `seen` lacks follow the others.
    pub fn updated(&self, seen: &Self) -> Self {
        let mut table = Self {
            follows_releases: self.follows_releases || seen.follows_releases,
            is_closed: self.is_closed || seen.is_closed,
            ..seen.clone()
        };
        for ((format, cuda), spec) in &self.specs {
            let is_uniform =
                || common(self.specs.iter().filter(|((own, _), _)| own == format)).is_some();
            let follows = if seen.specs.keys().any(|(own, _)| own == format) {
                is_uniform()
                    && common(seen.specs.iter().filter(|((own, _), _)| own == format)).is_some()
            } else {
                !self.is_closed && is_uniform()
            };
            match seen
                .specs
                .iter()
                .find(|((own, theirs), _)| own == format && theirs.major == cuda.major)
            {
                Some((key, new)) if is_same(*format, key.1, spec, new) => {
                    _ = table.specs.insert(*key, spec.clone())
                }
                None if !follows => _ = table.specs.insert((*format, *cuda), spec.clone()),
                _ => {}
            }
        }
        table
    }

    /// The pin that says this, with the other keys of `old` kept. Null if it says nothing at all.
    pub fn written(&self, old: Option<&Value>) -> Value {
        let mut pin = self.spec_keys();
        let others = old
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
            .filter(|(key, _)| !SPEC_KEYS.contains(&key.as_str()));
        pin.extend(others.map(|(key, value)| (key.clone(), value.clone())));
        match pin.get("spec") {
            Some(spec) if pin.len() == 1 => spec.clone(),
            _ if pin.is_empty() => Value::Null,
            _ => pin.into(),
        }
    }

    fn spec_keys(&self) -> Map<String, Value> {
        let by_major = |formats: &[Format]| {
            let specs = || self.specs.iter().filter(|((format, _), _)| formats.contains(format));
            let of_major = |major: u32| {
                Some((
                    major.to_string(),
                    json!(common(specs().filter(|((_, cuda), _)| cuda.major == major))?),
                ))
            };
            let majors: std::collections::BTreeSet<_> =
                specs().map(|((_, cuda), _)| cuda.major).collect();
            common(specs()).map(Value::from).or_else(|| {
                majors.into_iter().map(of_major).collect::<Option<Map<_, _>>>().map(Value::from)
            })
        };
        let formats: Vec<_> = Format::ALL
            .into_iter()
            .filter(|format| self.specs.keys().any(|(own, _)| own == format))
            .collect();
        let suits_both = || {
            self.specs
                .iter()
                .all(|((format, cuda), spec)| is_same(format.other(), *cuda, spec, spec))
        };
        let for_both =
            if formats.len() == 2 || formats.len() == 1 && !self.is_closed && suits_both() {
                by_major(&formats)
            } else {
                None
            };
        let series = common(self.specs.iter())
            .and_then(|spec| Some(Spec::parse(&spec)?.series(Format::Conda)?.to_owned()));
        let release = series.filter(|series| {
            self.follows_releases
                && series.matches('.').count() == 1
                && Release::parse(series).is_some()
        });
        match (release, for_both) {
            (Some(release), _) => Map::from_iter([("release".to_owned(), json!(release))]),
            (_, Some(spec)) => {
                Map::from_iter([(if spec.is_string() { "spec" } else { "cuda" }.to_owned(), spec)])
            }
            _ => formats
                .iter()
                .filter_map(|format| Some((format.to_string(), by_major(&[*format])?)))
                .collect(),
        }
    }
}
