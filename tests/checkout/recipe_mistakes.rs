//! Mistakes in recipes, and things that only look like them. None of them needs a manifest.

use crate::bare::*;
use crate::common::{run, tool};
use crate::runner::shell;

/// A recipe whose summary shows `value`, and whether that equals the text "12".
fn with_context(value: &str) -> Bare {
    let rest = "package: {name: demo, version: '1.0'}\nabout:\n  summary: x${{ part }} ${{ part == \"12\" }}\n";
    Bare::default().file(RECIPE, &format!("context:\n  part: {value}\n{rest}"))
}

/// Values that give the digits 12, and whether they stay text in every rattler-build.
const TWELVES: [(&str, bool); 6] = [
    ("12", false),
    (r#"${{ env.get("PART") }}"#, false),
    (r#"${{ "1" }}${{ "2" }}"#, false),
    (r#"${{ env.get("PART") | int }}"#, false),
    (r#""12""#, true),
    (r#"'${{ env.get("PART") }}'"#, true),
];

#[test]
fn an_unquoted_number_that_is_compared_with_text() {
    let fault = "warning[unquoted-number] recipe/recipe.yaml:2";
    for (value, is_text) in TWELVES {
        let recipe = with_context(value);
        if is_text { recipe.is_clean() } else { recipe.has_only(fault, "recipe.yaml:5") }
    }
    let number = with_context("12");
    for compared in
        [r#""12" != part"#, r#"linux and (part in ["a", "13"])"#, r#"1 if part == '12'"#]
    {
        number.replacing(r#"part == "12""#, compared).has_only(fault, "`part`");
    }
    for harmless in ["part == 12", r#"part == "twelve""#, r#"part ~ "" == "12""#] {
        number.replacing(r#"part == "12""#, harmless).is_clean();
    }
    with_context("3.10").replacing(r#""12""#, r#""3.10""#).is_clean();
    // conda-forge builds with the newest rattler-build, where an expression keeps its type.
    with_context(TWELVES[1].0).file(".ci_support/linux_64_.yaml", "zlib: ['1']\n").is_clean();
}

#[test]
fn an_unquoted_number_that_loses_zeros() {
    let fault = ("warning[unquoted-number] recipe/recipe.yaml:2", "leading zeros");
    for value in ["0412", r#"${{ git.head_rev(".")[:8] }}"#] {
        let recipe = with_context(value).replacing(r#"part == "12""#, "1");
        recipe.is_mended_by(fault, (value, &format!("'{value}'")));
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn rattler_build_makes_numbers_of_just_those_values() {
    let summary = |builder: &str, value: &str, part: &str| {
        let sandbox = with_context(value).sandbox();
        let mut command = sandbox.command(tool(&format!("{builder}/bin/rattler-build")));
        command.args(["build", "--render-only", "-r", "demo/recipe"]).env("PART", part);
        let rendered = run(&mut command).expect_code(0).json();
        rendered[0]["recipe"]["about"]["summary"].as_str().unwrap().to_owned()
    };
    for (value, is_text) in TWELVES {
        assert_eq!(summary("rattler-cache", value, "12"), format!("x12 {is_text}"), "{value}");
        let is_only_for_old = with_context(value).findings().concat().contains("before 0.58");
        let expected = format!("x12 {}", is_text || is_only_for_old);
        assert_eq!(summary("conda", value, "12"), expected, "{value}");
    }
    assert_eq!(summary("rattler-cache", TWELVES[1].0, "0412"), "x412 false");
    assert_eq!(summary("conda", "0412", ""), "x412 false");
    assert_eq!(summary("conda", "3.10", ""), "x3.10 false");
}

#[test]
fn a_build_that_runs_pip_without_having_it() {
    let fault = ("warning[missing-pip] recipe/meta.yaml:", "runs pip");
    let recipe = Bare::default().conda(&["setuptools"], &[]);
    let with_script = |script: &str| {
        recipe.replacing("requirements:", &format!("build:\n  script: {script}\nrequirements:"))
    };
    let install = "$PYTHON -m pip \\\n  install .\n";
    for runs_pip in [
        with_script("{{ PYTHON }} -m pip install . -vv"),
        recipe.clone().file("recipe/build.sh", install),
        with_script("bash $RECIPE_DIR/install.sh").file("recipe/install.sh", install),
        with_script("./build.sh demo").file("build.sh", install),
    ] {
        runs_pip.is_mended_by(fault, ("- setuptools", "- pip"));
        runs_pip.replacing("- setuptools", "- {{ environ['TOOL'] }}").is_clean();
    }
    for other in
        ["python setup.py install", "uv pip install .", "make  # not pip install", "pip check"]
    {
        with_script(other).file("recipe/build.sh", install).is_clean();
    }
    let in_rattler_build = "package: {name: demo, version: '1.0'}\nbuild:\n  script:\n    content:\n      - pip install .\nrequirements:\n  host: [python]\n";
    let in_rattler_build = Bare::default().file(RECIPE, in_rattler_build);
    in_rattler_build.is_mended_by(
        ("warning[missing-pip] recipe/recipe.yaml:7", "demo"),
        ("[python]", "[python, pip]"),
    );
}

#[test]
fn a_recipe_that_no_environment_agrees_with() {
    let lists = |entries: &str| {
        let files = "files:\n  dev: {output: conda, includes: [dev]}\n";
        format!(
            "{files}dependencies:\n  dev:\n    common:\n      - {{output_types: conda, packages: [{entries}]}}\n"
        )
    };
    let fault = ("warning[environment-mismatch] recipe/meta.yaml:", "`gear>=13`");
    for recipe in
        [Bare::default().conda(&[], &["gear =12"]), Bare::default().conda(&["gear <13"], &[])]
    {
        recipe
            .clone()
            .file(DEPENDENCIES, &lists("gear>=13, gear"))
            .is_mended_by(fault, (">=13", ">=12"));
        let with_old = lists("gear>=13")
            + "  old: {common: [{output_types: conda, packages: [gear==12.1]}]}\n";
        recipe.file(DEPENDENCIES, &with_old).is_clean();
    }
    let recipe = Bare::default().conda(&[], &["gear =12"]);
    let environment = "dependencies:\n  - gear>=13\n";
    recipe.clone().file("environment.yml", environment).is_mended_by(fault, (">=13", ">=12"));
    recipe.file("docs/environment.yml", environment).is_clean();
}

#[test]
fn the_usual_names_in_conda_and_on_pypi_are_one_project() {
    for (conda, wheel) in [
        ("redis-py", "redis"),
        ("python-kubernetes", "kubernetes"),
        ("py-opencv", "opencv-python-headless"),
        ("opencv", "opencv-python"),
        ("psycopg2", "psycopg2-binary"),
        ("ray-core", "ray"),
        ("anything-base", "anything"),
    ] {
        Bare::default().conda(&[], &[conda]).wheel(&[wheel], "").is_clean();
    }
    let with_specs = Bare::default().conda(&[], &["redis-py >=4"]).wheel(&["redis>=5"], "");
    with_specs.is_mended_by(("warning[spec-mismatch]", "redis-py >=4"), (">=4", ">=5"));
    Bare::default().conda(&[], &["dask"]).wheel(&["dask", "distributed"], "").is_clean();
}

#[test]
fn a_dependency_may_come_from_a_run_export_or_stand_under_a_marker() {
    let lacking = "warning[one-format-only]";
    let exported = Bare::default().conda(&["numpy"], &[]).wheel(&["numpy>=2"], "");
    exported.is_clean();
    exported
        .replacing("requirements:", "build:\n  ignore_run_exports: [numpy]\nrequirements:")
        .has_only(lacking, "numpy");
    exported.replacing("numpy", "scipy").has_only(lacking, "scipy");
    for marker in
        ["sys_platform == 'win32'", "python_version < '3'", "platform_machine == 'x86_64'"]
    {
        Bare::default().conda(&[], &["gear"]).wheel(&[&format!("gear; {marker}")], "").is_clean();
    }
    Bare::default().conda(&[], &["gear  # [win]"]).wheel(&["gear"], "").is_clean();
}

#[test]
fn a_list_that_the_build_fills_lacks_nothing() {
    let wheel = Bare::default().wheel(&["gear"], "");
    wheel.clone().conda(&[], &[]).has_only("warning[one-format-only]", "gear");
    for filled in [
        "{% for one in load_setup_py_data()['install_requires'] %}\n    - {{ one }}\n{% endfor %}",
        "    {{ load_file_data('more.yaml') }}",
    ] {
        wheel.clone().conda(&[], &["LIST"]).replacing("    - LIST", filled).is_clean();
    }
    let dynamic = wheel.replacing("dependencies = [\"gear\"]", "dynamic = [\"dependencies\"]");
    dynamic.conda(&[], &["gear"]).file("demo/__init__.py", "import gear\n").is_clean();
}

#[test]
fn programs_and_one_pin_in_two_spellings_are_no_mistake() {
    Bare::default().conda(&[], &["nodejs >=20", "git"]).wheel(&[], "").is_clean();
    let pinned = Bare::default().conda(&[], &["gear =4.66.1"]).wheel(&["gear==4.66.1"], "");
    pinned.is_clean();
    pinned.replacing("4.66.1", "4.66").has_only("warning[spec-mismatch]", "gear");
}

#[test]
fn a_variable_may_come_from_a_flag() {
    let recipe = Bare::default().conda(&[], &["gear {{ gear_range }}"]);
    let undefined = "warning[undefined-variable]";
    recipe.has_only(undefined, "gear_range");
    let built_by = |command: &str| recipe.clone().file("ci/build.sh", command);
    let from_file = built_by("FILE=ci/ranges.yaml\nconda build recipe \\\n  -m \"$FILE\"\n");
    from_file.clone().file("ci/ranges.yaml", "gear_range: ['>=1']\n").is_clean();
    from_file.clone().file("ci/ranges.yaml", "other: ['>=1']\n").has_only(undefined, "gear_range");
    from_file.has_only("note[undefined-variable]", "ci/build.sh:2");
    built_by("conda build recipe --variants '{\"gear_range\": \"1\"}'\n").is_clean();
    built_by("python -m build\nconda build recipe\n").has_only(undefined, "gear_range");
    recipe.file("conda_build_config.yaml", "gear_range: ['>=1']\n").is_clean();
}

#[test]
fn a_project_may_have_a_calendar_version_of_its_own() {
    let behind =
        Bare::default().wheel(&["gear==26.4.*,>=0.0.0a0"], "").file("VERSION", "26.05.00\n");
    behind.has_only("warning[stale-release]", "gear");
    behind.clone().file("GEAR_VERSION", "26.04.00\n").is_clean();
    behind.file("GEAR_VERSION", "26.02.00\n").has_only("warning[stale-release]", "gear");
}

#[test]
fn the_runtime_is_a_mistake_only_against_what_cmake_says() {
    let library = |requirements: &str, cmake: &str| {
        let recipe = format!(
            "package: {{name: libdemo, version: '1.0'}}\nrequirements: {{{requirements}}}\n"
        );
        Bare::default()
            .file(RECIPE, &recipe)
            .file("CMakeLists.txt", &format!("project(demo)\n{cmake}\n"))
    };
    let exported = "host: [cuda-cudart-dev]";
    library(exported, "target_link_libraries(demo CUDA::cudart)").is_clean();
    let found = library(exported, "target_link_libraries(demo CUDA::cudart_static)").findings();
    assert!(found.concat().contains("warning[cudart-leak]"), "{found:?}");

    let ignored = "host: [cuda-cudart-dev], ignore_run_exports: {by_name: [cuda-cudart]}";
    let by_option =
        library(ignored, "option(STATIC \"\" OFF)\nrapids_cuda_init_runtime(USE_STATIC ${STATIC})");
    by_option.is_mended_by(("warning[cmake-mismatch]", "shared runtime"), ("OFF", "ON"));
    by_option.file("recipe/build.sh", "cmake -DSTATIC=ON .\n").is_clean();
}

#[test]
fn a_recipe_behind_a_symlink_is_read_or_named() {
    let sandbox = Bare::default().conda(&[], &["gear >=1"]).wheel(&["gear>=2"], "").sandbox();
    let found = findings(&sandbox, "");
    assert!(found.concat().starts_with("warning[spec-mismatch]"), "{found:?}");
    shell(&sandbox, "cd demo/recipe && mv meta.yaml main.in && ln -s main.in meta.yaml");
    assert_eq!(findings(&sandbox, ""), found);
    shell(&sandbox, "cd demo && git init -q && git add . && git commit -qm Start");
    assert_eq!(findings(&sandbox, "--base HEAD"), [""; 0]);
    shell(&sandbox, "cd demo/recipe && mv main.in ../.. && ln -sf ../../main.in meta.yaml");
    let found = findings(&sandbox, "").concat();
    assert!(found.starts_with("note[unreadable-entry] recipe/meta.yaml"), "{found}");
}
