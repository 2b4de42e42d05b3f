//! A `site` folder of installed wheels and a `system` folder on the library path.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use serde::Deserialize;
use serde_json::Value;

use crate::common::{Output, Sandbox, project, run};

pub struct Site {
    pub sandbox: Sandbox,
    variables: Vec<(String, String)>,
}

/// What one call of `load_library()` did. Libraries go by their paths in the sandbox.
#[derive(Debug, Deserialize)]
pub struct Outcome {
    pub result: Value,
    pub error: String,
    pub warnings: Vec<String>,
    pub mapped: Vec<String>,
    /// The libraries whose constructors ran, in order.
    #[serde(default)]
    pub order: Vec<String>,
}

impl Site {
    /// Installs the generated loaders of these modules, as yet without libraries.
    pub fn with(modules: &[&str]) -> Self {
        static LOADERS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
            let sandbox = Sandbox::with_manifest(include_str!("repos.yaml"));
            sandbox.recipegen("render --only loaders").expect_code(0);
            sandbox.files("out/site")
        });
        let sandbox = Sandbox::new();
        for module in modules {
            let (key, folder) = (module.rsplit('.').next().unwrap(), module.replace('.', "/"));
            let loader = &LOADERS[&format!("{key}/{folder}/load.py")];
            sandbox.write(&format!("site/{folder}/load.py"), loader);
            sandbox
                .write(&format!("site/{folder}/__init__.py"), "from .load import load_library\n");
        }
        Self { sandbox, variables: Vec::new() }
    }

    /// Compiles a library for each path, with its file name as its SONAME.
    pub fn libraries(self, paths: &[&str]) -> Self {
        paths.iter().fold(self, |site, path| site.library(path, &[]))
    }

    /// Compiles a library that exports `origin` and a symbol of its own, such as `in_libone`.
    pub fn library(self, path: &str, flags: &[&str]) -> Self {
        // Many tests use the same few libraries, which link nothing else.
        static PLAIN: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());
        if flags.is_empty()
            && let Some(bytes) = PLAIN.lock().unwrap().get(path)
        {
            self.sandbox.write(path, bytes);
            return self;
        }
        let file = Path::new(path).file_name().unwrap().to_str().unwrap();
        let stem = file.split('.').next().unwrap();
        let source = format!(
            r#"#include <stdio.h>
            const char *origin = "{path}";
            int in_{stem};
            __attribute__((constructor)) static void announce(void) {{ dprintf(1, "{path}\n"); }}
            #ifdef UNRESOLVED
            int nowhere(void);
            int call(void) {{ return nowhere(); }}
            #endif"#
        );
        self.sandbox.write("library.c", source);
        self.sandbox.write(path, "");
        let mut cc = self.sandbox.command("cc");
        cc.args(["-shared", "-fPIC", "library.c", "-o", path, "-Wl,--no-as-needed"]);
        run(cc.arg(format!("-Wl,-soname,{file}")).args(flags)).expect_code(0);
        if flags.is_empty() {
            let bytes = std::fs::read(self.sandbox.path(path)).unwrap();
            PLAIN.lock().unwrap().insert(path.to_owned(), bytes);
        }
        self
    }

    /// Compiles a library that is found, but does not load.
    pub fn broken(self, path: &str) -> Self {
        self.library(path, &["-DUNRESOLVED"])
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        self.sandbox.write(path, text);
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sets the derived preference variable of a module.
    pub fn prefer_system(self, module: &str, value: &str) -> Self {
        self.variable(&format!("RAPIDS_{}_PREFER_SYSTEM_LIBRARY", module.to_uppercase()), value)
    }

    /// Runs a script under `-W error`, with the names of `probe.py` at hand.
    pub fn python(&self, script: &str) -> Output {
        let paths = std::env::join_paths([self.sandbox.path("site"), project("tests/loader")]);
        // `python3` may be a version manager's script, which is slow to start.
        static PYTHON: LazyLock<String> = LazyLock::new(|| {
            let asked =
                run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
            asked.expect_code(0).stdout.trim_end().to_owned()
        });
        let mut python = self.sandbox.command(&*PYTHON);
        python.args(["-B", "-S", "-W", "error", "-c", &format!("from probe import *\n{script}")]);
        python.env("PYTHONPATH", paths.unwrap()).env_remove("RAPIDS_LOADER_DEBUG");
        python.env("LD_LIBRARY_PATH", self.sandbox.path("system"));
        run(python.envs(self.variables.clone()))
    }

    #[track_caller]
    pub fn load(&self, module: &str) -> Outcome {
        self.load_after("", module)
    }

    #[track_caller]
    pub fn load_after(&self, script: &str, module: &str) -> Outcome {
        let output = self.python(&format!("{script}\nreport({module:?})")).expect_code(0);
        assert_eq!(output.stderr, "");
        let mut order: Vec<_> = output.stdout.lines().map(str::to_owned).collect();
        let outcome = serde_json::from_str(&order.pop().unwrap()).unwrap();
        Outcome { order, ..outcome }
    }
}

impl Outcome {
    /// Checks that the call neither warned nor raised.
    #[track_caller]
    pub fn silently(self) -> Self {
        assert!(self.warnings.is_empty() && self.error.is_empty(), "{self:#?}");
        self
    }

    /// Checks that the call returned after one warning, which holds each of `parts`.
    #[track_caller]
    pub fn warning(self, parts: &[&str]) -> Self {
        assert!(self.warnings.len() == 1 && self.error.is_empty(), "{self:#?}");
        assert!(parts.iter().all(|part| self.warnings[0].contains(part)), "{self:#?}");
        self
    }

    /// Checks that these libraries were returned, and that the process holds no other.
    #[track_caller]
    pub fn loaded_only(self, paths: &[&str]) {
        let returned = match &self.result {
            Value::Null => Vec::new(),
            Value::Array(handles) => handles.clone(),
            handle => vec![handle.clone()],
        };
        assert_eq!(returned, paths, "{self:#?}");
        let mut sorted = paths.to_vec();
        sorted.sort_unstable();
        assert_eq!(self.mapped, sorted, "{self:#?}");
    }
}
