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
