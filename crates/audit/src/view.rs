//! The facts, as a table and as JSON.

use std::fmt::Write;

use serde::Serialize;

use base::finding::list;
use base::packaging::Cudart;
use base::requirement::Format;
use base::text::in_columns;

use crate::artifact::{Binary, Linkage};
use crate::check::Audited;

const MOST_NAMED: usize = 5;

#[derive(Serialize)]
pub struct ArtifactView<'a> {
    file: &'a str,
    package: Option<&'a str>,
    format: Option<Format>,
    name: Option<&'a str>,
    version: Option<&'a str>,
    declared: Option<Cudart>,
    cudart: Linkage,
    elf_files: Vec<FileView<'a>>,
}

#[derive(Serialize)]
struct FileView<'a> {
    path: &'a str,
    #[serde(flatten)]
    binary: &'a Binary,
}

pub fn json<'a>(audited: &Audited<'a>) -> ArtifactView<'a> {
    let artifact = audited.artifact;
    let metadata = artifact.metadata.as_ref();
    ArtifactView {
        file: &artifact.file,
        package: audited.package.map(|package| &*package.key),
        format: artifact.format(),
        name: metadata.map(|metadata| &*metadata.name),
        version: metadata.map(|metadata| &*metadata.version),
        declared: audited.declared(),
        cudart: artifact.cudart(),
        elf_files: artifact
            .binaries
            .iter()
            .map(|(path, binary)| FileView { path, binary })
            .collect(),
    }
}

/// One row for each artifact. Below a row come its dynamic, underlinked and unknown files.
pub fn table(all: &[Audited<'_>]) -> String {
    if all.is_empty() {
        return String::new();
    }
    let heading = ["PACKAGE", "DECLARED", "CUDART", "ARCH", "ELF", "FILE"].map(str::to_owned);
    let rows = all.iter().map(|audited| {
        let artifact = audited.artifact;
        [
            audited.package.map_or("-", |package| &package.key).to_owned(),
            audited.declared().map_or("-".to_owned(), |declared| declared.to_string()),
            artifact.cudart().name().to_owned(),
            artifact.arch().unwrap_or("-").to_owned(),
            artifact.binaries.len().to_string(),
            artifact.file.clone(),
        ]
    });
    let rows: Vec<_> = std::iter::once(heading).chain(rows).collect();
    let mut text = String::new();
    for (line, audited) in
        in_columns(&rows).iter().zip(std::iter::once(None).chain(all.iter().map(Some)))
    {
        text += line;
        for linkage in [Linkage::Dynamic, Linkage::Underlinked, Linkage::Unknown] {
            let files = audited.map(|audited| audited.artifact.files_that_are(linkage));
            if let Some(files) = files.filter(|files| !files.is_empty()) {
                _ = writeln!(text, "  {}: {}", linkage.name(), list(files, MOST_NAMED));
            }
        }
    }
    text
}
