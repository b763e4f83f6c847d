//! A writer of one file: published whole if it is local, and written through DuckDB's file system if not.

use std::ffi::c_void;
use std::{fs, ptr};

use super::{Batch, Options, Schema, callback, check, ffi};
use crate::host::{Context, Handle, c_text};
use crate::{Result, paths};

/// How to write.
pub struct WriteSettings(Vec<(i32, i64)>);

impl WriteSettings {
    pub fn new(stream: bool, codec: &str, level: Option<i64>, threads: Option<i64>) -> Result<Self> {
        let codec = match codec.to_ascii_lowercase().as_str() {
            "none" | "uncompressed" => ffi::CODEC_NONE,
            "lz4" => ffi::CODEC_LZ4,
            "zstd" => ffi::CODEC_ZSTD,
            _ => return Err(format!("COMPRESSION must be 'none', 'lz4' or 'zstd', not {codec:?}")),
        };
        if level.is_some() && codec != ffi::CODEC_ZSTD {
            return Err("COMPRESSION_LEVEL needs COMPRESSION 'zstd'".into());
        }
        let format = if stream { ffi::FORMAT_STREAM } else { ffi::FORMAT_FILE };
        let mut settings = Self(vec![(ffi::WRITE_FORMAT, format), (ffi::WRITE_CODEC, codec)]);
        settings.0.extend(level.map(|level| (ffi::WRITE_LEVEL, level)));
        settings.0.extend(threads.map(|threads| (ffi::WRITE_THREADS, threads)));
        Ok(settings)
    }

    fn options(&self) -> Result<Options> {
        use ffi::{arrowipc_write_options_free, arrowipc_write_options_new, arrowipc_write_options_set};
        // SAFETY: these are the functions of write options.
        unsafe {
            Options::new(arrowipc_write_options_new, arrowipc_write_options_set, arrowipc_write_options_free, &self.0)
        }
    }
}

pub struct Writer {
    raw: *mut ffi::Writer,
    /// The context of `write`.
    handle: Option<Box<Handle>>,
}

// SAFETY: a writer is tied to no thread.
unsafe impl Send for Writer {}

impl Writer {
    pub fn open(context: &Context, path: &str, schema: &Schema, settings: &WriteSettings) -> Result<Self> {
        let options = settings.options()?;
        let mut writer = Self { raw: ptr::null_mut(), handle: None };
        let out = &raw mut writer.raw;
        // A pipe is left to DuckDB, as the access check would wait for someone to write to it.
        if paths::is_local(path) && !fs::metadata(path).is_ok_and(|file| !file.is_file()) {
            context.check_access(path)?;
            let path = c_text(path);
            // SAFETY: every pointer is valid for the call.
            check(|error| unsafe { ffi::arrowipc_writer_open(path.as_ptr(), &schema.0, options.raw, out, error) })?;
        } else {
            let handle = writer.handle.insert(Box::new(context.open_to_write(path)?));
            let handle = ptr::from_mut::<Handle>(handle).cast();
            // SAFETY: the handle is dropped after the writer is freed.
            check(|error| unsafe {
                ffi::arrowipc_writer_open_write(write, None, handle, &schema.0, options.raw, out, error)
            })?;
        }
        Ok(writer)
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        // SAFETY: the writer is live and ours alone.
        check(|error| unsafe { ffi::arrowipc_writer_write_batch(self.raw, &batch.0, error) })
    }

    pub fn finish(&mut self) -> Result<()> {
        // SAFETY: the writer is live and ours alone.
        check(|error| unsafe { ffi::arrowipc_writer_finish(self.raw, error) })?;
        self.handle.as_mut().map_or(Ok(()), |handle| handle.close())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // SAFETY: the writer is live or NULL.
        unsafe { ffi::arrowipc_writer_free(self.raw) }
    }
}

unsafe extern "C" fn write(
    context: *mut c_void,
    data: *const c_void,
    size: usize,
    error: ffi::ErrorOut,
) -> ffi::Status {
    // SAFETY: the context is the writer's handle, and the library gives `size` bytes.
    unsafe { callback(error, || (*context.cast::<Handle>()).write_all(std::slice::from_raw_parts(data.cast(), size))) }
}
