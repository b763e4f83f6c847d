//! One thread's side of a scan: it hands its part to DuckDB a vector at a time.

use libduckdb_sys as duck;

use super::queue::{Part, Queue};
use super::table::Table;
use crate::host::Chunk;
use crate::{Result, in_file};

#[derive(Default)]
pub struct Worker {
    /// Its rows are those still to be handed out.
    part: Option<Part>,
    /// For each selected column, the whole batch's vector if that was needed.
    converted: Vec<Option<Chunk>>,
}

impl Worker {
    /// Leaves `output` empty at the end of the scan.
    ///
    /// # Safety
    /// `output` must be an empty chunk of the queue's selected columns.
    pub unsafe fn fill(&mut self, table: &Table, queue: &Queue, output: duck::duckdb_data_chunk) -> Result<()> {
        let part = loop {
            match &mut self.part {
                Some(part) if !part.rows.is_empty() => break part,
                spent => {
                    // Released first, so that the library can use the batch's memory again.
                    self.converted.clear();
                    *spent = None;
                    let Some(next) = queue.take(table)? else { return Ok(()) };
                    *spent = Some(next);
                    self.converted.resize_with(queue.selected.len(), || None);
                }
            }
        };
        // SAFETY: the batch has the selected columns, of the types that were compared when its file was opened.
        // Parts start at multiples of 64, and a vector's size is one too.
        unsafe {
            let count = part.rows.len().min(duck::duckdb_vector_size() as usize);
            let rows = part.rows.start..part.rows.start + count;
            for (position, (&column, whole)) in queue.selected.iter().zip(&mut self.converted).enumerate() {
                let vector = duck::duckdb_data_chunk_get_vector(output, position as u64);
                table.columns[column]
                    .fill(vector, &part.batch, position, rows.clone(), whole)
                    .map_err(in_file(&table.files[part.file].path))?;
            }
            duck::duckdb_data_chunk_set_size(output, count as u64);
            part.rows.start = rows.end;
        }
        Ok(())
    }
}
