//! Dependencies and links that come or go, or whose condition or extras change.

use reconcile::drift::Topic;
use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use base::finding::Finding;
use base::requirement::names::identity;
use base::requirement::{Format, family};
use fleet::model::{Declaration, Fleet, Package, Reason};
use formats::{Product, Role as SiteRole};
use reconcile::drift::Subject;

use super::Sync;
use crate::edit::{Data, KeyPath, below, entries, key_path, lists};
use crate::import::{self, Need, Role};
use crate::lift::{Round, View};

/// One dependency of one product, as the checkout has it and as the manifest declares it.
struct Dependency<'a> {
    identity: String,
    is_constraint: bool,
    need: Option<Need>,
    declared: Vec<&'a Declaration>,
}

pub(super) fn lift(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    for view in &round.views {
        for (_, product, package) in
            Format::ALL.into_iter().flat_map(|format| view.comparison.declared_products(format))
        {
            for dependency in dependencies(view, product, package)
                .into_values()
                .filter(|dependency| is_due(view, product, package, dependency))
            {
                let is_link = |need: &Need| {
                    sync.found_for(view, product).is_some_and(|found| {
                        found.needs.iter().any(|other| {
                            other.role == Role::Link
                                && other.format == need.format
                                && other.forms == need.forms
                        })
                    })
                };
                let fresh_key = sync.found_for(view, product).and_then(|found| {
                    found.needs.iter().find(|other| {
                        Some((other.format, &other.forms))
                            == dependency.need.as_ref().map(|need| (need.format, &need.forms))
                            && !other.is_literal
                    })
                });
                let external = fresh_key.and_then(|need| {
                    Some((
                        need.key.clone(),
                        import::external(
                            &sync.relations,
                            &need.key,
                            sync.relations.known.get(&need.key)?,
                        )?,
                    ))
                });
                let edit = Edit {
                    fleet: round.fleet(),
                    view,
                    product,
                    package,
                    is_link: dependency.need.as_ref().is_some_and(is_link),
                    external,
                };
                sync.attempt(view, (&product.path, Some(product.line)), |data| {
                    edit.apply(data, &dependency)
                });
            }
        }
    }
    Ok(())
}

fn dependencies<'a>(
    view: &View<'_>,
    product: &Product,
    package: &'a Package,
) -> IndexMap<(String, bool), Dependency<'a>> {
    let mut all = IndexMap::new();
    let mut entry =
        |identity: String, is_constraint: bool, change: &mut dyn FnMut(&mut Dependency<'a>)| {
            change(all.entry((identity.clone(), is_constraint)).or_insert_with(|| Dependency {
                identity,
                is_constraint,
                need: None,
                declared: Vec::new(),
            }));
        };
    let constraints = package
        .conda
        .iter()
        .filter(|_| product.format == Format::Conda)
        .flat_map(|build| &build.constraints)
        .map(|needed| (needed, true));
    for (needed, is_constraint) in
        package.run[product.format].iter().map(|needed| (needed, false)).chain(constraints)
    {
        entry(
            product.format.identity(&view.repo().toolkits[0].fill(&needed.name)),
            is_constraint,
            &mut |dependency| dependency.declared.push(needed),
        );
    }
    for need in import::needs(product, &mut Vec::new())
        .into_iter()
        .filter(|need| need.role != Role::Exported)
    {
        entry(need.format.identity(&need.key), need.role == Role::Constraint, &mut |dependency| {
            dependency.need = Some(need.clone())
        });
    }
    all
}

impl Dependency<'_> {
    /// The extras that the checkout has, and no declaration gives.
    fn new_extras(&self, view: &View<'_>) -> Vec<String> {
        let fill = |text: &String| Format::Wheel.canonical(&view.repo().toolkits[0].fill(text));
        let declared: HashSet<_> =
            self.declared.iter().flat_map(|needed| &needed.extras).map(fill).collect();
        let mut extras: Vec<_> = self
            .need
            .iter()
            .flat_map(|need| &need.forms)
            .flat_map(|(_, form)| &form.extras)
            .filter(|extra| !declared.contains(&fill(extra)))
            .cloned()
            .collect();
        extras.sort();
        extras.dedup();
        extras
    }
}

