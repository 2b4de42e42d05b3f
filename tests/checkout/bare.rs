//! A checkout named `demo` that has no manifest, and what `lint` says about it.

use crate::common::Sandbox;

pub const PYPROJECT: &str = "pyproject.toml";
pub const META: &str = "recipe/meta.yaml";
pub const RECIPE: &str = "recipe/recipe.yaml";
pub const DEPENDENCIES: &str = "dependencies.yaml";

#[derive(Clone, Default)]
pub struct Bare(Vec<(String, String)>);

impl Bare {
    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.0.push((path.to_owned(), text.trim_start_matches('\n').to_owned()));
        self
    }

    /// A `pyproject.toml` with these dependencies, and then `rest`.
    pub fn wheel(self, dependencies: &[&str], rest: &str) -> Self {
        let project = "[project]\nname = \"demo\"\nversion = \"1.0\"";
        self.file(PYPROJECT, &format!("{project}\ndependencies = {dependencies:?}\n{rest}"))
    }

    /// A `meta.yaml` that has Python and these entries in `host` and `run`.
    pub fn conda(self, host: &[&str], run: &[&str]) -> Self {
        let list = |entries: &[&str]| -> String {
            ["python"].iter().chain(entries).map(|entry| format!("    - {entry}\n")).collect()
        };
        let package = "package:\n  name: demo\n  version: \"1.0\"";
        let (host, run) = (list(host), list(run));
        self.file(META, &format!("{package}\nrequirements:\n  host:\n{host}  run:\n{run}"))
    }

    /// Both formats, with the same dependencies.
    pub fn needing(self, dependencies: &[&str]) -> Self {
        self.wheel(dependencies, "").conda(&[], dependencies)
    }

    #[track_caller]
    pub fn replacing(&self, from: &str, to: &str) -> Self {
        assert!(self.0.iter().any(|(_, text)| text.contains(from)), "no file has {from:?}");
        Self(self.0.iter().map(|(path, text)| (path.clone(), text.replace(from, to))).collect())
    }

    pub fn sandbox(&self) -> Sandbox {
        self.saved_as(str::to_owned)
    }

    fn saved_as(&self, save: impl Fn(&str) -> String) -> Sandbox {
        let sandbox = Sandbox::new();
        self.0.iter().for_each(|(path, text)| sandbox.write(&format!("demo/{path}"), save(text)));
        sandbox
    }

    /// Each finding as `severity[rule] file:line message`. Files as Windows saves them give the same.
    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        let found = findings(&self.sandbox(), "");
        let from_windows = self.saved_as(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(findings(&from_windows, ""), found);
        found
    }

    #[track_caller]
    pub fn is_clean(&self) {
        assert_eq!(self.findings(), [""; 0]);
    }

    /// There is one finding, which starts with `start` and has `part`.
    #[track_caller]
    pub fn has_only(&self, start: &str, part: &str) {
        let found = self.findings();
        let is_it = matches!(&found[..], [only] if only.starts_with(start) && only.contains(part));
        assert!(is_it, "expected {start} ... {part}, and found {found:#?}");
    }

    /// As `has_only`, and there is none once `from` is replaced by `to`.
    #[track_caller]
    pub fn is_mended_by(&self, (start, part): (&str, &str), (from, to): (&str, &str)) {
        self.has_only(start, part);
        self.replacing(from, to).is_clean();
    }
}

#[track_caller]
pub fn findings(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let json = sandbox.recipegen(&format!("lint --checkout demo --format json {options}")).json();
    let line = |finding: &serde_json::Value| {
        let [severity, rule, file, message] = ["severity", "rule", "file", "message"]
            .map(|key| finding[key].as_str().unwrap_or_default());
        let file = file.strip_prefix("demo/").unwrap_or(file);
        format!("{severity}[{rule}] {file}:{} {message}", finding["line"])
    };
    json["findings"].as_array().unwrap().iter().map(line).collect()
}
