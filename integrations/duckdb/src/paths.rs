//! Which paths are local, and what a glob matches. The stable API has no globs.
//!
//! No folder is listed, and no match is named, unless DuckDB's settings allow it.
#![forbid(unsafe_code)]

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

use glob::{MatchOptions, Pattern};

use crate::host::Context;
use crate::{Result, in_file};

/// Hidden files include those that a writer has yet to publish.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// Whether a resolved path means the same to the operating system as to DuckDB.
pub fn is_local(path: &str) -> bool {
    !path.contains("://") && !path.starts_with('~') && !path.starts_with("file:/")
}

/// Spells out `~` and `file:` as DuckDB does, so that the path it checks is the path that is opened.
pub fn resolve(context: &Context, path: &str) -> String {
    if let Some(rest) = path.strip_prefix('~') {
        let home = context.setting("home_directory").filter(|home| !home.is_empty()).or_else(|| env::var("HOME").ok());
        return home.unwrap_or_default() + rest;
    }
    let schemes = ["file://localhost", "file://", "file:"];
    let mut plain = schemes.iter().filter_map(|scheme| path.strip_prefix(scheme));
    plain.find(|rest| rest.starts_with('/') && !rest.starts_with("//")).unwrap_or(path).into()
}

/// The files that a path or a glob stands for, in the order of their names.
pub fn expand(context: &Context, pattern: &str) -> Result<Vec<String>> {
    let resolved = resolve(context, pattern);
    if !is_local(&resolved) || !has_wildcard(&resolved) {
        return Ok(vec![resolved]);
    }
    context.check_access(&resolved).map_err(in_file(pattern))?;
    let parts: Vec<&str> = Path::new(&resolved).iter().filter_map(|part| part.to_str()).collect();
    let mut search = Search { context, found: Vec::new() };
    search.walk(PathBuf::new(), &parts).map_err(in_file(pattern))?;
    if search.found.is_empty() {
        // The wildcards may be part of a file's name.
        return if Path::new(&resolved).is_file() {
            Ok(vec![resolved])
        } else {
            Err(format!("no file matches {pattern:?}"))
        };
    }
    search.found.sort();
    search.found.dedup();
    Ok(search.found)
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

struct Search<'a> {
    context: &'a Context,
    found: Vec<String>,
}

impl Search<'_> {
    fn walk(&mut self, path: PathBuf, parts: &[&str]) -> Result<()> {
        let Some((&part, rest)) = parts.split_first() else {
            if path.is_file() {
                self.found.push(self.allowed(&path)?);
            } else if !path.exists() {
                // Out of bounds, a missing file must fail as one that is there does.
                self.allowed(&path)?;
            }
            return Ok(());
        };
        if !has_wildcard(part) {
            return self.walk(path.join(part), rest);
        }
        let any_depth = part == "**";
        let pattern =
            Pattern::new(if any_depth { "*" } else { part }).or_else(|_| Pattern::new(&Pattern::escape(part)));
        let pattern = pattern.map_err(|error| error.to_string())?;
        for entry in self.list(&path)? {
            let name = entry.file_name();
            if !pattern.matches_with(&name.to_string_lossy(), MATCHING) {
                continue;
            }
            let child = path.join(name);
            if !any_depth {
                if rest.is_empty() || child.is_dir() {
                    self.walk(child, rest)?;
                }
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                // A link to a folder is not followed here, as it could lead in a circle.
                self.walk(child, parts)?;
            }
        }
        if any_depth { self.walk(path, if rest.is_empty() { &["*"] } else { rest }) } else { Ok(()) }
    }

    fn list(&self, folder: &Path) -> Result<Vec<fs::DirEntry>> {
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        self.allowed(&folder.join("*"))?;
        match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<_>>) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
            listed => listed.map_err(|error| format!("cannot list {folder:?}: {error}")),
        }
    }

    /// Leaving a refused file out would give fewer rows with no error, so the whole glob fails.
    fn allowed(&self, path: &Path) -> Result<String> {
        let path = path.to_str().ok_or("it matches a name that is not UTF-8")?;
        self.context.check_access(path).map_err(|_| "it reaches a path that is disabled by configuration")?;
        Ok(path.into())
    }
}
