//! One requirement: what a solver is asked, and who asks.

use std::fmt;

use base::finding::{Finding, Position};
use base::packaging::Release;
use base::requirement::names::follows_cuda_versions;
use base::requirement::range::{Versions, version};
use base::requirement::{Clause, Format, Operator, Spec};

use crate::machine::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Required,
    /// It holds only if something else brings the package in.
    Constraint,
    /// The fleet's own package is used, whatever an index has. The spec is its version.
    StandIn,
}

/// All that a solver needs to know of a requirement.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ask {
    pub format: Format,
    /// In the spelling that the format takes for all of its spellings.
    pub name: String,
    pub kind: Kind,
    pub extras: Vec<String>,
    /// In the format's strict grammar.
    pub spec: String,
    /// What conda takes after a spec, such as `[build=cuda*]`.
    pub brackets: String,
}

impl Ask {
    pub fn new(format: Format, name: &str, spec: &Spec) -> Self {
        let (name, kind) = (format.canonical(name), Kind::Required);
        let (extras, brackets) = (Vec::new(), String::new());
        Self { format, name, kind, extras, spec: String::new(), brackets }.with_spec(spec)
    }

    pub fn with_spec(&self, spec: &Spec) -> Self {
        let spec = if self.format == Format::Conda { spec.strict() } else { spec.tidy() };
        Self { spec: spec.to_string(), ..self.clone() }
    }

    /// The same package, in any version.
    pub fn bare(&self) -> Self {
        Self { kind: Kind::Required, ..self.with_spec(&self.spec().with_any_version()) }
    }

    /// Any version of the package. If its versions are CUDA's, any of the machine's CUDA major.
    pub fn unbounded_on(&self, machine: Machine) -> Self {
        let major = machine.cuda.major.to_string();
        let is_of_major = |clause: &Clause| clause.version.split('.').next() == Some(&major);
        if follows_cuda_versions(&self.name) && self.spec().clauses().any(is_of_major) {
            let series = Clause::new(Operator::Equal, &format!("{major}.*"));
            return self.bare().with_spec(&Spec::of(vec![series]));
        }
        self.bare()
    }

    /// The version of the stand-in that this asks for.
    pub fn stand_in_version(&self) -> &str {
        self.spec.trim_start_matches('=')
    }

    pub fn spec(&self) -> Spec {
        Spec::parse(&self.spec).unwrap_or_default()
    }

    /// The final releases that it admits, if its versions can be read.
    pub fn releases(&self) -> Option<Versions> {
        self.spec().releases(self.format)
    }

    pub fn admits(&self, release: &str) -> bool {
        self.releases().zip(version(release)).is_none_or(|(all, one)| all.contains(&one))
    }

    /// What it has in common with the same project's other names, such as those for another CUDA.
    pub fn identity(&self) -> String {
        self.format.identity(&self.name)
    }
}

impl fmt::Display for Ask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, extras, spec, brackets, .. } = self;
        match self.format {
            Format::Conda if spec.is_empty() => write!(f, "{name}{brackets}"),
            Format::Conda => write!(f, "{name} {spec}{brackets}"),
            Format::Wheel if extras.is_empty() => write!(f, "{name}{spec}"),
            Format::Wheel => write!(f, "{name}[{}]{spec}", extras.join(",")),
        }
    }
}

/// Something to install: a package, or an environment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject {
    pub format: Format,
    pub is_environment: bool,
    pub repo: String,
    /// For a wheel, without `-cuNN`. An environment's says which one it is, as in `rmm (host)`.
    pub name: String,
    /// The key of the manifest's package that it is, or belongs to.
    pub package: Option<String>,
}

impl Subject {
    /// Gives a finding this repo and package.
    pub fn claim(&self, finding: Finding) -> Finding {
        self.package.iter().fold(finding.repo(&self.repo), |finding, key| finding.package(key))
    }
}

/// A requirement where it is written.
#[derive(Clone, Debug)]
pub struct Need {
    pub ask: Ask,
    pub owner: Subject,
    /// Its file and line in the owner's repo, if it was read from a checkout.
    pub place: Option<(String, usize)>,
    /// The manifest's key that gives its spec, or else the one that lists it.
    pub origin: Option<Position>,
    pub basis: Basis,
}

/// How a need comes by its spec, and so how that could be changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// Somebody chose it, and `bump pin` changes it.
    Chosen,
    /// Somebody chose one for each CUDA major. `bump pin` would change them all.
    ChosenByMajor,
    /// It follows from a release, a CUDA version or a test matrix.
    Derived,
}

impl Need {
    /// A stand-in's need for itself.
    pub fn stand_in(
        owner: &Subject,
        name: &str,
        release: &Release,
        origin: Option<Position>,
    ) -> Self {
        let ask = Ask::new(owner.format, name, &Spec::default());
        let ask = Ask { kind: Kind::StandIn, spec: format!("=={}", final_version(release)), ..ask };
        Self { ask, owner: owner.clone(), place: None, origin, basis: Basis::Derived }
    }

    /// Puts a finding where this is written.
    pub fn locate(&self, finding: Finding) -> Finding {
        let finding = self.owner.claim(finding);
        match (&self.place, self.origin) {
            (Some((path, line)), origin) => finding.in_file(path, *line).origin(origin),
            (None, Some(at)) => finding.at(at),
            (None, None) => finding,
        }
    }
}

/// The version that a release is published as, without the `a12` of a nightly.
pub fn final_version(release: &Release) -> String {
    format!("{}.{}", release.unpadded(), release.patch())
}
