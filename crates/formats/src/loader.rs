//! Reads the settings and preloads of a `load.py`, hand-written or generated, from its text.

use std::sync::LazyLock;

use regex::Regex;

use base::packaging::{OnFailure, Prefer, Preload, Returns};
use base::python::{Token, statements, tokens};
use base::text::line_number;

#[derive(Debug, PartialEq, Eq)]
pub struct Loader {
    /// The file name and SONAME of each library, in load order.
    pub libraries: Vec<(String, String)>,
    /// In the order of the calls, each with its line.
    pub preloads: Vec<(Preload, usize)>,
    pub variable: Option<String>,
    pub folder: Option<String>,
    pub prefer: Prefer,
    pub returns: Returns,
    pub on_failure: OnFailure,
}

macro_rules! pattern {
    ($source:literal) => {{
        // Unicode's word characters would take longer to compile than a whole fleet takes to read.
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&$source.replace(r"\w", "[[:word:]]")).expect("a valid pattern")
        });
        &*PATTERN
    }};
}

/// The text with spaces in place of comments and docstrings, so that offsets stay valid.
fn code_of(text: &str) -> String {
    let blanked = |(token, text): (Token, &str)| {
        if token == Token::Comment || text.starts_with("\"\"\"") || text.starts_with("'''") {
            text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
        } else {
            text.replace('\'', "\"")
        }
    };
    tokens(text).map(blanked).collect()
}

/// The module that `name` stands for, given `import a.b as name` or `from a import name`.
fn module_of(text: &str, name: &str) -> String {
    let mut imports = statements(text).into_iter().flat_map(|statement| statement.imports(""));
    imports.find(|import| import.binds.0 == name).map_or(name.to_owned(), |import| import.binds.1)
}

/// The comment lines directly above the statement at `offset`, as one text.
fn reason_above(text: &str, code: &str, offset: usize) -> String {
    let mut start = base::text::line_start(text, offset);
    let previous = base::text::line_start(text, start.saturating_sub(1));
    if code[previous..start].trim_start().starts_with("if ") {
        start = previous;
    }
    let comments = text[base::text::above_comments(text, start)..start]
        .lines()
        .map(|line| line.trim().trim_start_matches('#').trim());
    let reason = comments.collect::<Vec<_>>().join(" ");
    if reason.trim().is_empty() {
        "the hand-written loader made it global".to_owned()
    } else {
        reason
    }
}

fn preloads(text: &str, code: &str) -> Vec<(Preload, usize)> {
    let calls = pattern!(
        r#"(?x) (?<module>[A-Za-z_][\w.]*) \.load_library\(\)
        | (?: load_nvidia_dynamic_lib\( | "cuda\.pathfinder", | _preload_nvidia\( ) \s* "(?<pathfinder>[\w.+-]+)"
        | _preload\( \s* "(?<imported>[\w.]+)" \s* \)
        | CDLL\( \s* "(?<soname>[\w.+-]+)" (?<flags>[^)]*) \)"#
    );
    let mut preloads: Vec<(Preload, usize)> = Vec::new();
    for found in calls.captures_iter(code) {
        let offset = found.get_match().start();
        let named = |group| found.name(group).map(|name| name.as_str().to_owned());
        let preload =
            match (named("module"), named("imported"), named("pathfinder"), named("soname")) {
                // `name` is a variable here, so the module that it holds is not known.
                (Some(name), ..) if code.contains(&format!(" {name} = ")) => continue,
                (Some(name), ..) => Preload::Module { name: module_of(text, &name) },
                (_, Some(name), ..) => Preload::Module { name },
                (_, _, Some(name), _) => Preload::Pathfinder { name },
                (.., name) => {
                    let global_because = found["flags"]
                        .contains("RTLD_GLOBAL")
                        .then(|| reason_above(text, code, offset));
                    Preload::Soname { name: name.unwrap_or_default(), global_because }
                }
            };
        if preloads.iter().all(|(earlier, _)| *earlier != preload) {
            preloads.push((preload, line_number(text, offset)));
        }
    }
    preloads
}

/// Whether the code names `preload` anywhere. If so, it may load it in a way that `parse` misses.
pub fn mentions(text: &str, preload: &Preload) -> bool {
    let (Preload::Module { name } | Preload::Pathfinder { name } | Preload::Soname { name, .. }) =
        preload;
    let code = code_of(text);
    let words = |text| pattern!(r"\w+").find_iter(text).map(|word| word.as_str());
    words(name).all(|part| words(&code).any(|word| word == part))
}

pub fn parse(text: &str) -> Loader {
    let code = code_of(text);
    let first = |pattern: &Regex| pattern.captures(&code).map(|found| found[1].to_owned());
    let mut preloads = preloads(text, &code);
    let mut libraries: Vec<(String, String)> = Vec::new();
    for found in pattern!(r#""(lib[\w.+-]*\.so[.\d]*)"(?::\s*"([\w.+-]+)")?"#).captures_iter(&code)
    {
        let soname = &found[1];
        if libraries.iter().all(|(_, known)| known != soname) {
            libraries.push((
                found.get(2).map_or(soname, |file| file.as_str()).to_owned(),
                soname.to_owned(),
            ));
        }
    }
    // A library that is opened by its bare name is a preload, unless the loader names no other.
    let opens = |preload: &Preload, soname: &str| matches!(preload, Preload::Soname { name, .. } if name == soname);
    if libraries
        .iter()
        .any(|(_, soname)| preloads.iter().all(|(preload, _)| !opens(preload, soname)))
    {
        libraries.retain(|(_, soname)| preloads.iter().all(|(preload, _)| !opens(preload, soname)));
    }
    preloads.retain(|(preload, _)| libraries.iter().all(|(_, soname)| !opens(preload, soname)));

    let signature = first(pattern!(r"def load_library\(\)([^:]*):")).unwrap_or_default();
    let returns_list = if signature.contains("->") {
        signature.contains("list")
    } else {
        code.contains(".append(") || code.contains("return [")
    };
    let only_warns = if base::packaging::header::is_generated(text) {
        !pattern!(r#"raise OSError\(f?"the wheel"#).is_match(&code)
    } else {
        pattern!(r"except OSError[^:\n]*:\s*(?:pass|continue|return|warn)").is_match(&code)
    };
    Loader {
        libraries,
        preloads,
        variable: first(pattern!(r#"(?:getenv\(|environ\.get\(|_VARIABLE =)\s*"(\w+)""#)),
        folder: first(pattern!(r#"(?:__file__\),|_FOLDERS = [\[(])\s*"([\w./-]+)""#)),
        prefer: if pattern!(r#"_PREFERENCE = "system"|_LIBRARY",\s*"true""#).is_match(&code) {
            Prefer::System
        } else {
            Prefer::Wheel
        },
        returns: if returns_list { Returns::List } else { Returns::Handle },
        on_failure: if only_warns { OnFailure::Warn } else { OnFailure::Raise },
    }
}
