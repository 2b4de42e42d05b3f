//! Where packages come from: servers, mirrors, proxies and credentials, and what can go wrong.

use std::process::Command;

use crate::common::{Output, run};
use crate::server::{Behaviour, Server, USER_AND_PASSWORD};
use crate::world::{World, headline};

in_both_formats! {
    a_server_gives_the_same_verdict_as_a_folder,
    a_new_release_or_a_withdrawn_one_shows_at_once,
    a_cache_from_an_earlier_run_hides_no_release,
    a_source_that_gives_no_answer_is_never_unsolvable,
    credentials_are_used_and_never_printed,
    a_mirror_and_a_proxy_are_used,
    several_sources_are_all_asked,
    no_other_command_asks_a_source,
}

const RELEASES: &str = "fine 1.0\nintel 1.0 arch=x86_64";

fn world(format: &'static str) -> World {
    World::new(format, &[("a", "run: [fine, intel]")], RELEASES)
}

/// The option that names the world's source below `base`.
fn source(world: &World, base: &str) -> String {
    match world.format {
        "conda" => format!("--channel {base}/conda-forge"),
        _ => format!("--index {base}/simple"),
    }
}

fn solve(world: &World, options: &str) -> Command {
    let mut command = world.tool(&format!("solve --only {} --format json {options}", world.format));
    command.env("UV_HTTP_TIMEOUT", "2").env("CONDA_REMOTE_READ_TIMEOUT_SECS", "2");
    command
}

#[track_caller]
fn assert_only_intel_blocks(output: Output) {
    let findings = output.expect_code(1).findings("unsolvable");
    assert_eq!(Vec::from_iter(findings.iter().map(headline)), ["`intel` has no wheel for aarch64"]);
}

fn a_server_gives_the_same_verdict_as_a_folder(format: &'static str) {
    let world = world(format);
    let server = Server::start(world.path(""), Behaviour::Serve);
    let root = world.path("").display().to_string();
    for base in
        [format!("http://{}", server.address), format!("file://{root}"), root, ".".to_owned()]
    {
        assert_only_intel_blocks(
            world.ask(&format!("solve {}", source(&world, base.trim_end_matches('/')))),
        );
    }
    assert!(!server.requests().is_empty());
    // A path in the manifest starts from the manifest's folder.
    world.write("below/file", "");
    assert_only_intel_blocks(run(solve(&world, "").current_dir(world.path("below"))));
}

fn a_new_release_or_a_withdrawn_one_shows_at_once(format: &'static str) {
    let world = World::new(format, &[("a", "run: ['dep >=2']")], "");
    let server = Server::start(world.path(""), Behaviour::Serve);
    let command = format!("solve {}", source(&world, &format!("http://{}", server.address)));
    for (releases, code) in
        [("dep 1.0", 1), ("dep 1.0\ndep 2.0", 0), ("dep 1.0\ndep 2.0 yanked", 1)]
    {
        world.publish(releases, "");
        world.ask(&command).expect_code(code);
    }
}

fn a_cache_from_an_earlier_run_hides_no_release(format: &'static str) {
    let world = World::new(format, &[("a", "run: [dep]")], "");
    let server = Server::start(world.path(""), Behaviour::Serve);
    let command = format!(
        "outdated dep --since 2026-01-01 {}",
        source(&world, &format!("http://{}", server.address))
    );
    let mut releases = "dep 1.0\nbelow 1.0".to_owned();
    // The second is new to the cache. The third is not, but the release that it needs is.
    for (more, newest) in [
        ("", None),
        ("dep 2.0 date=2026-02-01", Some("2.0")),
        ("dep 3.0 date=2026-03-01 : below >=2", Some("2.0")),
        ("below 2.0 date=2026-04-01", Some("3.0")),
    ] {
        releases += &format!("\n{more}");
        world.publish(&releases, "");
        assert_eq!(
            world.ask(&command).expect_code(0).json()["released"][0]["new"].as_str(),
            newest,
            "{more}"
        );
    }
}

fn a_source_that_gives_no_answer_is_never_unsolvable(format: &'static str) {
    let world = world(format);
    let behaviours = [401, 403, 500].map(Behaviour::Status).into_iter().chain([Behaviour::Stall]);
    let servers: Vec<_> =
        behaviours.map(|behaviour| Server::start(world.path(""), behaviour)).collect();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let addresses = servers.iter().map(|server| server.address.clone()).chain([closed.to_string()]);
    let missing = format!("file://{}", world.path("missing").display());
    for base in addresses.map(|address| format!("http://{address}")).chain([missing]) {
        let output = run(&mut solve(&world, &source(&world, &base))).expect_code(2);
        assert_eq!(output.rules(), ["solver"], "{base}: {}", output.stdout);
    }
    // Another source that has every package does not make up for it.
    for server in &servers[..3] {
        let sources = [format!("http://{}", server.address), ".".to_owned()]
            .map(|base| source(&world, &base));
        for both in [sources.join(" "), format!("{} {}", sources[1], sources[0])] {
            let output = run(&mut solve(&world, &both));
            assert_eq!(output.expect_code(2).rules(), ["solver"], "{both}");
        }
    }
}

