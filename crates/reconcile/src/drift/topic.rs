//! What is at stake in a place, whatever a manifest wants there.

use base::packaging::SettingKey;
use formats::{Product, Site};

use super::{Drift, Subject};

/// Two manifests' drifts about one thing share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic {
    pub path: String,
    pub line: Option<usize>,
    pub about: About,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum About {
    /// The spec or the presence of the dependency that has this identity.
    Dependency(String),
    /// A product that the manifest does not declare.
    UndeclaredProduct,
    /// The missing recipe of the package that has this key.
    Recipe(String),
    /// A setting that the manifest does not record for the package that has this key.
    Setting(String, SettingKey),
    Other(Subject),
}

impl Topic {
    pub fn of_site(site: &Site) -> Self {
        let about = About::Dependency(site.identity.clone());
        Self { path: site.path().to_owned(), line: Some(site.line), about }
    }

    pub fn of_undeclared(product: &Product) -> Self {
        Self {
            path: product.path.clone(),
            line: Some(product.line),
            about: About::UndeclaredProduct,
        }
    }

    pub fn of_missing_recipe(folder: &str, package: &str) -> Self {
        Self { path: folder.to_owned(), line: None, about: About::Recipe(package.to_owned()) }
    }
}

impl Drift {
    pub fn topic(&self) -> Topic {
        let about = match &self.subject {
            Subject::Spec { identity, .. }
            | Subject::Name { new: identity, .. }
            | Subject::Missing { identity, .. }
            | Subject::Surplus { identity, .. } => About::Dependency(identity.clone()),
            other => About::Other(other.clone()),
        };
        Topic { path: self.path.clone(), line: self.line, about }
    }
}
