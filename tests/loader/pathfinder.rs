//! The real `cuda.pathfinder`, from the provisioned wheels. The audit's tests use it too.

use std::path::Path;

use crate::common::tool;

pub fn unpack_into(folder: &Path) {
    let wheels = std::fs::read_dir(tool("wheelhouse")).unwrap().map(|entry| entry.unwrap().path());
    let mut wheels = wheels.filter(|path| path.to_str().unwrap().contains("cuda_pathfinder-"));
    let wheel = std::fs::File::open(wheels.next().unwrap()).unwrap();
    zip::ZipArchive::new(wheel).unwrap().extract(folder).unwrap();
}
