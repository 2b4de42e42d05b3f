//! The CUDA runtime in CMake files.

use insta::assert_snapshot;

use crate::case::{Case, RECIPE};

fn bound(packages: &[(&str, &str)], cmake: &str) -> Case {
    let (mut declared, mut recipe) = (String::new(), " outputs:".to_owned());
    for (name, cudart) in packages {
        declared += &format!(
            "{name}: {{cudart: {cudart}, cmake: CMakeLists.txt, conda: {{recipe: recipe}}}}\n"
        );
        let run = if *cudart == "dynamic" { "cuda-cudart" } else { "" };
        recipe += &format!("\n   - {{package: {{name: {name}}}, requirements: {{run: [{run}]}}}}");
    }
    Case::new("", &declared).file(RECIPE, &recipe).file("CMakeLists.txt", cmake)
}

#[test]
fn a_literal_flips_in_its_own_spelling() {
    for (on, off) in [("ON", "OFF"), ("true", "false"), ("\"Yes\"", "\"No\""), ("1", "0")] {
        let file = |old, new| {
            format!(
                r#"
 # rapids_cuda_init_runtime(USE_STATIC {old})
 add_compile_definitions(QUOTE=\" HASH=\#)
 find_thing(USE_STATIC {old})
 rapids_cuda_set_runtime(
-  liba USE_STATIC {old}  # é
+  liba USE_STATIC {new}  # é
 )"#
            )
        };
        bound(&[("liba", "static")], &file(off, on)).patches();
        bound(&[("liba", "dynamic"), ("libb", "dynamic")], &file(on, off)).patches();
    }
}

#[test]
fn what_already_agrees_is_no_step() {
    bound(
        &[("liba", "static")],
        r#"
 option(STATIC_RUNTIME "Link it statically" ON)
 rapids_cuda_init_runtime(USE_STATIC ${STATIC_RUNTIME})
 target_link_libraries(liba PRIVATE CUDA::cudart_static)"#,
    )
    .patches();
    bound(
        &[("liba", "dynamic")],
        "
 target_link_libraries(most_tests CUDA::cudart_static)
 target_link_libraries(one_test CUDA::cudart)",
    )
    .patches();
}

#[test]
fn variables_and_links_are_steps() {
    assert_snapshot!(
        bound(
            &[("liba", "static")],
            r#"
-rapids_cuda_init_runtime(USE_STATIC OFF)
+rapids_cuda_init_runtime(USE_STATIC ON)
 rapids_cuda_set_runtime(liba USE_STATIC ${STATIC_RUNTIME})
 target_link_libraries(liba PUBLIC CUDA::cudart)
 set_target_properties(liba PROPERTIES CUDA_RUNTIME_LIBRARY Shared)"#
        )
        .renders()
    );
}

#[test]
fn packages_that_disagree_leave_the_literal_to_a_person() {
    let case = bound(
        &[("liba", "static"), ("libb", "dynamic")],
        " rapids_cuda_init_runtime(USE_STATIC OFF)",
    );
    assert_snapshot!(case.renders());
}

#[test]
fn a_missing_file_is_a_step() {
    let case =
        Case::new("", "liba: {cudart: static, cmake: cpp/CMakeLists.txt, conda: {recipe: recipe}}");
    assert_snapshot!(case.file(RECIPE, " package: {name: liba}").renders());
}

#[test]
fn files_that_the_manifest_does_not_name_are_steps_when_the_runtime_moves() {
    let shared = " target_link_libraries(it CUDA::cudart)";
    let places = |settings: &str, recipe: &str, top: &str| {
        let case = Case::new("", &format!("a: {{{settings}, conda: {{recipe: recipe}}}}"))
            .file(RECIPE, &format!(" package: {{name: a}}\n requirements:\n{recipe}"))
            .file("cpp/CMakeLists.txt", top)
            .file("cpp/plugins/one/CMakeLists.txt", shared)
            .file("cpp/tests/CMakeLists.txt", shared);
        let printed = case.renders();
        printed
            .lines()
            .filter_map(|line| line.strip_prefix("--> demo/cpp/"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (loses, stays) = ("-  run: [cuda-cudart, z]\n+  run: [z]", "   run: [z]");
    let off = " rapids_cuda_init_runtime(USE_STATIC OFF)";
    let flipped =
        "-rapids_cuda_init_runtime(USE_STATIC OFF)\n+rapids_cuda_init_runtime(USE_STATIC ON)";
    assert_eq!(
        places("cudart: static", loses, off),
        "CMakeLists.txt:1 plugins/one/CMakeLists.txt:1"
    );
    let bound = "cudart: static, cmake: cpp/CMakeLists.txt";
    assert_eq!(places(bound, stays, flipped), "plugins/one/CMakeLists.txt:1");
    assert_eq!(places("cudart: static", stays, off), "");
    // The plugin's link is enough to make the package dynamic.
    let gains = "   host: [cuda-cudart-dev]\n   ignore_run_exports: {by_name: [cuda-cudart]}\n-  run: [z]\n+  run: [z, cuda-cudart]";
    assert_eq!(places("cudart: dynamic", gains, " rapids_cuda_init_runtime(USE_STATIC ON)"), "");
}

#[test]
fn an_export_of_the_shared_runtime_is_a_step() {
    let recipe =
        " package: {name: a}\n requirements:\n   run_exports:\n     weak: [cuda-cudart >=12]";
    let case = |recipe: &str| {
        Case::new("", "a: {cudart: static, conda: {recipe: recipe}}").file(RECIPE, recipe)
    };
    assert!(
        case(recipe)
            .renders()
            .contains("exports it to others (repos.yaml:7)\n--> demo/recipe/recipe.yaml:4")
    );
    case(&recipe.replace("cudart", "cudart-dev")).patches();
}