fn is_due(
    view: &View<'_>,
    product: &Product,
    package: &Package,
    dependency: &Dependency<'_>,
) -> bool {
    let is_about_it = |subject: &Subject| matches!(subject, Subject::Missing { identity, format, .. } | Subject::Surplus { identity, format, .. } if *identity == dependency.identity && *format == product.format);
    let drifts: Vec<_> = view
        .drifts
        .iter()
        .filter(|drift| drift.package == Some(package.id) && is_about_it(&drift.subject))
        .collect();
    let mut sites = product
        .sites
        .iter()
        .filter(|site| site.identity == dependency.identity && site.is_shipped());
    let is_behind = drifts.iter().any(|drift| view.is_behind(drift))
        || sites.any(|site| view.source.behind.contains(&Topic::of_site(site)));
    let is_derived = !dependency.declared.is_empty()
        && dependency
            .declared
            .iter()
            .all(|needed| !matches!(needed.reason, Reason::Link | Reason::Declared));
    let is_runtime = dependency.identity == base::packaging::RUNTIME_WHEEL;
    !is_behind
        && !is_derived
        && !is_runtime
        && (!drifts.is_empty()
            || dependency.declared.is_empty()
            || !dependency.new_extras(view).is_empty())
}

struct Edit<'a> {
    fleet: &'a Fleet,
    view: &'a View<'a>,
    product: &'a Product,
    package: &'a Package,
    /// Whether `import` takes it for a link.
    is_link: bool,
    /// What `import` would declare for it under `external`.
    external: Option<(String, Value)>,
}

impl Dependency<'_> {
    /// The manifest's list that it belongs in.
    fn list(&self, is_link: bool) -> &'static str {
        match (self.is_constraint, is_link) {
            (true, _) => "constraints",
            (false, true) => "links",
            (false, false) => "run",
        }
    }
}

impl Edit<'_> {
    fn apply(&self, data: &mut Data, dependency: &Dependency<'_>) {
        let (format, path) = (self.product.format, self.view.package_path(self.package));
        let list_of = |needed: &Declaration| dependency.list(needed.reason == Reason::Link);
        let remove = |data: &mut Data, needed: &Declaration| {
            lists::replace(data, &path, list_of(needed), format, &needed.key, Vec::new());
        };
        // Toolkit components are extras of one wheel, and each stays for as long as its extra does.
        let (mut kept_extras, mut others) = (Vec::new(), Vec::new());
        for needed in &dependency.declared {
            match needed.reason {
                Reason::Link | Reason::Declared if !self.is_component(needed) => {
                    others.push(*needed)
                }
                Reason::Link | Reason::Declared
                    if self.has_extras(needed, &dependency.identity) =>
                {
                    kept_extras.extend(&needed.extras)
                }
                Reason::Link | Reason::Declared => remove(data, needed),
                _ => {}
            }
        }
        let key = match others.first() {
            Some(needed) => Some(needed.key.clone()),
            None => self.key_in_manifest(data, dependency),
        };
        let list = match others.first() {
            Some(needed) => list_of(needed),
            None => dependency.list(self.is_link && key.is_some()),
        };
        let mut new = self.new_entries(dependency, key.as_deref(), &kept_extras);
        if let Some(key) = &key
            && let Some(old) = lists::take(&mut data.clone(), &path, list, format, key).first()
        {
            new = new.iter().map(|entry| with_settings_of(old, entry)).collect();
        }
        let name =
            key.or_else(|| Some(entries::name_of(new.first()?)?.to_owned())).unwrap_or_default();
        for needed in others.iter().filter(|needed| needed.key != name || list_of(needed) != list) {
            remove(data, needed);
        }
        if !new.is_empty() {
            stop_dropping(data, &path, &name, &dependency.identity);
        }
        lists::replace(data, &path, list, format, &name, new);
    }

    fn is_component(&self, needed: &Declaration) -> bool {
        self.product.format == Format::Wheel
            && needed.target.is_some_and(|id| self.fleet.packages[id].is_toolkit)
    }

    /// Whether the product has the extras of `needed` in every cell that declares them.
    fn has_extras(&self, needed: &Declaration, identity: &str) -> bool {
        let sites = self.product.with_role(SiteRole::Run).filter(|site| {
            site.identity == identity && needed.extras.iter().all(|extra| site.has_extra(extra))
        });
        let mut cells = self.product.cells.iter().filter(|cell| needed.when.holds(**cell));
        cells.all(|cell| sites.clone().any(|site| site.holds(*cell)))
    }

    /// The package of the manifest that the checkout's entry names.
    fn known_package(&self, dependency: &Dependency<'_>) -> Option<&Package> {
        let (format, (_, form)) = (self.product.format, dependency.need.as_ref()?.forms.first()?);
        let id =
            self.fleet.by_written_name(format, &self.view.repo().toolkits[0].fill(&form.name))?;
        Some(&self.fleet.packages[id])
            .filter(|package| !package.is_toolkit || format == Format::Conda)
    }

    /// The key of that package. It is declared under `external` first, if `import` would do so.
    fn key_in_manifest(&self, data: &mut Data, dependency: &Dependency<'_>) -> Option<String> {
        if let Some(package) = self.known_package(dependency) {
            return Some(package.key.clone());
        }
        let (key, settings) = self.external.clone()?;
        data.set(&key_path(["external", &key]), settings);
        Some(key)
    }

    /// The entries that say what the checkout has, without the extras that it gets anyway.
    fn new_entries(
        &self,
        dependency: &Dependency<'_>,
        key: Option<&str>,
        kept_extras: &[&String],
    ) -> Vec<Value> {
        let known = self.known_package(dependency);
        let naming = known.and_then(|package| package.naming.wheel.as_ref());
        let given = naming.map_or(&[][..], |naming| &naming.extras);
        let is_declared = known.is_some() || self.external.is_some();
        let mut new = Vec::new();
        for (when, form) in dependency.need.iter().flat_map(|need| &need.forms) {
            let mut form = form.clone();
            form.extras.retain(|extra| !given.contains(extra) && !kept_extras.contains(&extra));
            let key = key.filter(|key| is_declared || family(key) == family(&form.name));
            if kept_extras.is_empty() || !form.extras.is_empty() {
                new.push(form.entry(key.unwrap_or(&form.name), *when));
            }
        }
        new
    }
}

