//! `solve` with checkouts: their files as `render` would leave them, and their environments.

use crate::common::{Sandbox, project};
use crate::world::{World, blocked_cells, headline, message};

in_both_formats! {
    the_example_solves_with_all_its_environments,
    the_files_are_solved_as_render_would_leave_them,
    a_build_requirement_blocks_only_its_environment,
    one_checkout_takes_the_other_repos_from_the_manifest,
    a_condition_on_python_is_worked_out_for_each,
    environment_files_are_solved,
}

/// The example workspace, with these releases besides its own.
pub fn example(format: &'static str, more: &str) -> World {
    let world = World { sandbox: Sandbox::new(), format };
    world.copy("examples/workspace", "");
    world.add_to_manifest("channels: [./conda-forge]\nindexes: [simple]");
    let releases = std::fs::read_to_string(project("examples/releases.txt")).unwrap();
    world.publish(&format!("{releases}{more}"), "");
    world
}

const SOLVER_RECIPE: &str = "solver/conda/recipes/solver/meta.yaml";

/// Replaces text in the file that solver has for the world's format.
fn edit_solver(world: &World, [in_recipe, in_pyproject]: [(&str, &str); 2]) {
    let (path, (from, to)) = match world.format {
        "conda" => (SOLVER_RECIPE, in_recipe),
        _ => ("solver/pyproject.toml", in_pyproject),
    };
    world.edit(path, from, to);
}

fn the_example_solves_with_all_its_environments(format: &'static str) {
    let output = example(format, "").ask("solve --workspace .").expect_code(0);
    let results = output.json()["results"].as_array().unwrap().clone();
    let names: Vec<_> = results.iter().map(|row| row["name"].as_str().unwrap()).collect();
    let expected: &[&str] = match format {
        "conda" => &[
            "mesh",
            "solver",
            "mesh (host)",
            "mesh (test)",
            "mesh (test, oldest)",
            "solver (host)",
        ],
        _ => &["mesh", "solver", "mesh (build)", "solver (build)"],
    };
    assert_eq!(names, expected);
    assert_eq!(output.rules(), [""; 0]);
}

fn the_files_are_solved_as_render_would_leave_them(format: &'static str) {
    let world = example(format, "");
    world.recipegen("bump pin scipy >=1.18").expect_code(0);
    // This adds a classifier above the requirement. The finding has the line that is on the disk.
    world.recipegen("bump python --add 3.13").expect_code(0);
    let before = world.files("solver");
    let finding = world.blocker("--workspace .");
    assert!(
        headline(&finding).starts_with("`scipy>=1.18` has no wheel for Python 3.11, 3.12 and 3.13"),
        "{finding}"
    );
    let place = if format == "conda" { (SOLVER_RECIPE, 29) } else { ("solver/pyproject.toml", 16) };
    assert_eq!((finding["file"].as_str().unwrap(), finding["line"].as_i64().unwrap()), place);
    assert_eq!(finding["manifest_line"], 16);
    assert_eq!(world.files("solver"), before);
}

fn a_build_requirement_blocks_only_its_environment(format: &'static str) {
    let world = example(format, "intel 1.0 arch=x86_64");
    edit_solver(
        &world,
        [("    - pip\n", "    - pip\n    - intel\n"), ("requires = [", "requires = [\"intel\", ")],
    );
    world.ask("solve").expect_code(0);
    let environment = if format == "conda" { "solver (host)" } else { "solver (build)" };
    assert!(
        message(&world.blocker("--workspace ."))
            .ends_with(&format!("blocks 1 environment: {environment}"))
    );
    assert_eq!(blocked_cells(&world.ask("solve --workspace ."), "solver"), [""; 0]);
    world.ask("solve --workspace . mesh").expect_code(0);
}

fn one_checkout_takes_the_other_repos_from_the_manifest(format: &'static str) {
    let world = example(format, "");
    world.edit("repos.yaml", "run: [numpy]", "run: [numpy, nowhere]");
    let text = message(&world.blocker("--checkout solver"));
    assert!(text.contains("chain: solver → mesh → nowhere\nblocks 1 package: solver"), "{text}");
}

