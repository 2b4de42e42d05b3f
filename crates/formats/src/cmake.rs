//! The lines of a CMake file that choose a CUDA runtime.

use std::ops::Range;

use base::packaging::{Cudart, Release};
use base::path::{folder_of, join, normalize};
use base::requirement::Format;
use base::text::line_number;
use base::tree::Tree;

pub const LISTS_FILE: &str = "CMakeLists.txt";

struct Command<'a> {
    name: String,
    /// Without their quotes.
    arguments: Vec<(&'a str, Range<usize>)>,
}

/// The length of the `[==[ ... ]==]` that starts `rest`, if one does.
fn bracket_length(rest: &str) -> Option<usize> {
    let equals = rest.strip_prefix('[')?.bytes().take_while(|byte| *byte == b'=').count();
    rest[1 + equals..].strip_prefix('[')?;
    let closer = format!("]{}]", "=".repeat(equals));
    Some(rest.find(&closer).map_or(rest.len(), |end| end + closer.len()))
}

/// The length of `rest` up to the first character that `ends` it and that no backslash escapes.
fn length_before(rest: &str, ends: impl Fn(char) -> bool) -> usize {
    let mut chars = rest.char_indices();
    while let Some((offset, c)) = chars.next() {
        if c == '\\' {
            chars.next();
        } else if ends(c) {
            return offset;
        }
    }
    rest.len()
}

fn commands(text: &str) -> Vec<Command<'_>> {
    let mut commands: Vec<Command<'_>> = Vec::new();
    let (mut at, mut depth, mut word) = (0, 0usize, "");
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (mut length, mut argument) = (first.len_utf8(), None);
        match first {
            '#' => {
                length = bracket_length(&rest[1..])
                    .map_or_else(|| rest.find('\n').unwrap_or(rest.len()), |length| length + 1)
            }
            '(' => {
                commands.extend(
                    (depth == 0).then(|| Command {
                        name: word.to_ascii_lowercase(),
                        arguments: Vec::new(),
                    }),
                );
                depth += 1;
            }
            ')' => depth = depth.saturating_sub(1),
            '"' => {
                let inside = length_before(&rest[1..], |c| c == '"');
                (length, argument) = ((inside + 2).min(rest.len()), Some(at + 1..at + 1 + inside));
            }
            _ if first.is_whitespace() || first == base::text::BOM => {}
            _ => match bracket_length(rest) {
                Some(bracketed) => length = bracketed,
                None => {
                    length = length_before(rest, |c| c.is_whitespace() || "()#\"".contains(c));
                    argument = Some(at..at + length);
                }
            },
        }
        match (argument, commands.last_mut().filter(|_| depth > 0)) {
            (Some(range), Some(command)) => command.arguments.push((&text[range.clone()], range)),
            (Some(range), None) => word = &text[range],
            _ => {}
        }
        at += length;
    }
    commands
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// `None` if the file does not show which.
    pub cudart: Option<Cudart>,
    pub kind: ChoiceKind,
    /// The argument that makes the choice.
    pub range: Range<usize>,
    pub line: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChoiceKind {
    /// `USE_STATIC ON`.
    Literal,
    /// Through a variable, whose default in the file is the choice's `cudart`.
    Variable,
    /// A link to `CUDA::cudart`, or the `CUDA_RUNTIME_LIBRARY` property.
    Link,
}

/// CMake's spellings of true and false, in pairs.
pub const BOOLEANS: [(&str, &str); 5] =
    [("ON", "OFF"), ("TRUE", "FALSE"), ("YES", "NO"), ("Y", "N"), ("1", "0")];

fn use_static(value: &str) -> Option<Cudart> {
    let is = |word: &str| value.eq_ignore_ascii_case(word);
    BOOLEANS.iter().find_map(|(yes, no)| {
        is(yes).then_some(Cudart::Static).or(is(no).then_some(Cudart::Dynamic))
    })
}

