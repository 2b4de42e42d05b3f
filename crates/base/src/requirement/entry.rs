//! A whole requirement, such as `cupy[ctk] >=14; os_name == "posix"`, with the place of each part.

use std::ops::Range;

use super::{Format, Spec};

/// A requirement in conda's grammar or in pip's. An edit changes one part, and keeps every other byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement<'a> {
    text: &'a str,
    /// What stands before conda's `::`.
    pub channel: Option<&'a str>,
    pub name: &'a str,
    pub extras: Vec<&'a str>,
    /// The spec as it is written. [`Requirement::versions`] reads it.
    pub spec: &'a str,
    /// Conda's `[build=cuda*]`, or a selector of conda-build.
    pub brackets: Option<&'a str>,
    /// What follows pip's `;`.
    pub marker: Option<&'a str>,
    pub name_range: Range<usize>,
    /// With their brackets, and any space before them.
    extras_range: Range<usize>,
    pub spec_range: Range<usize>,
}

impl<'a> Requirement<'a> {
    /// `None` if the text does not start with a name.
    pub fn parse(text: &'a str) -> Option<Self> {
        let is_channel = |channel: &&str| !channel.contains([' ', '@', ';', '[', '=']);
        let channel = text.split_once("::").map(|(channel, _)| channel).filter(is_channel);
        let start = channel.map_or(0, |channel| channel.len() + 2);
        let is_name = |c: char| c.is_ascii_alphanumeric() || "._-{}".contains(c);
        let name_range = start..text.len() - text[start..].trim_start_matches(is_name).len();
        let name = &text[name_range.clone()];
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
            return None;
        }
        let (extras, rest) = read_extras(&text[name_range.end..])?;
        let extras_range = name_range.end..text.len() - rest.len();
        let is_url = rest.trim_start().starts_with('@');
        let end = rest.find(|c| c == ';' || c == '[' && !is_url).unwrap_or(rest.len());
        let (padded, tail) = rest.split_at(end);
        let within = spec_within(padded);
        Some(Self {
            text,
            channel,
            name,
            extras,
            spec: &padded[within.clone()],
            brackets: tail.starts_with('[').then_some(tail),
            marker: tail.strip_prefix(';').map(str::trim),
            spec_range: extras_range.end + within.start..extras_range.end + within.end,
            name_range,
            extras_range,
        })
    }

    /// Its spec. `None` for a URL, for versions in brackets, and for what is in neither grammar.
    pub fn versions(&self) -> Option<Spec> {
        let has_key = |brackets: &str| brackets.replace(' ', "").contains("version=");
        if self.brackets.is_some_and(has_key) { None } else { Spec::parse(self.spec) }
    }

    /// Whether it names a file or repository, as in `dask @ git+https://...`, and not versions.
    pub fn is_url(&self) -> bool {
        self.spec.starts_with('@')
    }

    pub fn has_extra(&self, extra: &str) -> bool {
        self.extras.iter().any(|own| Format::Wheel.canonical(own) == Format::Wheel.canonical(extra))
    }

    fn replacing(&self, range: &Range<usize>, new: &str) -> String {
        format!("{}{new}{}", &self.text[..range.start], &self.text[range.end..])
    }

    pub fn with_name(&self, name: &str) -> String {
        self.replacing(&self.name_range, name)
    }

    /// The text with these extras in place of its own. They are sorted if its own were.
    pub fn with_extras(&self, mut extras: Vec<&str>) -> String {
        if self.extras.is_sorted() {
            extras.sort_unstable();
        }
        let new = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
        self.replacing(&self.extras_range, &new)
    }

    pub fn with_marker(&self, marker: Option<&str>) -> String {
        let end = self.marker.and(self.text.find(';')).unwrap_or(self.text.len());
        let unmarked = self.text[..end].trim_end();
        marker.map_or(unmarked.to_owned(), |marker| format!("{unmarked}; {marker}"))
    }
}

/// The extras that start `text`, and what follows them. Conda's brackets differ by their `=`.
fn read_extras(text: &str) -> Option<(Vec<&str>, &str)> {
    let Some(inside) = text.trim_start().strip_prefix('[') else { return Some((Vec::new(), text)) };
    let (listed, after) = inside.split_once(']')?;
    if listed.contains('=') {
        return Some((Vec::new(), text));
    }
    Some((listed.split(',').map(str::trim).filter(|extra| !extra.is_empty()).collect(), after))
}

/// Where the spec stands among spaces, and among the parentheses that pip also takes.
fn spec_within(padded: &str) -> Range<usize> {
    let inside = padded.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (padded, opener) =
        inside.zip(padded.find('(')).map_or((padded, 0), |(inside, at)| (inside, at + 1));
    let spec = padded.trim();
    let gap = if spec.is_empty() { 0 } else { padded.len() - padded.trim_start().len() };
    opener + gap..opener + gap + spec.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Requirement<'_> {
        Requirement::parse(text).unwrap()
    }

    #[test]
    fn pips_grammar_is_read() {
        let parts = parse("cupy-cuda13x [ctk, a] >= 14 ; os_name == 'posix'");
        assert_eq!((parts.name, parts.spec), ("cupy-cuda13x", ">= 14"));
        assert_eq!((parts.extras, parts.marker), (vec!["ctk", "a"], Some("os_name == 'posix'")));
        assert_eq!(parse("numpy>=2").spec_range, 5..8);
        assert_eq!(parse("numpy ; x").spec_range, 5..5);
        assert_eq!(parse("numpy ( >=2 )").spec_range, 8..11);
        assert_eq!(parse("numpy ( ( )").spec_range, 8..9);
        assert_eq!(Requirement::parse("<3.0"), None);
    }

    #[test]
    fn condas_grammar_is_read() {
        let parts = parse(r#"forge::torch >=2.4, <3|4.* cuda*[when="a; b"]"#);
        assert_eq!((parts.channel, parts.name, parts.marker), (Some("forge"), "torch", None));
        assert_eq!(parts.brackets, Some(r#"[when="a; b"]"#));
        let spec = parts.versions().unwrap();
        assert_eq!((spec.floor(), spec.build()), (Some("2.4"), Some("cuda*")));
        assert_eq!(spec.to_string(), parts.spec);
        assert!(parse("torch[build=cuda*]").versions().unwrap().is_empty());
    }

    #[test]
    fn what_cannot_be_read_has_no_versions() {
        for text in
            ["a >=1 <2", "a (>=1)|(<0)", "a[version='>=2']", "a @ git+x://y", "a =>2", "a 1|"]
        {
            assert_eq!(parse(text).versions(), None, "{text}");
        }
    }

    #[test]
    fn an_edit_changes_one_part() {
        let parts = parse("kit [b,d] >= 12 ; os_name == 'posix'");
        assert_eq!(parts.with_name("box"), "box [b,d] >= 12 ; os_name == 'posix'");
        assert_eq!(parts.with_extras(vec!["d", "c"]), "kit[c,d] >= 12 ; os_name == 'posix'");
        assert_eq!(parts.with_marker(None), "kit [b,d] >= 12");
    }
}
