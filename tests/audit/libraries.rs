//! What the manifest says of needed libraries, `bundled`, vendored copies and RPATHs.

use crate::fixtures::*;

const TO_BASE: &str = "$ORIGIN/../../libbase/lib64";

fn top(elf: Elf) -> Package {
    Package::new("libtop").elf("libtop/lib64/libtop.so", elf)
}

fn plain() -> Elf {
    Elf::library("libtop.so")
}

#[test]
fn the_platform_and_the_driver_need_no_declaration() {
    let elf = plain().needs("libstdc++.so.6").needs("libcuda.so.1").needs("libnvidia-ml.so.1");
    let package = top(elf.needs("libgomp.so.1"));
    expect(audit(&fleet(""), &[&package.conda()]), &[]);
    let finding = "error unrouted-library: libtop/lib64/libtop.so needs libgomp.so.1";
    expect(audit(&fleet(""), &[&package.wheel()]), &[finding]);
}

#[test]
fn a_fleet_library_needs_a_link_and_a_dependency() {
    let bare = top(plain().needs("libbase.so").runpath(TO_BASE));
    let (wheel, conda) = (bare.clone().depends("libbase-cu12"), bare.clone().depends("libbase"));
    expect(audit(&fleet("links: [libbase]"), &[&wheel.wheel(), &conda.conda()]), &[]);
    expect(
        audit(&fleet(""), &[&wheel.wheel(), &conda.conda()]),
        &[
            "warning undeclared-link: no wheel link to libbase",
            "error unrouted-library: no conda link to libbase",
        ],
    );
    let unrouted = top(plain().needs("libbase.so")).wheel();
    expect(audit(&fleet(""), &[&unrouted]), &["error unrouted-library: no wheel link to libbase"]);
    let finding = "warning missing-dependency: brings in libbase";
    for settings in ["links: [libbase]", "links: [libbase]\nbundled: [libtop.so]"] {
        expect(audit(&fleet(settings), &[&bare.wheel()]), &[finding]);
    }
}

#[test]
fn a_library_listed_without_a_version_stands_for_its_versions() {
    let package = top(plain().needs("libbase.so.0").runpath(TO_BASE)).depends("libbase");
    expect(audit(&fleet("links: [libbase]"), &[&package.wheel(), &package.conda()]), &[]);
}

#[test]
fn python_provides_only_its_own_library() {
    let elf = plain().needs("libpython3.12.so.1.0").needs("libodd.so.1").rpath("$ORIGIN/.");
    let package = Package::new("libtop").elf("lib/libtop.so", elf).depends("python >=3.12");
    let output = audit(&fleet(""), &[&package.depends("python_abi 3.12.* *_cp312").conda()]);
    expect(output, &["error unrouted-library: libodd.so.1"]);
}

#[test]
fn links_reach_to_any_depth() {
    let sandbox = fleet("links: [libbase]");
    sandbox.edit("repos.yaml", "libbase:\n", "libbase:\n        links: [blas]\n");
    let package = top(plain().needs("libbase.so").needs("libblas.so.3").runpath(TO_BASE));
    let package = package.depends("libbase");
    expect(audit(&sandbox, &[&package.wheel(), &package.conda()]), &[]);
}

#[test]
fn a_conda_library_may_come_from_a_third_party_dependency() {
    let package = |elf: Elf| {
        let package = Package::new("libtop").elf("lib/libtop.so", elf.needs("libibverbs.so.1"));
        package.depends("libgcc >=14").depends("__glibc >=2.28").depends("cuda-version >=12")
    };
    let finding = "error unrouted-library: libibverbs.so.1";
    let (searching, lost) = (package(plain().rpath("$ORIGIN/.")), package(plain()));
    expect(audit(&fleet(""), &[&searching.conda()]), &[finding]);
    expect(audit(&fleet(""), &[&searching.depends("rdma-core >=60").conda()]), &[]);
    expect(audit(&fleet(""), &[&lost.depends("rdma-core >=60").conda()]), &[finding]);
}

#[test]
fn a_conda_library_may_come_from_a_run_export_or_with_its_headers() {
    let sandbox = fleet("");
    sandbox.edit("repos.yaml", "blas: {", "blas: {conda: {dev: blas-dev}, ");
    sandbox.edit("repos.yaml", "conda/libtop}", "conda/libtop, host: [libbase]}");
    let bare = top(plain().needs("libbase.so").needs("libblas.so.3"));
    for provider in ["blas", "blas-dev"] {
        expect(audit(&sandbox, &[&bare.clone().depends("libbase").depends(provider).conda()]), &[]);
    }
    expect(
        audit(&sandbox, &[&bare.conda()]),
        &["error unrouted-library: link to libbase", "error unrouted-library: link to blas"],
    );
}

