//! A whole checkout in the shape of a RAPIDS repo: a library with tests, and its Python package.

use crate::common::Sandbox;

pub const LIBRARY_RECIPE: &str = "widget/conda/recipes/libwidget/recipe.yaml";
pub const PYTHON_RECIPE: &str = "widget/conda/recipes/widget/meta.yaml";
pub const LOADER: &str = "widget/python/libwidget/libwidget/load.py";
pub const SCRIPT: &str = "widget/ci/build_wheel_libwidget.sh";
pub const EXCLUDES: &str = "widget/python/libwidget/auditwheel-excludes.txt";
pub const CMAKE: &str = "widget/cpp/CMakeLists.txt";
pub const DEPENDENCIES: &str = "widget/dependencies.yaml";

/// The checkout in `widget/`, beside a manifest that it agrees with.
pub fn widget() -> Sandbox {
    let sandbox = Sandbox::new();
    let files = include_str!("widget.txt").split("==> ").skip(1);
    for (path, text) in files.filter_map(|file| file.split_once(" <==\n")) {
        sandbox.write(path, text);
    }
    sandbox
}
