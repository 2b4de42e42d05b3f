//! Empty wheels that stand in for the fleet's own. Their requirements are asked for separately, so
//! that a failure can be traced to one of them.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use tempfile::TempDir;
use url::Url;
use zip::write::{SimpleFileOptions, ZipWriter};

use base::condition::PythonVersion;
use base::finding::Finding;
use base::requirement::Format;

use super::scratch_fault;
use crate::catalog::Catalog;
use crate::need::Ask;

pub struct StandIns {
    folder: TempDir,
}

impl StandIns {
    pub fn write(catalog: &Catalog<'_>) -> Result<Self, Finding> {
        let mut wheels = BTreeSet::new();
        for (machine, offer) in &catalog.offers {
            let asks = offer.stand_ins.values().map(|own| &own.itself.ask);
            wheels.extend(
                asks.filter(|ask| ask.format == Format::Wheel).map(|ask| (ask, machine.python)),
            );
        }
        let write_all = || -> std::io::Result<TempDir> {
            let folder = tempfile::tempdir()?;
            wheels.iter().try_for_each(|(ask, python)| write_wheel(folder.path(), ask, *python))?;
            Ok(folder)
        };
        let folder = write_all().map_err(scratch_fault)?;
        Ok(Self { folder })
    }

    pub fn folder_url(&self) -> String {
        Url::from_directory_path(self.folder.path()).map(String::from).unwrap_or_default()
    }

    pub fn url(&self, ask: &Ask, python: PythonVersion) -> String {
        self.folder_url() + &file_name(ask, python)
    }
}

fn stem(ask: &Ask) -> String {
    format!("{}-{}", ask.name.replace('-', "_"), ask.stand_in_version())
}

/// It is for one Python, since the fleet may not build it for another.
fn tag(python: PythonVersion) -> String {
    format!("cp{}-none-any", python.tag())
}

fn file_name(ask: &Ask, python: PythonVersion) -> String {
    format!("{}-{}.whl", stem(ask), tag(python))
}

fn write_wheel(folder: &Path, ask: &Ask, python: PythonVersion) -> std::io::Result<()> {
    let metadata =
        format!("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", ask.name, ask.stand_in_version());
    let tags = format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {}\n", tag(python));
    let mut wheel = ZipWriter::new(fs_err::File::create(folder.join(file_name(ask, python)))?);
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, text) in [("METADATA", &*metadata), ("WHEEL", &tags), ("RECORD", "")] {
        wheel.start_file(format!("{}.dist-info/{name}", stem(ask)), stored)?;
        wheel.write_all(text.as_bytes())?;
    }
    wheel.finish()?;
    Ok(())
}