#[test]
fn a_vendored_library_must_be_on_the_rpath() {
    let copy = "libzstd-0123abcd.so.1";
    let wheel = |elf: Elf| {
        top(elf.needs(copy)).elf(&format!("libtop.libs/{copy}"), Elf::library(copy)).wheel()
    };
    expect(audit(&fleet(""), &[&wheel(plain().rpath("$ORIGIN/../../libtop.libs"))]), &[]);
    expect(audit(&fleet(""), &[&wheel(plain())]), &["warning unrouted-library: not on the RPATH"]);
}

#[test]
fn bundled_libraries_must_be_where_the_loader_looks() {
    let sandbox = fleet("bundled: [libtop.so]");
    expect(audit(&sandbox, &[&top(plain()).wheel()]), &[]);
    let at = |path| Package::new("libtop").elf(path, plain()).wheel();
    expect(audit(&sandbox, &[&at("libtop-1.0.data/platlib/libtop/lib/libtop.so")]), &[]);
    let misplaced = "error bundled-mismatch: the library is libtop/native/libtop.so";
    expect(audit(&sandbox, &[&at("libtop/native/libtop.so")]), &[misplaced]);
    let versioned = top(Elf::library("libtop.so.1")).wheel();
    expect(audit(&sandbox, &[&versioned]), &["warning bundled-mismatch: the SONAME libtop.so.1"]);
    let misnamed = top(Elf::library("libtip.so")).wheel();
    expect(audit(&sandbox, &[&misnamed]), &["error bundled-mismatch: the SONAME libtip.so"]);
    let output = audit(&fleet("bundled: [libtop.so, libgone.so]"), &[&top(plain()).conda()]);
    expect(output, &["error bundled-mismatch: libgone.so"]);
}

#[test]
fn only_a_preloaded_library_needs_a_soname() {
    let nameless = top(Elf::unnamed()).wheel();
    expect(
        audit(&fleet("bundled: [libtop.so]"), &[&nameless]),
        &["warning bundled-mismatch: has no SONAME"],
    );
    expect(audit(&fleet("bundled: [{file: libtop.so, preload: false}]"), &[&nameless]), &[]);
}

#[test]
fn the_order_matters_only_without_an_rpath() {
    let wheel = |elf: Elf| {
        let package = top(elf.needs("libcore.so"));
        package.elf("libtop/lib64/libcore.so", Elf::library("libcore.so")).wheel()
    };
    let backwards = fleet("bundled: [libtop.so, libcore.so]");
    let finding = "error load-order: libtop/lib64/libtop.so needs libcore.so";
    expect(audit(&backwards, &[&wheel(plain())]), &[finding]);
    expect(audit(&backwards, &[&wheel(plain().runpath("$ORIGIN"))]), &[]);
    expect(audit(&fleet("bundled: [libcore.so, libtop.so]"), &[&wheel(plain())]), &[]);
}

#[test]
fn an_rpath_is_inherited_and_a_runpath_is_not() {
    let wheel = |elf: Elf| {
        top(elf.needs("libmid.so"))
            .elf("libtop/lib64/libmid.so", Elf::library("libmid.so").needs("libcore.so"))
            .elf("libtop/lib64/libcore.so", Elf::library("libcore.so"))
            .wheel()
    };
    let sandbox = fleet("bundled: [libtop.so]");
    expect(audit(&sandbox, &[&wheel(plain().rpath("$ORIGIN"))]), &[]);
    let finding = "error load-order: libmid.so needs libcore.so";
    expect(audit(&sandbox, &[&wheel(plain().runpath("$ORIGIN"))]), &[finding]);
}

#[test]
fn copies_of_other_packages_libraries_are_reported() {
    let with = |copy: &str| {
        let elf = plain().needs(copy).rpath("$ORIGIN/../../libtop.libs");
        top(elf).elf(&format!("libtop.libs/{copy}"), Elf::library(copy)).wheel()
    };
    let sandbox = fleet("links: [blas]\nallow: {unused-link: Only copies matter here.}");
    for (copy, finding) in [
        ("libbase-0123abcd.so", "error vendored-by-mistake: a copy of libbase's libbase.so"),
        ("libcuda-0123abcd.so.580.1", "error vendored-by-mistake: the driver's"),
        ("libblas-0123abcd.so.3.12.0", "warning vendored-by-mistake: blas's"),
    ] {
        expect(audit(&sandbox, &[&with(copy)]), &[finding]);
    }
    let meant = fleet("vendored: [libbase.so]");
    expect(audit(&meant, &[&with("libbase-0123abcd.so")]), &[]);
}

#[test]
fn an_unused_link_is_a_note_and_a_build_folder_a_warning() {
    let package = top(plain().runpath("$ORIGIN:/home/ci/build/lib:/usr/lib64"));
    expect(
        audit(&fleet("links: [libbase]"), &[&package.wheel()]),
        &["warning build-rpath: /home/ci/build/lib", "note unused-link: `links` has libbase"],
    );
    let relocated = top(plain().runpath("/build/host_env_placehold_placehold/lib"));
    expect(audit(&fleet(""), &[&relocated.conda()]), &[]);
}
