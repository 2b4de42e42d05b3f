//! The catalogue of rule ids. An id never changes its meaning, and is never reused.

pub use crate::finding::Rule;

/// Declares one constant per rule, and `RULES`, the list of them.
macro_rules! rules {
    ($($name:ident = $id:literal, $severity:ident, $summary:literal;)*) => {
        $(pub const $name: &super::Rule = &super::Rule {
            id: $id,
            severity: crate::finding::Severity::$severity,
            summary: $summary,
        };)*
        pub const RULES: &[&super::Rule] = &[$($name),*];
    };
}

pub mod audit;
pub mod campaign;
pub mod checkout;
pub mod fleet;
pub mod input;
pub mod matrix;
pub mod solve;

pub struct Group {
    pub title: &'static str,
    /// Whether `allow` can silence the group's rules.
    pub waivable: bool,
    pub rules: &'static [&'static Rule],
}

pub const CATALOGUE: &[Group] = &[
    Group { title: "Input that stops a command", waivable: false, rules: input::RULES },
    Group { title: "The fleet as declared", waivable: true, rules: fleet::RULES },
    Group { title: "Matrices", waivable: false, rules: matrix::RULES },
    Group { title: "Checkouts", waivable: true, rules: checkout::RULES },
    Group { title: "Solving", waivable: true, rules: solve::RULES },
    Group { title: "Built packages", waivable: true, rules: audit::RULES },
    Group { title: "Campaigns", waivable: false, rules: campaign::RULES },
];

pub fn waivable() -> impl Iterator<Item = &'static Rule> {
    CATALOGUE.iter().filter(|group| group.waivable).flat_map(|group| group.rules).copied()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::fmt::Write;

    use super::*;

    #[test]
    fn ids_are_unique() {
        let mut seen = HashSet::new();
        for rule in CATALOGUE.iter().flat_map(|group| group.rules) {
            assert!(seen.insert(rule.id), "{} is declared twice", rule.id);
        }
    }

    #[test]
    fn the_reference_page_lists_the_catalogue() {
        const MARK: &str =
            "<!-- The tables below are generated: UPDATE_DOCS=1 cargo test --workspace -->\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/rules.md");
        let page = std::fs::read_to_string(path).unwrap();
        let mut expected = format!("{}{MARK}", page.split_once(MARK).unwrap().0);
        for group in CATALOGUE {
            let note = if group.waivable { "" } else { "These cannot be waived.\n\n" };
            write!(expected, "\n## {}\n\n{note}", group.title).unwrap();
            expected.push_str("| id | severity | meaning |\n|---|---|---|\n");
            for Rule { id, severity, summary } in group.rules {
                writeln!(expected, "| `{id}` | {severity} | {summary} |").unwrap();
            }
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &expected).unwrap();
        } else {
            assert!(
                page == expected,
                "docs/reference/rules.md is stale: run UPDATE_DOCS=1 cargo test --workspace"
            );
        }
    }
}
