//! DuckDB's own conversions between its vectors and Arrow arrays.
//!
//! They need a connection. One to the user's database would keep its file locked after the user closes it,
//! so they use private databases in memory, which last as long as the process.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, OnceLock};

use libduckdb_sys::{self as duck, ArrowArray, ArrowSchema};

use super::{Connection, Failure, Owned, Type, c_text, connect, succeeded};
use crate::Result;
use crate::field::Field;
use crate::library::{Batch, Schema};

pub type Chunk = Owned<duck::_duckdb_data_chunk>;

impl Chunk {
    /// The one vector of an imported column.
    pub fn vector(&self) -> duck::duckdb_vector {
        // SAFETY: the chunk is live.
        unsafe { duck::duckdb_data_chunk_get_vector(self.raw(), 0) }
    }
}

/// `lossless` is the value of `arrow_lossless_conversion`, a setting of the whole database.
fn private_connection(lossless: bool) -> Result<duck::duckdb_connection> {
    static CONNECTIONS: [OnceLock<Result<Connection>>; 2] = [OnceLock::new(), OnceLock::new()];
    let connection = CONNECTIONS[usize::from(lossless)].get_or_init(|| open_private(lossless));
    connection.as_ref().map(Owned::raw).map_err(String::clone)
}

fn open_private(lossless: bool) -> Result<Connection> {
    let lossless = if lossless { c"true" } else { c"false" };
    let settings =
        [(c"threads", c"1"), (c"enable_external_access", c"false"), (c"arrow_lossless_conversion", lossless)];
    let (mut config, mut database) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: each object is checked before it is used, and the connection keeps its database alive.
    unsafe {
        succeeded(duck::duckdb_create_config(&mut config), "configure a database")?;
        let config = Owned::new(config, duck::duckdb_destroy_config);
        for (name, value) in settings {
            succeeded(duck::duckdb_set_config(config.raw(), name.as_ptr(), value.as_ptr()), "configure a database")?;
        }
        succeeded(duck::duckdb_open_ext(ptr::null(), &mut database, config.raw(), ptr::null_mut()), "open a database")?;
        let database = Owned::new(database, duck::duckdb_close);
        let connection = connect(database.raw())?;
        // This fails only in a DuckDB without time zones, which writes UTC anyway.
        duck::duckdb_query(connection.raw(), c"SET TimeZone = 'UTC'".as_ptr(), ptr::null_mut());
        // A geometry's coordinate system is looked up in the catalog, which needs a transaction.
        succeeded(duck::duckdb_query(connection.raw(), c"BEGIN".as_ptr(), ptr::null_mut()), "begin a transaction")?;
        Ok(connection)
    }
}

/// # Safety
/// `error` must be what a conversion call returned.
unsafe fn converted(error: duck::duckdb_error_data) -> Result<()> {
    // SAFETY: the caller's promise.
    if error.is_null() { Ok(()) } else { Err(unsafe { Failure::take(error) }.into()) }
}

/// Turns arrays of one column's type into vectors.
pub struct Importer {
    connection: duck::duckdb_connection,
    schema: Owned<duck::_duckdb_arrow_converted_schema>,
}

// SAFETY: importing only reads the connection and the converted schema.
unsafe impl Send for Importer {}
// SAFETY: as above.
unsafe impl Sync for Importer {}

impl Importer {
    pub fn new(schema: &Schema, column: usize) -> Result<Self> {
        assert!(column < schema.0.n_children as usize);
        let connection = private_connection(false)?;
        let mut raw = ptr::null_mut();
        // SAFETY: `alone` borrows one live child of the schema, and DuckDB only reads it.
        unsafe {
            let mut alone = ArrowSchema { n_children: 1, children: schema.0.children.add(column), ..schema.0 };
            converted(duck::duckdb_schema_from_arrow(connection, &mut alone, &mut raw))?;
            Ok(Self { connection, schema: Owned::new(raw, duck::duckdb_destroy_arrow_converted_schema) })
        }
    }

    /// The converted schema is opaque, so this converts no rows and looks at the result.
    ///
    /// # Safety
    /// `field` must be the importer's column.
    pub unsafe fn sql_type(&self, field: &Field) -> Result<Type> {
        let mut empty = EmptyArray::new(field);
        // SAFETY: the array has the field's shape, and outlives the chunk.
        unsafe {
            let chunk = self.convert(empty.as_array(), None)?;
            Ok(Type::take(duck::duckdb_vector_get_column_type(chunk.vector())))
        }
    }

    /// The vector points into the batch, and keeps it alive.
    ///
    /// # Safety
    /// The column must have the importer's type, and `rows` lie within it.
    pub unsafe fn import(&self, batch: &Arc<Batch>, column: usize, rows: Range<usize>) -> Result<Chunk> {
        let whole = batch.column(column);
        let slice = ArrowArray {
            offset: whole.offset + rows.start as i64,
            length: rows.len() as i64,
            null_count: if whole.null_count == 0 || rows.len() == batch.rows() { whole.null_count } else { -1 },
            ..*whole
        };
        // SAFETY: the caller's promise.
        unsafe { self.convert(slice, Some(Arc::clone(batch))) }
    }

