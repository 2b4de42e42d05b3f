//! Hand-written loaders: what they load, and in which order.

use base::finding::{Finding, list};
use base::packaging::{Preload, header};
use base::requirement::{Format, family};
use base::rules::checkout::{MISSING_PRELOAD, PRELOAD_ORDER};
use fleet::model::Package;
use formats::{Product, Role, loader};

use super::Check;
use crate::manifest::dependencies::{provides, unprovided};

impl Check<'_> {
    pub(super) fn loader(
        &self,
        package: &Package,
        product: &Product,
    ) -> Result<Vec<Finding>, Finding> {
        let Some(path) = package.loader_path_in(self.tree) else { return Ok(Vec::new()) };
        let Some(text) = self.tree.read_if_known(&path)?.filter(|text| !header::is_generated(text))
        else {
            return Ok(Vec::new());
        };
        let owner = |preload: &Preload| {
            self.fleet.packages.iter().find(|other| other.preloaded_as.as_ref() == Some(preload))
        };
        let preloads: Vec<_> = loader::parse(&text)
            .preloads
            .into_iter()
            .map(|(preload, line)| (owner(&preload), preload, line))
            .collect();
        let names: Vec<_> = product.with_role(Role::Run).map(|site| family(&site.name)).collect();
        let known = names
            .iter()
            .filter_map(|name| self.fleet.by_name(Format::Wheel, name))
            .map(|id| &self.fleet.packages[id]);

        let mut findings = Vec::new();
        for (index, (loaded, preload, line)) in preloads.iter().enumerate() {
            if !provides(self.fleet, &names, known.clone(), preload, loaded.map(|loaded| loaded.id))
            {
                findings.push(unprovided(package, preload).in_file(&path, *line));
            }
            let below = loaded
                .map(|loaded| self.fleet.links_below(Format::Wheel, loaded))
                .unwrap_or_default();
            let late = preloads[index + 1..].iter().find(|(later, ..)| {
                later.is_some_and(|later| below.iter().any(|link| link.id == later.id))
            });
            if let Some((_, late, _)) = late
                .filter(|_| findings.iter().all(|finding: &Finding| finding.rule != PRELOAD_ORDER))
            {
                let message =
                    format!("{} loads {preload} before {late}, which {preload} links", package.key);
                findings.push(Finding::new(PRELOAD_ORDER, message).help("load each after its links, or generate the loader with `render --adopt`").in_file(&path, *line));
            }
        }
        let loaded = preloads.iter().filter_map(|(loaded, ..)| *loaded);
        let line = preloads.last().map_or(1, |(.., line)| *line);
        let missing = self.missing_preloads(package, &text, loaded);
        findings.extend(missing.map(|finding| finding.in_file(&path, line)));
        Ok(findings)
    }

    /// What a generated loader would load, and neither this one nor one that it has `loaded` does.
    fn missing_preloads<'a>(
        &'a self,
        package: &Package,
        text: &str,
        loaded: impl Iterator<Item = &'a Package>,
    ) -> Option<Finding> {
        let below = loaded.flat_map(|loaded| self.fleet.links_below(Format::Wheel, loaded));
        let reached: Vec<_> = below.filter_map(|link| link.preloaded_as.as_ref()).collect();
        let wanted = self.fleet.preloads(package);
        let missing: Vec<_> = wanted
            .iter()
            .filter(|preload| !reached.contains(preload) && !loader::mentions(text, preload))
            .map(Preload::to_string)
            .collect();
        (!missing.is_empty()).then(|| {
            let message = format!(
                "the hand-written loader of {} does not load {}",
                package.key,
                list(&missing, 12)
            );
            Finding::new(MISSING_PRELOAD, message).help(
                "unless an RPATH leads there, add the preload, or generate the loader with `render --adopt`",
            )
        })
    }
}
