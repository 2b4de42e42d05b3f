//! Entries that a wheel lacks: by a group that has them, in a list of its own, or in a new group.

use indexmap::IndexMap;

use super::{Feed, Fix, Review};
use crate::checkout::dependencies::{Dependencies, List, marker_admits};
use crate::finding::Finding;
use crate::model::{Reason, WheelDependency, WheelTarget};
use crate::patch::wheel_entry::Wish;
use crate::requirement::{Format, Parts, family};
use crate::rules::checkout::BUILD_REQUIREMENT;
use crate::text::sorted_place;
use crate::yaml::Node;
use crate::yaml::edit::{Edit, Layout, Obstacle, spell};

const GROUP_PREFIX: &str = "depends_on_";

/// One dependency, as each cell wants it.
struct Missing<'a> {
    family: String,
    by_cell: Vec<Option<&'a WheelDependency<'a>>>,
    /// As the checked-in `pyproject.toml` has it.
    unsuffixed: Option<String>,
}

impl<'a> Review<'a> {
    pub(super) fn addition(&mut self) -> Option<Fix> {
        for feed in self.feeds {
            let families: IndexMap<_, _> =
                feed.wanted.iter().flatten().map(|wanted| (family(&wanted.name), wanted)).collect();
            for (name, wanted) in families {
                let by_cell: Vec<_> = feed
                    .wanted
                    .iter()
                    .map(|all| all.iter().find(|wanted| family(&wanted.name) == name))
                    .collect();
                let present = |cell: usize| {
                    feed.kin(&name, cell).find(|(_, entry)| {
                        marker_admits(entry.marker, self.cells[cell].arch) != Some(false)
                    })
                };
                let cells = || (0..self.cells.len()).filter(|cell| by_cell[*cell].is_some());
                let Some(lacking) = cells().find(|cell| present(*cell).is_none()) else { continue };
                if let Some((node, _)) = cells().find_map(present) {
                    let message = format!(
                        "the wheel of {} lacks {name} for {}",
                        feed.package.key, self.cells[lacking]
                    );
                    self.leave(
                        feed,
                        node,
                        message,
                        "add a matrix entry for it, or a `when` in the manifest",
                    );
                    continue;
                }
                let checked_in =
                    WheelTarget { suffixed: false, ..self.target(self.cells.len() - 1) }
                        .dependencies(&feed.package.run.wheel);
                let unsuffixed = checked_in
                    .iter()
                    .find(|wanted| family(&wanted.name) == name)
                    .map(ToString::to_string);
                let (key, includes) = feed.file.entry("includes")?;
                let missing = Missing { family: name.clone(), by_cell, unsuffixed };
                // A new group is included on the next look, when it fits.
                let edit = match (self.fitting_group(feed, &missing), self.own_list(feed, &missing))
                {
                    (Some(group), _) => self.insert_sorted(key, includes, group, str::to_owned),
                    (_, Some((list, text))) => {
                        self.insert_sorted(list.key, list.packages, &text, |entry| {
                            family(Parts::split(entry).map_or("", |parts| parts.name))
                        })
                    }
                    _ => self.new_group(feed, &missing),
                };
                return Some(Fix {
                    note: self.build_note(feed, wanted),
                    ..self.fix(feed, key, format!("wheel gains {name}"), edit)
                });
            }
        }
        None
    }

    fn insert_sorted(
        &self,
        key: &Node,
        list: &Node,
        text: &str,
        sort_key: fn(&str) -> String,
    ) -> Result<Edit, Obstacle> {
        let keys =
            list.items().iter().map(|item| item.text().map(sort_key).filter(|key| !key.is_empty()));
        let place = sorted_place(&keys.collect::<Vec<_>>(), &sort_key(text));
        self.file.editor().insert_item(key, list, place, &[text.to_owned()])
    }

