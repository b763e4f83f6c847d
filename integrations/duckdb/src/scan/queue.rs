//! Deals a scan's work out to threads, in the order of the rows: batch by batch, and a large batch in parts.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::table::{File, Table};
use crate::host::lock;
use crate::library::{Batch, Reader};
use crate::{Result, in_file};

/// Batches are split into parts of at least about this many rows.
const PART_ROWS: u64 = 65_536;
const MOST_PARTS: u64 = 1024;
/// Parts start at whole words of a validity bitmap.
const PART_ALIGNMENT: usize = 64;

/// A batch that the first thread to need it reads for all.
type SharedBatch = Arc<OnceLock<Result<Arc<Batch>>>>;

/// Rows for one thread to hand to DuckDB.
pub struct Part {
    pub file: usize,
    pub batch: Arc<Batch>,
    pub rows: Range<usize>,
}

pub struct Queue {
    pub selected: Vec<usize>,
    /// Each part would convert the whole of a column that is not flat.
    splits_batches: bool,
    cursor: Mutex<Cursor>,
}

#[derive(Default)]
struct Cursor {
    next_file: usize,
    open: Option<Ticket>,
}

/// One part of one batch of an open file.
#[derive(Clone)]
struct Ticket {
    file: usize,
    reader: Arc<Reader>,
    batches: Range<u64>,
    parts: Range<u64>,
    batch: SharedBatch,
}

impl Queue {
    pub fn new(table: &Table, selected: Vec<usize>) -> Result<Self> {
        let columns = || selected.iter().map(|&index| &table.columns[index]);
        columns().try_for_each(|column| column.check()).map_err(in_file(&table.files[0].path))?;
        let splits_batches = columns().all(|column| column.is_flat());
        Ok(Self { selected, splits_batches, cursor: Mutex::default() })
    }

    pub fn part_count(&self, table: &Table) -> u64 {
        table.files.iter().map(|file| file.batches * self.parts_per_batch(file)).sum()
    }

    fn parts_per_batch(&self, file: &File) -> u64 {
        if self.splits_batches { (file.rows / file.batches.max(1) / PART_ROWS).clamp(1, MOST_PARTS) } else { 1 }
    }

    /// The next part, which may have no rows. Its batch is read and checked outside the lock.
    pub fn take(&self, table: &Table) -> Result<Option<Part>> {
        let Some(Ticket { file, reader, batches, parts, batch }) = self.next_ticket(table)? else { return Ok(None) };
        let batch = batch.get_or_init(|| reader.read_batch(batches.start).map(Arc::new));
        let batch = batch.clone().map_err(in_file(&table.files[file].path))?;
        let step = batch.rows().div_ceil(parts.end as usize).next_multiple_of(PART_ALIGNMENT);
        let edge = |part: u64| (part as usize * step).min(batch.rows());
        Ok(Some(Part { file, rows: edge(parts.start)..edge(parts.start + 1), batch }))
    }

    fn next_ticket(&self, table: &Table) -> Result<Option<Ticket>> {
        let mut cursor = lock(&self.cursor);
        loop {
            if let Some(open) = cursor.open.as_mut().filter(|open| !open.batches.is_empty()) {
                let ticket = open.clone();
                open.parts.start += 1;
                if open.parts.is_empty() {
                    open.parts.start = 0;
                    open.batches.start += 1;
                    open.batch = SharedBatch::default();
                }
                return Ok(Some(ticket));
            }
            cursor.open = None;
            let Some(file) = table.files.get(cursor.next_file) else { return Ok(None) };
            let reader = table.reopen(file, &self.selected).map_err(in_file(&file.path))?;
            cursor.open = Some(Ticket {
                file: cursor.next_file,
                batches: 0..reader.batch_count().map_err(in_file(&file.path))?,
                parts: 0..self.parts_per_batch(file),
                reader: Arc::new(reader),
                batch: SharedBatch::default(),
            });
            cursor.next_file += 1;
        }
    }
}