fn credentials_are_used_and_never_printed(format: &'static str) {
    let world = world(format);
    let server = Server::start(world.path(""), Behaviour::AskForPassword);
    let with = |user: &str| source(&world, &format!("http://{user}{}", server.address));
    assert_eq!(run(&mut solve(&world, &with(""))).expect_code(2).rules(), ["solver"]);
    assert_only_intel_blocks(run(&mut solve(&world, &with(&format!("{USER_AND_PASSWORD}@")))));

    let failing = Server::start(world.path(""), Behaviour::Status(500));
    for address in [&server.address, &failing.address, "127.0.0.1:x"] {
        for base in [
            format!("http://reader:s3cret@{address}"),
            format!("http://s3cret@{address}"),
            format!("http://{address}/t/s3cret"),
        ] {
            let mut text = world.tool(&format!("solve --only {format} {}", source(&world, &base)));
            let Output { stdout, stderr, .. } = run(&mut text).expect_code(2);
            assert!(!stdout.contains("s3cret") && !stderr.contains("s3cret"), "{stdout}{stderr}");
        }
    }
    world.write("home/.netrc", "machine 127.0.0.1 login reader password hunter2\n");
    assert_only_intel_blocks(run(&mut solve(&world, &with(""))));
}

fn a_mirror_and_a_proxy_are_used(format: &'static str) {
    let world = world(format);
    world.edit("repos.yaml", "channels: [./conda-forge]\nindexes: [simple]\n", "");
    let mirror = Server::start(world.path(""), Behaviour::Serve);
    let url = format!("http://{}", mirror.address);
    world.write("home/.condarc", format!("channel_alias: {url}\n"));
    world.write(
        "home/.config/uv/uv.toml",
        format!("[[index]]\nurl = '{url}/simple'\ndefault = true\n"),
    );
    // Were the mirror passed over, the request would still stay on this machine.
    let refusing = Server::start(world.path(""), Behaviour::Status(502));
    let mut command = solve(&world, "");
    command.env_remove("UV_NO_CONFIG").env("HTTPS_PROXY", format!("http://{}", refusing.address));
    assert_only_intel_blocks(run(&mut command));

    let mut behind_proxy = solve(&world, &source(&world, &format!("http://{}", refusing.address)));
    assert_only_intel_blocks(run(behind_proxy.env("HTTP_PROXY", &url)));
    assert_eq!(refusing.requests(), [""; 0]);
}

fn several_sources_are_all_asked(format: &'static str) {
    let world = World::new(format, &[("a", "run: ['fine >=2', nightly]")], "fine 2.0");
    world.publish("fine 1.0\nnightly 1.0", "other");
    world.blocker("");
    world
        .ask(&format!("solve {} {}", source(&world, "./other"), source(&world, ".")))
        .expect_code(0);
}

fn no_other_command_asks_a_source(format: &'static str) {
    let world = world(format);
    let server = Server::start(world.path(""), Behaviour::Serve);
    world.write("old.yaml", world.read("repos.yaml"));
    world.edit("repos.yaml", "./conda-forge", &format!("'http://{}/conda-forge'", server.address));
    world.edit("repos.yaml", "[simple]", &format!("['http://{}/simple']", server.address));
    for command in ["lint", "render", "diff old.yaml", "bump pin fine --floor 1", "explain a"] {
        run(&mut world.tool(command)).expect_code(0);
    }
    assert_eq!(server.requests(), [""; 0]);
    assert_only_intel_blocks(world.ask("solve"));
}

#[test]
fn each_of_condas_settings_for_a_mirror_a_proxy_and_credentials_is_read() {
    let world = world("conda");
    world.edit("repos.yaml", "./conda-forge", "conda-forge");
    let mirror = Server::start(world.path(""), Behaviour::AskForPassword);
    let refusing = Server::start(world.path(""), Behaviour::Status(502));
    let [url, closed] = [&mirror, &refusing].map(|server| format!("http://{}", server.address));
    let credentials =
        r#"{"127.0.0.1": {"BasicHTTP": {"username": "reader", "password": "hunter2"}}}"#;
    world.write("credentials.json", credentials);
    for setting in [
        format!("custom_channels: {{conda-forge: '{url}'}}"),
        format!("mirrored_channels: {{conda-forge: ['{url}/conda-forge']}}"),
        format!("proxy_servers: {{http: '{url}'}}"),
    ] {
        world.write("settings.yaml", format!("channel_alias: {closed}\n{setting}\n"));
        let mut command = solve(&world, "");
        command.env("CONDARC", "settings.yaml").env("RATTLER_AUTH_FILE", "credentials.json");
        assert_only_intel_blocks(run(&mut command));
    }
}

#[test]
fn without_uv_the_error_says_how_to_get_it() {
    let world = world("wheel");
    let output = run(solve(&world, "").env("PATH", "")).expect_code(2);
    assert!(output.findings("solver")[0]["help"].as_str().unwrap().contains("pip install"));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn what_hides_part_of_an_index_from_uv_is_a_fault() {
    let world = World::new("wheel", &[("a", "run: [dep]")], "dep 1.0 date=none");
    world.ask("solve").expect_code(0);
    assert_eq!(world.ask("solve --as-of 2026-01-01").expect_code(2).rules(), ["solver"]);
    let server = Server::start(world.path(""), Behaviour::Serve);
    let mut offline = solve(&world, &source(&world, &format!("http://{}", server.address)));
    assert_eq!(run(offline.env("UV_OFFLINE", "1")).expect_code(2).rules(), ["solver"]);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_users_own_project_neither_changes_the_answer_nor_is_written_to() {
    let world = World::new("wheel", &[("a", "run: ['dep >=2']")], "dep 1.0");
    world.write("pyproject.toml", "[tool.uv]\noverride-dependencies = ['dep==1.0']\n");
    world.write("overrides.txt", "dep==1.0\n");
    world.write(
        "home/.config/uv/uv.toml",
        "[pip]\noutput-file = 'mine.txt'\nuniversal = true\ngenerate-hashes = true\n",
    );
    let solve =
        || run(solve(&world, "").env_remove("UV_NO_CONFIG").env("UV_OVERRIDE", "overrides.txt"));
    solve().expect_code(1);
    world.edit("repos.yaml", ">=2", ">=1");
    solve().expect_code(0);
    assert!(!world.path("mine.txt").exists());
}
