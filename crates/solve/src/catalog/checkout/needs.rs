//! What a site asks of an index, or why that is not known.

use std::sync::Arc;

use base::finding::Position;
use base::packaging::CUDA_VERSION;
use base::requirement::{Format, Requirement, Spec, check_spec};
use fleet::model::{Declared, Listed};
use formats::{Demand, Product, Role, Site};

use super::{Names, Reader};
use crate::catalog::{Build, Needs};
use crate::need::{Ask, Basis, Kind, Need, Subject};

/// The machine decides these, whatever a builder's variables would make of them.
const OF_MACHINE: [&str; 3] = ["python", "python-abi3", CUDA_VERSION];

impl Reader<'_> {
    /// What the sites ask of an index. Each that cannot be asked as it is written gets a note.
    pub(super) fn needs<'s>(
        &mut self,
        owner: &Subject,
        sites: impl Iterator<Item = &'s Site>,
        names: Names,
        product: Option<&Product>,
    ) -> Needs {
        let mut needs = Needs::new();
        // The builder chooses compilers, from variants that CI gives it.
        for site in sites.filter(|site| !site.name.contains('(')) {
            let spec = self.spec(site, product);
            let need = self.need(owner, site, spec.as_ref().unwrap_or(&Spec::default()), names);
            if let Some(why) = why_left_out(site) {
                self.offer.note(&need, format!("`{}` is not solved, since {why}", site.text));
                continue;
            }
            if spec.is_none() {
                let message = format!(
                    "`{}` is solved for any version, since its spec cannot be read",
                    site.text
                );
                self.offer.note(&need, message);
            }
            needs.push(Arc::new(need));
        }
        needs
    }

    /// The versions that a site asks for, if that is known.
    fn spec(&self, site: &Site, product: Option<&Product>) -> Option<Spec> {
        let is_conda = site.format == Format::Conda;
        match &site.spec {
            _ if is_conda && OF_MACHINE.contains(&&*site.name) && site.has_expression() => {
                Some(Spec::default())
            }
            Demand::Spec(spec) => {
                let strict = Ask::new(site.format, &site.name, spec).spec;
                (spec.is_empty() || check_spec(site.format, &strict).is_ok()).then(|| spec.clone())
            }
            Demand::Derived if site.text.contains("pin_") => {
                let in_host = product.into_iter().flat_map(|own| own.with_role(Role::Host));
                let mut in_host =
                    in_host.filter(|own| own.name == site.name && own.holds(self.build.cell));
                Some(in_host.find_map(Site::versions).cloned().unwrap_or_default())
            }
            Demand::Derived => Spec::parse(&self.release.conda_spec()),
            // For a package that follows a release, CI gives the recipe that release.
            Demand::Unknown => {
                let fleet = self.build.fleet;
                let id = fleet
                    .by_name(site.format, &site.name)
                    .filter(|_| is_conda && site.has_expression())?;
                Spec::parse(&fleet.packages[id].series.as_ref()?.release.conda_spec())
            }
        }
    }

    fn need(&self, owner: &Subject, site: &Site, spec: &Spec, names: Names) -> Need {
        let fleet = self.build.fleet;
        let target = fleet.by_name(site.format, &site.name).map(|id| &fleet.packages[id]);
        let naming = target.and_then(|target| target.naming[site.format].as_ref());
        let lacks_suffix = names == Names::Either && naming.is_some_and(|own| own.takes_suffix);
        let name = if lacks_suffix { self.build.suffixed(&site.name) } else { site.name.clone() };
        let brackets = Requirement::parse(&site.text).and_then(|written| written.brackets);
        let is_constraint = site.role() == Role::Constraint
            || site.has_label("constraint-dependencies")
            || site.has_label("override-dependencies");
        let ask = Ask {
            kind: if is_constraint { Kind::Constraint } else { Kind::Required },
            extras: site.extras().into_iter().map(str::to_owned).collect(),
            brackets: brackets
                .filter(|own| own.contains('=') && !site.has_expression())
                .unwrap_or_default()
                .to_owned(),
            ..Ask::new(site.format, &name, spec)
        };
        let follows_release = fleet.by_written_name(site.format, &site.name).is_some_and(|id| {
            fleet.packages[id].series.is_some() && site.pinned_release().is_some()
        });
        let is_derived = follows_release
            || !matches!(site.spec, Demand::Spec(_))
            || site.follows_cuda
            || matches!(site.role(), Role::Oldest | Role::Versioned);
        let place = Some((site.path().to_owned(), site.line));
        let basis = if is_derived { Basis::Derived } else { self.build.basis_of_chosen(&ask) };
        Need { ask, owner: owner.clone(), place, origin: self.origin(owner, site), basis }
    }

    /// The manifest's key that speaks for a site.
    fn origin(&self, owner: &Subject, site: &Site) -> Option<Position> {
        let Build { fleet, repo, cell, .. } = self.build;
        let package = owner.package.as_ref().and_then(|key| fleet.by_key(key));
        let run =
            package.filter(|_| site.is_shipped()).map(|id| &fleet.packages[id].run[site.format]);
        let declared = run.into_iter().flatten().find(|own| {
            own.when.holds(cell)
                && site.format.identity(&cell.cuda.fill(&own.name)) == site.identity
        });
        let listed = Listed {
            format: site.format,
            name: &site.name,
            identity: &site.identity,
            labels: &site.list.labels,
            is_shipped: site.is_shipped(),
            declared: declared.map_or(Declared::Nothing, Declared::ForThisList),
        };
        let ruled = fleet.wanted(repo, &listed, cell).and_then(|ruling| ruling.origin);
        ruled.or(declared.map(|declared| declared.at))
    }
}

fn why_left_out(site: &Site) -> Option<&'static str> {
    match Requirement::parse(&site.text) {
        _ if !site.is_certain => Some("only a builder can tell whether its condition holds"),
        _ if site.name.is_empty() => Some("only a builder can work out its name"),
        Some(written) if written.is_url() => Some("it is a URL"),
        Some(written) if written.channel.is_some() => Some("it names a channel of its own"),
        _ => None,
    }
}
