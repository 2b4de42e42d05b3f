//! Whose settings an output has: its own, the top level's, or those of a shared build.

use base::packaging::{Dialect, SettingKey};
use base::path::{folder_of, name_of};
use base::yaml::Node;

use crate::recipe::Recipe;

/// The keys of `build` that a rattler-build output takes whole: its own, or else the top level's.
const TAKEN_WHOLE: [&str; 4] = ["script", "dynamic_linking", "prefix_detection", "python"];

/// Whether a `script` hides the top level's.
fn has_content(script: &Node) -> bool {
    match script.entries() {
        [] => !script.is_null(),
        _ => ["content", "file", "env", "secrets"].iter().any(|key| script.get(key).is_some()),
    }
}

impl Recipe {
    pub(super) fn is_output(&self, part: usize) -> bool {
        let part = &self.parts[part];
        part.node.range != self.document.root.range && part.name.is_some()
    }

    /// Whether the top level has a table of `build` that is taken whole, and so can be hidden.
    pub(super) fn top_level_offers(&self, part: usize, table: &str) -> bool {
        self.dialect == Dialect::RattlerBuild
            && TAKEN_WHOLE.contains(&table)
            && self.is_output(part)
            && self.document.root.at(&["build", table]).is_some()
    }

    /// Whether an output has such a table from the top level. A key of its own would hide all of it.
    pub(super) fn inherits(&self, part: usize, table: &str) -> bool {
        let own = self.parts[part].node.at(&["build", table]);
        self.top_level_offers(part, table)
            && own.is_none_or(|own| table == "script" && !has_content(own))
    }

    /// The mapping in which a part has `keys`, or would get them: itself, or the top level.
    pub(in crate::recipe) fn owner_of(&self, part: usize, keys: &[&str]) -> &Node {
        match keys {
            ["build", table, ..] if self.inherits(part, table) => &self.document.root,
            _ => &self.parts[part].node,
        }
    }

    /// The commands or the file that build a part, as they are written.
    pub fn command(&self, part: usize) -> Vec<&str> {
        let keys = ["build", "script"];
        let owner = self.owner_of(part, &keys);
        let scripts = owner.at(&keys).into_iter().chain(owner.get("script"));
        let is_setting = |key: &Node| matches!(key.text(), Some("env" | "secrets"));
        let commands = scripts.flat_map(|script| match script.entries() {
            [] => vec![script],
            entries => {
                entries.iter().filter(|(key, _)| !is_setting(key)).map(|(_, value)| value).collect()
            }
        });
        commands.flat_map(Node::descendants).filter_map(Node::text).collect()
    }

    /// How many outputs would get an edit of these keys of a part.
    pub(super) fn heirs(&self, part: usize, keys: &[&str]) -> usize {
        match keys {
            ["build", table, ..] if self.inherits(part, table) => {
                (0..self.parts.len()).filter(|other| self.inherits(*other, table)).count()
            }
            _ => 1,
        }
    }

    /// The parts that take the script settings of an output. The lead output speaks for the shared
    /// build. Any other takes them only if it has some of its own, or no shared build.
    pub fn script_owners(&self, part: usize) -> Vec<usize> {
        let Some(shared) = self.parts[part].shared else { return vec![part] };
        let has_own = |part: usize| self.settings(part).keys().any(SettingKey::is_of_script);
        // In conda-build an output with a `build` of its own gets nothing of the top level's.
        let stands_alone = self.dialect == Dialect::CondaBuild
            && self.parts[part].node.get("build").is_some()
            && !has_own(shared);
        if stands_alone {
            vec![part]
        } else if !has_own(part) {
            vec![shared]
        } else if self.leads(part) {
            vec![part, shared]
        } else {
            vec![part]
        }
    }

    /// Whether an output speaks for its shared build, if it has one. The output that the recipe's
    /// folder is named for does, or else the first.
    pub fn leads(&self, part: usize) -> bool {
        let Some(shared) = self.parts[part].shared else { return true };
        let folder = name_of(folder_of(&self.path));
        let mut outputs =
            (0..self.parts.len()).filter(|other| self.parts[*other].shared == Some(shared));
        let namesake =
            outputs.clone().find(|other| self.parts[*other].name.as_deref() == Some(folder));
        namesake.or_else(|| outputs.next()) == Some(part)
    }
}