/// The one value that the file gives a variable, by `option` or `set`.
fn default_of(commands: &[Command<'_>], variable: &str) -> Option<Cudart> {
    let definitions = commands
        .iter()
        .filter(|command| command.arguments.first().is_some_and(|(name, _)| *name == variable));
    let mut values = definitions.filter_map(|command| match &*command.name {
        "option" => Some(
            command.arguments.get(2).map_or(Some(Cudart::Dynamic), |(value, _)| use_static(value)),
        ),
        "set" => Some(command.arguments.get(1).and_then(|(value, _)| use_static(value))),
        _ => None,
    });
    let first = values.next()?;
    first.filter(|_| values.all(|other| other == first))
}

fn link_choice(argument: &str) -> Option<(Option<Cudart>, ChoiceKind)> {
    let (before, after) = argument.split_once("CUDA::cudart")?;
    if before.contains("COMPILE_ONLY:")
        || before.contains("TARGET_FILE")
        || before.contains("TARGET_PROPERTY")
    {
        return None;
    }
    match &after
        [..after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len())]
    {
        _ if after.starts_with("${") || after.starts_with("$<") => {
            Some((None, ChoiceKind::Variable))
        }
        "" => Some((Some(Cudart::Dynamic), ChoiceKind::Link)),
        "_static" => Some((Some(Cudart::Static), ChoiceKind::Link)),
        _ => None,
    }
}

pub fn choices(text: &str) -> Vec<Choice> {
    choices_of(text, &commands(text))
}

fn choices_of(text: &str, commands: &[Command<'_>]) -> Vec<Choice> {
    let mut choices = Vec::new();
    for Command { name, arguments } in commands {
        let may_link = name.contains("link_libraries") || matches!(&**name, "set" | "list");
        for (index, (argument, range)) in arguments.iter().enumerate() {
            let previous = index.checked_sub(1).map_or("", |index| arguments[index].0);
            let found = if previous == "USE_STATIC" && name.starts_with("rapids_cuda_") {
                let variable = argument
                    .strip_prefix("${")
                    .and_then(|rest| rest.strip_suffix('}'))
                    .unwrap_or(argument);
                Some(use_static(argument).map_or_else(
                    || (default_of(commands, variable), ChoiceKind::Variable),
                    |literal| (Some(literal), ChoiceKind::Literal),
                ))
            } else if previous.ends_with("CUDA_RUNTIME_LIBRARY") && name.starts_with("set") {
                match &*argument.to_ascii_lowercase() {
                    "static" => Some((Some(Cudart::Static), ChoiceKind::Link)),
                    "shared" => Some((Some(Cudart::Dynamic), ChoiceKind::Link)),
                    "none" => None,
                    _ => Some((None, ChoiceKind::Variable)),
                }
            } else {
                link_choice(argument).filter(|_| may_link)
            };
            choices.extend(found.map(|(cudart, kind)| Choice {
                cudart,
                kind,
                range: range.clone(),
                line: line_number(text, range.start),
            }));
        }
    }
    choices
}

/// The first argument of each call of `command`.
fn first_arguments<'a>(commands: &[Command<'a>], name: &str) -> impl Iterator<Item = &'a str> {
    let calls = commands.iter().filter(move |command| command.name == name);
    calls.filter_map(|command| Some(command.arguments.first()?.0))
}

