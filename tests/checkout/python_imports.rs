//! What a package's modules import, against what it declares.

use crate::bare::*;
use crate::common::{project, run, tool};
use crate::runner::shell;

const INIT: &str = "demo/__init__.py";
const UNDECLARED: &str = "warning[undeclared-import]";
const DOUBTFUL: &str = "note[undeclared-import]";

/// A package with no dependencies, and this `__init__.py`.
fn importing(source: &str) -> Bare {
    Bare::default().needing(&[]).file(INIT, source)
}

#[test]
fn each_missing_package_is_one_finding_for_both_formats() {
    let package =
        importing("import os, gear.teeth as teeth\nfrom . import more\nfrom gear import wheel\n")
            .file("demo/more.py", "import gear\nfrom sklearn.svm import (\n    SVC,\n)\n")
            .file(
                "demo/fast.pyx",
                "cimport cython\nfrom libcpp.string cimport string\nimport cupyx, cupy\n",
            );
    insta::assert_snapshot!(package.sandbox().recipegen("lint --checkout demo").stdout);
    package.needing(&["gear", "scikit-learn", "cupy"]).is_clean();
}

#[test]
fn guarded_and_type_only_imports_do_not_count() {
    for guarded in [
        "try:\n    import gear\nexcept ImportError:\n    gear = None\n",
        "try: import json\nexcept ImportError: import gear\n",
        "try:\n    import gear\nexcept ImportError:\n    raise SystemExit('no gear')\nimport gear.teeth\n",
        "with contextlib.suppress(ImportError):\n    import gear\n",
        "if typing.TYPE_CHECKING:\n    import gear\n",
        "if sys.platform == 'win32':\n    pass\nelse:\n    import gear\n",
        "def load(\n    first,\n):\n    import gear\n",
        "class Box:\n\tasync def load(self):\n\t\timport gear\n",
        "'''\nimport gear\n\\''' '\nimport gear\n'''\n# import gear\nx = \"\\\nimport gear\"\n",
    ] {
        importing(guarded).is_clean();
        importing(&format!("{guarded}import cog\n")).has_only(UNDECLARED, "`cog`");
    }
    importing("# old line ends\rimport gear\r").has_only(UNDECLARED, "__init__.py:2");
    importing("").file("demo/fast.pyx", "cdef int load() except -1:\n    import gear\n").is_clean();
}

#[test]
fn tests_and_their_helpers_do_not_count() {
    for path in [
        "tests/a.py",
        "demo/tests/a.py",
        "demo/testing.py",
        "demo/test_a.py",
        "demo/benchmarks/a.py",
        "setup.py",
    ] {
        importing("").file(path, "import gear\n").is_clean();
    }
    importing("").file("demo/plugin.py", "import gear\nimport pytest\n").is_clean();
    importing("").file("demo/attest.py", "import gear\n").has_only(UNDECLARED, "attest.py:1");
}

#[test]
fn an_extra_declares_a_module_unless_it_is_for_developers() {
    let with_extra = |extra: &str| {
        importing("import gear\n")
            .wheel(&[], &format!("optional-dependencies.{extra} = [\"gear\"]\n"))
    };
    with_extra("fast").is_clean();
    with_extra("test-slow").has_only(UNDECLARED, "only the extra `test-slow` has it");
    importing("import gear\n")
        .wheel(&[], "dynamic = [\"optional-dependencies\"]\n")
        .has_only(DOUBTFUL, "gear");
    importing("import gear\n").replacing("  run:", "  run_constrained: [gear]\n  run:").is_clean();
    importing("import dask, distributed\n")
        .wheel(&["dask[distributed]"], "")
        .conda(&[], &["dask"])
        .is_clean();
}

