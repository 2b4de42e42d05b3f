//! What a wheel's `pyproject.toml` and `dependencies.yaml` lack, or have and should not.

mod additions;
mod companions;
mod removals;
mod settings;

use indexmap::IndexMap;

use base::condition::{Arch, Cell};
use base::requirement::names::identity;
use base::requirement::{Format, Requirement, family, split_cuda_suffix};
use base::rules::checkout::UNREADABLE_ENTRY;
use base::text::Splice;
use fleet::model::{Declaration, Package, Reason, WheelBuild, WheelDependency, WheelTarget};
use formats::dependencies::{Dependencies, MAX_CONTEXTS};
use formats::pyproject::Pyproject;
use formats::{Product, Role, Site, Source};

use super::{Action, Comparison, Drift, Stage, Subject, Wanted};

/// A package of the manifest, and the project that builds its wheel.
#[derive(Clone, Copy)]
struct Wheel<'a> {
    index: usize,
    package: &'a Package,
    build: &'a WheelBuild,
    product: &'a Product,
    pyproject: &'a Pyproject,
    /// The `dependencies.yaml` that gives its dependencies, and its entry of `files` there.
    feed: Option<(&'a Dependencies, usize)>,
}

/// One dependency, in each cell that wants it.
type ByCell<'a> = Vec<(Cell, WheelDependency<'a>)>;

impl<'a> Wheel<'a> {
    /// The entries of one family that it gets.
    fn entries(&self, name: &str) -> Vec<&'a Site> {
        let identity = identity(name);
        self.product
            .with_role(Role::Run)
            .filter(|site| site.identity == identity && family(&site.name) == name)
            .collect()
    }

    fn drift(&self, subject: Subject, site: &Site, what: String) -> Drift {
        Drift::at(subject, site, format!("the wheel of {} {what}", self.package.key))
            .of(Some(self.package))
    }
}

fn missing(name: &str, source: &Declaration) -> Subject {
    match source.reason {
        Reason::SharedRuntime if name.starts_with(base::packaging::RUNTIME_WHEEL) => {
            Subject::Runtime { format: Format::Wheel, is_gained: true }
        }
        reason => Subject::Missing {
            identity: identity(name),
            format: Format::Wheel,
            link: source.target.filter(|_| reason == Reason::Link),
        },
    }
}

/// An entry's text for one architecture, or for all.
fn with_arch(text: &str, arch: Option<Arch>) -> String {
    let marker = arch.map(|arch| format!("platform_machine == '{arch}'"));
    Requirement::parse(text).map_or(text.to_owned(), |parts| parts.with_marker(marker.as_deref()))
}

fn with_extras(site: &Site, extras: Vec<&str>) -> Option<String> {
    Some(Requirement::parse(&site.text)?.with_extras(extras))
}

