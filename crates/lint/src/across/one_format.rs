//! A run dependency that a conda package has and its wheel lacks, or the reverse.

use base::finding::{Finding, Severity};
use base::requirement::Format;
use base::requirement::modules::{give_same_module, is_same_project};
use base::requirement::names::project;
use base::rules::checkout::ONE_FORMAT_ONLY;
use fleet::model::Kind;
use formats::sources::{Imported, Need as Import};
use formats::{Role, Site};

use super::graph::{Graph, Need, chain, shipped};
use super::inventory::Built;
use super::mismatches::{Pair, may_be_exported};
use super::usage::is_for_developers;
use super::{Workspace, format_noun};

/// What the package's modules say about the dependency.
#[derive(Clone, Copy)]
enum Evidence<'a> {
    Unknown,
    Imported(&'a Imported),
    /// Only a string names it, as one names a program.
    Named,
    Unmentioned,
}

/// What the format that lacks a dependency has in its place.
enum Substitute {
    /// Another dependency brings it in, or may.
    Indirect(String),
    /// It is declared as something that users may do without.
    Optional(String),
}

impl<'a> Pair<'a> {
    /// The product of a format, and the other one.
    fn sides(&self, format: Format) -> (&'a Built, &'a Built) {
        if format == Format::Conda { (self.conda, self.wheel) } else { (self.wheel, self.conda) }
    }
}

impl<'a> Workspace<'a> {
    pub(super) fn one_format_only(
        &self,
        graph: &Graph<'a>,
        pair: Pair<'a>,
        key: &str,
        site: &'a Site,
    ) -> Option<Finding> {
        let (inventory, (_, lacks)) = (pair.inventory, pair.sides(site.format));
        let is_intended = self.declared(pair, site.format, key).is_some()
            && self.declared(pair, site.format.other(), key).is_none();
        if !site.is_certain || is_intended || !lacks.product.shows_all(Role::Run) {
            return None;
        }
        if let Some(other) = self.other_major_with(pair, site) {
            return Some(self.missing_for_major(pair, key, site, other));
        }
        if self.has_it_otherwise(graph, pair, key, site) {
            return None;
        }
        let evidence = self.evidence(pair, site);
        let is_python_package =
            matches!(evidence, Evidence::Imported(import) if import.need < Import::Optional);
        if !is_python_package && self.is_for_one_format(pair, key, site) {
            return None;
        }
        let direct = shipped(lacks, pair.cell).map(|site| Need { inventory, site, through: None });
        let needs = graph.closure(direct.collect(), pair.cell);
        let arrival = needs
            .iter()
            .position(|need| need.site.role() != Role::Constraint && self.key(need.site) == key);
        let constraint = needs.iter().find(|need| {
            arrival.is_none() && need.inventory.repo == inventory.repo && self.key(need.site) == key
        });
        if let Some(mismatch) =
            constraint.and_then(|need| self.mismatch(pair, key, need.site, site))
        {
            return Some(mismatch);
        }
        let substitute = match arrival {
            _ if let Some(extra) = self.extra_with(pair, lacks, site) => {
                Some(Substitute::Optional(format!("has it only in the extra `{extra}`")))
            }
            Some(index) => {
                let chain = chain(&needs, index).join(" -> ");
                Some(Substitute::Indirect(format!("gets it only through {chain}")))
            }
            None if constraint.is_some() => {
                Some(Substitute::Optional("only constrains it".to_owned()))
            }
            // A wheel lists each library that it loads first, where conda leaves that to the run exports below.
            None if self.is_native(site) && !is_python_package => Some(Substitute::Indirect(
                "does not list it, and may get it through another library".to_owned(),
            )),
            None => None,
        };
        Some(self.difference_of_formats(pair, key, site, substitute, evidence))
    }