/// `entry` with the spec and the other keys that `old` has.
fn with_settings_of(old: &Value, entry: &Value) -> Value {
    let mut entry = entries::with_spec(entry, entries::spec_of(old));
    for key in ["pin", "suffix"] {
        if let Some(value) = old.get(key) {
            entry = entries::with_key(&entry, key, value.clone());
        }
    }
    entry
}

/// Takes a dependency out of a package's `drop`.
fn stop_dropping(data: &mut Data, package: &[String], name: &str, its_identity: &str) {
    let is_it = |leaf: &KeyPath| {
        let key = data.get(leaf).and_then(Value::as_str);
        key.is_some_and(|key| key == name || identity(key) == its_identity)
    };
    if let Some(leaf) = entries::leaves(data, &below(package, &["drop"])).into_iter().find(is_it) {
        data.remove(&leaf, 1);
    }
}

/// Removes the externals that the manifest has just stopped using, and that no checkout names.
pub(super) fn tidy(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let is_used = |fleet: &Fleet, key: &str| {
        let lists = fleet.packages.iter().flat_map(|package| {
            package
                .conda
                .iter()
                .flat_map(|build| [&build.host, &build.build, &build.constraints])
                .chain([&package.run.conda, &package.run.wheel])
        });
        lists.flatten().any(|needed| needed.target.is_some() && needed.target == fleet.by_key(key))
    };
    let fleet = round.fleet();
    let sites = round.views.iter().flat_map(|view| view.comparison.checkout.sites());
    let named: HashSet<_> =
        sites.filter_map(|(_, site)| fleet.by_written_name(site.format, &site.name)).collect();
    for key in sync
        .data
        .keys(&key_path(["external"]))
        .into_iter()
        .filter(|_| round.unseen().next().is_none())
    {
        let was_used = sync.fleet.by_key(&key).is_none() || is_used(sync.fleet, &key);
        if was_used
            && !is_used(fleet, &key)
            && fleet.by_key(&key).is_some_and(|id| !named.contains(&id))
        {
            let mut data = sync.data.clone();
            data.remove(&key_path(["external", &key]), 1);
            sync.take(data);
        }
    }
    Ok(())
}