    /// A group that only needs including.
    fn fitting_group(&self, feed: &Feed<'a>, missing: &Missing<'_>) -> Option<&'a str> {
        let groups = self.file.groups().iter().filter_map(|(name, _)| name.text());
        groups
            .filter(|group| is_exactly(&self.file.lists(group, &feed.contexts), missing))
            .min_by_key(|group| !group.starts_with(GROUP_PREFIX))
    }

    /// A list that feeds this wheel alone, with the entry for it, if one entry serves every build.
    fn own_list(
        &self,
        feed: &'a Feed<'a>,
        missing: &Missing<'_>,
    ) -> Option<(&'a List<'a>, String)> {
        let text = missing.uniform()?;
        let is_in_conda = feed.package.conda.is_none()
            || feed.package.run.conda.iter().any(|needed| family(&needed.name) == missing.family);
        let suits_conda = is_in_conda && !text.contains(['[', ';']);
        let is_own = |list: &&List<'a>| {
            list.matrix.is_none()
                && self.file.editor().appearances(list.packages) == 1
                && !list.group.starts_with(GROUP_PREFIX)
                && self.others_including(feed, list.group).next().is_none()
                && (suits_conda || !list.feeds_conda)
        };
        let lists = feed.lists.iter().filter(is_own);
        Some((lists.max_by_key(|list| (list.group.contains("run"), list.feeds_conda))?, text))
    }

    fn new_group(&self, feed: &Feed<'a>, missing: &Missing<'_>) -> Result<Edit, Obstacle> {
        let groups = self.file.groups();
        let base = format!("{GROUP_PREFIX}{}", missing.family.replace('-', "_"));
        let names = [base.clone(), format!("{base}_for_{}", feed.wheel.import.replace('.', "_"))];
        let name =
            names.iter().find(|name| groups.iter().all(|(taken, _)| taken.text() != Some(name)));
        let name = name.ok_or_else(|| format!("`{base}` exists, and holds something else"))?;
        let editor = self.file.editor();
        let mut group = Lines { layout: editor.layout(), lines: vec![format!("{name}:")] };
        let step = group.layout.step;
        if let Some(text) = missing.uniform() {
            let section =
                group.first_item(step, "common", "output_types: [requirements, pyproject]");
            group.packages(section, Some(&text));
        } else {
            let section =
                group.first_item(step, "specific", "output_types: [requirements, pyproject]");
            group.push(section, "matrices:");
            let dash = section + group.layout.dash;
            for (matrix, text) in self.matrices(feed, missing) {
                group.push(dash, "- matrix:");
                matrix.iter().for_each(|line| group.push(dash + 2 + step, line));
                group.packages(dash + 2, Some(&text));
            }
            match &missing.unsuffixed {
                Some(text) if self.file.text.contains("{matrix: null") => group
                    .push(dash, &format!("- {{matrix: null, packages: [{}]}}", spell(text, true))),
                fallback => {
                    group.push(dash, "- matrix:");
                    group.packages(dash + 2, fallback.as_deref());
                }
            }
        }
        let (owner, mapping) =
            self.file.root.entry("dependencies").ok_or("the file has no `dependencies`")?;
        let last_of_its_kind = groups
            .iter()
            .rfind(|(name, _)| name.text().is_some_and(|name| name.starts_with(GROUP_PREFIX)));
        editor.insert_entry(Some(owner), mapping, last_of_its_kind, &group.lines)
    }

    /// The matrix of each toolkit, with its entry; an empty one if it needs none.
    fn matrices(&self, feed: &Feed<'_>, missing: &Missing<'_>) -> Vec<(Vec<String>, String)> {
        let text_for = |toolkit| {
            let cells =
                self.cells.iter().zip(&missing.by_cell).filter(|(cell, _)| cell.cuda == toolkit);
            cells
                .filter_map(|(_, wanted)| *wanted)
                .next()
                .map(|wanted| (wanted.to_string(), wanted.source.takes_suffix))
        };
        let mut matrices = IndexMap::new();
        for &toolkit in &self.repo.toolkits {
            let (text, takes_suffix) = text_for(toolkit).unwrap_or_default();
            let mut same_major =
                self.repo.toolkits.iter().filter(|other| other.major == toolkit.major);
            let pattern = if same_major.all(|other| text_for(*other) == text_for(toolkit)) {
                format!("{}.*", toolkit.major)
            } else {
                toolkit.to_string()
            };
            let mut matrix = vec![format!("cuda: \"{pattern}\"")];
            if takes_suffix
                && feed.contexts.iter().all(|context| {
                    context.get("cuda_suffixed").is_some_and(|value| value == "true")
                })
            {
                matrix.push("cuda_suffixed: \"true\"".to_owned());
            }
            matrices.insert(matrix, text);
        }
        matrices.into_iter().collect()
    }

    fn build_note(&self, feed: &Feed<'_>, wanted: &WheelDependency<'_>) -> Option<Finding> {
        let build = self
            .file
            .file_for(&feed.wheel.path, "tool.rapids-build-backend")
            .filter(|_| wanted.source.reason == Reason::Link)?;
        let lists = self.file.lists_of(build, &feed.contexts);
        let has_it = lists
            .iter()
            .flat_map(List::entries)
            .any(|(_, _, entry)| family(entry.name) == family(&wanted.name));
        let message = format!(
            "{} now links {}, which is not among its wheel's build requirements",
            feed.package.key, wanted.source.key
        );
        let note = Finding::new(BUILD_REQUIREMENT, message)
            .help("if the build needs it, include its group there too")
            .package(&feed.package.key);
        (!has_it && Dependencies::includes(build).next().is_some())
            .then(|| note.in_file(&self.file.path, None))
    }
}

