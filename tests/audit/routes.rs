//! Routes in wheels: RPATHs, and what the audit assumes about a wheel that it is not given.

use crate::common::Sandbox;
use crate::fixtures::*;

pub const NO_ROUTE: &str = "error unrouted-library: no RPATH leads to it";
const NVRTC: &str = "libnvrtc.so.12";
const TOOLKIT: &str = "cuda-toolkit[nvrtc,curand,cusolver]==12.*";

/// The usual fleet, with some of NVIDIA's libraries declared.
pub fn cuda_fleet(settings: &str) -> Sandbox {
    let sandbox = fleet(&format!("{settings}\nallow: {{unused-link: Only routes matter here.}}"));
    let externals = ["nvrtc", "curand", "cusolver"].map(|name| {
        format!("  {name}: {{bundled: [lib{name}.so.*], wheel: {{name: cuda-toolkit, extras: {name}}}}}\n")
    });
    sandbox.edit("repos.yaml", "external:\n", &format!("external:\n{}", externals.concat()));
    sandbox
}

fn needing(name: &str, folder: &str) -> Elf {
    let elf = Elf::library("libtop.so").needs(name);
    if folder.is_empty() { elf } else { elf.runpath(&format!("$ORIGIN/../../{folder}")) }
}

fn top(major: u32, elf: Elf) -> Package {
    Package::new(&format!("libtop-cu{major}")).elf("libtop/lib64/libtop.so", elf)
}

#[test]
fn nothing_that_the_manifest_declares_is_a_route() {
    let wheel = top(12, needing(NVRTC, "")).with_loader("libtop", &loader("", "libtop.so"));
    let wheel = wheel.depends(TOOLKIT).depends("cuda-pathfinder").wheel();
    for settings in
        ["links: [nvrtc]", "run: [nvrtc]", "run: [nvrtc]\nloader: {preload: [{pathfinder: nvrtc}]}"]
    {
        let sandbox = cuda_fleet(&format!("bundled: [libtop.so]\n{settings}"));
        let output = expect(audit(&sandbox, &[&wheel]), &[NO_ROUTE]);
        let help = output.findings("unrouted-library")[0]["help"].to_string();
        assert!(help.contains("nvidia/cuda_nvrtc/lib"), "{help}");
    }
}

#[test]
fn an_rpath_must_lead_to_the_folder_of_the_right_cuda_major() {
    let sandbox = cuda_fleet("links: [nvrtc, curand, cusolver]");
    let wheel = |(major, name, folder): (u32, &str, &str)| {
        let toolkit = TOOLKIT.replace("12", &major.to_string());
        top(major, needing(name, &format!("nvidia/{folder}/lib"))).depends(&toolkit).wheel()
    };
    let right = [
        (12, NVRTC, "cuda_nvrtc"),
        (13, "libnvrtc.so.13", "cu13"),
        (12, "libcurand.so.10", "curand"),
        (13, "libcurand.so.10", "cu13"),
        (13, "libcusolver.so.12", "cu13"),
    ];
    expect(audit(&sandbox, &right.map(wheel).each_ref().map(Vec::as_slice)), &[]);
    let wrong = [
        (12, NVRTC, "cu13"),
        (12, NVRTC, "nvrtc"),
        (13, "libnvrtc.so.13", "cuda_nvrtc"),
        (13, "libcurand.so.10", "curand"),
    ];
    expect(audit(&sandbox, &wrong.map(wheel).each_ref().map(Vec::as_slice)), &[NO_ROUTE; 4]);
    let finding = "error unrouted-library: installs `nvidia-cuda-nvrtc` for another CUDA major";
    expect(audit(&sandbox, &[&wheel((13, NVRTC, "cuda_nvrtc"))]), &[finding]);
}

#[test]
fn a_route_needs_a_dependency_on_its_provider() {
    let (sandbox, bare) =
        (cuda_fleet("links: [nvrtc]"), top(12, needing(NVRTC, "nvidia/cuda_nvrtc/lib")));
    expect(audit(&sandbox, &[&bare.clone().depends("nvidia-cuda-nvrtc-cu12").wheel()]), &[]);
    let other_extra = bare.depends("cuda-toolkit[curand]").wheel();
    expect(audit(&sandbox, &[&other_extra]), &["warning missing-dependency: brings in nvrtc"]);
}

#[test]
fn the_shared_runtime_needs_a_route_too() {
    let sandbox = fleet("cudart: dynamic\nbundled: [libtop.so]");
    let bare = top(12, needing(RUNTIME, "")).depends("nvidia-cuda-runtime-cu12");
    expect(audit(&sandbox, &[&bare.wheel()]), &[NO_ROUTE]);

    sandbox.recipegen("render --only loaders").expect_code(0);
    let generated =
        bare.with_loader("libtop", &sandbox.read("out/demo/python/libtop/libtop/load.py"));
    let finding = "warning missing-dependency: brings in cuda-pathfinder";
    expect(audit(&sandbox, &[&generated.wheel()]), &[finding]);
    expect(audit(&sandbox, &[&generated.depends("cuda-pathfinder").wheel()]), &[]);
}

#[test]
fn a_fleet_wheel_in_the_run_is_known_by_its_files() {
    let sandbox = fleet("links: [libbase]");
    let user = |folder| top(12, needing("libbase.so", folder)).depends("libbase-cu12").wheel();
    let base = |major| {
        let package = Package::new(&format!("libbase-cu{major}"));
        package.elf("libbase/lib/libbase.so", Elf::library("libbase.so")).wheel()
    };
    expect(audit(&sandbox, &[&user("libbase/lib"), &base(12)]), &[]);
    expect(audit(&sandbox, &[&user("libbase/lib64"), &base(12)]), &[NO_ROUTE]);

    // Without it, the first folder of its loader is assumed, and the others are possible.
    expect(audit(&sandbox, &[&user("libbase/lib64"), &base(13)]), &[]);
    expect(audit(&sandbox, &[&user("libbase/lib")]), &["warning unrouted-library: cannot tell"]);
    expect(audit(&sandbox, &[&user("libbase/native")]), &[NO_ROUTE]);
}