#[test]
fn an_optional_module_gives_only_a_note() {
    let with_part = |init: &str| importing(init).file("demo/part.py", "import gear\n");
    with_part("").has_only(UNDECLARED, "gear");
    let tried = with_part("try:\n    from . import part\nexcept ImportError:\n    pass\n");
    tried.has_only(DOUBTFUL, "optional module");
    tried.file("demo/other.py", "import demo.part\n").has_only(UNDECLARED, "gear");
    with_part("def load():\n    from .part import thing\n").has_only(DOUBTFUL, "gear");
    let vendored = importing("").file("demo/_vendor/cog.py", "import gear\n");
    vendored.has_only(DOUBTFUL, "gear");
    vendored.file("demo/other.py", "from ._vendor import cog\n").has_only(UNDECLARED, "gear");
    with_part("PLUGINS = ['demo.part']\n").has_only(DOUBTFUL, "gear");
    importing("").file("demo/io/gear.py", "import gear\n").has_only(DOUBTFUL, "gear");
    importing("from .io import gear\n")
        .file("demo/io/gear.py", "import gear\n")
        .has_only(UNDECLARED, "gear");
}

#[test]
fn a_cimport_may_be_only_for_building() {
    let package = importing("").file("demo/fast.pyx", "from gear.teeth cimport Tooth\n");
    package.has_only(UNDECLARED, "gear");
    package.clone().conda(&["gear"], &[]).has_only(DOUBTFUL, "cimport");
    package.file("demo/gear/teeth.pxd", "").is_clean();
}

#[test]
fn modules_are_matched_with_their_projects() {
    for (module, project) in [
        ("yaml", "pyyaml"),
        ("dateutil.parser", "python-dateutil"),
        ("cuda.bindings.driver", "cuda-bindings"),
        ("google.protobuf", "protobuf"),
        ("gear", "the-gear-sdk"),
    ] {
        importing(&format!("import {module}\n")).needing(&[project]).is_clean();
    }
    let both = importing("from cuda import bindings, core\n").needing(&["cuda-bindings"]);
    both.has_only(UNDECLARED, "`cuda.core`");
    // A likeness explains nothing if the project has a module of its own.
    importing("import gear, gear_extras\n").needing(&["gear"]).has_only(UNDECLARED, "gear_extras");
    importing("import numpy\n").wheel(&["numpy"], "").conda(&["numpy"], &[]).is_clean();
}

#[test]
fn modules_are_found_in_each_usual_layout() {
    for (path, settings) in [
        ("src/demo/__init__.py", ""),
        ("demo.py", ""),
        ("demo/without_init.py", ""),
        ("code/other/__init__.py", "[tool.hatch.build.targets.wheel]\npackages = [\"code/other\"]"),
        ("code/demo/__init__.py", "[tool.setuptools.packages.find]\nwhere = [\"code\"]"),
        ("other/__init__.py", "[tool.setuptools.packages.find]\ninclude = [\"other*\"]"),
    ] {
        Bare::default().wheel(&[], settings).file(path, "import gear\n").has_only(UNDECLARED, path);
    }
    let in_src =
        Bare::default().wheel(&[], "").file("src/demo.py", "import helper\nfrom . import x\n");
    in_src.file("src/helper/__init__.py", "").is_clean();
    let in_namespace = Bare::default().wheel(&[], "").replacing("\"demo\"", "\"azure-demo\"");
    let source = "import azure.demo.part, azure.core\n";
    in_namespace.file("azure/demo/__init__.py", source).has_only(UNDECLARED, "`azure.core`");
    let conda_only =
        Bare::default().conda(&[], &[]).file("setup.py", "").file(INIT, "import gear\n");
    conda_only.has_only(UNDECLARED, "its conda package does not");
    Bare::default().needing(&["gear"]).file("unrelated/__init__.py", "import cog\n").is_clean();
}

#[test]
fn a_dependency_that_no_module_mentions_is_a_note() {
    let unused = importing("# gear\n'''gear is good'''\n").needing(&["gear"]);
    unused.has_only("note[unused-dependency] pyproject.toml:4", "`gear`");
    unused
        .clone()
        .file("tests/test_a.py", "import gear\n")
        .has_only("note[unused-dependency]", "gear");
    for mention in ["def load():\n    import gear\n", "load('gear.teeth')\n"] {
        unused.clone().file("demo/more.py", mention).is_clean();
    }
    let sandbox = unused.file("demo/more.py", "import gear\n").sandbox();
    shell(
        &sandbox,
        "cd demo && git init -q && git add . && git commit -qm Start
        git sparse-checkout set --no-cone '/*' '!more.py'",
    );
    assert!(!findings(&sandbox, "").concat().contains("unused-dependency"));
}

