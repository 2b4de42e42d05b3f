//! Links, run dependencies and constraints that a recipe lacks.

use super::actions::{Action, NewLine};
use super::{Output, Review};
use crate::checkout::recipe::{Entry, Section, Spec};
use crate::condition::Condition;
use crate::model::{CUDART, Closeness, Dialect, Reason, Requirement, Version};
use crate::requirement::Format;

impl Review<'_> {
    pub(super) fn presence(&mut self, output: Output<'_>) {
        let Output { package, build, part, .. } = output;
        let run: Vec<_> = package
            .run
            .conda
            .iter()
            .filter(|needed| needed.reason != Reason::Python && needed.name != CUDART)
            .collect();
        let constraints: Vec<_> = build.constraints.iter().collect();
        for (section, entries, all) in
            [(Section::Run, &part.run, run), (Section::Constraints, &part.constraints, constraints)]
        {
            for needed in &all {
                self.require(output, section, entries, needed, &all);
            }
        }
    }

    fn require(
        &mut self,
        output: Output<'_>,
        section: Section,
        entries: &[Entry],
        needed: &Requirement,
        all: &[&Requirement],
    ) {
        let Output { package, part, .. } = output;
        let recipe = self.recipe;
        let name_in = |needed: &Requirement, cell: usize| {
            recipe.cells[cell].cuda.fill(&needed.name).to_ascii_lowercase()
        };
        let listed = |cell: usize| {
            let name = name_in(needed, cell);
            entries.iter().find(|entry| entry.name == name && entry.may_hold(cell))
        };
        let exported = |cell: usize| {
            let name = name_in(needed, cell);
            let hosted = [self.host_name(needed).to_owned(), name.clone()];
            hosted
                .iter()
                .find_map(|hosted| recipe.export(part, hosted, &name, cell))
                .filter(|_| needed.reason == Reason::Link)
        };
        let (wanted, unwanted): (Vec<_>, Vec<_>) =
            recipe.cells_of(part).partition(|cell| needed.when.holds(recipe.cells[*cell]));
        let found = wanted.iter().find_map(|cell| listed(*cell).or_else(|| exported(*cell)));
        let lacking =
            wanted.iter().find(|cell| listed(**cell).or_else(|| exported(**cell)).is_none());
        let is_wanted_anyway = |cell: usize| {
            all.iter().any(|other| {
                other.when.holds(recipe.cells[cell])
                    && name_in(other, cell) == name_in(needed, cell)
            })
        };
        let surplus = unwanted.iter().find_map(|&cell| {
            Some((
                listed(cell)
                    .filter(|entry| entry.holds[cell] == Some(true) && !is_wanted_anyway(cell))?,
                cell,
            ))
        });

        let (entry, cell, verb) = match (found, lacking, surplus) {
            (None, Some(_), _) => return self.add(output, section, needed),
            (Some(entry), Some(cell), _) => (entry, *cell, "lacks"),
            (_, _, Some((entry, cell))) => (entry, cell, "should not have"),
            _ => return,
        };
        let message = format!("{} {verb} {} for {}", package.key, entry.name, recipe.cells[cell]);
        self.leave(
            package,
            entry.line,
            message,
            "make this entry's condition and the manifest's `when` agree",
        );
    }

    pub(super) fn host_name<'r>(&'r self, needed: &'r Requirement) -> &'r str {
        let naming =
            needed.target.and_then(|target| self.fleet.packages[target].naming.conda.as_ref());
        naming.and_then(|naming| naming.dev.as_deref()).unwrap_or(&needed.name)
    }

    fn add(&mut self, output: Output<'_>, section: Section, needed: &Requirement) {
        let Output { package, part, index, .. } = output;
        let (Some(line), Some(host_line)) =
            (self.new_line(needed, &needed.name), self.new_line(needed, self.host_name(needed)))
        else {
            let message =
                format!("{} lacks {}, which depends on the CUDA version", package.key, needed.name);
            return self.leave(
                package,
                part.line,
                message,
                "add it by hand, or define `cuda_major` and `cuda_version` in the recipe",
            );
        };
        let phrase = format!(
            "{} {}",
            if section == Section::Run { "run gains" } else { "constrains" },
            line.name
        );
        let mut actions = vec![Action::Add { part: index, section, line }];
        if needed.reason == Reason::Link {
            let is_sibling = self.recipe.outputs().any(|(name, _)| name == needed.name);
            for host in std::iter::once(index).chain(part.shared.filter(|_| !is_sibling)) {
                let is_there =
                    |entry: &Entry| {
                        let overlaps =
                            self.recipe.cells.iter().enumerate().any(|(index, cell)| {
                                needed.when.holds(*cell) && entry.may_hold(index)
                            });
                        overlaps && (entry.name == host_line.name || entry.name == needed.name)
                    };
                if !self.recipe.parts[host].host.iter().any(is_there) {
                    actions.push(Action::Add {
                        part: host,
                        section: Section::Host,
                        line: host_line.clone(),
                    });
                }
            }
            let pins_the_minor =
                needed.target.is_some_and(|target| self.fleet.packages[target].is_toolkit);
            if pins_the_minor && part.ignored_names.iter().all(|entry| entry.name != needed.name) {
                actions.push(Action::Add {
                    part: index,
                    section: Section::IgnoredNames,
                    line: NewLine::plain(&needed.name),
                });
            }
        }
        self.propose(package, part.line, phrase, actions);
    }

    /// A requirement in the recipe's own terms. `None` if it needs a variable that the recipe lacks.
    pub(super) fn new_line(&self, needed: &Requirement, name: &str) -> Option<NewLine> {
        let is_sibling = self.recipe.outputs().any(|(output, _)| output == needed.name);
        let spec = match &needed.version {
            Version::Consumer(_) if is_sibling => {
                let text = self
                    .expression(&format!("pin_subpackage({0}{name}{0}, exact=True)", self.quote()));
                return Some(NewLine {
                    name: name.to_owned(),
                    text,
                    when: self.condition(needed.when)?,
                });
            }
            Version::Unstated => String::new(),
            Version::Spec(spec) => self.spelled(spec)?,
            Version::Named(release) => release.conda_spec(),
            Version::Producer(release) => {
                self.peer_spec(needed).unwrap_or_else(|| release.conda_spec())
            }
            Version::Consumer(closeness) => self.own_release_spec(needed, *closeness),
        };
        let text = format!("{} {spec}", self.with_variables(name)?).trim_end().to_owned();
        Some(NewLine { name: name.to_ascii_lowercase(), text, when: self.condition(needed.when)? })
    }

    fn defines(&self, variable: &str) -> bool {
        self.recipe.variables.definitions.contains_key(variable)
    }

    fn expression(&self, body: &str) -> String {
        format!(
            "{}{{{{ {body} }}}}",
            if self.recipe.dialect == Dialect::RattlerBuild { "$" } else { "" }
        )
    }

    fn quote(&self) -> char {
        if self.recipe.text.matches("('").count() > self.recipe.text.matches("(\"").count() {
            '\''
        } else {
            '"'
        }
    }

    /// Hooks refuse a release number in a recipe, so a variable is used wherever there is one.
    fn own_release_spec(&self, needed: &Requirement, closeness: Closeness) -> String {
        let minor = match self.recipe.dialect {
            Dialect::RattlerBuild => r#"(version | split("."))[:2] | join(".")"#,
            Dialect::CondaBuild => r#"".".join(version.split(".")[:2])"#,
        };
        let variable = |name: &str, body: &str| {
            self.defines(name).then(|| format!("={}", self.expression(body)))
        };
        variable("version", "version")
            .filter(|_| closeness == Closeness::Version)
            .or_else(|| variable("minor_version", "minor_version"))
            .or_else(|| self.peer_spec(needed))
            .or_else(|| variable("version", minor))
            .unwrap_or_else(|| self.release.conda_spec())
    }

    /// How the recipe pins another package of the same series that other repos build.
    fn peer_spec(&self, needed: &Requirement) -> Option<String> {
        let series = &self.fleet.packages[needed.target?].series;
        let own_repo = self.outputs.first()?.package.repo;
        let is_peer = |entry: &&Entry| {
            let peer =
                self.fleet.by_name(Format::Conda, &entry.name).map(|id| &self.fleet.packages[id]);
            matches!(entry.spec, Spec::Variable { .. })
                && peer.is_some_and(|peer| peer.series == *series && peer.repo != own_repo)
        };
        let peer = self
            .recipe
            .parts
            .iter()
            .flat_map(|part| part.run.iter().chain(&part.host))
            .find(is_peer)?;
        Some(peer.text[peer.spec_start..].to_owned())
    }

    /// A spec as this recipe's builder takes it.
    pub(super) fn spelled(&self, spec: &str) -> Option<String> {
        match self.recipe.dialect {
            Dialect::RattlerBuild => self.with_variables(&crate::requirement::strict_spec(spec)),
            Dialect::CondaBuild => self.with_variables(spec),
        }
    }

    /// Turns the CUDA placeholders into the recipe's variables.
    fn with_variables(&self, text: &str) -> Option<String> {
        let placeholders = [
            ("{cuda_major}", "cuda_major", "cuda_major"),
            ("{cuda_version}", "cuda_version", "cuda_version"),
            ("{cuda_next_major}", "cuda_major", "cuda_major | int + 1"),
        ];
        placeholders.into_iter().try_fold(text.to_owned(), |text, (placeholder, variable, body)| {
            (!text.contains(placeholder) || self.defines(variable))
                .then(|| text.replace(placeholder, &self.expression(body)))
        })
    }

    /// `Some(None)` for no condition; `None` for one that the recipe has no variable for.
    fn condition(&self, when: Condition) -> Option<Option<String>> {
        let expression = when.jinja();
        if expression.contains("cuda_number") {
            let arch = when.arch.map(|arch| format!(" and {arch}")).unwrap_or_default();
            let can_match =
                self.recipe.dialect == Dialect::RattlerBuild && self.defines("cuda_version");
            return can_match
                .then(|| Some(format!("match(cuda_version, \"{}\"){arch}", when.cuda_text())));
        }
        (!when.depends_on_cuda() || self.defines("cuda_major"))
            .then_some(Some(expression).filter(|_| !when.is_always()))
    }
}
