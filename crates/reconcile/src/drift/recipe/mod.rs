//! What a hand-written recipe lacks, or has and should not: outputs, dependencies and variants.

mod new_output;
mod requirements;
mod runtime;

use super::slots::Request;
use base::condition::Cell;
use base::path::folder_of;
use base::rules::checkout::UNREADABLE_ENTRY;
use fleet::model::Declaration;
use fleet::model::{self, CondaBuild, Package};
use formats::recipe::{NewLine, Recipe};
use formats::{Product, Role, Site, Source};

use super::{Action, Comparison, Drift, Stage, Subject, Work};

/// A package of the manifest, and the part of a recipe that builds it.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    pub package: &'a Package,
    pub build: &'a CondaBuild,
    pub product: &'a Product,
    pub recipe: &'a Recipe,
    pub part: usize,
}

impl Output<'_> {
    fn drift(&self, subject: Subject, line: usize, message: String) -> Drift {
        Drift::new(subject, &self.recipe.path, line, message).of(Some(self.package))
    }

    /// Adds a line to the output, or to the shared build that `part` names.
    fn add_to(&self, part: usize, role: Role, line: NewLine) -> Action {
        let (at, places) = self.recipe.list_place(part, role);
        let list = self.recipe.list_start(part, role);
        let request =
            Request::Add { at: if places > 1 { list } else { at }, role, line: line.clone() };
        Action { path: self.recipe.path.clone(), work: Work::Add { part, role, line }, share: None }
            .shared(request, part, places)
    }

    fn add(&self, role: Role, line: NewLine) -> Action {
        self.add_to(self.part, role, line)
    }

    /// A drift whose remedy is to remove the entry of `site`.
    fn surplus(&self, subject: Subject, site: &Site, message: String) -> Drift {
        let drift = self.drift(subject, site.line, message);
        if self.recipe.has_inline_alternative(site) {
            return drift.step("remove it by hand: its line holds another entry too");
        }
        let section = if site.list.is_shared_build {
            "the shared host".to_owned()
        } else {
            site.role().to_string()
        };
        drift.fixed_by(
            Stage::Remove,
            format!("{section} loses {}", site.name),
            vec![self.remove(site)],
        )
    }

    fn remove(&self, site: &Site) -> Action {
        let (at, places) = self.recipe.entry_place(site);
        Action::edit(&self.recipe.path, Ok(self.recipe.remove(site))).shared(
            Request::Remove { at },
            site.entry.0,
            places,
        )
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn output(&self, product: usize) -> Option<Output<'a>> {
        let (package, product) = (self.packages[product]?, &self.checkout.products[product]);
        let Source::Output { recipe, part } = product.source else { return None };
        Some(Output {
            package,
            build: package.conda.as_ref()?,
            product,
            recipe: &self.checkout.recipes[recipe],
            part,
        })
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = Output<'a>> {
        (0..self.packages.len()).filter_map(|product| self.output(product))
    }

    pub(super) fn recipes(&self, drifts: &mut Vec<Drift>) {
        for output in self.outputs() {
            let known = drifts.len();
            drifts.extend(self.runtime(output));
            self.drops(output, drifts);
            self.presence(output, drifts);
            let must_lack_something =
                !output.package.drop.is_empty() || output.package.cudart_at.is_some();
            if must_lack_something || drifts.len() > known {
                drifts.extend(unreadable_entries(output));
            }
        }
        let built: std::collections::HashSet<_> =
            self.outputs().map(|output| (&output.recipe.path, output.package.id)).collect();
        for recipe in &self.checkout.recipes {
            let Some(declared) = self
                .repo
                .recipes
                .iter()
                .find(|declared| declared.folder == folder_of(&recipe.path))
            else {
                continue;
            };
            let missing =
                declared.outputs.iter().filter(|id| !built.contains(&(&recipe.path, **id)));
            drifts.extend(
                missing.map(|id| self.missing_output(recipe, declared, &self.fleet.packages[*id])),
            );
            self.variants(recipe, declared, drifts);
        }
    }

    /// The declared variants that a hand-written variant file has.
    fn variants(&self, recipe: &Recipe, declared: &model::Recipe, drifts: &mut Vec<Drift>) {
        let package = declared.outputs.first().map(|&id| &self.fleet.packages[id]);
        for (key, wanted) in &declared.variants {
            for site in recipe.variant_sites(key).iter().filter(|site| site.values != *wanted) {
                let (found, asked) = (site.values.join(", "), wanted.join(", "));
                let message = format!("`{key}` is {found}, but the manifest asks for {asked}");
                let drift =
                    Drift::new(Subject::Variant(key.clone()), site.path, site.line, message);
                let drift = drift.of(package).because(package.map(|package| package.at));
                drifts.push(match site.replaced_by(&asked) {
                    Some(edit) if wanted.len() == 1 => {
                        drift.edited(Stage::Replace, format!("{key} becomes {asked}"), Ok(edit))
                    }
                    _ => drift.step(
                        "change it by hand: it has several values, or shares one through an anchor",
                    ),
                });
            }
        }
    }

    /// How one entry gives way to several, when the manifest wants different specs in its cells.
    pub(super) fn split_recipe_entry(
        &self,
        product: usize,
        site: &Site,
    ) -> Option<(Stage, Vec<Action>)> {
        let output = self.output(product)?;
        let has_it = |list: &[Declaration]| list.iter().any(|needed| site.is_named(&needed.name));
        let all = match site.role() {
            Role::Host if has_it(&output.build.host) => &output.build.host,
            Role::Run | Role::Host => &output.package.run.conda,
            Role::Constraint => &output.build.constraints,
            _ => return None,
        };
        if !has_it(all) || !site.is_certain || site.has_expression() || site.list.is_shared_build {
            return None;
        }
        let mut actions = vec![output.remove(site)];
        for needed in all.iter().filter(|needed| site.is_named(&needed.name)) {
            let line = self.new_line(output, needed, &needed.name)?;
            // The next look finds a shipped entry missing, and adds it. It does not look at `host`.
            let is_there = |cell: &Cell| {
                let mut others =
                    output.product.sites.iter().filter(|other| !std::ptr::eq(*other, site));
                others.any(|other| {
                    other.role() == Role::Host
                        && other.identity == site.identity
                        && other.cells.contains(cell)
                })
            };
            if site.role() == Role::Host
                && site.cells.iter().any(|cell| needed.when.holds(*cell) && !is_there(cell))
            {
                actions.push(output.add(Role::Host, line));
            }
        }
        Some((Stage::Remove, actions))
    }
}

/// Notes on the entries that might be anything.
fn unreadable_entries(output: Output<'_>) -> impl Iterator<Item = Drift> {
    let in_lists = output
        .product
        .sites
        .iter()
        .filter(|site| site.name.is_empty() && matches!(site.role(), Role::Run | Role::Host));
    let texts = in_lists
        .map(|site| (site.line, site.text.as_str()))
        .chain(output.recipe.macro_calls(output.part));
    texts.map(move |(line, text)| {
        let message =
            format!("only a builder can tell what `{text}` adds to {}", output.package.key);
        output
            .drift(Subject::Consequence, line, message)
            .tell(UNREADABLE_ENTRY, "check that it agrees with the manifest, or write the name out")
    })
}