impl Missing<'_> {
    /// The text, if one entry serves every build. A marker sees to the architecture.
    fn uniform(&self) -> Option<String> {
        let text = self.unsuffixed.as_ref()?;
        let mut per_toolkit = self.by_cell.chunks(crate::condition::Arch::ALL.len());
        let is_same = per_toolkit.all(|cells| {
            cells.iter().any(Option::is_some)
                && cells.iter().flatten().all(|wanted| wanted.to_string() == *text)
        });
        is_same.then(|| text.clone())
    }
}

/// Whether a group gives each cell the missing dependency, as wanted, and nothing else.
fn is_exactly(lists: &[List<'_>], missing: &Missing<'_>) -> bool {
    missing.by_cell.iter().enumerate().all(|(cell, wanted)| {
        let given: Vec<_> = lists
            .iter()
            .filter(|list| list.selected.contains(&cell))
            .flat_map(List::entries)
            .collect();
        match (&given[..], wanted) {
            ([(_, node, entry)], Some(wanted)) => {
                let is_named =
                    Format::Wheel.canonical(entry.name) == Format::Wheel.canonical(&wanted.name);
                is_named && node.text().and_then(|text| Wish::of(wanted).applied_to(text)).is_none()
            }
            ([(_, _, entry)], None) => entry.marker.is_some(),
            (given, wanted) => given.is_empty() && wanted.is_none(),
        }
    })
}

/// New YAML, indented as the file is.
struct Lines {
    layout: Layout,
    lines: Vec<String>,
}

impl Lines {
    fn push(&mut self, column: usize, text: &str) {
        self.lines.push(format!("{}{text}", " ".repeat(column)));
    }

    /// Starts a list under `key`, and gives the column of its first item's keys.
    fn first_item(&mut self, column: usize, key: &str, entry: &str) -> usize {
        self.push(column, &format!("{key}:"));
        self.push(column + self.layout.dash, &format!("- {entry}"));
        column + self.layout.dash + 2
    }

    fn packages(&mut self, column: usize, text: Option<&str>) {
        self.push(column, "packages:");
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.push(column + self.layout.dash, &format!("- {}", spell(text, false)));
        }
    }
}