#[test]
fn imports_say_which_format_is_wrong() {
    let only_in_conda = |source: &str, name: &str| importing(source).conda(&[], &[name]);
    let (mistake, note) = ("warning[one-format-only]", "note[one-format-only]");
    only_in_conda("import gear\n", "gear").has_only(mistake, "imports it (demo/__init__.py:1)");
    only_in_conda("", "gear").has_only(note, "no module mentions it");
    only_in_conda("run(['gear', '-v'])\n", "gear").has_only(note, "gear");
    only_in_conda("try: import gear\nexcept ImportError: pass\n", "gear").has_only(note, "guarded");
    only_in_conda("import libgear\n", "libgear").has_only(mistake, "libgear");
    only_in_conda("", "libgear").is_clean();
    // A mere likeness is no proof of an import.
    let found = only_in_conda("import gear\n", "the-gear-sdk").findings().concat();
    assert!(found.starts_with(mistake) && !found.contains("imports it"), "{found}");
    importing("").wheel(&["gear"], "").has_only(mistake, "no module mentions it");
}

#[test]
fn a_dependency_that_another_brings_in_must_still_be_declared() {
    let package = importing("import cog\n")
        .wheel(&["cog", "gear"], "")
        .conda(&[], &["cog"])
        .file("cog/pyproject.toml", "[project]\nname = 'cog'\ndependencies = ['gear']\n")
        .file(
            "cog/recipe/meta.yaml",
            "package:\n  name: cog\nrequirements:\n  run: [python, gear]\n",
        );
    package.has_only("note[one-format-only]", "only through cog");
    package
        .file("demo/more.py", "import gear\n")
        .has_only("warning[one-format-only]", "only through cog");
}

#[test]
fn only_a_new_package_stops_the_hook_and_imports_can_be_left_out() {
    let sandbox = importing("import gear\n").sandbox();
    shell(&sandbox, "cd demo && git init -q && git add . && git commit -qm Start");
    sandbox.write("demo/demo/__init__.py", "");
    sandbox.write("demo/demo/moved.py", "\nimport gear.teeth\n");
    shell(&sandbox, "git -C demo add .");
    assert_eq!(findings(&sandbox, "--base HEAD"), [""; 0]);
    sandbox.write("demo/demo/new.py", "import cog\n");
    shell(&sandbox, "git -C demo add .");
    assert_eq!(findings(&sandbox, "--base HEAD").len(), 1);
    assert_eq!(findings(&sandbox, "--no-imports"), [""; 0]);
}

#[test]
fn dropping_a_dependency_that_is_imported_is_a_step_and_can_be_waived() {
    let sandbox = importing("import gear\n").needing(&["gear"]).sandbox();
    let package =
        "{kind: pure, drop: [gear], conda: {recipe: recipe}, wheel: {path: ., suffix: false}}";
    sandbox.write("repos.yaml", crate::case::manifest("", &format!("demo: {package}")));
    let printed = sandbox.recipegen("render --checkout demo --strict").expect_code(1).stderr;
    assert!(
        printed.contains("[undeclared-import]: after this change, demo imports `gear`"),
        "{printed}"
    );
    sandbox.edit("repos.yaml", "kind:", "allow: {undeclared-import: users bring it}, kind:");
    for options in ["", "--no-imports"] {
        assert_eq!(findings(&sandbox, options), [""; 0]);
    }
    sandbox.write("demo/demo/__init__.py", "");
    assert!(findings(&sandbox, "").concat().starts_with("warning[unused-waiver]"));
}

/// Python's own parser reads the same modules: those of conda-build's environment, as one package.
#[test]
#[ignore = "needs scripts/provision.py"]
fn pythons_parser_finds_the_same_imports() {
    let sandbox = importing("").sandbox();
    let mut python = sandbox.command(tool("conda/bin/python"));
    python.arg(project("tests/checkout/marked_imports.py")).arg("demo/demo");
    let expected = run(&mut python).expect_code(0).stdout;
    let mut expected: Vec<_> = expected.lines().collect();
    assert!(expected.len() > 2000, "{}", expected.len());
    let found = findings(&sandbox, "");
    let mut found: Vec<_> = found.iter().filter_map(|finding| finding.split('`').nth(1)).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
}
