//! `COPY ... TO` an Arrow file or stream.

mod losses;

use std::sync::Mutex;

use libduckdb_sys as duck;

use crate::host::{Connection, Context, Exporter, Owned, Type, Value, c_text, give, guard, lock, succeeded, text};
use crate::library::{Batch, Schema, WriteSettings, Writer};
use crate::{Result, SUFFIXES, in_column, in_file, paths};

pub fn register(connection: &Connection) -> Result<()> {
    for format in SUFFIXES {
        // SAFETY: the function and the connection are live, and DuckDB copies what it keeps.
        unsafe {
            let function = Owned::new(duck::duckdb_create_copy_function(), duck::duckdb_destroy_copy_function);
            let raw = function.raw();
            duck::duckdb_copy_function_set_name(raw, c_text(format).as_ptr());
            duck::duckdb_copy_function_set_bind(
                raw,
                Some(if format == "arrows" { bind::<true> } else { bind::<false> }),
            );
            duck::duckdb_copy_function_set_global_init(raw, Some(open));
            duck::duckdb_copy_function_set_sink(raw, Some(write));
            duck::duckdb_copy_function_set_finalize(raw, Some(finish));
            succeeded(duck::duckdb_register_copy_function(connection.raw(), raw), "register a COPY format")?;
        }
    }
    Ok(())
}

/// What a statement writes, to one file or to several.
struct Plan {
    exporter: Exporter,
    schema: Schema,
    settings: WriteSettings,
    lossless: bool,
    /// The index and name of each column whose values may not fit.
    watched: Vec<(u64, String)>,
}

impl Plan {
    fn new(context: &Context, stream: bool, types: &[Type], options: &Value) -> Result<Self> {
        let (mut names, mut codec, mut level) = (None, String::from("none"), None);
        for (option, value) in options.entries() {
            let given = value.to_text().unwrap_or_default();
            match option.as_str() {
                "NAMES" => names = Some(value.strings().ok_or("NAMES must be a list of strings")?),
                "COMPRESSION" => codec = given,
                "COMPRESSION_LEVEL" => level = Some(given.parse().map_err(|_| "COMPRESSION_LEVEL must be an integer")?),
                _ => {
                    return Err(format!(
                        "unknown option {option:?}: Arrow takes NAMES, COMPRESSION and COMPRESSION_LEVEL"
                    ));
                }
            }
        }
        let names = names
            .ok_or("COPY to Arrow needs the option NAMES ['a', 'b', ...]: DuckDB gives an extension no column names")?;
        if names.len() != types.len() {
            return Err(format!("NAMES has {} names for {} columns", names.len(), types.len()));
        }
        let lossless = context.setting("arrow_lossless_conversion").is_some_and(|value| value == "true");
        let mut watched = Vec::new();
        for (index, (name, column)) in names.iter().zip(types).enumerate() {
            if losses::check_type(column, lossless).map_err(in_column(name))? {
                watched.push((index as u64, name.clone()));
            }
        }
        let threads = context.setting("threads").and_then(|threads| threads.parse().ok());
        let exporter = Exporter::new(lossless)?;
        let schema = exporter.schema(&names, types)?;
        Ok(Self { exporter, schema, settings: WriteSettings::new(stream, &codec, level, threads)?, lossless, watched })
    }

    /// # Safety
    /// The chunk must be flat and have the plan's columns.
    unsafe fn export(&self, chunk: duck::duckdb_data_chunk) -> Result<Batch> {
        // SAFETY: the caller's promise.
        unsafe {
            let rows = duck::duckdb_data_chunk_get_size(chunk);
            for (index, name) in &self.watched {
                let vector = duck::duckdb_data_chunk_get_vector(chunk, *index);
                losses::check_values(vector, rows, self.lossless).map_err(in_column(name))?;
            }
            self.exporter.export(chunk)
        }
    }
}

struct Output {
    path: String,
    writer: Mutex<Writer>,
}

unsafe extern "C" fn bind<const STREAM: bool>(info: duck::duckdb_copy_function_bind_info) {
    // SAFETY: `info` is live during the callback, and each object that it gives is new.
    unsafe {
        let body = || {
            let context = Context::take(duck::duckdb_copy_function_bind_get_client_context(info));
            let options = Value::take(duck::duckdb_copy_function_bind_get_options(info));
            let types: Vec<_> = (0..duck::duckdb_copy_function_bind_get_column_count(info))
                .map(|column| Type::take(duck::duckdb_copy_function_bind_get_column_type(info, column)))
                .collect();
            let (plan, destroy) = give(Plan::new(&context, STREAM, &types, &options)?);
            duck::duckdb_copy_function_bind_set_bind_data(info, plan, destroy);
            Ok(())
        };
        guard(|message| duck::duckdb_copy_function_bind_set_error(info, message), body);
    }
}

unsafe extern "C" fn open(info: duck::duckdb_copy_function_global_init_info) {
    // SAFETY: `info` is live during the callback, and holds the plan that `bind` gave.
    unsafe {
        let body = || {
            let plan = &*duck::duckdb_copy_function_global_init_get_bind_data(info).cast::<Plan>();
            let context = Context::take(duck::duckdb_copy_function_global_init_get_client_context(info));
            let path = paths::resolve(&context, &text(duck::duckdb_copy_function_global_init_get_file_path(info)));
            let writer = Writer::open(&context, &path, &plan.schema, &plan.settings).map_err(in_file(&path))?;
            let (output, destroy) = give(Output { path, writer: Mutex::new(writer) });
            duck::duckdb_copy_function_global_init_set_global_state(info, output, destroy);
            Ok(())
        };
        guard(|message| duck::duckdb_copy_function_global_init_set_error(info, message), body);
    }
}

unsafe extern "C" fn write(info: duck::duckdb_copy_function_sink_info, chunk: duck::duckdb_data_chunk) {
    // SAFETY: `info` and the chunk are live during the callback, and `info` holds what `bind` and `open` gave.
    unsafe {
        let plan = &*duck::duckdb_copy_function_sink_get_bind_data(info).cast::<Plan>();
        let output = &*duck::duckdb_copy_function_sink_get_global_state(info).cast::<Output>();
        let body =
            || plan.export(chunk).and_then(|batch| lock(&output.writer).write(&batch)).map_err(in_file(&output.path));
        guard(|message| duck::duckdb_copy_function_sink_set_error(info, message), body);
    }
}

unsafe extern "C" fn finish(info: duck::duckdb_copy_function_finalize_info) {
    // SAFETY: `info` is live during the callback, and holds the output that `open` gave.
    unsafe {
        let output = &*duck::duckdb_copy_function_finalize_get_global_state(info).cast::<Output>();
        let body = || lock(&output.writer).finish().map_err(in_file(&output.path));
        guard(|message| duck::duckdb_copy_function_finalize_set_error(info, message), body);
    }
}
