//! What every kind of hand-written file can do. Nothing above this crate knows how one is laid out.

use base::condition::Grid;
use base::text::{Obstacle, Splice};

use crate::{Roster, Site, VersionSite};

pub trait FileFormat {
    fn path(&self) -> &str;

    /// The text after `splices`, if reading it again shows that nothing else has changed.
    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle>;

    /// Its requirements, unless the file builds packages. Those are read with their [`Product`].
    ///
    /// [`Product`]: crate::Product
    fn sites(&self, _grid: &Grid) -> Vec<Site> {
        Vec::new()
    }

    /// The versions that it states outside its lists of requirements.
    fn version_sites(&self) -> Vec<VersionSite> {
        Vec::new()
    }

    /// Its lists that have an item for each Python or CUDA version.
    fn rosters(&self) -> Vec<Roster<'_>> {
        Vec::new()
    }
}