    /// The wheel's entry for a conda package's dependency, if it is there only for other CUDA majors.
    pub(super) fn other_major_with(&self, pair: Pair<'a>, in_conda: &Site) -> Option<&'a Site> {
        let Pair { conda, wheel, cell, .. } = pair;
        let is_it = |site: &&Site| {
            project(site.identity.trim_start_matches("nvidia-")) == project(&in_conda.identity)
                && (site.identity == in_conda.identity || site.identity.starts_with("nvidia-"))
        };
        let mut entries = wheel.product.own(Role::Run).filter(is_it);
        let has_major =
            |site: &Site| site.cells.iter().any(|own| own.cuda.major == cell.cuda.major);
        if in_conda.format != Format::Conda || entries.clone().any(has_major) {
            return None;
        }
        let conda_has_it_too = |site: &&Site| {
            let mut own = conda.product.with_role(in_conda.role());
            own.any(|own| {
                own.identity == in_conda.identity && site.cells.iter().any(|cell| own.holds(*cell))
            })
        };
        entries.find(conda_has_it_too).filter(|_| !self.is_of_toolkit(in_conda))
    }

    fn missing_for_major(
        &self,
        pair: Pair<'a>,
        key: &str,
        in_conda: &Site,
        in_wheel: &Site,
    ) -> Finding {
        let major = pair.cell.cuda.major;
        let message = format!(
            "the wheel of {} has `{}`, but nothing in its place for CUDA {major}, where its conda package needs `{}` ({})",
            pair.conda.product.name,
            in_wheel.shown(),
            in_conda.shown(),
            self.place(pair.inventory, in_conda),
        );
        self.finding(ONE_FORMAT_ONLY, message, (pair.inventory, in_wheel), key.to_owned())
            .help(format!("add a list for CUDA {major} beside this one"))
    }

    /// Whether the other format has it under a marker, under another name, or from a run export.
    fn has_it_otherwise(&self, graph: &Graph<'a>, pair: Pair<'a>, key: &str, site: &Site) -> bool {
        let (_, lacks) = pair.sides(site.format);
        let listed = shipped(lacks, pair.cell).filter(|other| other.role() == Role::Run);
        let mut names = listed.map(|other| &other.name).chain(&lacks.product.restricted);
        let is_it = |name: &String| {
            let (conda, wheel) =
                if site.format == Format::Conda { (&site.name, name) } else { (name, &site.name) };
            is_same_project(conda, wheel) || give_same_module(conda, wheel)
        };
        let mut hosts = lacks.product.with_role(Role::Host).filter(|host| self.key(host) == key);
        names.any(is_it)
            || may_be_exported(lacks, site)
            || hosts.any(|host| graph.is_exported(pair.inventory, lacks, host))
    }

    /// Whether a dependency is one that the other format has its own way to get, or cannot have.
    fn is_for_one_format(&self, pair: Pair<'a>, key: &str, site: &Site) -> bool {
        let (conda, other) = (&pair.conda.product, site.format.other());
        let cannot_have_it = self.known(site).is_some_and(|package| !package.exists_in(other));
        let is_ours = self.known(site).is_some_and(|package| package.series.is_some());
        let is_exported = || {
            conda.with_role(Role::Host).any(|host| {
                self.key(host) == key && conda.export(&host.name, &host.name, pair.cell).is_some()
            })
        };
        // A library's wheel holds a copy of what its conda package is built against.
        let is_bundled = self.is_library(pair.conda)
            && other == Format::Wheel
            && !is_ours
            && conda.with_role(Role::Host).any(|host| host.name == site.name);
        is_bundled
            || cannot_have_it
            || self.is_native(site) && (!is_ours || other == Format::Conda && is_exported())
    }

    pub(super) fn is_library(&self, built: &Built) -> bool {
        built.package.is_some_and(|id| self.fleet.packages[id].kind == Kind::Library)
    }

    /// The modules of a library's wheel only load it, and so show nothing of what it needs.
    fn evidence(&self, pair: Pair<'a>, site: &Site) -> Evidence<'a> {
        let sources = pair.wheel.sources.as_deref().filter(|_| !self.is_library(pair.conda));
        let Some(sources) = sources else { return Evidence::Unknown };
        let supplier = self.supplier_at(site);
        match supplier.imported_by(sources) {
            Some(import) if supplier.gives(&import.module) => Evidence::Imported(import),
            Some(_) => Evidence::Unknown,
            None if !sources.is_whole || self.is_native(site) => Evidence::Unknown,
            None if supplier.is_mentioned(sources) => Evidence::Named,
            None => Evidence::Unmentioned,
        }
    }

    fn extra_with(&self, pair: Pair<'a>, lacks: &'a Built, site: &Site) -> Option<&'a str> {
        let mut extras = self.extras(pair.inventory, lacks).into_iter();
        let found = extras.find(|(extra, entry)| {
            !is_for_developers(extra) && is_same_project(&site.name, entry.name)
        });
        found.map(|(extra, _)| extra)
    }

    fn difference_of_formats(
        &self,
        pair: Pair<'a>,
        key: &str,
        site: &Site,
        substitute: Option<Substitute>,
        evidence: Evidence<'_>,
    ) -> Finding {
        let (inventory, (has, lacks)) = (pair.inventory, pair.sides(site.format));
        let is_needed =
            matches!(evidence, Evidence::Imported(import) if import.need <= Import::InModule);
        // Conda has no extras, and installs programs, so it may rightly have more than a wheel.
        let may_be_meant = site.format == Format::Conda
            && match evidence {
                Evidence::Imported(import) => {
                    matches!(import.need, Import::InOptionalModule | Import::Optional)
                }
                Evidence::Named | Evidence::Unmentioned => true,
                Evidence::Unknown => false,
            };
        let (lack, is_mistake) = match &substitute {
            Some(Substitute::Indirect(how)) => (how.as_str(), is_needed),
            Some(Substitute::Optional(how)) => (how.as_str(), false),
            None => ("does not", !may_be_meant),
        };
        let add = format!("add it to the {}", format_noun(lacks));
        let add_or_remove = format!("{add}, or remove it here");
        let (seen, fix) = match evidence {
            Evidence::Imported(import) if import.need == Import::Optional => {
                (format!("; its import is guarded ({})", import.place()), add_or_remove)
            }
            Evidence::Imported(import) => {
                (format!("; a module imports it ({})", import.place()), add)
            }
            Evidence::Unmentioned => (
                "; no module mentions it".to_owned(),
                "remove it here, unless it is a plugin or a program".to_owned(),
            ),
            Evidence::Named | Evidence::Unknown => (String::new(), add_or_remove),
        };
        let list = match lacks.product.own(Role::Run).next() {
            Some(first) => self.place(inventory, first),
            None => format!("{}:{}", lacks.product.path, lacks.product.line),
        };
        let message = format!(
            "the {} of {} needs `{}` ({}), but its {} ({list}) {lack}{seen}",
            format_noun(has),
            pair.conda.product.name,
            site.shown(),
            self.place(inventory, site),
            format_noun(lacks),
        );
        let help = format!(
            "{fix}; if the difference is intended, list it under `{}.run` in the manifest",
            site.format
        );
        let finding = self.finding(ONE_FORMAT_ONLY, message, (inventory, site), key.to_owned());
        finding.help(help).severity(if is_mistake { Severity::Warning } else { Severity::Note })
    }
}
