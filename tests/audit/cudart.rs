//! The runtime: telling how it is linked, and checking that against the manifest and the metadata.

use crate::common::Sandbox;
use crate::fixtures::*;

fn top(elf: Elf) -> Package {
    Package::new("libtop").elf("lib/libtop.so", elf)
}

fn plain() -> Elf {
    Elf::library("libtop.so")
}

#[test]
fn each_kind_of_file_is_told_apart() {
    let writable =
        format!("char a[] = {:?}, b[] = {:?}, c[] = {:?};", MARKS[0], MARKS[1], MARKS[2]);
    let hidden_call = || plain().code(CALLS_RUNTIME).flag("-fvisibility=hidden");
    let cases = [
        (plain(), "none", "none"),
        (plain().with_static_runtime(), "static", "static"),
        (plain().with_static_runtime().flag("-s"), "static", "static"),
        (Elf::program().with_static_runtime().flag("-no-pie"), "static", "static"),
        (plain().code(CALLS_RUNTIME).needs(RUNTIME), "dynamic", "dynamic"),
        (
            plain().with_static_runtime().needs("libcudart-0123abcd.so.12.9.79"),
            "dynamic",
            "dynamic",
        ),
        (Elf::library(RUNTIME).with_static_runtime(), "runtime", "none"),
        (plain().strings(&MARKS[..2]), "unknown", "unknown"),
        (plain().strings(&MARKS[2..]), "unknown", "unknown"),
        (plain().code(&writable), "none", "none"),
        (plain().code(CALLS_RUNTIME), "underlinked", "unknown"),
        (plain().code(CALLS_RUNTIME).flag("-Wl,--hash-style=sysv"), "underlinked", "unknown"),
        (hidden_call().flag("-Wl,--hash-style=gnu"), "underlinked", "unknown"),
        (
            plain().code("int cudaFree(void *) __attribute__((weak));").code(CALLS_RUNTIME),
            "none",
            "none",
        ),
        (plain().code("int cudaHelper(void) { return 0; }"), "none", "none"),
    ];
    for (index, (elf, of_file, of_artifact)) in cases.into_iter().enumerate() {
        let output = expect(audit(&Sandbox::new(), &[&elf.build()]), &[]);
        assert_eq!(each(&output, "elf_files")[0][0]["cudart"], of_file, "case {index}");
        assert_eq!(each(&output, "cudart"), [of_artifact], "case {index}");
    }
}

#[test]
fn the_strings_are_found_wherever_reads_split_them() {
    let marks = MARKS.join(" ");
    let padded = plain().code("const char data[200000] = \"start of data\";").build();
    let start = memchr::memmem::find(&padded, b"start of data").unwrap();
    let boundary = start.next_multiple_of(64 * 1024) + 64 * 1024;
    let shifted = |before: usize| {
        let mut bytes = padded.clone();
        bytes[boundary - before..][..marks.len()].copy_from_slice(marks.as_bytes());
        bytes
    };
    let files = [1, 15, 30, marks.len() - 1].map(shifted);
    let output = audit(&Sandbox::new(), &files.each_ref().map(Vec::as_slice));
    assert_eq!(each(&output, "cudart"), ["static"; 4]);
}

#[test]
fn this_program_does_not_look_static_to_itself() {
    let output =
        Sandbox::new().recipegen(&format!("audit --format json {}", crate::common::BINARY));
    assert_eq!(each(&output, "cudart"), ["none"]);
}

#[test]
fn a_dynamic_plugin_breaks_a_static_declaration_in_every_format() {
    let package = top(plain().with_static_runtime())
        .elf("lib/plugins/no_suffix", Elf::library("plugin.so").needs(RUNTIME))
        .depends("cuda-cudart >=12")
        .depends("nvidia-cuda-runtime-cu12==12.*");
    for archive in [package.wheel(), package.conda(), package.tar_bz2()] {
        let finding = "error cudart-mismatch: static, but lib/plugins/no_suffix links the shared";
        let output = expect(audit(&fleet(""), &[&archive]), &[finding]);
        assert_eq!(each(&output, "cudart"), ["dynamic"]);
        assert_eq!(each(&output, "package"), ["libtop"]);
        expect(audit(&fleet("cudart: dynamic"), &[&archive]), &[]);
    }
}

#[test]
fn a_static_runtime_breaks_the_other_declarations() {
    let archive = top(plain().with_static_runtime()).conda();
    expect(audit(&fleet(""), &[&archive]), &[]);
    for declared in ["cudart: none", "cudart: dynamic", "cudart: {conda: none, wheel: static}"] {
        let finding = "error cudart-mismatch: lib/libtop.so holds a static runtime";
        expect(audit(&fleet(declared), &[&archive]), &[finding]);
    }
}

