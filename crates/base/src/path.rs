//! Paths inside a repo or an archive, with `/` between folders.

/// The folder of a path, empty for the root.
pub fn folder_of(path: &str) -> &str {
    last_slash(path).map_or("", |at| &path[..at])
}

/// The last part of a path.
pub fn name_of(path: &str) -> &str {
    last_slash(path).map_or(path, |at| &path[at + 1..])
}

fn last_slash(path: &str) -> Option<usize> {
    memchr::memrchr(b'/', path.as_bytes())
}

/// `path` as seen from `folder`, if it lies in there.
pub fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// Joins a folder of a repo, which is empty for its root, and a name.
pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Resolves `.` and `..` in a relative path. `None` if it leaves the root.
pub fn normalize(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
