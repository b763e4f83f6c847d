//! The Arrow types that DuckDB lacks, or would import as other values with no error.
#![forbid(unsafe_code)]

use crate::field::Field;

const MAX_DECIMAL_DIGITS: i64 = 38;
const MAX_ARRAY_SIZE: i64 = 100_000;

/// What DuckDB lacks to hold a column, if anything.
pub fn lacking(column: &Field) -> Option<String> {
    own_lack(column).or_else(|| column.parts().find_map(nested_lack))
}

fn nested_lack(field: &Field) -> Option<String> {
    // DuckDB takes the days and milliseconds for one number. A whole column of them is converted here instead.
    if field.format == "tiD" { Some("day-time intervals within another type".into()) } else { lacking(field) }
}

fn own_lack(field: &Field) -> Option<String> {
    if let Some([precision, scale, width @ ..]) = field.parameters("d:").as_deref() {
        let fits = *precision <= MAX_DECIMAL_DIGITS && (0..=*precision).contains(scale) && width != [256];
        return (!fits).then(|| format!("decimal{}({precision}, {scale})", width.first().unwrap_or(&128)));
    }
    let array_size = field.parameters("+w:").and_then(|size| size.first().copied());
    let lack = match field.format.as_str() {
        "e" => "float16",
        format if format.starts_with("+ud") => "dense unions",
        _ if field.parameters("+us:").is_some_and(|ids| !ids.iter().copied().eq(0..ids.len() as i64)) => {
            "unions whose type ids are not 0, 1, 2 and so on"
        }
        _ if array_size.is_some_and(|size| !(1..=MAX_ARRAY_SIZE).contains(&size)) => "fixed-size lists of this size",
        "+r" if field.parts().any(|values| values.parts().next().is_some()) => "runs of nested or encoded values",
        // DuckDB gives these the type of the inner dictionary's indices.
        _ if (array_size.is_some() || field.dictionary.is_some()) && field.parts().any(has_dictionary) => {
            "dictionaries within a dictionary or a fixed-size list"
        }
        _ => return None,
    };
    Some(lack.into())
}

fn has_dictionary(field: &Field) -> bool {
    field.dictionary.is_some() || field.children.iter().any(has_dictionary)
}

/// About the most bytes that DuckDB sets aside for one row before it looks at the data.
pub fn row_bytes(field: &Field) -> usize {
    const WIDEST_VALUE: usize = 16;
    let repeats = field.parameters("+w:").and_then(|size| size.first().copied()).unwrap_or(1) as usize;
    field
        .parts()
        .fold(0, |sum: usize, part| sum.saturating_add(row_bytes(part)))
        .saturating_mul(repeats)
        .max(WIDEST_VALUE)
}