#[test]
fn making_no_runtime_call_suits_a_static_package() {
    let (quiet, headers) = (top(plain()), Package::new("libtop").file("include/top.h", "int x;"));
    expect(audit(&fleet(""), &[&quiet.wheel(), &headers.conda()]), &[]);
    let finding = "warning cudart-mismatch: no file links a CUDA runtime";
    expect(audit(&fleet("cudart: dynamic"), &[&quiet.wheel()]), &[finding]);
}

#[test]
fn a_partial_match_is_no_pass_unless_it_is_waived() {
    let package = top(plain().with_static_runtime())
        .elf("lib/libodd.so", Elf::library("libodd.so").strings(&MARKS[1..]));
    let output = audit(&fleet(""), &[&package.wheel()]);
    let output = expect(output, &["error cudart-unknown: lib/libodd.so"]);
    assert_eq!(each(&output, "cudart"), ["unknown"]);
    expect(
        audit(&fleet("allow: {cudart-unknown: It only quotes them.}"), &[&package.wheel()]),
        &[],
    );
}

#[test]
fn a_call_without_a_link_is_named() {
    let archive = top(plain().code(CALLS_RUNTIME)).conda();
    let finding = "error cudart-underlinked: lib/libtop.so calls the CUDA runtime (`cudaFree`)";
    expect(audit(&fleet(""), &[&archive]), &[finding]);
}

#[test]
fn a_dynamic_package_must_depend_on_the_runtime_or_vendor_it() {
    let (sandbox, bare) = (fleet("cudart: dynamic"), top(plain().needs(RUNTIME)));
    expect(audit(&sandbox, &[&bare.conda()]), &["error missing-cudart: `cuda-cudart`"]);
    expect(audit(&sandbox, &[&bare.clone().depends("cudatoolkit >=11.8,<12").conda()]), &[]);
    let optional = bare.clone().depends("nvidia-cuda-runtime-cu12; extra == 'cuda'");
    expect(audit(&sandbox, &[&optional.wheel()]), &["error missing-cudart: `nvidia-cuda-runtime`"]);
    for dependency in ["nvidia_cuda_runtime", "cuda-toolkit[cublas, cudart] ==12.*"] {
        expect(audit(&sandbox, &[&bare.clone().depends(dependency).wheel()]), &[]);
    }

    let copy = "libcudart-0123abcd.so.12.9.79";
    let renamed = top(plain().needs(copy).rpath("$ORIGIN/../libtop.libs"));
    let whole = renamed.clone().elf(&format!("libtop.libs/{copy}"), Elf::library(copy)).wheel();
    let vendoring = fleet("cudart: dynamic\nvendored: [libcudart.so.*]");
    expect(audit(&vendoring, &[&whole]), &[]);
    expect(audit(&sandbox, &[&whole]), &["warning vendored-by-mistake: the CUDA runtime's"]);
    expect(audit(&vendoring, &[&renamed.wheel()]), &[&format!("error unrouted-library: {copy}")]);
}

#[test]
fn a_static_package_has_no_use_for_the_shared_runtime() {
    let bare = top(plain().with_static_runtime());
    let leaky = bare.clone().depends("cuda-cudart >=12.9.79,<13.0a0").conda();
    expect(audit(&fleet(""), &[&leaky]), &["error needless-cudart: `cuda-cudart`"]);
    let shipping = bare.clone().elf("libtop.libs/libcudart.so.12", Elf::library(RUNTIME));
    expect(
        audit(&fleet(""), &[&shipping.wheel()]),
        &["warning needless-cudart: ships libtop.libs"],
    );

    let for_headers = bare.depends("nvidia-cuda-runtime").wheel();
    let sandbox = fleet("");
    expect(audit(&sandbox, &[&for_headers]), &["error needless-cudart: `nvidia-cuda-runtime`"]);
    sandbox.edit("repos.yaml", "python/libtop}", "python/libtop, run: [nvidia-cuda-runtime]}");
    expect(audit(&sandbox, &[&for_headers]), &[]);
}

#[test]
fn a_supplied_runtime_is_wanted_for_as_long_as_a_link_is_dynamic() {
    let bare = top(plain().with_static_runtime().needs("libbase.so")).depends("libbase");
    let supplying = bare.clone().depends("cuda-cudart").conda();
    let sandbox = fleet("links: [libbase]\nsupplies_cudart: true");
    expect(audit(&sandbox, &[&supplying]), &["error needless-cudart: `cuda-cudart`"]);
    sandbox.edit("repos.yaml", "libbase:\n", "libbase:\n        cudart: dynamic\n");
    expect(audit(&sandbox, &[&supplying]), &[]);
    expect(audit(&sandbox, &[&bare.conda()]), &["error missing-cudart: `supplies_cudart`"]);
}

