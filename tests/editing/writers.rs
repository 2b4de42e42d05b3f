//! Several writers at once, and a writer that is killed.

use std::fs::File;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::common::{BINARY, run};
use crate::runner::shell;
use crate::shore::{MANIFEST, Shore};

fn start(shore: &Shore, arguments: &str) -> Child {
    let mut command = shore.command(BINARY);
    command.args(arguments.split(' ')).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn commands_that_edit_the_manifest_at_once_all_take_effect() {
    for _ in 0..5 {
        let shore = Shore::new();
        shore.commit(".", 0);
        shore.by_hand("tide", "<1.35", "<1.36");
        shell(&shore, "mkdir links; ln -s ../repos.yaml links/fleet.yaml");
        let commands = [
            "bump pin numpy --cap 2.9",
            "-m links/fleet.yaml bump pin scipy --floor 1.12",
            "bump release 26.12",
            "sync --checkout tide",
        ];
        for child in commands.map(|arguments| start(&shore, arguments)) {
            let output = child.wait_with_output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let manifest = shore.read(MANIFEST);
        for wanted in ["<2.9", ">=1.12", "26.12", "<1.36"] {
            assert!(manifest.contains(wanted), "{wanted} is lost:\n{manifest}");
        }
    }
}

/// `sync` runs git after it has read the manifest, so a stand-in for git can save an edit just then.
#[test]
fn an_edit_that_is_saved_during_sync_is_kept() {
    let shore = Shore::new();
    shore.commit(".", 0);
    shore.by_hand("tide", "<1.35", "<1.36");
    let theirs = shore.read(MANIFEST) + "# Saved meanwhile.\n";
    shore.write("theirs", &theirs);
    shore.write("bin/git", "#!/bin/sh\ncp \"$HOME/theirs\" \"$HOME/repos.yaml\"\nPATH=\"${PATH#*:}\" exec git \"$@\"\n");
    shell(&shore, "chmod +x bin/git");
    let path = format!("{}:{}", shore.path("bin").display(), std::env::var("PATH").unwrap());
    let mut sync = shore.command(BINARY);
    sync.args(["sync", "--checkout", "tide"]).env("PATH", path).env("HOME", shore.path(""));
    assert!(run(&mut sync).expect_code(2).stderr.contains("error[changed-meanwhile]"));
    assert_eq!(shore.read(MANIFEST), theirs);
}

/// Whether a process has this folder open. `render` opens it to lock it, once it has read the files.
fn waits_for(child: &Child, folder: &std::path::Path) -> bool {
    let open = || std::fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
    let has_it = || open().any(|file| std::fs::read_link(file.path()).is_ok_and(|to| to == folder));
    // Listing a folder opens it too, but only for a moment.
    (0..20).all(|_| {
        std::thread::sleep(Duration::from_millis(10));
        has_it()
    })
}

#[test]
fn render_waits_for_another_writer_and_keeps_what_that_one_wrote() {
    let shore = Shore::new();
    shore.edits("bump pin numpy --cap 2.9");
    let tide = shore.path("tide").canonicalize().unwrap();
    let lock = File::open(&tide).unwrap();
    lock.lock().unwrap();
    let mut render = start(&shore, "render --workspace .");
    while !waits_for(&render, &tide) {
        assert!(render.try_wait().unwrap().is_none(), "it did not wait");
    }
    shore.add_to_recipe("tide", "attrs");
    let files = shore.files("");
    lock.unlock().unwrap();
    let output = render.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("error[changed-meanwhile]"));
    assert_eq!((output.status.code(), shore.files("")), (Some(2), files));

    shore.render("");
    let recipe = shore.read("tide/recipe/recipe.yaml");
    assert!(recipe.contains("attrs") && recipe.contains("<2.9"), "{recipe}");
}

#[test]
fn a_killed_command_leaves_the_old_manifest_or_the_new_one() {
    const KILLS: u32 = 25;
    for arguments in ["bump pin numpy --cap 2.9", "sync --workspace ."] {
        let shore = Shore::new();
        shore.by_hand("tide", "<1.35", "<1.36");
        let (old, started) = (shore.read(MANIFEST), Instant::now());
        shore.recipegen(arguments).expect_code(0);
        let (whole_run, finished) = (started.elapsed(), shore.files(""));
        assert_ne!(finished[MANIFEST], old);
        for step in 0..KILLS {
            shore.write(MANIFEST, &old);
            let mut child = start(&shore, arguments);
            std::thread::sleep(whole_run * step / (KILLS - 5));
            child.kill().unwrap();
            child.wait().unwrap();
            assert!([&old, &finished[MANIFEST]].contains(&&shore.read(MANIFEST)), "{arguments}");
        }
        // No lock is left to wait for, and the next run clears what a killed one had staged.
        shore.write(MANIFEST, &old);
        shore.write(".recipegen-aB3dE6", "half");
        shore.recipegen(arguments).expect_code(0);
        assert_eq!(shore.files(""), finished);
    }
}
