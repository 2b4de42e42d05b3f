//! Supported versions.

use base::condition::{CudaVersion, PythonVersion};
use base::rules::input::{INVALID_NAME, INVALID_VALUE};

use super::Resolver;
use crate::manifest::Text;
use crate::model::{ANY_OLDER_MINOR, OtherCuda};

impl Resolver<'_> {
    fn cuda_version(&mut self, text: &Text) -> Option<CudaVersion> {
        let version = CudaVersion::parse(text);
        if version.is_none() {
            let message = format!("`{text}` is not a CUDA version");
            self.fault(INVALID_VALUE, text.at, message, "write one such as \"12.9\"");
        }
        version
    }

    /// The toolkits that `written` lists, oldest first; the fleet's if it is empty.
    pub(super) fn toolkits(&mut self, written: &[Text]) -> Vec<CudaVersion> {
        let mut toolkits: Vec<_> =
            written.iter().filter_map(|text| self.cuda_version(text)).collect();
        toolkits.sort();
        toolkits.dedup();
        if toolkits.is_empty() { self.fleet.toolkits.clone() } else { toolkits }
    }

    pub(super) fn other_cuda(&mut self, written: &Option<Vec<Text>>) -> OtherCuda {
        let Some(written) = written else { return self.fleet.other_cuda.clone() };
        let mut other = OtherCuda { has_any_older_minor: false, ..OtherCuda::default() };
        for text in written {
            if text.value == ANY_OLDER_MINOR {
                other.has_any_older_minor = true;
            } else if text.contains('.') {
                other.minors.extend(self.cuda_version(text));
            } else {
                other.majors.extend(self.cuda_version(text).map(|version| version.major));
            }
        }
        other
    }

    /// The Pythons that `written` lists, oldest first; the fleet's if it is empty.
    pub(super) fn pythons(&mut self, written: &[Text]) -> Vec<PythonVersion> {
        let pythons = self.python_versions(written);
        if pythons.is_empty() { self.fleet.pythons.clone() } else { pythons }
    }

    pub(super) fn python_versions(&mut self, written: &[Text]) -> Vec<PythonVersion> {
        let mut pythons = Vec::new();
        for text in written {
            match PythonVersion::parse(text) {
                Some(version) => pythons.push(version),
                None => {
                    let message = format!("`{}` is not a Python version", text.escape_debug());
                    self.fault(
                        INVALID_NAME,
                        text.at,
                        message,
                        "write two numbers, such as \"3.11\"",
                    );
                }
            }
        }
        pythons.sort();
        pythons.dedup();
        pythons
    }
}
