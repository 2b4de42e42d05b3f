//! Whose settings an output has: its own, the top level's, or those of a shared build.

use base::packaging::{Dialect, SettingKey};
use base::path::{folder_of, name_of};

use crate::recipe::Recipe;

impl Recipe {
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
