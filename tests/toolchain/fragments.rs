//! Each fragment, merged into a minimal project, is a valid `pyproject.toml`.

use toml_edit::{DocumentMut, Table};

use crate::common::{Sandbox, run, shipped_manifest, tool};

const MINIMAL: &str = r#"
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"

[project]
version = "1.0"
"#;

fn merge(into: &mut Table, from: &Table) {
    for (key, item) in from {
        match (into.get_mut(key).and_then(|own| own.as_table_mut()), item.as_table()) {
            (Some(own), Some(table)) => merge(own, table),
            _ => into[key] = item.clone(),
        }
    }
}

fn in_minimal_project(fragment: &str) -> String {
    let mut project: DocumentMut = MINIMAL.parse().unwrap();
    merge(&mut project, &fragment.parse::<DocumentMut>().unwrap());
    project.to_string()
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn every_shipped_fragment_passes_validate_pyproject() {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    for (folder, flag) in [("plain", ""), ("cu12", "--cuda 12"), ("cu13", "--cuda 13")] {
        sandbox
            .recipegen(&format!("render --only wheels --out out/{folder} {flag}"))
            .expect_code(0);
    }
    let mut projects = Vec::new();
    for (path, fragment) in sandbox.files("out").iter().filter(|(path, _)| path.ends_with(".toml"))
    {
        projects.push(format!("merged/{}", path.replace(".fragment", "")));
        sandbox.write(projects.last().unwrap(), in_minimal_project(fragment));
    }
    assert!(projects.len() > 3 * 14);

    // scikit-build-core brings the schema of its own table, and needs no install to do so.
    let wheels = crate::example::artifacts(&tool("wheelhouse"), "whl");
    let mut validate = sandbox.command(tool("venv/bin/validate-pyproject"));
    let backend = wheels.iter().find(|wheel| wheel.to_string_lossy().contains("scikit_build_core"));
    validate.env("PYTHONPATH", backend.unwrap()).env("VALIDATE_PYPROJECT_NO_NETWORK", "1");
    run(validate.args(&projects)).expect_code(0);

    let library = "merged/plain/rmm/python/librmm/pyproject.toml";
    sandbox.edit(library, "wheel.py-api", "wheel.python-api");
    run(&mut validate).expect_code(1);
}
