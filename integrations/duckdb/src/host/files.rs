//! DuckDB's file system, which applies `enable_external_access` and `allowed_directories`.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, Mutex};

use libduckdb_sys as duck;

use super::{Failure, Owned, Value, c_text, lock};
use crate::Result;

/// The connection that runs a statement: its settings and its file system.
#[derive(Clone)]
pub struct Context(Arc<Owned<duck::_duckdb_client_context>>);

impl Context {
    /// # Safety
    /// `raw` must be ours, and the result used only while its connection runs a statement.
    pub unsafe fn take(raw: duck::duckdb_client_context) -> Self {
        // SAFETY: the caller's promise. Destroying the context does not touch the connection.
        Self(Arc::new(unsafe { Owned::new(raw, duck::duckdb_destroy_client_context) }))
    }

    pub fn setting(&self, name: &str) -> Option<String> {
        let name = c_text(name);
        // SAFETY: the context is live, and the value is new.
        unsafe {
            Value::take(duck::duckdb_client_context_get_config_option(self.0.raw(), name.as_ptr(), ptr::null_mut()))
        }
        .to_text()
    }

    /// Fails if the settings put a path out of bounds, whether or not anything is there.
    pub fn check_access(&self, path: &str) -> Result<()> {
        match self.open_to_read(path) {
            Err(failure) if failure.refused => Err(failure.into()),
            _ => Ok(()),
        }
    }

    pub fn open_to_read(&self, path: &str) -> std::result::Result<Handle, Failure> {
        self.open(path, &[duck::duckdb_file_flag_DUCKDB_FILE_FLAG_READ])
    }

    pub fn open_to_write(&self, path: &str) -> std::result::Result<Handle, Failure> {
        self.open(
            path,
            &[duck::duckdb_file_flag_DUCKDB_FILE_FLAG_WRITE, duck::duckdb_file_flag_DUCKDB_FILE_FLAG_CREATE],
        )
    }

    fn open(&self, path: &str, flags: &[duck::duckdb_file_flag]) -> std::result::Result<Handle, Failure> {
        let mut raw = ptr::null_mut();
        // SAFETY: the context is live. The file system object holds the last error, so each call has its own.
        unsafe {
            let system = duck::duckdb_client_context_get_file_system(self.0.raw());
            let system = Owned::new(system, duck::duckdb_destroy_file_system);
            let options = Owned::new(duck::duckdb_create_file_open_options(), duck::duckdb_destroy_file_open_options);
            for &flag in flags {
                duck::duckdb_file_open_options_set_flag(options.raw(), flag, true);
            }
            match duck::duckdb_file_system_open(system.raw(), c_text(path).as_ptr(), options.raw(), &mut raw) {
                duck::DuckDBSuccess => Ok(Handle(raw)),
                _ => Err(Failure::take(duck::duckdb_file_system_error_data(system.raw()))),
            }
        }
    }
}

/// An open file, or NULL once it is closed: DuckDB fails every call on that. It has one position.
pub struct Handle(duck::duckdb_file_handle);

// SAFETY: DuckDB ties no file handle to a thread.
unsafe impl Send for Handle {}

impl Handle {
    pub fn size(&self) -> Result<u64> {
        // SAFETY: the handle is live or NULL.
        u64::try_from(unsafe { duck::duckdb_file_handle_size(self.0) }).map_err(|_| self.failure())
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [MaybeUninit<u8>]) -> Result<usize> {
        // SAFETY: the handle is live or NULL, and the buffer has the size that is passed.
        let count = unsafe {
            match duck::duckdb_file_handle_seek(self.0, offset as i64) {
                duck::DuckDBSuccess => {
                    duck::duckdb_file_handle_read(self.0, buffer.as_mut_ptr().cast(), buffer.len() as i64)
                }
                _ => -1,
            }
        };
        usize::try_from(count).map_err(|_| self.failure())
    }

    pub fn write_all(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            // SAFETY: the handle is live or NULL, and the bytes have the size that is passed.
            match unsafe { duck::duckdb_file_handle_write(self.0, bytes.as_ptr().cast(), bytes.len() as i64) } {
                0 => return Err("the file system took no more bytes".into()),
                count => bytes = &bytes[usize::try_from(count).map_err(|_| self.failure())?..],
            }
        }
        Ok(())
    }

    /// An object store may upload only now.
    pub fn close(&mut self) -> Result<()> {
        // SAFETY: the handle is live or NULL.
        unsafe {
            if !self.0.is_null() && duck::duckdb_file_handle_close(self.0) != duck::DuckDBSuccess {
                let failure = self.failure();
                // It is leaked: destroying closes again, and a second failure would throw across the C API.
                self.0 = ptr::null_mut();
                return Err(failure);
            }
            duck::duckdb_destroy_file_handle(&mut self.0);
        }
        Ok(())
    }

    fn failure(&self) -> String {
        // SAFETY: the handle is live or NULL, and the error is new.
        unsafe { Failure::take(duck::duckdb_file_handle_error_data(self.0)) }.into()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // A finished writer has closed its handle already, so nothing can be lost here.
        let _ = self.close();
    }
}

/// Reads one file at any offset, with a handle for each thread that does so at once.
pub struct HandlePool {
    context: Context,
    path: String,
    idle: Mutex<Vec<Handle>>,
}

impl HandlePool {
    pub fn new(context: &Context, path: &str, first: Handle) -> Self {
        Self { context: context.clone(), path: path.into(), idle: Mutex::new(vec![first]) }
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [MaybeUninit<u8>]) -> Result<usize> {
        let idle = lock(&self.idle).pop();
        let mut handle = idle.map_or_else(|| self.context.open_to_read(&self.path), Ok)?;
        let count = handle.read_at(offset, buffer)?;
        lock(&self.idle).push(handle);
        Ok(count)
    }
}