    /// # Safety
    /// `column` must have the importer's type, and stay valid as long as `owner` or else the result.
    unsafe fn convert(&self, column: ArrowArray, owner: Option<Arc<Batch>>) -> Result<Chunk> {
        let mut lent = Loan::batch(column, owner);
        let mut chunk = ptr::null_mut();
        // SAFETY: the caller's promise. DuckDB marks the batch released if it takes it.
        unsafe {
            converted(duck::duckdb_data_chunk_from_arrow(self.connection, &mut lent.0, self.schema.raw(), &mut chunk))?;
            Ok(Owned::new(chunk, duck::duckdb_destroy_data_chunk))
        }
    }
}

/// What lies behind a batch of one borrowed column.
struct Loan {
    column: ArrowArray,
    child: *mut ArrowArray,
    validity: *const c_void,
    _owner: Option<Arc<Batch>>,
}

impl Loan {
    fn batch(column: ArrowArray, owner: Option<Arc<Batch>>) -> Batch {
        unsafe extern "C" fn release(batch: *mut ArrowArray) {
            // SAFETY: this runs once, on the array made below or on a move of it.
            unsafe {
                drop(Box::from_raw((*batch).private_data.cast::<Loan>()));
                (*batch).release = None;
            }
        }
        let length = column.length;
        let column = ArrowArray { release: Some(release_borrowed), ..column };
        let loan =
            Box::into_raw(Box::new(Self { column, child: ptr::null_mut(), validity: ptr::null(), _owner: owner }));
        // SAFETY: the loan stays in place until `release`.
        unsafe {
            (*loan).child = &raw mut (*loan).column;
            Batch(ArrowArray {
                length,
                n_buffers: 1,
                buffers: &raw mut (*loan).validity,
                n_children: 1,
                children: &raw mut (*loan).child,
                release: Some(release),
                private_data: loan.cast(),
                ..ArrowArray::empty()
            })
        }
    }
}

unsafe extern "C" fn release_borrowed(array: *mut ArrowArray) {
    // SAFETY: a release callback is given a live array.
    unsafe { (*array).release = None }
}

/// An array with no rows, of any type: each buffer that DuckDB might look for holds zeros.
struct EmptyArray {
    buffers: [*const c_void; 3],
    /// The children, and then any dictionary.
    parts: Vec<EmptyArray>,
    arrays: Vec<ArrowArray>,
    pointers: Vec<*mut ArrowArray>,
    child_count: usize,
}

impl EmptyArray {
    fn new(field: &Field) -> Self {
        static ZEROS: [u128; 4] = [0; 4];
        Self {
            buffers: [ZEROS.as_ptr().cast(); 3],
            parts: field.parts().map(Self::new).collect(),
            arrays: Vec::new(),
            pointers: Vec::new(),
            child_count: field.children.len(),
        }
    }

    /// The result points into `self`.
    fn as_array(&mut self) -> ArrowArray {
        self.arrays = self.parts.iter_mut().map(Self::as_array).collect();
        self.pointers = self.arrays.iter_mut().map(ptr::from_mut).collect();
        ArrowArray {
            n_buffers: self.buffers.len() as i64,
            buffers: self.buffers.as_mut_ptr(),
            n_children: self.child_count as i64,
            dictionary: self.pointers.get(self.child_count).copied().unwrap_or(ptr::null_mut()),
            children: self.pointers.as_mut_ptr(),
            release: Some(release_borrowed),
            ..ArrowArray::empty()
        }
    }
}

/// Turns DuckDB's types and chunks into Arrow's.
pub struct Exporter(Owned<duck::_duckdb_arrow_options>);

impl Exporter {
    pub fn new(lossless: bool) -> Result<Self> {
        let connection = private_connection(lossless)?;
        let mut raw = ptr::null_mut();
        // SAFETY: the connection is live, and the options are new.
        unsafe {
            duck::duckdb_connection_get_arrow_options(connection, &mut raw);
            Ok(Self(Owned::new(raw, duck::duckdb_destroy_arrow_options)))
        }
    }

    pub fn schema(&self, names: &[String], types: &[Type]) -> Result<Schema> {
        assert_eq!(names.len(), types.len());
        let names: Vec<_> = names.iter().map(|name| c_text(name)).collect();
        let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let mut types: Vec<_> = types.iter().map(Type::raw).collect();
        let mut schema = ArrowSchema::empty();
        let count = types.len() as u64;
        // SAFETY: both lists have `count` live entries.
        unsafe {
            converted(duck::duckdb_to_arrow_schema(
                self.0.raw(),
                types.as_mut_ptr(),
                names.as_mut_ptr(),
                count,
                &mut schema,
            ))?;
        }
        Ok(Schema(schema))
    }

    /// # Safety
    /// The chunk must be live.
    pub unsafe fn export(&self, chunk: duck::duckdb_data_chunk) -> Result<Batch> {
        let mut array = ArrowArray::empty();
        // SAFETY: the caller's promise.
        unsafe { converted(duck::duckdb_data_chunk_to_arrow(self.0.raw(), chunk, &mut array))? };
        Ok(Batch(array))
    }
}
