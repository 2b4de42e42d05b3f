//! Pip's `requirements.txt`.

use base::condition::Grid;
use base::finding::Finding;
use base::path::{folder_of, name_of};
use base::requirement::Format;
use base::text::{self, BOM, Obstacle, Splice};
use base::yaml::Quotes;

use super::{in_its_cells, list};
use crate::{FileFormat, Site, Syntax};

struct PipRequirements {
    path: String,
    text: String,
}

pub(super) fn has_path(path: &str) -> bool {
    let Some(name) = path.strip_suffix(".txt").or(path.strip_suffix(".in")) else { return false };
    name_of(name).contains("requirements") || name_of(folder_of(path)) == "requirements"
}

pub(super) fn parse(path: &str, text: String) -> Result<Box<dyn FileFormat>, Finding> {
    Ok(Box::new(PipRequirements { path: path.to_owned(), text }))
}

/// A line's requirement, and whether options or further lines belong to it.
fn requirement_in(line: &str) -> (&str, bool) {
    let starts_word = |at: &usize| *at == 0 || line[..*at].ends_with([' ', '\t']);
    let word = |start: &str| line.match_indices(start).map(|(at, _)| at).find(starts_word);
    let code = line[..word("#").unwrap_or(line.len())].trim_end();
    let end = word("--").filter(|at| *at < code.len()).unwrap_or(code.len());
    let entry = code[..end].trim_end_matches('\\').trim_end();
    (entry, entry.len() < code.len())
}

impl FileFormat for PipRequirements {
    fn path(&self) -> &str {
        &self.path
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        Ok(text::splice(&self.text, splices))
    }

    fn sites(&self, grid: &Grid) -> Vec<Site> {
        let list = list(&self.path, Syntax::Pip, &[]);
        let (mut sites, mut end, mut is_continued) = (Vec::new(), 0, false);
        for (index, line) in self.text.split_inclusive('\n').enumerate() {
            end += line.len();
            let line = line.trim_start_matches([BOM, ' ', '\t']);
            let (entry, has_more) = requirement_in(line);
            let start = end - line.len();
            let place = (start..start + entry.len(), Quotes::Raw, index + 1);
            if !is_continued
                && let Some(mut site) =
                    Site::of_text(&list, Format::Wheel, entry, place, (0, index))
            {
                if has_more {
                    site.slot = Err("hashes, options or further lines belong to this entry");
                }
                sites.extend(in_its_cells(site, grid));
            }
            is_continued = !line.starts_with('#') && line.trim_end().ends_with('\\');
        }
        sites
    }
}