fn a_condition_on_python_is_worked_out_for_each(format: &'static str) {
    let world = example(format, "backport 1.0 python=3.11\nlate 1.0 python=3.11");
    let in_recipe = "    - pip\n    - backport  # [py<312]\n    - late  # [py>=312]\n";
    let in_pyproject =
        r#"requires = ["backport; python_version < '3.12'", "late; python_version >= '3.12'", "#;
    edit_solver(&world, [("    - pip\n", in_recipe), ("requires = [", in_pyproject)]);
    assert_eq!(headline(&world.blocker("--workspace .")), "`late` has no wheel for Python 3.12");
}

fn environment_files_are_solved(format: &'static str) {
    let world = example(format, "");
    world.write(
        "solver/docs/requirements.txt",
        "numpy\ntheme>=1\ntool @ git+https://example.invalid/tool\n",
    );
    world.write(
        "solver/environment.yml",
        "dependencies:\n  - numpy\n  - theme >=1\n  - other::tool\n",
    );
    let output = world.ask("solve --workspace .").expect_code(1);
    assert_eq!(output.rules(), ["unsolvable", "not-solved"]);
    assert!(headline(&output.findings("unsolvable")[0]).starts_with("`theme>=1` is not found"));
    assert!(message(&output.findings("not-solved")[0]).contains("tool"));
}

#[test]
fn the_oldest_test_environment_is_solved_for_the_oldest_python() {
    let world = example("conda", "");
    world.edit(
        "mesh/dependencies.yaml",
        "[numpy==2.0.*]",
        "[numpy==2.0.*, scipy==1.13.*, nowhere]",
    );
    let output = world.ask("solve --workspace . --cuda 13 --arch x86_64").expect_code(1);
    assert_eq!(blocked_cells(&output, "mesh (test, oldest)"), ["3.11/13/x86_64"]);
    assert_eq!(blocked_cells(&output, "mesh (test)"), [""; 0]);
}

#[test]
fn a_toolkit_that_the_channel_is_not_built_for_is_one_finding() {
    let old =
        ["blas", "fft", "rand"].map(|name| format!("{name} 1.0 : cuda-version >=13.2,<13.3\n"));
    let world = example("conda", &format!("cuda-version 13.2\n{}", old.concat()));
    world.edit(
        "mesh/dependencies.yaml",
        "[cuda-version=13.3]",
        "[cuda-version=13.3, blas, fft, rand]",
    );
    let text = message(&world.blocker("--workspace ."));
    assert!(
        ["`blas`", "`fft`", "`rand`", "CUDA 13"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn an_extra_is_solved_with_its_wheel_and_wherever_it_is_asked_for() {
    let world = example("wheel", "viewer 1.0 : numpy <2");
    let path = "mesh/python/mesh/pyproject.toml";
    world
        .write(path, world.read(path) + "\n[project.optional-dependencies]\nplot = [\"viewer\"]\n");
    let is_blocked = |name| !blocked_cells(&world.ask("solve --workspace ."), name).is_empty();
    assert_eq!(["mesh", "mesh[plot]", "solver"].map(is_blocked), [false, true, false]);
    world.edit("repos.yaml", "links: [mesh]", "links: ['mesh[plot]']");
    assert!(is_blocked("solver"));
}

#[test]
fn an_environment_that_pins_its_python_or_cuda_is_solved_only_there() {
    let world = example("conda", "old 1.0 python=3.11 : cuda-version <13");
    let listing = |needs| format!("dependencies: [{needs}]\n");
    world.write("solver/environment.yml", listing("python=3.11, cuda-version=12.9, old"));
    world.write("solver/ci/environment-ancient.yml", listing("python=3.9, nowhere"));
    let output = world.ask("solve --workspace .").expect_code(0);
    assert_eq!(blocked_cells(&output, "solver (environment.yml)"), [""; 0]);
    let notes: Vec<_> = output.findings("not-solved").iter().map(message).collect();
    assert_eq!(
        notes,
        ["solver/ci (environment-ancient.yml) is not solved, since no cell has `python=3.9`"]
    );
}
