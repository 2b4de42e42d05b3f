//! Published RAPIDS wheels load with a generated `load.py` in place of their own.

use crate::common::{Sandbox, published_wheel, run};
use crate::wheels::{create_environment, loaded, pip_install};

/// Each wheel, its module, and the file that its loader opens last.
const WHEELS: [(&str, &str, &str); 6] = [
    ("rapids-logger==0.3.0", "rapids_logger", "lib64/librapids_logger.so"),
    ("librmm-cu12==26.10.0", "librmm", "lib64/librmm.so"),
    ("libkvikio-cu12==26.10.0", "libkvikio", "lib64/libkvikio.so"),
    ("libucx-cu12==1.21.0", "libucx", "lib/libucp.so"),
    ("libucxx-cu12==0.52.0", "libucxx", "lib64/libucxx.so"),
    ("librapidsmpf-cu12==26.10.0", "librapidsmpf", "lib64/librapidsmpf.so"),
];

#[test]
#[ignore = "needs scripts/provision.py"]
fn published_wheels_load_silently_and_once() {
    let sandbox = Sandbox::with_manifest(include_str!("manifests/published.yaml"));
    sandbox.recipegen("render --only loaders").expect_code(0);
    create_environment(&sandbox);
    let wheels = WHEELS.map(|(requirement, ..)| published_wheel(requirement));
    let mut pip = pip_install(&sandbox);
    run(pip.args(["--no-deps", "--no-compile", "cuda-pathfinder"]).args(wheels)).expect_code(0);
    for (_, module, _) in WHEELS {
        let ours = sandbox.read(&format!("out/wheels/{module}/{module}/load.py"));
        sandbox.write(&format!("env/site/{module}/load.py"), ours);
    }

    let python = || sandbox.command(sandbox.path("env/bin/python"));
    let name = |file: &'static str| file.split(['/', '.']).nth(1).unwrap();
    let load = |module| format!("import {module}; assert {module}.load_library()\n");
    let paths = WHEELS.map(|(_, module, file)| format!("{module}/{file}"));
    for ((_, module, file), path) in WHEELS.into_iter().zip(&paths) {
        assert_eq!(loaded(&mut python(), &load(module), &[name(file)]), [&**path]);
    }
    // Together and from the top, each finds that its links are loaded already.
    let script: String = WHEELS.iter().rev().map(|(_, module, _)| load(module)).collect();
    assert_eq!(loaded(&mut python(), &script, &WHEELS.map(|(.., file)| name(file))), paths);
}
