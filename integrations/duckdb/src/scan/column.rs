//! One column: its SQL type, and the way from its Arrow arrays to DuckDB's vectors.

use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;

use libduckdb_sys as duck;

use super::direct::Direct;
use super::support;
use crate::field::Field;
use crate::host::{Chunk, Importer, Type};
use crate::library::{Batch, Schema};
use crate::{Result, in_column};

pub struct Column {
    pub field: Field,
    pub sql_type: Type,
    /// The failure is raised only if a query selects the column.
    importer: Result<Importer>,
    direct: Option<Direct>,
}

impl Column {
    pub fn all(schema: &Schema) -> Vec<Self> {
        Field::columns(schema).into_iter().enumerate().map(|(index, field)| Self::new(schema, index, field)).collect()
    }

    fn new(schema: &Schema, index: usize, field: Field) -> Self {
        let typed = || {
            if let Some(lack) = support::lacking(&field) {
                return Err(lack);
            }
            let importer = Importer::new(schema, index)?;
            // SAFETY: the field is the schema's at this index.
            Ok((unsafe { importer.sql_type(&field) }?, importer))
        };
        match typed() {
            Ok((sql_type, importer)) => {
                Self { direct: Direct::choose(&field, &sql_type), field, sql_type, importer: Ok(importer) }
            }
            Err(cause) => {
                // A number stands in for a number, so that `sum(x)` gets as far as the error that explains.
                let number = field.format == "e" || field.format.starts_with("d:");
                let id = if number { duck::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE } else { duck::DUCKDB_TYPE_DUCKDB_TYPE_BLOB };
                let importer = Err(format!("DuckDB lacks its type: {cause}"));
                Self { field, sql_type: Type::simple(id), importer, direct: None }
            }
        }
    }

    pub fn check(&self) -> Result<()> {
        self.importer.as_ref().map(drop).map_err(|cause| self.blame(cause))
    }

    /// Whether any range of rows converts alone, in time that follows its length.
    pub fn is_flat(&self) -> bool {
        self.field.parts().next().is_none()
    }

    /// Puts some rows of a batch's column into `output`. A column that is not flat is converted once, into `whole`.
    ///
    /// # Safety
    /// The batch must have this column at `position`, `whole` be empty or from the same batch, and `output` be an
    /// empty vector of the SQL type with room for `rows`, which lie in the batch and start at a multiple of 8.
    pub unsafe fn fill(
        &self,
        output: duck::duckdb_vector,
        batch: &Arc<Batch>,
        position: usize,
        rows: Range<usize>,
        whole: &mut Option<Chunk>,
    ) -> Result<()> {
        // SAFETY: the caller's promise. A vector that refers to another shares its buffers' ownership.
        unsafe {
            if self.direct.is_some_and(|direct| direct.fill(output, batch.column(position), rows.clone())) {
                return Ok(());
            }
            if self.is_flat() || rows.len() == batch.rows() {
                duck::duckdb_vector_reference_vector(output, self.import(batch, position, rows)?.vector());
                return Ok(());
            }
            let whole = match whole {
                Some(whole) => whole,
                None => whole.insert(self.import(batch, position, 0..batch.rows())?),
            };
            duck::duckdb_vector_reference_vector(output, whole.vector());
            slice(output, rows);
        }
        Ok(())
    }

    /// # Safety
    /// The batch must have this column at `position`, and `rows` lie in it.
    unsafe fn import(&self, batch: &Arc<Batch>, position: usize, rows: Range<usize>) -> Result<Chunk> {
        let importer = self.importer.as_ref().map_err(|cause| self.blame(cause))?;
        if !self.is_flat() && !self.has_room(rows.len()) {
            return Err(self.blame(&format!("a batch of {} rows is too large to convert", rows.len())));
        }
        // SAFETY: the caller's promise.
        unsafe { importer.import(batch, position, rows) }.map_err(|cause| self.blame(&cause))
    }

    /// A few runs can stand for any number of rows, and DuckDB throws across its C API if it has no room for them.
    fn has_room(&self, rows: usize) -> bool {
        const SURELY_FITS: usize = 64 << 20;
        let bytes = rows.saturating_mul(support::row_bytes(&self.field));
        bytes <= SURELY_FITS
            || (u32::try_from(rows).is_ok() && black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok())
    }

    fn blame(&self, cause: &str) -> String {
        in_column(&self.field.name)(cause.into())
    }
}

/// # Safety
/// `rows` must lie in the vector, and fit in 32 bits.
unsafe fn slice(vector: duck::duckdb_vector, rows: Range<usize>) {
    let count = rows.len();
    // SAFETY: the selection has `count` entries. The vector goes on sharing them, so they are never used again.
    unsafe {
        let selection = duck::duckdb_create_selection_vector(count as u64);
        let entries = duck::duckdb_selection_vector_get_data_ptr(selection);
        rows.enumerate().for_each(|(entry, row)| entries.add(entry).write(row as u32));
        duck::duckdb_slice_vector(vector, selection, count as u64);
        duck::duckdb_destroy_selection_vector(selection);
    }
}
