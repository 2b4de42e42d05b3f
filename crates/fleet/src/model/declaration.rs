//! A resolved dependency: its name, version and condition in one format, and why it is there.

use base::condition::Condition;
use base::finding::Position;
use base::packaging::Release;
use base::requirement::Spec;

use super::{Closeness, PackageId};

/// In the place of a spec, this says that a person has yet to choose one.
pub const UNDECIDED: &str = "todo";

#[derive(Clone, Debug)]
pub struct Declaration {
    /// The name under which the manifest lists it.
    pub key: String,
    pub target: Option<PackageId>,
    /// Whether the target's nightlies are on the fleet's releases, so that pip must be let to pick them.
    pub takes_alpha_floor: bool,
    /// The name in the format, without `-cuNN`. Names, extras and specs may hold placeholders.
    pub name: String,
    pub takes_suffix: bool,
    pub extras: Vec<String>,
    pub version: Version,
    /// Whether the version is written on the dependency itself, where it wins over any pin.
    pub has_own_spec: bool,
    /// Where the version is written, if anywhere.
    pub version_at: Option<Position>,
    pub when: Condition,
    /// The condition as declared, before it was split by CUDA major.
    pub declared_when: Condition,
    pub reason: Reason,
    pub at: Position,
}

impl Declaration {
    /// Whether a wheel's entry for it differs from one CUDA version to the next.
    pub fn depends_on_cuda(&self) -> bool {
        let mut texts = self.extras.iter().chain([&self.name]);
        let is_by_spec = matches!(&self.version, Version::Spec(spec) if spec.has_placeholder());
        self.takes_suffix
            || self.when.depends_on_cuda()
            || is_by_spec
            || texts.any(|text| text.contains('{'))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    /// The manifest has no opinion, so a hand-written spec stays.
    Unstated,
    /// A spec. Empty for `*`, which asks for none.
    Spec(Spec),
    /// A person has yet to choose the spec.
    Undecided,
    /// The consumer's own version or release.
    Consumer(Closeness),
    /// The producer's release, in another version series.
    Producer(Release),
    /// A release that a pin names.
    Named(Release),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Link,
    Declared,
    Python,
    SharedRuntime,
    SuppliesCudart,
}
