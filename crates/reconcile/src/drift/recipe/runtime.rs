//! The CUDA runtime in a recipe, in either direction and either spelling; and `drop`.

use base::condition::Cell;
use base::packaging::{CUDART, CUDART_DEV, Cudart, Dialect};
use base::requirement::Format;
use fleet::model::{Declaration, Package};
use formats::recipe::NewLine;
use formats::{Role, Site, Source};

use super::Output;
use crate::drift::{Action, Comparison, Drift, Stage, Subject};

impl Output<'_> {
    /// Ignores a run export in the spelling that the output already uses. One from a shared
    /// build is ignored by name, which every version of rattler-build applies to it.
    fn ignore(&self, package: &str, exported: &str, is_own: bool) -> Action {
        let has = |role| self.product.own(role).next().is_some();
        let prefers_package = has(Role::IgnoredPackage)
            && (!has(Role::IgnoredName) || self.recipe.dialect == Dialect::CondaBuild);
        let mut hosts = self.product.with_role(Role::Host);
        let is_inherited = self.product.inherits_exports()
            && hosts.any(|site| site.list.is_shared_build && site.name == package);
        if is_own && !is_inherited && prefers_package {
            self.add(Role::IgnoredPackage, NewLine::plain(package))
        } else {
            self.add(Role::IgnoredName, NewLine::plain(exported))
        }
    }
}

impl Comparison<'_> {
    pub(super) fn runtime(&self, output: Output<'_>) -> Option<Drift> {
        let Output { package, product, build, .. } = output;
        let needed: Vec<_> =
            package.run.conda.iter().filter(|needed| needed.name == CUDART).collect();
        if !needed.is_empty() {
            return Some(require_runtime(output, &needed)?.because(package.cudart_at));
        }
        let subject = Subject::Runtime { format: Format::Conda, is_gained: false };
        let (key, cudart, origin) = (&package.key, package.cudart.conda, package.cudart_at?);
        let find = |role, name: &str| product.own(role).find(|site| site.name == name);
        let own_headers = find(Role::Host, CUDART_DEV);
        let needs_headers =
            cudart != Cudart::None || build.host.iter().any(|needed| needed.name == CUDART_DEV);
        let says = |what: &str| format!("{key} is declared `cudart: {cudart}`, but {what}");
        let drift = if let Some(site) = find(Role::Run, CUDART) {
            output.surplus(subject, site, says(&format!("depends on {CUDART}")))
        } else if let (Some(site), false) = (own_headers, needs_headers) {
            output.surplus(subject, site, says(&format!("builds against {CUDART_DEV}")))
        } else if let Some(leak) = product.cudart_leak() {
            let ignore =
                output.ignore(CUDART_DEV, CUDART, own_headers.is_some() && leak.name == CUDART_DEV);
            let drift = output.drift(
                subject,
                leak.line,
                says(&format!("gets {CUDART} from the run export of {CUDART_DEV}")),
            );
            drift.fixed_by(
                Stage::Add,
                format!("ignores the run export of {CUDART_DEV}"),
                vec![ignore],
            )
        } else {
            let message = format!("{key} does not need {CUDART}, but exports it to others");
            output
                .drift(subject, find(Role::Export, CUDART)?.line, message)
                .step("remove the run export")
        };
        Some(drift.because(origin))
    }

    pub(super) fn drops(&self, output: Output<'_>, drifts: &mut Vec<Drift>) {
        let Output { package, build, product, recipe, part } = output;
        for (name, headers, key) in self.dropped_names(package) {
            let is_dropped = |site: &&Site| site.name == name || site.name == headers;
            let is_built_with = headers == CUDART_DEV
                || build.host.iter().any(|needed| needed.name == name || needed.name == headers);
            let all_siblings_drop_it = || {
                let products = self
                    .checkout
                    .products
                    .iter()
                    .enumerate()
                    .filter(|(_, other)| other.path == product.path);
                let mut siblings = products.filter(|(_, other)| matches!(other.source, Source::Output { part: own, .. } if recipe.parts[own].shared == recipe.parts[part].shared));
                siblings.all(|(index, _)| {
                    self.packages[index].is_some_and(|other| {
                        self.dropped_names(other).iter().any(|(other, ..)| *other == name)
                    })
                })
            };
            let is_removable = |site: &&Site| {
                !is_built_with && (!site.list.is_shared_build || all_siblings_drop_it())
            };
            let listed = product
                .own(Role::Run)
                .find(is_dropped)
                .or_else(|| product.with_role(Role::Host).filter(is_dropped).find(is_removable));
            let subject = Subject::Surplus {
                identity: Format::Conda.identity(&name),
                format: Format::Conda,
                target: self.fleet.by_key(key),
            };
            let drift = if let Some(site) = listed {
                output.surplus(
                    subject,
                    site,
                    format!("{} has `{}`, which the manifest drops", package.key, site.shown()),
                )
            } else if let Some(site) =
                product.cells.iter().find_map(|cell| product.export(&headers, &name, *cell))
            {
                let message = format!(
                    "{} drops {name}, but gets it from the run export of {headers}",
                    package.key
                );
                let ignore = output.ignore(&headers, &name, false);
                output.drift(subject, site.line, message).fixed_by(
                    Stage::Add,
                    format!("ignores the run export of {headers}"),
                    vec![ignore],
                )
            } else {
                continue;
            };
            drifts.push(drift.because(key.at));
        }
    }

    /// For each dropped dependency: its conda name, the name that it has in `host`, and its key.
    fn dropped_names<'p>(
        &self,
        package: &'p Package,
    ) -> Vec<(String, String, &'p fleet::model::Text)> {
        let mut names = Vec::new();
        for key in &package.drop {
            match self.fleet.by_key(key).map(|id| &self.fleet.packages[id].naming.conda) {
                Some(None) => {}
                Some(Some(naming)) => {
                    for name in
                        self.repo.toolkits.iter().flat_map(|toolkit| {
                            naming.names.iter().map(|(_, name)| toolkit.fill(name))
                        })
                    {
                        names.push((name.clone(), naming.dev.clone().unwrap_or(name), key));
                    }
                }
                None if key.value == CUDART => {
                    names.push((CUDART.to_owned(), CUDART_DEV.to_owned(), key))
                }
                None => names.push((key.to_ascii_lowercase(), key.to_ascii_lowercase(), key)),
            }
        }
        names.sort_by(|one, other| one.0.cmp(&other.0));
        names.dedup();
        names
    }
}

