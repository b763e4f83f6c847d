//! Safe owners of what DuckDB's C API hands out, and the boundary of every callback.

mod convert;
mod files;
mod values;

use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use libduckdb_sys as duck;

pub use convert::{Chunk, Exporter, Importer};
pub use files::{Context, Handle, HandlePool};
pub use values::{Type, Value};

use crate::Result;

pub type Connection = Owned<duck::_duckdb_connection>;

/// A DuckDB object, destroyed on drop.
pub struct Owned<T> {
    raw: *mut T,
    destroy: unsafe fn(*mut *mut T),
}

// SAFETY: DuckDB ties none of these objects to a thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: a shared reference gives only the pointer, and each use of that is `unsafe`.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// `raw` must be NULL or ours, and `destroy` the function for it.
    pub unsafe fn new(raw: *mut T, destroy: unsafe fn(*mut *mut T)) -> Self {
        Self { raw, destroy }
    }

    pub fn raw(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the contract of `new`. Every destroy function accepts NULL.
        unsafe { (self.destroy)(&mut self.raw) }
    }
}

/// # Safety
/// The database must be open.
pub unsafe fn connect(database: duck::duckdb_database) -> Result<Connection> {
    let mut connection = ptr::null_mut();
    // SAFETY: the caller's promise.
    unsafe {
        succeeded(duck::duckdb_connect(database, &mut connection), "connect to a database")?;
        Ok(Owned::new(connection, duck::duckdb_disconnect))
    }
}

/// For the calls that fail without a message.
pub fn succeeded(state: duck::duckdb_state, action: &str) -> Result<()> {
    if state == duck::DuckDBSuccess { Ok(()) } else { Err(format!("arrowipc could not {action}")) }
}

/// Runs a callback's body, and hands its failure or panic to `report`.
pub fn guard<T>(report: impl FnOnce(*const c_char), body: impl FnOnce() -> Result<T>) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err("a bug in arrowipc: it panicked".into()));
    outcome.map_err(|message| report(c_text(&message).as_ptr())).ok()
}

/// Gives state to DuckDB, as a pointer and the function that drops it.
pub fn give<T: Send>(state: T) -> (*mut c_void, duck::duckdb_delete_callback_t) {
    unsafe extern "C" fn drop_box<T>(state: *mut c_void) {
        // SAFETY: DuckDB calls this once, with the pointer that was given beside it.
        drop(unsafe { Box::from_raw(state.cast::<T>()) });
    }
    (Box::into_raw(Box::new(state)).cast(), Some(drop_box::<T>))
}

/// A panic has already failed the query, so what it left behind is only cleaned up.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// # Safety
/// `pointer` must be NULL or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// A failure that DuckDB reported.
pub struct Failure {
    /// Whether its access settings are the cause.
    pub refused: bool,
    message: String,
}

impl Failure {
    /// # Safety
    /// `error` must be ours and not NULL.
    unsafe fn take(mut error: duck::duckdb_error_data) -> Self {
        // SAFETY: the caller's promise. The message is copied before the error is destroyed.
        let (kind, message) = unsafe {
            let facts = (duck::duckdb_error_data_error_type(error), text(duck::duckdb_error_data_message(error)));
            duck::duckdb_destroy_error_data(&mut error);
            facts
        };
        // The conversion calls give a whole exception, as JSON.
        let exception: serde_json::Value = serde_json::from_str(&message).unwrap_or_default();
        Self {
            refused: kind == duck::duckdb_error_type_DUCKDB_ERROR_PERMISSION,
            message: exception["exception_message"].as_str().map_or(message, str::to_owned),
        }
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.message
    }
}
