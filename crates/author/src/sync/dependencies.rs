//! Dependencies and links that come or go, or whose condition or extras change.

use reconcile::drift::Topic;
use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use base::finding::Finding;
use base::requirement::names::identity;
use base::requirement::{Format, family};
use fleet::model::{Declaration, Fleet, Package, Reason};
use formats::{Product, Role as SiteRole};
use reconcile::drift::Subject;

use super::Sync;
use crate::edit::{Data, KeyPath, below, entries, key_path};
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

impl Edit<'_> {
    fn apply(&self, data: &mut Data, dependency: &Dependency<'_>) {
        let (format, path) = (self.product.format, self.view.package_path(self.package));
        let declared: Vec<_> = dependency
            .declared
            .iter()
            .copied()
            .filter(|needed| matches!(needed.reason, Reason::Link | Reason::Declared))
            .collect();
        let is_component = |needed: &&Declaration| {
            format == Format::Wheel
                && needed.target.is_some_and(|id| self.fleet.packages[id].is_toolkit)
        };
        let forms = dependency.need.as_ref().map_or(&[][..], |need| &need.forms);
        let list_of = |is_link: bool| {
            if dependency.is_constraint {
                "constraints"
            } else if is_link {
                "links"
            } else {
                "run"
            }
        };
        // Toolkit components are extras of one wheel, and each stays for as long as its extra does.
        let (components, others): (Vec<&Declaration>, Vec<&Declaration>) =
            declared.into_iter().partition(is_component);
        let has_extras = |needed: &Declaration| {
            let in_cell = |cell| {
                self.product.with_role(SiteRole::Run).any(|site| {
                    site.holds(cell)
                        && site.identity == dependency.identity
                        && needed.extras.iter().all(|extra| site.has_extra(extra))
                })
            };
            self.product
                .cells
                .iter()
                .filter(|cell| needed.when.holds(**cell))
                .all(|cell| in_cell(*cell))
        };
        let kept: Vec<_> = components
            .iter()
            .filter(|needed| has_extras(needed))
            .flat_map(|needed| &needed.extras)
            .collect();
        let remove = |data: &mut Data, needed: &Declaration| {
            let list = list_of(needed.reason == Reason::Link);
            replace(data, &path, list, format, &needed.key, Vec::new());
        };
        for needed in components.iter().filter(|needed| !has_extras(needed)) {
            remove(data, needed);
        }
        let known = forms
            .first()
            .and_then(|(_, form)| {
                self.fleet.by_written_name(format, &self.view.repo().toolkits[0].fill(&form.name))
            })
            .map(|id| &self.fleet.packages[id]);
        let known = known.filter(|package| !package.is_toolkit || format == Format::Conda);
        let key = others
            .first()
            .map(|needed| needed.key.clone())
            .or(known.map(|package| package.key.clone()))
            .or_else(|| {
                let (key, settings) = self.external.clone()?;
                data.set(&key_path(["external", &key]), settings);
                Some(key)
            });
        let is_link = others
            .first()
            .map_or(self.is_link && key.is_some(), |needed| needed.reason == Reason::Link);
        let list = list_of(is_link);
        let old = key
            .as_ref()
            .and_then(|key| take(&mut data.clone(), &path, list, format, key).into_iter().next());
        let given = known
            .and_then(|package| package.naming.wheel.as_ref())
            .map_or(&[][..], |naming| &naming.extras);
        let entry = |(when, form): &(_, import::Form)| {
            let extras = form
                .extras
                .iter()
                .filter(|extra| !given.contains(extra) && !kept.contains(extra))
                .cloned()
                .collect();
            let form = import::Form { name: form.name.clone(), extras };
            let is_literal = known.is_none()
                && self.external.is_none()
                && key.as_ref().is_none_or(|key| family(key) != family(&form.name));
            let mut entry =
                form.entry(key.as_ref().filter(|_| !is_literal).unwrap_or(&form.name), *when);
            if let Some(old) = &old {
                let carried = ["pin", "suffix"]
                    .into_iter()
                    .filter_map(|key| Some((key, old.get(key)?.clone())));
                entry = carried.fold(
                    entries::with_spec(&entry, entries::spec_of(old)),
                    |entry, (key, value)| entries::with_key(&entry, key, value),
                );
            }
            (kept.is_empty() || !form.extras.is_empty()).then_some(entry)
        };
        let new: Vec<_> = forms.iter().filter_map(entry).collect();
        let name =
            key.or_else(|| Some(entries::name_of(new.first()?)?.to_owned())).unwrap_or_default();
        for needed in others
            .iter()
            .filter(|needed| needed.key != name || list_of(needed.reason == Reason::Link) != list)
        {
            remove(data, needed);
        }
        let is_dropped = |leaf: &KeyPath| {
            data.get(leaf).and_then(Value::as_str).is_some_and(|key| {
                !new.is_empty() && (key == name || identity(key) == dependency.identity)
            })
        };
        if let Some(leaf) =
            entries::leaves(data, &below(&path, &["drop"])).into_iter().find(is_dropped)
        {
            data.remove(&leaf, 1);
        }
        replace(data, &path, list, format, &name, new);
    }
}

