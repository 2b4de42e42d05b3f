//! The CUDA runtime in a recipe, in either direction and either spelling; and `drop`.

use super::actions::{Action, NewLine};
use super::{Output, Review};
use crate::checkout::recipe::{Entry, Part, Section};
use crate::model::{CUDART, CUDART_DEV, Cudart, Dialect};
use crate::yaml::Node;

/// The line of the first entry for the shared runtime, at any depth.
fn naming_cudart(node: &Node) -> Option<usize> {
    let Some(text) = node.text() else {
        let values = node.entries().iter().map(|(_, value)| value);
        let items = node.items().iter().filter(|item| !std::ptr::eq(*item, node));
        return values.chain(items).find_map(naming_cudart);
    };
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
    words.any(|word| word == CUDART).then_some(node.position.line)
}

impl Review<'_> {
    pub(super) fn cudart(&mut self, output: Output<'_>) {
        let Output { package, part, .. } = output;
        let recipe = self.recipe;
        if package.run.conda.iter().any(|needed| needed.name == CUDART) {
            return self.require_cudart(output);
        }
        if package.cudart_at.is_none() {
            return;
        }
        let mut sections =
            ["requirements", "build"].into_iter().filter_map(|key| part.node.get(key));
        if let Some(line) = sections.find_map(|section| naming_cudart(section.get("run_exports")?))
        {
            let message =
                format!("{} does not need {CUDART}, but exports it to others", package.key);
            self.leave(package, line, message, "remove the run export");
        }
        let own_dev = part.host.iter().find(|entry| entry.name == CUDART_DEV);
        let needs_headers = output.build.host.iter().any(|needed| needed.name == CUDART_DEV);
        if let Some(entry) = part.run.iter().find(|entry| entry.name == CUDART) {
            self.remove(output, "run", entry);
        } else if let Some(entry) =
            own_dev.filter(|_| package.cudart.conda == Cudart::None && !needs_headers)
        {
            self.remove(output, "host", entry);
        } else if let Some(leak) = recipe.cudart_leak(part) {
            let ignore = self.ignore(output, CUDART_DEV, CUDART, own_dev.is_some());
            self.propose(
                package,
                leak.line,
                format!("ignores the run export of {CUDART_DEV}"),
                vec![ignore],
            );
        }
    }

    fn require_cudart(&mut self, output: Output<'_>) {
        let Output { package, part, index, .. } = output;
        let recipe = self.recipe;
        let cells: Vec<_> = recipe
            .cells_of(part)
            .filter(|cell| recipe.cells[*cell].cuda.has_cudart_package())
            .collect();
        let has = |cell: &&usize| {
            part.run.iter().any(|entry| entry.name == CUDART && entry.may_hold(**cell))
                || recipe.export(part, CUDART_DEV, CUDART, **cell).is_some()
        };
        let Some(lacking) = cells.iter().find(|cell| !has(cell)) else { return };
        if let Some(source) =
            recipe.cudart_source(part).filter(|_| cells.iter().any(|cell| has(&cell)))
        {
            let message = format!(
                "{} needs {CUDART}, but has it only under a condition: not for {}",
                package.key, recipe.cells[*lacking]
            );
            return self.leave(package, source.line, message, "remove the condition");
        }
        let mut line = NewLine::plain(CUDART);
        if recipe.cells.iter().any(|cell| !cell.cuda.has_cudart_package())
            && recipe.variables.definitions.contains_key("cuda_major")
        {
            line.when = Some("cuda_major != \"11\"".to_owned());
        }
        let mut actions =
            vec![Action::Add { part: index, section: Section::Run, line: line.clone() }];
        if package.cudart.conda == Cudart::Dynamic
            && recipe.hosts(part).all(|entry| entry.name != CUDART_DEV)
        {
            actions.push(Action::Add {
                part: index,
                section: Section::Host,
                line: NewLine { when: line.when, ..NewLine::plain(CUDART_DEV) },
            });
            let is_ignored = part.ignored_names.iter().any(|entry| entry.name == CUDART)
                || part.ignored_packages.iter().any(|entry| entry.name == CUDART_DEV);
            actions.extend((!is_ignored).then(|| self.ignore(output, CUDART_DEV, CUDART, true)));
        }
        self.propose(package, part.line, format!("run gains {CUDART}"), actions);
    }

    /// Ignores a run export in the spelling that the output already uses. One from a shared
    /// build is ignored by name, which every version of rattler-build applies to it.
    fn ignore(&self, output: Output<'_>, package: &str, exported: &str, is_own: bool) -> Action {
        let part = output.part;
        let prefers_package = !part.ignored_packages.is_empty()
            && (part.ignored_names.is_empty() || self.recipe.dialect == Dialect::CondaBuild);
        let is_inherited = part.inherits_exports
            && self
                .recipe
                .shared_build(part)
                .is_some_and(|shared| shared.host.iter().any(|entry| entry.name == package));
        let (section, name) = if is_own && !is_inherited && prefers_package {
            (Section::IgnoredPackages, package)
        } else {
            (Section::IgnoredNames, exported)
        };
        Action::Add { part: output.index, section, line: NewLine::plain(name) }
    }

    pub(super) fn remove(&mut self, output: Output<'_>, section: &str, entry: &Entry) {
        self.propose(
            output.package,
            entry.line,
            format!("{section} loses {}", entry.name),
            vec![Action::Remove(Box::new(entry.clone()))],
        );
    }

    pub(super) fn drops(&mut self, output: Output<'_>) {
        let Output { package, build, part, .. } = output;
        let recipe = self.recipe;
        for (name, dev) in self.dropped_names(output) {
            let is_dropped = |entry: &&Entry| entry.name == name || entry.name == dev;
            let is_built_with =
                build.host.iter().any(|needed| needed.name == name || needed.name == dev)
                    || dev == CUDART_DEV;
            let exported =
                recipe.cells_of(part).find_map(|cell| recipe.export(part, &dev, &name, cell));
            let shared = recipe
                .shared_build(part)
                .into_iter()
                .flat_map(|shared| &shared.host)
                .find(is_dropped);
            let siblings = || {
                recipe
                    .parts
                    .iter()
                    .filter(|other| other.shared == part.shared && other.name.is_some())
            };
            let drops_too = |sibling: &Part| {
                let declared = self.outputs.iter().find(|other| std::ptr::eq(other.part, sibling));
                declared.is_some_and(|other| {
                    self.dropped_names(*other).iter().any(|(other, _)| *other == name)
                })
            };
            if let Some(entry) = part.run.iter().find(is_dropped) {
                self.remove(output, "run", entry);
            } else if let Some(entry) = part.host.iter().find(is_dropped).filter(|_| !is_built_with)
            {
                self.remove(output, "host", entry);
            } else if let Some(entry) =
                shared.filter(|_| !is_built_with && siblings().all(drops_too))
            {
                self.remove(output, "the shared host", entry);
            } else if let Some(entry) = exported {
                let ignore = self.ignore(output, &dev, &name, false);
                self.propose(
                    package,
                    entry.line,
                    format!("ignores the run export of {dev}"),
                    vec![ignore],
                );
            }
        }
    }

    /// The conda name of each dropped dependency, and the name that it has in `host`.
    fn dropped_names(&self, output: Output<'_>) -> Vec<(String, String)> {
        let mut names = Vec::new();
        for key in &output.package.drop {
            match self.fleet.by_key(key).map(|id| &self.fleet.packages[id].naming.conda) {
                Some(naming) => names.extend(naming.iter().flat_map(|naming| {
                    naming.names.iter().map(|(_, name)| {
                        (name.clone(), naming.dev.clone().unwrap_or_else(|| name.clone()))
                    })
                })),
                None if key.value == CUDART => {
                    names.push((CUDART.to_owned(), CUDART_DEV.to_owned()))
                }
                None => names.push((key.to_ascii_lowercase(), key.to_ascii_lowercase())),
            }
        }
        names
    }
}
