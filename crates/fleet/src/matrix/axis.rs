//! An axis, and ways to name some of its values.

use base::finding::suggest;

/// A set of one axis's values, one bit each.
pub type Values = u64;
pub const MAX_VALUES: usize = Values::BITS as usize;

pub fn indexes(values: Values) -> impl Iterator<Item = u8> {
    std::iter::successors(Some(values), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|rest| *rest != 0)
        .map(|rest| rest.trailing_zeros() as u8)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    pub name: String,
    /// Oldest first, if the axis is ordered.
    pub values: Vec<String>,
    pub is_ordered: bool,
}

/// The numbers of a version such as `12.9.2`.
pub fn numbers(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

/// What is wrong, and what to do about it.
pub type Complaint = (String, String);

impl Axis {
    pub fn all(&self) -> Values {
        self.matching(|_, _| true)
    }

    fn matching(&self, wanted: impl Fn(usize, &str) -> bool) -> Values {
        self.values
            .iter()
            .enumerate()
            .filter(|(index, value)| wanted(*index, value))
            .map(|(index, _)| 1 << index)
            .sum()
    }

    pub fn index_of(&self, value: &str) -> Option<u8> {
        self.values.iter().position(|known| known == value).map(|index| index as u8)
    }

    pub fn unknown(&self, value: &str) -> Complaint {
        (
            format!("{} has no value `{value}`", self.name),
            suggest(value, self.values.iter().map(String::as_str)),
        )
    }

    /// The values that `text` names: one, those of a version prefix or a range, or `*` for all.
    /// Only a range may name none.
    pub fn select(&self, text: &str) -> Result<Values, Complaint> {
        if let Some(index) = self.index_of(text) {
            return Ok(1 << index);
        }
        let is_range = text.starts_with(['<', '>', '!', '=']);
        let selected = match text {
            "*" => self.all(),
            _ if is_range => text
                .split(',')
                .map(str::trim)
                .filter(|range| !range.is_empty())
                .try_fold(self.all(), |all, range| {
                    let bound = range.trim_start_matches(['<', '>', '=', '!', '~']);
                    Ok::<_, Complaint>(
                        all & self.compare(&range[..range.len() - bound.len()], bound.trim())?,
                    )
                })?,
            _ => self.compare("==", text)?,
        };
        if selected == 0 && !is_range { Err(self.unknown(text)) } else { Ok(selected) }
    }

    /// Versions compare as numbers, as far as the bound goes: 13.0.3 is `<=13.0`, and is not `>13`.
    fn compare(&self, operator: &str, bound: &str) -> Result<Values, Complaint> {
        let accepts = match operator {
            "<" => std::cmp::Ordering::is_lt,
            "<=" => std::cmp::Ordering::is_le,
            ">" => std::cmp::Ordering::is_gt,
            ">=" => std::cmp::Ordering::is_ge,
            "=" | "==" => std::cmp::Ordering::is_eq,
            "!=" => std::cmp::Ordering::is_ne,
            _ => {
                return Err((
                    format!("`{operator}{bound}` is not a range"),
                    "use <, <=, >, >=, == or !=".to_owned(),
                ));
            }
        };
        let versions: Option<Vec<_>> = self.values.iter().map(|value| numbers(value)).collect();
        if let (Some(versions), Some(bound)) = (versions, numbers(bound.trim_end_matches(".*"))) {
            let cut = |version: &[u32]| {
                version
                    .iter()
                    .copied()
                    .chain(std::iter::repeat(0))
                    .take(bound.len())
                    .collect::<Vec<_>>()
            };
            return Ok(self.matching(|index, _| accepts(cut(&versions[index]).cmp(&bound))));
        }
        let bound = self.index_of(bound).ok_or_else(|| self.unknown(bound))?;
        if !self.is_ordered && operator.starts_with(['<', '>']) {
            return Err(self.unordered());
        }
        Ok(self.matching(|index, _| accepts(index.cmp(&bound.into()))))
    }

    pub fn unordered(&self) -> Complaint {
        (
            format!("the values of {} have no order", self.name),
            "list the axis under `matrix.ordered`, oldest value first".to_owned(),
        )
    }
}

/// The index of the axis called `name`.
pub fn find(axes: &[Axis], name: &str) -> Result<usize, Complaint> {
    let unknown = || {
        (
            format!("there is no axis `{name}` here"),
            suggest(name, axes.iter().map(|axis| &*axis.name)),
        )
    };
    axes.iter().position(|axis| axis.name == name).ok_or_else(unknown)
}
