//! The CUDA and Python versions that a repo supports.

use base::condition::{CudaVersion, PythonVersion};

/// In `other_cuda`, this stands for any older minor that a repo lists.
pub const ANY_OLDER_MINOR: &str = "*";

/// CUDA versions that are supported, though nothing is built with them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherCuda {
    pub minors: Vec<CudaVersion>,
    /// Majors of which every minor is.
    pub majors: Vec<u32>,
    pub has_any_older_minor: bool,
}

impl Default for OtherCuda {
    fn default() -> Self {
        Self { minors: Vec::new(), majors: Vec::new(), has_any_older_minor: true }
    }
}

impl super::Repo {
    pub fn supports_cuda_major(&self, major: u32) -> bool {
        let mut minors = self.toolkits.iter().chain(&self.other_cuda.minors);
        self.other_cuda.majors.contains(&major) || minors.any(|version| version.major == major)
    }

    pub fn supports_cuda(&self, version: CudaVersion) -> bool {
        let OtherCuda { minors, majors, has_any_older_minor } = &self.other_cuda;
        let is_older = |toolkit: &CudaVersion| toolkit.major == version.major && version < *toolkit;
        self.toolkits.contains(&version)
            || minors.contains(&version)
            || majors.contains(&version.major)
            || *has_any_older_minor && self.toolkits.iter().any(is_older)
    }

    pub fn oldest_python(&self) -> PythonVersion {
        self.pythons.first().copied().unwrap_or(DEFAULT_PYTHON)
    }

    pub fn newest_python(&self) -> PythonVersion {
        self.pythons.last().copied().unwrap_or(DEFAULT_PYTHON)
    }
}

pub const DEFAULT_PYTHON: PythonVersion = PythonVersion { major: 3, minor: 11 };
