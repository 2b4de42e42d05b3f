//! The runtime: telling how it is linked, and checking that against the manifest and the metadata.

use crate::common::{Sandbox, run, tool};
use crate::fixtures::*;

fn top(elf: Elf) -> Package {
    Package::new("libtop").elf("lib/libtop.so", elf)
}

fn plain() -> Elf {
    Elf::library("libtop.so")
}

/// Needs the shared runtime, with an RPATH to its wheel from `depth` folders down.
fn with_runtime(elf: Elf, depth: usize) -> Elf {
    elf.needs(RUNTIME).runpath(&format!("$ORIGIN/{}nvidia/cuda_runtime/lib", "../".repeat(depth)))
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
        .elf("lib/plugins/no_suffix", with_runtime(Elf::library("plugin.so"), 2))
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
fn a_file_without_section_headers_is_read_all_the_same() {
    let strip = |elf: Elf| {
        let mut bytes = elf.build();
        bytes.truncate(u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize);
        bytes[40..48].fill(0);
        bytes[58..64].fill(0);
        bytes
    };
    // A file that exports nothing has an empty hash table, which does not count its symbols.
    let hidden = |style| plain().code(CALLS_RUNTIME).flag("-fvisibility=hidden").flag(style);
    let files = [
        hidden("-Wl,--hash-style=gnu"),
        hidden("-Wl,--hash-style=sysv"),
        plain().code(CALLS_RUNTIME).needs("libodd.so"),
        plain().with_static_runtime(),
        plain().needs(RUNTIME),
    ];
    let output = audit(&Sandbox::new(), &files.map(strip).each_ref().map(Vec::as_slice));
    let found: Vec<_> =
        each(&output, "elf_files").iter().map(|files| files[0]["cudart"].clone()).collect();
    assert_eq!(found, ["underlinked", "underlinked", "underlinked", "static", "dynamic"]);
}

#[test]
fn a_packages_own_cuda_function_is_not_the_runtimes() {
    let calling = |name: &str| {
        let code = format!("int {name}(void); int call(void) {{ return {name}(); }}");
        top(plain().code(&code).needs("libhelper.so").runpath("$ORIGIN"))
    };
    let helper = |code: &str| Elf::library("libhelper.so").code(code);
    let defines = || helper("int cudaGetHelper(void) { return 0; }");
    for defines in [defines(), defines().with_static_runtime()] {
        let package = calling("cudaGetHelper").elf("lib/libhelper.so", defines);
        expect(audit(&fleet(""), &[&package.wheel(), &package.conda()]), &[]);
    }
    let undefined = calling("cudaGetHelper").elf("lib/libhelper.so", helper("")).wheel();
    expect(audit(&fleet(""), &[&undefined]), &["error cudart-underlinked: `cudaGetHelper`"]);
    let real = calling("cudaMalloc").elf("lib/libhelper.so", defines()).wheel();
    expect(audit(&fleet(""), &[&real]), &["error cudart-underlinked: `cudaMalloc`"]);
    // No function of the runtime starts like this, so it is taken for the needed library's.
    let foreign = calling("cudaHelper").elf("lib/libhelper.so", helper("")).wheel();
    expect(audit(&fleet(""), &[&foreign]), &[]);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn every_function_of_the_real_runtime_is_known_as_its() {
    let sandbox = Sandbox::new();
    let runtime = tool("cudart/lib/libcudart.so.12");
    let symbols =
        run(sandbox.command("nm").args(["-D", "--defined-only", "-j"]).arg(runtime)).expect_code(0);
    let names = symbols.stdout.lines().filter_map(|symbol| symbol.split('@').next());
    let names: Vec<_> =
        names.filter(|name| name.trim_start_matches('_').starts_with("cuda")).collect();
    assert!(names.len() > 300);
    let blank = "cuda".to_owned() + &"X".repeat(100);
    let code = format!("int {blank}(void); int call(void) {{ return {blank}(); }}");
    let template = plain().code(&code).needs("libodd.so").build();
    let at = memchr::memmem::find(&template, blank.as_bytes()).unwrap();
    let package = names.iter().fold(Package::new("x"), |package, name| {
        let mut bytes = template.clone();
        bytes[at..=at + name.len()].copy_from_slice(format!("{name}\0").as_bytes());
        package.file(name, bytes)
    });
    for file in each(&audit(&sandbox, &[&package.wheel()]), "elf_files")[0].as_array().unwrap() {
        assert_eq!(file["cudart"], "underlinked", "{}", file["path"]);
    }
}

#[test]
fn a_wheel_can_require_the_runtime_in_many_ways() {
    let sandbox = fleet("cudart: dynamic");
    sandbox.edit("repos.yaml", "libbase:\n", "libbase:\n        cudart: dynamic\n");
    sandbox.edit("repos.yaml", "external:\n", "external:\n  repack: {bundled: [libcudart.so.*]}\n");
    let arch = std::env::consts::ARCH;
    let wheel = |dependencies: &str| {
        let package = Package::new("libtop-cu12").elf("lib/libtop.so", with_runtime(plain(), 1));
        dependencies.lines().fold(package, Package::depends).wheel()
    };
    let enough = [
        "NVIDIA_CUDA_Runtime_CU12",
        "cuda-toolkit[all]==12.*",
        "cuda-toolkit[cublas]\nCUDA.Toolkit [CUDART] (>=12,<13)",
        "nvidia-cuda-runtime-cu13\nnvidia-cuda-runtime-cu12",
        &format!(
            "nvidia-cuda-runtime-cu12; platform_machine == '{arch}' and python_version >= '3.12'"
        ),
        "nvidia-cuda-runtime-cu12; extra == 'cuda' or sys_platform == 'linux'",
        "libbase-cu12",
        "repack==1.*",
    ];
    expect(audit(&sandbox, &enough.map(wheel).each_ref().map(Vec::as_slice)), &[]);

    let too_little = [
        "cuda-toolkit[cublas]==12.*",
        "other[cudart]",
        "nvidia-cuda-runtime-cu12; sys_platform == 'win32'",
        &format!("nvidia-cuda-runtime-cu12; platform_machine != '{arch}'"),
    ];
    let output = audit(&sandbox, &too_little.map(wheel).each_ref().map(Vec::as_slice));
    expect(output, &["error missing-cudart: does not depend on `nvidia-cuda-runtime`"; 4]);
    expect(
        audit(
            &sandbox,
            &[
                &wheel("cuda-toolkit[all]==13.*"),
                &wheel("NVIDIA-CUDA-RUNTIME-CU13"),
                &wheel("jit[cu12]"),
            ],
        ),
        &[
            "error missing-cudart: is for CUDA 13",
            "error missing-cudart: is for CUDA 13",
            "warning missing-cudart: cannot tell if jit brings it in",
        ],
    );

    let unused = |dependency| top(plain().with_static_runtime()).depends(dependency).wheel();
    let output = audit(&fleet(""), &[&unused("cuda-toolkit[all]"), &unused("other[cudart]")]);
    expect(output, &["error needless-cudart: `cuda-toolkit[all]`"]);
}

#[test]
fn a_dynamic_package_must_depend_on_the_runtime_or_vendor_it() {
    let (sandbox, bare) = (fleet("cudart: dynamic"), top(with_runtime(plain(), 1)));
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
    expect(audit(&sandbox, &[&bare.conda()]), &["error missing-cudart: `supplies_cudart` is set"]);
}

#[test]
fn runtimes_mix_only_where_artifacts_share_a_process() {
    let sandbox = fleet("links: [libbase]");
    sandbox.edit("repos.yaml", "libbase:\n", "libbase:\n        cudart: dynamic\n");
    let base = Package::new("libbase")
        .elf("libbase/lib64/libbase.so", Elf::library("libbase.so"))
        .elf("libbase/lib64/plugin.so", with_runtime(Elf::library("plugin.so"), 2))
        .with_loader("libbase", &loader("", "libbase.so"))
        .depends("nvidia-cuda-runtime")
        .depends("cuda-cudart");
    let user = top(plain().with_static_runtime().needs("libbase.so")).depends("libbase");
    let user = user.file("lib/__init__.py", "import libbase; libbase.load_library()").wheel();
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
    let (sandbox, bare) = (fleet("cudart: dynamic"), top(with_runtime(plain(), 1)));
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