fn project_version(commands: &[Command<'_>]) -> Option<Release> {
    let project = commands.iter().find(|command| command.name == "project")?;
    Release::parse(
        project.arguments.iter().skip_while(|(argument, _)| *argument != "VERSION").nth(1)?.0,
    )
}

/// Every `CMakeLists.txt` of a checkout.
pub struct Project {
    pub files: Vec<File>,
}

pub struct File {
    pub path: String,
    pub choices: Vec<Choice>,
    project: Option<String>,
    release: Option<Release>,
    subdirectories: Vec<String>,
}

impl Project {
    pub fn read(tree: &dyn Tree) -> Self {
        let read = |path: String| {
            let text = tree.scan(&path)?;
            let commands = commands(&text);
            let below = |folder: &str| {
                normalize(&join(folder_of(&path), &format!("{folder}/{LISTS_FILE}")))
            };
            let project = first_arguments(&commands, "project")
                .next()
                .map(|name| Format::Wheel.canonical(name));
            Some(File {
                choices: choices_of(&text, &commands),
                project,
                release: project_version(&commands),
                subdirectories: first_arguments(&commands, "add_subdirectory")
                    .filter_map(below)
                    .collect(),
                path,
            })
        };
        Self { files: tree.find(&|name| name == LISTS_FILE).into_iter().filter_map(read).collect() }
    }

    /// The version of the outermost `project()` that states one.
    pub fn release(&self) -> Option<Release> {
        self.files
            .iter()
            .filter(|file| file.release.is_some())
            .min_by_key(|file| file.path.len())?
            .release
            .clone()
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.files.iter().find(|file| file.path == path)
    }

    /// The file that builds a library, or the tests of one: the project of its name, or the one
    /// that its wheel builds.
    pub fn file_of(&self, package: &str, wheel_folder: Option<&str>) -> Option<&File> {
        let package = Format::Wheel.canonical(package);
        if let Some(library) = package.strip_suffix("-tests") {
            return self.file(&join(
                folder_of(&self.file_of(library, None)?.path),
                &format!("tests/{LISTS_FILE}"),
            ));
        }
        let through_wheel = || {
            let own = self.file(&join(wheel_folder?, LISTS_FILE))?;
            own.subdirectories
                .iter()
                .filter(|path| !path.starts_with(folder_of(&own.path)))
                .find_map(|path| self.file(path))
        };
        let by_name = || {
            let short = package.strip_prefix("lib")?;
            let named = self.files.iter().filter(|file| {
                file.project.as_deref().is_some_and(|name| name == short || name == package)
            });
            named.min_by_key(|file| (file.choices.is_empty(), file.path.len()))
        };
        let top = through_wheel().or_else(by_name)?;
        // A project may leave its targets to a source folder.
        let sources = ["cpp", "src"]
            .map(|folder| join(folder_of(&top.path), &format!("{folder}/{LISTS_FILE}")));
        let below = sources
            .iter()
            .filter(|path| top.subdirectories.contains(path))
            .filter_map(|path| self.file(path));
        std::iter::once(top).chain(below).find(|file| !file.choices.is_empty()).or(Some(top))
    }
}

impl Choice {
    /// Whether a file other than the one at `path` may set the variable that makes this choice.
    pub fn may_be_overridden(&self, tree: &dyn Tree, path: &str) -> bool {
        const ENDINGS: [&str; 9] = [
            LISTS_FILE,
            ".cmake",
            "Presets.json",
            ".sh",
            "Makefile",
            ".yaml",
            ".yml",
            ".toml",
            "setup.py",
        ];
        let may_set = |name: &str| ENDINGS.iter().any(|ending| name.ends_with(ending));
        let text = tree.scan(path).unwrap_or_default();
        let variable = text.get(self.range.clone()).unwrap_or_default();
        let variable = variable.trim_matches(['$', '{', '}']);
        let mut others = tree.find(&may_set).into_iter().filter(|other| other != path);
        tree.left_out().iter().any(|other| may_set(other))
            || others.any(|other| tree.scan(&other).is_some_and(|text| text.contains(variable)))
    }
}

/// What choices amount to: dynamic if any is. `None` if there are none, or one is unknown.
pub fn verdict<'a>(choices: impl IntoIterator<Item = &'a Choice>) -> Option<Cudart> {
    let all: Vec<_> = choices.into_iter().map(|choice| choice.cudart).collect();
    if all.contains(&Some(Cudart::Dynamic)) {
        Some(Cudart::Dynamic)
    } else {
        all.first().copied().filter(|_| !all.contains(&None))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_messages_and_lookalikes_choose_nothing() {
        let text = r#"# rapids_cuda_init_runtime(USE_STATIC OFF)
#[=[ target_link_libraries(a CUDA::cudart) ]] ]=]
message("link \"CUDA::cudart\" (or not")
if(TARGET CUDA::cudart)
target_link_libraries(a CUDA::cudart_static_deps $<COMPILE_ONLY:CUDA::cudart>)
option(STATIC "why" ON)
RAPIDS_CUDA_INIT_RUNTIME(USE_STATIC ${STATIC})
rapids_cuda_set_runtime(a # é
  USE_STATIC "off")
target_link_libraries(a $<$<BOOL:${B}>:CUDA::cudart> CUDA::cudart${suffix})"#;
        let found: Vec<_> = choices(text)
            .into_iter()
            .map(|choice| (choice.line, choice.kind, choice.cudart))
            .collect();
        let (dynamic, statically) = (Some(Cudart::Dynamic), Some(Cudart::Static));
        let expected = [
            (7, ChoiceKind::Variable, statically),
            (9, ChoiceKind::Literal, dynamic),
            (10, ChoiceKind::Link, dynamic),
            (10, ChoiceKind::Variable, None),
        ];
        assert_eq!(found, expected);
    }
}