#[test]
fn an_rpath_to_another_wheel_skips_its_loader() {
    let sandbox = cuda_fleet("links: [libbase]");
    let preload =
        "libbase:\n        links: [nvrtc]\n        loader: {preload: [{pathfinder: nvrtc}]}\n";
    sandbox.edit("repos.yaml", "libbase:\n", preload);
    let user = top(12, needing("libbase.so", "libbase/lib64")).depends("libbase-cu12").wheel();
    expect(audit(&sandbox, &[&user]), &["warning unrouted-library: skips the loader of libbase"]);

    let text =
        loader("import cuda.pathfinder as p\np.load_nvidia_dynamic_lib('nvrtc')", "libbase.so");
    let base = Package::new("libbase-cu12").depends(TOOLKIT).depends("cuda-pathfinder");
    let base = base.elf("libbase/lib64/libbase.so", Elf::library("libbase.so").needs(NVRTC));
    let output = audit(&sandbox, &[&user, &base.with_loader("libbase", &text).wheel()]);
    expect(output, &["error unrouted-library: libtop: libbase/lib64/libbase.so needs libnvrtc"]);
}

#[test]
fn a_third_party_wheel_is_unknown_until_it_is_in_the_run() {
    let sandbox = fleet("links: [blas]");
    let user = |folder| top(12, needing("libblas.so.3", folder)).depends("blas").wheel();
    let finding = "warning unrouted-library: cannot tell if it is found: the RPATH has blas/lib";
    expect(audit(&sandbox, &[&user("blas/lib")]), &[finding]);
    expect(audit(&sandbox, &[&user("libtop/blas")]), &[NO_ROUTE]);

    let blas =
        Package::new("blas").elf("blas/lib/libblas.so.3", Elf::library("libblas.so.3")).wheel();
    expect(audit(&sandbox, &[&user("blas/lib"), &blas]), &[]);
    expect(audit(&sandbox, &[&user("blas/lib64"), &blas]), &[NO_ROUTE]);
}

#[test]
fn an_rpath_that_depends_on_the_environment_is_not_judged() {
    let sandbox = cuda_fleet("links: [nvrtc]");
    for folder in ["../site-packages/nvidia/cuda_nvrtc/lib", "nvidia/cuda_nvrtc/$LIB"] {
        let wheel = top(12, needing(NVRTC, folder)).depends(TOOLKIT).wheel();
        expect(
            audit(&sandbox, &[&wheel]),
            &["warning unrouted-library: depends on the environment"],
        );
    }
}

#[test]
fn an_extension_gets_only_what_its_packages_have_loaded() {
    let sandbox = fleet("kind: extension\nlinks: [libbase]");
    let wheel = |files: &[(&str, &str)]| {
        let package = Package::new("libtop").depends("libbase");
        let package = package.elf("libtop/sub/_core.abi3.so", Elf::unnamed().needs("libbase.so"));
        files.iter().fold(package, |package, (path, text)| package.file(path, *text)).wheel()
    };
    let (init, load) = ("libtop/__init__.py", "import libbase\nlibbase.load_library()\n");
    let early = format!("from .sub import _core\n{load}");
    let loading = [
        wheel(&[(init, load)]),
        wheel(&[("libtop/sub/__init__.py", load)]),
        wheel(&[(init, "from . import _setup"), ("libtop/_setup.py", load)]),
    ];
    expect(audit(&sandbox, &loading.each_ref().map(Vec::as_slice)), &[]);
    let failing = [wheel(&[]), wheel(&[(init, "import libbase")]), wheel(&[(init, &early)])];
    expect(audit(&sandbox, &failing.each_ref().map(Vec::as_slice)), &[NO_ROUTE; 3]);
    let finding = "warning unrouted-library: only if `libtop.api` is imported first";
    expect(audit(&sandbox, &[&wheel(&[(init, ""), ("libtop/api.py", load)])]), &[finding]);
}

#[test]
fn a_plugin_comes_after_the_loader_and_a_program_gets_no_preloads() {
    let sandbox = fleet("bundled: [libtop.so]\nlinks: [libbase]");
    let text = loader("import libbase; libbase.load_library()", "libtop.so");
    let base =
        top(12, needing("libbase.so", "")).depends("libbase-cu12").with_loader("libtop", &text);
    let plugin = Elf::library("plugin.so").needs("libtop.so").needs("libbase.so");
    expect(audit(&sandbox, &[&base.clone().elf("libtop/plugins/plugin.so", plugin).wheel()]), &[]);
    let program =
        base.elf("libtop/bin/tool", Elf::program().needs("libtop.so").needs("libbase.so"));
    expect(
        audit(&sandbox, &[&program.wheel()]),
        &["warning unrouted-library: tool needs libbase.so"],
    );
}

#[test]
fn an_imported_file_must_reach_the_wheels_own_libraries() {
    let copy = "libzstd-0123abcd.so.1";
    let package = Package::new("libtop")
        .elf("libtop/_core.abi3.so", Elf::unnamed().needs(copy).needs("libown.so"))
        .elf("libtop/lib/libown.so", Elf::library("libown.so"))
        .elf(&format!("libtop.libs/{copy}"), Elf::library(copy));
    expect(
        audit(&fleet("kind: extension"), &[&package.wheel()]),
        &[
            "error unrouted-library: has at libtop/lib/",
            "error unrouted-library: has at libtop.libs/",
        ],
    );
}
