//! The reasons why an audit cannot tell whether a library will be found.

use base::finding::Severity;

/// What is wrong with the route to a library. Of several routes, the first in this order counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The route needs this package, which no dependency brings in.
    NotInstalled(String),
    /// There may be a route. The text says what the audit cannot tell.
    Uncertain(String),
    /// The loader opens it from the system.
    FromSystem,
    /// The wheel's dependency on this NVIDIA wheel is for another CUDA major.
    WrongMajor(String),
    /// It is the wheel's own, and the loader opens this file before it.
    LoadOrder(String),
    /// The wheel has it at `path`, where the file does not look.
    OffPath { path: String, severity: Severity },
    /// Nothing leads to it. The text is the folder that it is installed in, if that is known.
    NoRoute(Option<String>),
    /// No package that the manifest links provides it.
    NoProvider,
    /// It is found, but the manifest does not say how.
    Undeclared,
}