/// The paths of a package's entries for `key` in one list. A list that it inherits becomes its own first.
fn find(data: &mut Data, package: &[String], list: &[&str], key: &str) -> Vec<KeyPath> {
    let path = below(package, list);
    let matching = |data: &Data, path: &KeyPath| {
        entries::leaves(data, path)
            .into_iter()
            .filter(|leaf| data.get(leaf).and_then(entries::name_of) == Some(key))
            .collect::<Vec<_>>()
    };
    let layers = [below(&package[..2], &["defaults"]), key_path(["defaults"])];
    let inherited = layers.iter().find_map(|layer| data.get(&below(layer, list))).cloned();
    if let Some(inherited) = inherited.filter(|_| {
        data.get(&path).is_none()
            && (list.len() == 1 || data.get(&path[..path.len() - 1]).is_some())
    }) {
        data.set(&path, inherited);
    }
    matching(data, &path)
}

/// Removes and returns the entries for `key` that a format gets, from its own list and the shared one.
fn take(data: &mut Data, package: &[String], list: &str, format: Format, key: &str) -> Vec<Value> {
    let paths =
        [find(data, package, &[list], key), find(data, package, &[&format.to_string(), list], key)]
            .concat();
    let mut taken: Vec<_> = paths.iter().rev().filter_map(|path| data.remove(path, 0)).collect();
    taken.reverse();
    taken
}

/// Gives one format of a package these entries for `key`, and leaves the other format's as they are.
/// Entries that both have stand in the shared list.
fn replace(
    data: &mut Data,
    package: &[String],
    list: &str,
    format: Format,
    key: &str,
    new: Vec<Value>,
) {
    let (before, other) = (data.clone(), format.other());
    let is_in_both = list != "constraints"
        && data
            .get(&below(
                package,
                &[&other.to_string(), if other == Format::Conda { "recipe" } else { "path" }],
            ))
            .is_some();
    let theirs =
        if is_in_both { take(&mut before.clone(), package, list, other, key) } else { Vec::new() };
    let (in_conda, in_wheel) = if format == Format::Conda { (new, theirs) } else { (theirs, new) };
    let bare = |entry: &Value| entries::with_extras(entry, &[]);
    let (shared, own_wheel): (Vec<_>, Vec<_>) = in_wheel
        .into_iter()
        .partition(|entry| !is_in_both || in_conda.iter().any(|other| bare(other) == bare(entry)));
    let (only_conda, own_conda): (Vec<_>, Vec<_>) = in_conda
        .into_iter()
        .filter(|entry| !shared.iter().any(|other| bare(other) == bare(entry)))
        .partition(|_| !is_in_both && list != "constraints");
    for (keys, wanted) in [
        (vec![list], [shared, only_conda].concat()),
        (vec!["conda", list], own_conda),
        (vec!["wheel", list], own_wheel),
    ] {
        let (path, found) = (below(package, &keys), find(data, package, &keys, key));
        found.iter().zip(&wanted).for_each(|(path, entry)| data.set(path, entry.clone()));
        for surplus in found.iter().skip(wanted.len()).rev() {
            if *surplus == path { data.set(&path, json!([])) } else { _ = data.remove(surplus, 0) }
        }
        wanted.into_iter().skip(found.len()).for_each(|entry| data.push(&path, entry));
        let has_inherited = [below(&package[..2], &["defaults"]), key_path(["defaults"])]
            .iter()
            .any(|layer| data.get(&below(layer, &keys)).is_some());
        if !has_inherited
            && data.get(&path) == Some(&json!([]))
            && before.get(&path) != Some(&json!([]))
        {
            data.remove(&path, 0);
        }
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
