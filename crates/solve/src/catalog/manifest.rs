//! A package's requirements as the manifest alone gives them: those of its generated files.

use std::sync::Arc;

use base::packaging::CUDA_VERSION;
use base::requirement::{Format, Spec};
use fleet::model::{Declaration, Package, Reason, Repo, Version, WheelTarget};

use super::{Build, Catalog, Needs, Offer};
use crate::need::{Ask, Basis, Kind, Need, Subject, final_version};

pub(super) fn add(build: Build<'_>, offer: &mut Offer) {
    for package in build.fleet.packages_of(build.repo) {
        for format in build.scope.formats() {
            let Some((owner, name)) = build.subject_of(package, format) else { continue };
            let release = &build.repo.release;
            if !build.serves(Some(package), format) {
                offer.not_built.insert((format, format.canonical(&name)), final_version(release));
                continue;
            }
            let mut needs = build.list(&owner, package, "run", &package.run[format], offer);
            if let Some(conda) = package.conda.as_ref().filter(|_| format == Format::Conda) {
                needs.extend(build.list(&owner, package, "constraint", &conda.constraints, offer));
                needs.extend(
                    conda.is_cuda_specific.then(|| Arc::new(cuda_version(&owner, package))),
                );
            }
            let itself = Need::stand_in(&owner, &name, release, Some(package.at));
            offer.add_package(&build, itself, needs);
        }
    }
}

/// The machine holds it to its own major.
fn cuda_version(owner: &Subject, package: &Package) -> Need {
    let ask = Ask::new(Format::Conda, CUDA_VERSION, &Spec::default());
    Need { ask, owner: owner.clone(), place: None, origin: Some(package.at), basis: Basis::Derived }
}

impl Build<'_> {
    /// A package as a subject, and the name under which it is published.
    pub(super) fn subject_of(
        &self,
        package: &Package,
        format: Format,
    ) -> Option<(Subject, String)> {
        let (name, takes_suffix) = match format {
            Format::Conda => (&package.conda.as_ref()?.name, false),
            Format::Wheel => package.wheel.as_ref().map(|own| (&own.name, own.takes_suffix))?,
        };
        let subject = Subject {
            format,
            is_environment: false,
            repo: self.repo.name.clone(),
            name: name.replace("{cuda_major}", "NN"),
            package: Some(package.key.clone()),
        };
        let name = self.cell.cuda.fill(name);
        Some((subject, if takes_suffix { self.suffixed(&name) } else { name }))
    }

    fn list(
        &self,
        owner: &Subject,
        package: &Package,
        role: &str,
        list: &[Declaration],
        offer: &mut Offer,
    ) -> Needs {
        let file = if owner.format == Format::Conda { "recipe" } else { "pyproject" };
        let as_listed = |declared| {
            self.fleet.as_listed(package, owner.format, [role, &owner.name, file], declared)
        };
        let mut needs = Needs::new();
        for declared in list.iter().flat_map(as_listed) {
            let Some(mut need) = self.need(owner, &declared) else { continue };
            if declared.version == Version::Undecided {
                let name = &need.ask.name;
                offer.note(
                    &need,
                    format!(
                        "`{name}` is solved for any version, since its spec has yet to be chosen"
                    ),
                );
            }
            if role == "constraint" {
                need.ask.kind = Kind::Constraint;
            }
            needs.push(Arc::new(need));
        }
        needs
    }

    /// `None` if the declaration is for other cells.
    fn need(&self, owner: &Subject, declared: &Declaration) -> Option<Need> {
        let (cuda, release) = (self.cell.cuda, &self.repo.release);
        if !declared.when.holds(self.cell) {
            return None;
        }
        let ask = if owner.format == Format::Wheel {
            let wheel =
                WheelTarget { cuda, suffixed: true, release }.dependencies([declared]).pop()?;
            let ask = Ask::new(Format::Wheel, &wheel.name, &Spec::parse(&wheel.spec)?);
            Ask { extras: wheel.extras.into_iter().collect(), ..ask }
        } else {
            let spec = match &declared.version {
                // A package is built for each Python that is solved for, or for the oldest of them.
                _ if declared.reason == Reason::Python => Spec::default(),
                Version::Unstated | Version::Undecided => Spec::default(),
                Version::Spec(spec) => spec.filled(cuda),
                Version::Consumer(_) => Spec::parse(&release.conda_spec())?,
                Version::Producer(other) | Version::Named(other) => {
                    Spec::parse(&other.conda_spec())?
                }
            };
            Ask::new(Format::Conda, &cuda.fill(&declared.name), &spec)
        };
        // A version that follows the release is stated for all packages at once, far from the need.
        let follows_release =
            matches!(declared.version, Version::Consumer(_) | Version::Producer(_));
        let origin = Some(declared.version_at.filter(|_| !follows_release).unwrap_or(declared.at));
        let is_derived = match &declared.version {
            Version::Spec(spec) => spec.has_placeholder(),
            version => !matches!(version, Version::Unstated | Version::Undecided),
        };
        let basis = if is_derived { Basis::Derived } else { self.basis_of_chosen(&ask) };
        Some(Need { ask, owner: owner.clone(), place: None, origin, basis })
    }
}

impl Catalog<'_> {
    /// Adds the specs that the manifest has for building and testing: its pins, and each package's
    /// `build` and `host`. Without checkouts, no subject has them.
    pub fn with_other_specs(mut self) -> Self {
        let (fleet, scope) = (self.fleet, self.scope);
        let has_subject = |repo: &&Repo| self.subjects().any(|subject| subject.repo == repo.name);
        let repos: Vec<_> = fleet.repos.iter().filter(has_subject).collect();
        for (machine, offer) in &mut self.offers {
            let builds = repos.iter().map(|repo| Build::new(fleet, scope, repo, *machine));
            for build in builds.filter(|build| build.is_supported) {
                offer
                    .other_specs
                    .extend(scope.formats().flat_map(|format| build.other_specs(format)));
            }
        }
        self
    }
}

impl Build<'_> {
    fn other_specs(&self, format: Format) -> Needs {
        let Self { fleet, repo, .. } = *self;
        let name = repo.name.clone();
        let owner =
            Subject { format, is_environment: true, repo: name.clone(), name, package: None };
        let pins = [&repo.pins, &fleet.pins].map(|pins| &pins.requirements[format]);
        let builds = fleet.packages_of(repo).iter().flat_map(|package| &package.conda);
        let builds = builds.filter(|_| format == Format::Conda);
        let lists = builds.flat_map(|conda| [&conda.build, &conda.host]).chain(pins);
        lists.flatten().filter_map(|declared| self.need(&owner, declared)).map(Arc::new).collect()
    }
}
