//! The bytes that define a recipe's variable, or why a spec that reads it cannot be edited there.

use base::packaging::Dialect;
use base::yaml::Quotes;

use super::sites::SiteReader;
use super::variables::{Definition, VariantValue};
use crate::{Holds, Slot};

pub(super) const COMPUTED: &str = "a builder works its spec out";

/// conda-build makes numbers of these variants, such as `np` and `CONDA_NPY`.
const PLAIN_VARIANTS: [&str; 4] = ["numpy", "perl", "lua", "r_base"];

impl SiteReader<'_> {
    pub(super) fn variable_slot(
        &self,
        name: &str,
        cell: usize,
        holds: Holds,
    ) -> Result<Slot, &'static str> {
        let recipe = self.recipe;
        if self.in_other_use.contains(name) {
            return Err("something other than a spec reads its variable too");
        }
        let (path, range, quotes) = match recipe.variables.definitions.get(name).ok_or(COMPUTED)? {
            Definition::Context { value, .. } if !value.text().ok_or(COMPUTED)?.contains("${{") => {
                if recipe.document.appearances(value) > 1 {
                    return Err("its variable's value is shared through an anchor");
                }
                (&recipe.path, value.range.clone(), recipe.document.quotes(value))
            }
            Definition::Set { literal: Some(range), .. } => {
                (&recipe.path, range.clone(), Quotes::Raw)
            }
            Definition::Variant(_) => match recipe.variables.variant_values(name, cell)[..] {
                [only]
                    if PLAIN_VARIANTS.contains(&name)
                        && recipe.dialect == Dialect::CondaBuild
                        && holds.is_whole_spec() =>
                {
                    return self.variant_slot(only, Holds::PlainVariant);
                }
                [only] => return self.variant_slot(only, holds),
                _ => return Err("its variable has several values"),
            },
            _ => return Err(COMPUTED),
        };
        Ok(Slot { path: path.clone(), range, quotes, holds })
    }

    fn variant_slot(&self, value: &VariantValue, holds: Holds) -> Result<Slot, &'static str> {
        let document = &value.file.document;
        let shares_it = |(_, values): &&(_, base::yaml::Node)| {
            values.descendants().any(|other| other.range == value.node.range)
        };
        let mut sharers =
            document.root.entries().iter().filter(shares_it).filter_map(|(key, _)| key.text());
        if value.file.is_generated() {
            Err("its variable is defined in a generated file")
        } else if document.appearances(&value.node) > 1
            && sharers.any(|key| self.in_other_use.contains(key))
        {
            Err("its variable's value is shared through an anchor")
        } else {
            let (range, quotes) = (value.node.range.clone(), document.quotes(&value.node));
            Ok(Slot { path: value.file.path.clone(), range, quotes, holds })
        }
    }
}
