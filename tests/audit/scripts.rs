//! Which preloads a shipped `load.py` really makes.

use crate::fixtures::*;
use crate::routes::{NO_ROUTE, cuda_fleet};

/// Audits a wheel for each `load.py`, whose library needs `needed`, and expects `finding` for each.
#[track_caller]
fn check(needed: &str, loaders: &[String], finding: Option<&str>) {
    let package = Package::new("libtop-cu12")
        .elf("libtop/lib64/libtop.so", Elf::library("libtop.so").needs(needed));
    let dependencies = ["libbase-cu12", "cuda-toolkit[nvrtc,cusolver]", "cuda-pathfinder"];
    let package = dependencies.into_iter().fold(package, Package::depends);
    let wheels = Vec::from_iter(
        loaders.iter().map(|text| package.clone().with_loader("libtop", text).wheel()),
    );
    let sandbox = cuda_fleet("bundled: [libtop.so]\nlinks: [libbase, nvrtc]");
    let output = audit(&sandbox, &Vec::from_iter(wheels.iter().map(Vec::as_slice)));
    expect(output, &Vec::from_iter(loaders.iter().filter_map(|_| finding)));
}

fn loaders(preloads: &[&str]) -> Vec<String> {
    preloads.iter().map(|preloads| loader(preloads, "libtop.so")).collect()
}

#[test]
fn a_preload_is_found_however_it_is_spelled() {
    let mut texts = loaders(&[
        "import libbase\nlibbase.load_library()",
        "import os, libbase as base; base.load_library(\n)",
        "from libbase import (\n  load_library as go,  # it's needed\n)\ngo()",
        "import libbase.load\nlibbase.load.load_library()",
        "import importlib\nimportlib.import_module('libbase').load_library()",
        "from importlib import import_module\nbase = import_module('libbase')\nbase.load_library()",
        "try: import libbase\nexcept ImportError: pass\nelse: libbase.load_library()",
        "import libbase\nlibbase.load_library()\nfrom . import load as libbase",
    ]);
    texts.push(
        loader("_first()", "libtop.so")
            + "def _first():\n\timport libbase\n\tlibbase.load_library()",
    );
    texts.push(
        format!("import libbase\nlibbase.load_library()\n{}", loader("", "libtop.so"))
            .replace('\n', "\r\n"),
    );
    // Naming the library before the preload does not open it yet.
    let early_name = loader("import libbase\nlibbase.load_library()", "X").replace("'X'", "NAME");
    texts.push(format!("NAME = 'libtop.so'\n{early_name}"));
    check("libbase.so", &texts, None);
}

#[test]
fn a_preload_that_does_not_run_in_time_is_no_route() {
    let mut texts = loaders(&[
        "import libbase",
        "import libbase\n# libbase.load_library()",
        "'''\nimport libbase\nlibbase.load_library()\n'''",
        "import libbase\nprint('libbase.load_library()')",
        "import libbase\ndef unused():\n    libbase.load_library()",
        "import libbase\nif False:\n    libbase.load_library()",
        "ctypes.CDLL('libbase.so')",
    ]);
    let late = "    import libbase\n    libbase.load_library()\n";
    texts.push(loader("", "libtop.so") + late);
    texts.push(loader("", "libtop.so").replace("return ", "") + late);
    check("libbase.so", &texts, Some(NO_ROUTE));
}

#[test]
fn a_preload_that_cannot_be_read_is_called_that() {
    let texts = loaders(&[
        "import libbase\nif os.getenv('X'):\n    libbase.load_library()",
        "import importlib\nfor name in NAMES:\n    importlib.import_module(name).load_library()",
        "ctypes.CDLL(os.path.join(find_base(), 'libbase.so'))",
    ]);
    check("libbase.so", &texts, Some("warning unrouted-library: the audit cannot tell"));
    let huge = loader(&"#".repeat(1 << 20), "libtop.so");
    check("libbase.so", &[huge], Some("warning unrouted-library: cannot read what line 1"));
}

#[test]
fn one_absent_import_skips_the_rest_of_its_try() {
    let text = "try:\n    import libbase, cuda.pathfinder\n    libbase.load_library()\nexcept ImportError:\n    pass";
    let wheel = Package::new("libtop")
        .elf("libtop/lib64/libtop.so", Elf::library("libtop.so").needs("libbase.so"))
        .with_loader("libtop", &loader(text, "libtop.so"))
        .depends("libbase");
    let sandbox = fleet("bundled: [libtop.so]\nlinks: [libbase]");
    expect(audit(&sandbox, &[&wheel.wheel()]), &["warning missing-dependency: cuda-pathfinder"]);
    expect(audit(&sandbox, &[&wheel.depends("cuda-pathfinder").wheel()]), &[]);
}

#[test]
fn pathfinder_loads_the_library_of_exactly_that_name_and_what_it_needs() {
    let asking = |name: &str| {
        loaders(&[&format!(
            "from cuda.pathfinder import load_nvidia_dynamic_lib as get\nget('{name}')"
        )])
    };
    check("libnvrtc.so.12", &asking("nvrtc"), None);
    check("libnvJitLink.so.12", &asking("cusolver"), None);
    check("libnvJitLink.so.12", &asking("nvjitlink"), Some(NO_ROUTE));
    check("libodd.so.1", &asking("odd"), Some("warning unrouted-library: may not know `odd`"));
}

#[test]
fn a_library_that_the_manifest_does_not_know_may_be_preloaded() {
    let finding = "note unrouted-library: which the loader takes from the system";
    check("libodd.so.1", &loaders(&["ctypes.CDLL('libodd.so.1')"]), Some(finding));
    let calling = |name: &str| loaders(&[&format!("import {name}\n{name}.load_library()")]);
    check("libodd.so.1", &calling("vendor.libodd"), None);
    check("libodd.so.1", &calling("vendor.other"), Some("warning unrouted-library: may load it"));
    check("libodd.so.1", &calling("libbase"), Some("error unrouted-library: nothing provides"));
}

#[test]
fn the_order_is_the_shipped_loaders_and_not_the_manifests() {
    let wheel = |names: &str| {
        let text = format!(
            "import ctypes, pathlib
def load_library():
    for name in [{names}]:
        ctypes.CDLL(pathlib.Path(__file__).parent / 'lib64' / name)"
        );
        Package::new("libtop")
            .elf("libtop/lib64/libtop.so", Elf::library("libtop.so").needs("libcore.so"))
            .elf("libtop/lib64/libcore.so", Elf::library("libcore.so"))
            .with_loader("libtop", &text)
            .wheel()
    };
    let (right, wrong) = ("libcore.so, libtop.so", "libtop.so, libcore.so");
    let quoted = |names: &str| format!("'{}'", names.replace(", ", "', '"));
    expect(audit(&fleet(&format!("bundled: [{wrong}]")), &[&wheel(&quoted(right))]), &[]);
    let output = audit(&fleet(&format!("bundled: [{right}]")), &[&wheel(&quoted(wrong))]);
    expect(output, &["error load-order: libtop.so needs libcore.so"]);
}