fn require_runtime(output: Output<'_>, needed: &[&Declaration]) -> Option<Drift> {
    let Output { package, product, recipe, part, .. } = output;
    let subject = Subject::Runtime { format: Format::Conda, is_gained: true };
    let has = |cell: Cell| {
        product.own(Role::Run).any(|site| site.name == CUDART && site.holds(cell))
            || product.certain_export(CUDART_DEV, CUDART, cell).is_some()
    };
    let cells = |needed: &Declaration| {
        let when = needed.when;
        product
            .cells
            .iter()
            .copied()
            .filter(move |cell| cell.cuda.has_cudart_package() && when.holds(*cell))
    };
    let (first, lacking) =
        needed.iter().find_map(|needed| Some((needed, cells(needed).find(|cell| !has(*cell))?)))?;
    let is_partly_there = |site: &&Site| {
        cells(first).any(|cell| site.may_hold(cell) && (has(cell) || site.role() == Role::Run))
    };
    if let Some(source) = product.cudart_source().filter(is_partly_there) {
        let message = format!(
            "{} needs {CUDART}, but has it only under a condition: not for {lacking}",
            package.key
        );
        return Some(output.drift(subject, source.line, message).step("remove the condition"));
    }
    let drift = output.drift(
        subject,
        product.line,
        format!("{} needs {CUDART}, but does not depend on it", package.key),
    );
    let Some(mut line) = recipe.new_line(CUDART, CUDART.to_owned(), first.when) else {
        return Some(drift.step(format!(
            "add it by hand for {}, or define `cuda_major` in the recipe",
            first.when
        )));
    };
    if line.when.is_none()
        && recipe.cells().iter().any(|cell| !cell.cuda.has_cudart_package())
        && recipe.defines("cuda_major")
    {
        line.when = Some(recipe.with_typed_major("cuda_major != \"11\""));
    }
    let line = recipe.beside_cuda_compiler(part, line);
    let mut actions = vec![output.add(Role::Run, line.clone())];
    if package.cudart.conda == Cudart::Dynamic
        && product.with_role(Role::Host).all(|site| site.name != CUDART_DEV)
    {
        actions.push(output.add(Role::Host, line.named(CUDART_DEV)));
        let ignores = |role, name| product.own(role).any(|site| site.name == name);
        if !ignores(Role::IgnoredName, CUDART) && !ignores(Role::IgnoredPackage, CUDART_DEV) {
            actions.push(output.ignore(CUDART_DEV, CUDART, true));
        }
    }
    Some(drift.fixed_by(Stage::Add, format!("run gains {CUDART}"), actions))
}