impl<'a> Comparison<'a> {
    fn wheel(&self, index: usize) -> Option<Wheel<'a>> {
        let (package, product) = (self.packages[index]?, &self.checkout.products[index]);
        let Source::Wheel { pyproject, feed } = product.source else { return None };
        let feed = feed.map(|(file, entry)| (&self.checkout.dependency_files[file], entry));
        Some(Wheel {
            index,
            package,
            build: package.wheel.as_ref()?,
            product,
            pyproject: &self.checkout.pyprojects[pyproject],
            feed,
        })
    }

    fn declared_wheels(&self) -> impl Iterator<Item = Wheel<'a>> {
        (0..self.packages.len()).filter_map(|index| self.wheel(index))
    }

    pub(super) fn wheels(&self, done: &[Drift], drifts: &mut Vec<Drift>) {
        for wheel in self.declared_wheels() {
            self.wheel_settings(wheel, drifts);
            self.removals(wheel, drifts);
            for (name, by_cell) in self.wanted_by_family(wheel) {
                let origin = by_cell[0].1.source.at;
                drifts.extend(
                    self.require_in_wheel(wheel, &name, &by_cell)
                        .into_iter()
                        .map(|drift| drift.because(origin)),
                );
            }
        }
        self.missing_projects(drifts);
        self.companions(done, drifts);
        self.oversized_matrices(drifts);
    }

    fn oversized_matrices(&self, drifts: &mut Vec<Drift>) {
        for file in &self.checkout.dependency_files {
            for entry in file.files.iter().filter(|entry| entry.has_more_contexts()) {
                let message = format!(
                    "only the first {MAX_CONTEXTS} combinations of this matrix are checked"
                );
                let line = entry.line;
                let drift = Drift::new(Subject::Consequence, &file.path, line, message);
                drifts
                    .push(drift.tell(UNREADABLE_ENTRY, "split it into several entries of `files`"));
            }
        }
    }

    fn wanted_by_family(&self, wheel: Wheel<'a>) -> IndexMap<String, ByCell<'a>> {
        // No backend adds suffixes to a project that has its own, so its entries need theirs.
        let suffixed = wheel.feed.is_some()
            || self.job.renderer.suffixed
            || split_cuda_suffix(&wheel.product.name).is_some();
        let mut families: IndexMap<_, Vec<_>> = IndexMap::new();
        for &cell in &wheel.product.cells {
            let target = WheelTarget { cuda: cell.cuda, suffixed, release: self.release() };
            for wanted in target.dependencies(
                wheel.package.run.wheel.iter().filter(|needed| needed.when.holds(cell)),
            ) {
                families.entry(family(&wanted.name)).or_default().push((cell, wanted));
            }
        }
        families
    }

    fn require_in_wheel(&self, wheel: Wheel<'a>, name: &str, by_cell: &ByCell<'a>) -> Vec<Drift> {
        let entries = wheel.entries(name);
        let in_cell = |cell: Cell| entries.iter().copied().filter(move |site| site.may_hold(cell));
        let is_lacking = |(cell, _): &&(Cell, _)| !in_cell(*cell).any(|site| site.is_certain);
        if let Some((cell, wanted)) = by_cell.iter().find(is_lacking) {
            let subject = missing(name, wanted.source);
            if let [first, others @ ..] = &in_cell(*cell).collect::<Vec<_>>()[..] {
                let drift = wheel.drift(
                    subject,
                    first,
                    format!("has {name} only under a marker that does not always hold"),
                );
                return vec![match others {
                    [] => {
                        drift.step("remove the marker, or take the dependency out of the manifest")
                    }
                    _ => drift.tell(
                        UNREADABLE_ENTRY,
                        "check that one of its entries applies to every install",
                    ),
                }];
            }
            let lacking: Vec<_> = by_cell.iter().filter(is_lacking).cloned().collect();
            return vec![self.wheel_addition(wheel, name, by_cell, &lacking)];
        }
        let is_unwanted = |cell: &&Cell| by_cell.iter().all(|(wanted, _)| wanted != *cell);
        if let Some((site, cell)) = wheel
            .product
            .cells
            .iter()
            .filter(is_unwanted)
            .find_map(|cell| Some((in_cell(*cell).next()?, cell)))
        {
            let subject = Subject::Surplus {
                identity: site.identity.clone(),
                format: Format::Wheel,
                target: None,
            };
            let drift = wheel.drift(subject, site, format!("should not have {name} for {cell}"));
            let kept = by_cell.iter().map(|(cell, _)| *cell).filter(|cell| site.may_hold(*cell));
            return vec![match self.narrowed(site, kept.collect()) {
                Some((stage, action)) => drift.fixed_by(
                    stage,
                    format!("wheel needs {name} on one architecture"),
                    vec![action],
                ),
                None => {
                    drift.step("make this entry's matrix or marker and the manifest's `when` agree")
                }
            }];
        }
        let mut drifts = Vec::from_iter(self.missing_extras(wheel, name, by_cell));
        let must_be_named = if wheel.feed.is_some() {
            wheel.pyproject.builds_suffixed()
        } else {
            self.job.renderer.suffixed
        };
        let has_name = |site: &Site, wanted: &WheelDependency<'_>| {
            Format::Wheel.canonical(&site.name) == Format::Wheel.canonical(&wanted.name)
        };
        let mut misnamed = by_cell.iter().filter(|(cell, wanted)| {
            must_be_named && !in_cell(*cell).any(|site| has_name(site, wanted))
        });
        if let Some((cell, wanted, site)) =
            misnamed.find_map(|(cell, wanted)| Some((cell, wanted, in_cell(*cell).next()?)))
        {
            let what = format!(
                "has `{}` for CUDA {}, but the manifest asks for `{}`",
                site.name, cell.cuda, wanted.name
            );
            let drift = wheel.drift(missing(name, wanted.source), site, what);
            let new = site.text.replacen(&site.name, &wanted.name, 1);
            drifts.push(match self.rewrite(site, &new).filter(|_| wheel.feed.is_none()) {
                Some(action) => drift.fixed_by(
                    Stage::Replace,
                    format!("wheel needs {}", wanted.name),
                    vec![action],
                ),
                None => drift.step("correct the name here, or its `suffix` in the manifest"),
            });
        }
        drifts
    }

    /// Everything that reads the bytes of a site's entry, each with its product.
    fn readers(&self, site: &'a Site) -> impl Iterator<Item = (Option<usize>, &'a Site)> {
        let place =
            |site: &'a Site| site.slot.as_ref().ok().map(|slot| (&slot.path, slot.range.start));
        self.checkout
            .sites()
            .filter(move |(_, other)| place(other).is_some() && place(other) == place(site))
    }

    /// The edit that gives an entry another text, if nothing else reads it.
    fn rewrite(&self, site: &'a Site, text: &str) -> Option<Action> {
        (self.readers(site).count() == 1).then(|| replace(site, text)).flatten()
    }

    /// The edit that marks an entry for the one architecture of `kept`, if they are all its cells there.
    fn narrowed(&self, site: &'a Site, kept: Vec<Cell>) -> Option<(Stage, Action)> {
        let arch = kept.first()?.arch;
        let is_whole = site.cells.iter().filter(|cell| cell.arch == arch).eq(&kept)
            && !site.text.contains(';');
        Some((
            Stage::Replace,
            self.rewrite(site, &with_arch(&site.text, Some(arch))).filter(|_| is_whole)?,
        ))
    }

    /// How one entry gives way to several, when the manifest wants different specs in its cells.
    pub(super) fn split<'w>(
        &self,
        product: Option<usize>,
        site: &'a Site,
        wanted: impl Iterator<Item = (Cell, &'w Wanted)>,
    ) -> Option<(Stage, Vec<Action>)> {
        if site.format == Format::Conda {
            return self.split_recipe_entry(product?, site);
        }
        // It stays for the first architecture, and the next look adds the other.
        let wanted: Vec<_> = wanted.collect();
        let kept = wanted.iter().filter(|(_, other)| *other == wanted[0].1).map(|(cell, _)| *cell);
        self.wheel(product?).filter(|_| site.role() == Role::Run)?;
        self.narrowed(site, kept.collect()).map(|(stage, action)| (stage, vec![action]))
    }

    fn missing_extras(&self, wheel: Wheel<'a>, name: &str, by_cell: &ByCell<'a>) -> Option<Drift> {
        let entries = wheel.entries(name);
        let (cell, wanted, extra) = by_cell.iter().find_map(|(cell, wanted)| {
            let is_there = |extra: &&String| {
                entries.iter().any(|site| site.holds(*cell) && site.has_extra(extra))
            };
            Some((cell, wanted, wanted.extras.iter().find(|extra| !is_there(extra))?))
        })?;
        let site = *entries.iter().find(|site| site.holds(*cell))?;
        let source = wheel
            .package
            .run
            .wheel
            .iter()
            .find(|needed| needed.extras.contains(extra))
            .unwrap_or(wanted.source);
        let drift = wheel.drift(
            missing(name, source),
            site,
            format!("has `{}`, which lacks the extra `{extra}`", site.text),
        );
        let wants_it =
            |(product, reader): (Option<usize>, &Site)| match (reader.format, reader.role()) {
                (Format::Conda, _) => false,
                (_, Role::Run) => {
                    product.and_then(|product| self.wheel(product)).is_some_and(|other| {
                        let theirs =
                            self.wanted_by_family(other).swap_remove(name).unwrap_or_default();
                        reader.cells.iter().all(|cell| {
                            theirs
                                .iter()
                                .any(|(own, wanted)| own == cell && wanted.extras.contains(extra))
                        })
                    })
                }
                _ => true,
            };
        let add_to = |site: &Site| {
            replace(site, &with_extras(site, [site.extras(), vec![extra.as_str()]].concat())?)
        };
        let Some(action) = add_to(site).filter(|_| self.readers(site).all(wants_it)) else {
            let why = site
                .slot
                .as_ref()
                .err()
                .copied()
                .unwrap_or("conda or another build reads this entry too");
            return Some(drift.step(format!("add it by hand, since {why}")));
        };
        // The entry for builds without a CUDA version follows, if it said the same.
        let follows = |other: &&'a Site| {
            (other.identity == site.identity
                && other.extras() == site.extras()
                && other.list.labels[0] == site.list.labels[0])
                && other.may_hold(*cell)
                && !extra.contains(&cell.cuda.major.to_string())
                && !site.extras().is_empty()
                && self.readers(other).all(wants_it)
        };
        let followers = wheel.product.with_role(Role::Fallback).filter(follows).filter_map(add_to);
        Some(drift.fixed_by(
            Stage::Add,
            format!("wheel needs {name}[{extra}]"),
            [action].into_iter().chain(followers).collect(),
        ))
    }
}

fn replace(site: &Site, text: &str) -> Option<Action> {
    let slot = site.slot.as_ref().ok()?;
    Some(Action::edit(
        &slot.path,
        Ok(Splice { range: slot.range.clone(), text: slot.quotes.around(text) }.into()),
    ))
}