#[test]
fn runtimes_mix_only_where_artifacts_share_a_process() {
    let sandbox = fleet("links: [libbase]");
    sandbox.edit("repos.yaml", "libbase:\n", "libbase:\n        cudart: dynamic\n");
    let base = Package::new("libbase")
        .elf("libbase/lib64/libbase.so", Elf::library("libbase.so"))
        .elf("libbase/lib64/plugin.so", Elf::library("plugin.so").needs(RUNTIME))
        .depends("nvidia-cuda-runtime")
        .depends("cuda-cudart");
    let user = top(plain().with_static_runtime().needs("libbase.so")).depends("libbase").wheel();
    let bystander = Package::new("other").elf("x.so", Elf::library("x.so").with_static_runtime());

    let finding = "warning mixed-cudart: libbase/lib64/plugin.so brings the shared runtime";
    let output = expect(audit(&sandbox, &[&user, &base.wheel(), &bystander.wheel()]), &[finding]);
    let message = output.findings("mixed-cudart")[0]["message"].to_string();
    assert!(message.ends_with("the static one of libtop\""), "{message}");
    expect(audit(&sandbox, &[&base.wheel(), &bystander.wheel()]), &[]);
    expect(audit(&sandbox, &[&base.conda(), &user]), &[]);

    let application = Package::new("app").depends("other").depends("libbase").wheel();
    let output = audit(&sandbox, &[&application, &base.wheel(), &bystander.wheel()]);
    expect(output, &["warning mixed-cudart: the static one of other"]);
    let output = audit(&sandbox, &[&base.depends("other").wheel(), &bystander.wheel()]);
    expect(output, &["note mixed-cudart: the static one of other"]);
}

#[test]
fn the_runtime_must_be_of_the_major_that_is_needed() {
    let (sandbox, bare) = (fleet("cudart: dynamic"), top(plain().needs(RUNTIME)));
    let finding = "error missing-cudart: is for CUDA 13";
    for (spec, is_wrong) in
        [(">=13,<14.0a0", true), ("==13.*", true), (">=11,<13", false), (">=12.9,<13", false)]
    {
        let conda = bare.clone().depends(&format!("cuda-cudart {spec}")).conda();
        let wheel = bare.clone().depends(&format!("nvidia-cuda-runtime{spec}")).wheel();
        expect(audit(&sandbox, &[&conda, &wheel]), &[finding; 2][..usize::from(is_wrong) * 2]);
    }
    expect(audit(&sandbox, &[&bare.depends("nvidia-cuda-runtime-cu13").wheel()]), &[finding]);
}

#[test]
fn conda_packages_for_different_majors_never_meet() {
    let sandbox = fleet("links: [libbase]");
    sandbox.edit("repos.yaml", "libbase:\n", "libbase:\n        cudart: dynamic\n");
    let base =
        Package::new("libbase").elf("lib/libbase.so", Elf::library("libbase.so").needs(RUNTIME));
    let base = base.depends("cuda-cudart").depends("cuda-version >=12,<13.0a0").conda();
    let user = top(plain().with_static_runtime().needs("libbase.so")).depends("libbase");
    let pinned = |spec: &str| user.clone().depends(&format!("cuda-version {spec}")).conda();
    expect(audit(&sandbox, &[&base, &pinned(">=13,<14.0a0")]), &[]);
    expect(audit(&sandbox, &[&base, &pinned(">=12,<13.0a0")]), &["warning mixed-cudart: libtop"]);
}

#[test]
fn a_conda_packages_test_files_are_not_its_binaries() {
    let fixture = Elf::library("fixture.so").needs(RUNTIME);
    let package = top(plain().with_static_runtime()).elf("info/test/fixture.so", fixture);
    let output = expect(audit(&fleet(""), &[&package.conda(), &package.tar_bz2()]), &[]);
    assert_eq!(each(&output, "cudart"), ["static"; 2]);
}

#[test]
fn an_unset_runtime_is_called_that() {
    let sandbox = fleet("");
    sandbox.edit("repos.yaml", "defaults: {cudart: static}\n", "");
    let output = audit(&sandbox, &[&top(plain().with_static_runtime()).conda()]);
    expect(output, &["error cudart-mismatch: `cudart` is not set, but"]);
}

#[test]
fn stray_metadata_does_not_hide_the_packages_beside_it() {
    let sandbox = fleet("");
    sandbox.write("dist/x-1.dist-info/METADATA", "Name: x\n");
    sandbox.write("dist/libtop.whl", top(plain().code(CALLS_RUNTIME)).wheel());
    expect(sandbox.recipegen("audit --format json dist"), &["error cudart-underlinked: libtop"]);
}
