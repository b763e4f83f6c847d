//! A DuckDB extension: `read_arrow`, `FROM 'file.arrow'` and `COPY ... TO 'file.arrow'`.
//!
//! It reaches libarrowipc only through `library`, and DuckDB only through the stable C extension API.
#![deny(clippy::undocumented_unsafe_blocks, clippy::unwrap_used)]

mod copy;
mod field;
mod host;
mod library;
mod paths;
mod scan;

use libduckdb_sys as duck;

/// The first version of the C API with files, `COPY` and Arrow conversion. CMake copies it to the footer.
const API_VERSION: &str = "v1.5.6";

/// The endings of Arrow files' names, which are also the names of the `COPY` formats.
const SUFFIXES: [&str; 4] = ["arrow", "arrows", "feather", "ipc"];

/// Every failure ends as the text of an SQL error.
type Result<T> = std::result::Result<T, String>;

/// Called by `LOAD`.
///
/// # Safety
/// The arguments must be those that DuckDB gives to an extension's entry point.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arrowipc_init_c_api(
    info: duck::duckdb_extension_info,
    access: *const duck::duckdb_extension_access,
) -> bool {
    // SAFETY: DuckDB keeps `info`, `access` and the database valid during this call.
    unsafe {
        let (Some(set_error), Some(get_database)) = ((*access).set_error, (*access).get_database) else { return false };
        let load = || {
            // DuckDB has set the error itself if it gives no API or no database.
            if !duck::duckdb_rs_extension_api_init(info, access, API_VERSION)? {
                return Ok(false);
            }
            check_version(&host::text(duck::duckdb_library_version()))?;
            let Some(&database) = get_database(info).as_ref() else { return Ok(false) };
            let connection = host::connect(database)?;
            scan::register(database, &connection)?;
            copy::register(&connection)?;
            Ok(true)
        };
        host::guard(|message| set_error(info, message), load).unwrap_or(false)
    }
}

/// The Arrow import of DuckDB 1 crashes on valid list views, and misreads some nested lists.
fn check_version(version: &str) -> Result<()> {
    if version.starts_with("v1.") { Err(format!("arrowipc needs DuckDB 2.0 or later, not {version}")) } else { Ok(()) }
}

/// Puts a file's name in front of a failure.
fn in_file(path: &str) -> impl Fn(String) -> String {
    move |cause| format!("{path:?}: {cause}")
}

/// Puts a column's name in front of a failure.
fn in_column(name: &str) -> impl Fn(String) -> String {
    move |cause| format!("column {name:?}: {cause}")
}
