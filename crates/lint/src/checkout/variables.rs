//! The variables of hand-written recipes: undefined ones, and text that turns into a number.

use base::finding::{Finding, Severity, closest};
use base::packaging::VARIANTS_FILE;
use base::rules::checkout::{UNDEFINED_VARIABLE, UNQUOTED_NUMBER};
use base::text::words;
use formats::commands::keys_of;
use formats::recipe::{Harm, Recipe, UnquotedNumber};

use super::Check;

impl Check<'_> {
    pub(super) fn variables(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for recipe in &self.paired.checkout.recipes {
            let undefined = recipe.undefined_variables().into_iter();
            findings
                .extend(undefined.filter_map(|(name, line)| self.undefined(recipe, &name, line)));
            findings.extend(recipe.unquoted_numbers().iter().map(|found| unquoted(recipe, found)));
        }
        findings
    }

    fn undefined(&self, recipe: &Recipe, name: &str, line: usize) -> Option<Finding> {
        // conda-build also reads the variant file of the folder that it is run in.
        if keys_of(self.tree, VARIANTS_FILE).iter().any(|key| key == name) {
            return None;
        }
        let mut unread = None;
        for script in self.commands() {
            let Some(command) = script.commands.iter().find(|command| command.passes_variants())
            else {
                continue;
            };
            let keys = script.keys_of_named_files(self.tree);
            if keys.as_ref().is_some_and(|keys| keys.contains(name))
                || script.words().flat_map(words).any(|word| word == name)
            {
                return None;
            }
            if keys.is_none() {
                unread.get_or_insert(format!("{}:{}", script.path, command.line));
            }
        }
        let finding = match unread {
            Some(place) => Finding::new(
                UNDEFINED_VARIABLE,
                format!("`{name}` is defined nowhere, unless by the variants that a script passes ({place})"),
            )
            .severity(Severity::Note),
            None => Finding::new(UNDEFINED_VARIABLE, format!("`{name}` is defined nowhere")),
        };
        Some(finding.help(how_to_define(recipe, name)).in_file(&recipe.path, line))
    }
}

fn how_to_define(recipe: &Recipe, name: &str) -> String {
    let mut defined: Vec<_> = recipe.variable_names().collect();
    defined.sort_unstable();
    let without_suffix =
        defined.iter().copied().find(|other| name.strip_suffix("_version") == Some(other));
    match without_suffix.or_else(|| closest(name, defined)) {
        Some(meant) => format!("define it, or write `{meant}` if that is the variable you mean"),
        None => "define it in the recipe or its variant file".to_owned(),
    }
}

fn unquoted(recipe: &Recipe, found: &UnquotedNumber<'_>) -> Finding {
    let builder =
        if found.is_right_when_new { "rattler-build before 0.58" } else { "rattler-build" };
    let harm = match found.harm {
        Harm::LosesZeros => "loses its leading zeros".to_owned(),
        Harm::NeverEquals(text, line) => {
            format!("never equals the text \"{text}\" ({}:{line})", recipe.path)
        }
    };
    let message = format!(
        "`{}` has no quotes, so {builder} makes a number of its digits, which {harm}",
        found.name
    );
    Finding::new(UNQUOTED_NUMBER, message)
        .help("put the whole value in single quotes")
        .about(format!("{} {}", recipe.path, found.name))
        .in_file(&recipe.path, found.line)
}
