//! The CUDA and Python versions that a checkout supports, as the manifest lists them.

use std::collections::BTreeSet;

use crate::checkout::Versions;
use crate::condition::{CudaVersion, PythonVersion};
use crate::model::DEFAULT_TOOLKITS;

fn texts<T: ToString>(versions: impl IntoIterator<Item = T>) -> Vec<String> {
    versions.into_iter().map(|version| version.to_string()).collect()
}

impl Versions {
    /// Its toolkits, or the usual ones if it names none.
    pub fn built_with(&self) -> Vec<CudaVersion> {
        if self.toolkits.is_empty() { DEFAULT_TOOLKITS.to_vec() } else { self.toolkits.clone() }
    }

    /// The value of `cuda`, if the checkout says.
    pub fn cuda(&self) -> Option<Vec<String>> {
        (!self.toolkits.is_empty()).then(|| texts(&self.toolkits))
    }

    /// The value of `other_cuda`.
    pub fn other_cuda(&self) -> Vec<String> {
        let toolkits = self.built_with();
        let minors: BTreeSet<_> =
            self.cuda_minors.iter().filter(|version| !toolkits.contains(version)).collect();
        let is_listed = |major: &u32| {
            toolkits.iter().chain(minors.iter().copied()).any(|version| version.major == *major)
        };
        let majors = self.cuda_majors.iter().filter(|major| !is_listed(major));
        texts(majors).into_iter().chain(texts(&minors)).collect()
    }

    /// The value of `python`, if the checkout says. A floor alone stands for every later Python.
    pub fn python(&self) -> Option<Vec<String>> {
        let listed: Vec<PythonVersion> = self.pythons.iter().copied().collect();
        if listed.is_empty() {
            self.python_floors.first().map(|floor| texts(floor.and_later()))
        } else {
            Some(texts(listed))
        }
    }
}
