//! Checking one of scipy's CSR matrices, and listing its non-zero entries.

use std::ops::Range;

use super::{Dtype, View};
use crate::driver::Run;
use crate::{Error, Result, ensure};

/// Entries are checked this many at a time.
const PIECE: usize = 1024;
/// Takes the place of the label of a stored zero. It sorts last.
const ZERO: u32 = u32::MAX;

/// The arrays of a matrix, each as one row. Users can change them, so nothing is assumed.
pub struct Csr<'a> {
    /// The argument's name.
    pub name: &'a str,
    pub n_rows: usize,
    pub n_columns: usize,
    pub indices: View<'a>,
    pub data: View<'a>,
}

impl Csr<'_> {
    /// Lists the columns where each row is non-zero, in order, in `labels`, which is as long as
    /// `indices`. `starts` comes as a copy of `indptr`, and leaves as that of the lists.
    pub fn read(&self, run: &Run, starts: &mut [i64], labels: &mut [u32]) -> Result<()> {
        self.check_layout(starts)?;
        let n_entries = starts[self.n_rows] as usize;
        for (i, piece) in labels[..n_entries].chunks_mut(PIECE).enumerate() {
            run.check(0)?;
            self.read_piece(i * PIECE, piece, starts)?;
        }
        let (mut start, mut n_kept) = (0, 0);
        for (row, end) in starts[1..].iter_mut().enumerate() {
            let entries = start..*end as usize;
            if row % PIECE == 0 || entries.len() > PIECE {
                run.check(0)?;
            }
            let len = self.sort_row(row, entries.clone(), &mut labels[entries.clone()])?;
            if n_kept < start {
                labels.copy_within(start..start + len, n_kept);
            }
            (start, n_kept) = (entries.end, n_kept + len);
            *end = n_kept as i64;
        }
        Ok(())
    }

    fn check_layout(&self, starts: &[i64]) -> Result<()> {
        let Self { name, n_rows, .. } = *self;
        ensure!(
            matches!(self.indices.dtype(), Dtype::I32 | Dtype::I64),
            "{name} is a corrupt sparse matrix: its indices must be int32 or int64"
        );
        let n_stored = self.indices.row_len().min(self.data.row_len());
        ensure!(
            starts.len() == n_rows + 1
                && starts[0] == 0
                && starts.is_sorted()
                && starts[n_rows] as usize <= n_stored,
            "{name} is a corrupt sparse matrix: its indptr must be {} numbers that rise from 0 to \
             at most {n_stored}, the number of stored entries",
            n_rows + 1
        );
        Ok(())
    }

    /// A negative index becomes a huge one.
    fn read_indices(&self, first: usize, labels: &mut [u32]) {
        match self.indices.dtype() {
            Dtype::I32 => self.indices.read_raw(0, first, labels),
            _ => (self.indices).gather(0, first, labels, |x: u64| {
                if (x >> 32) as u32 == 0 {
                    x as u32
                } else {
                    u32::MAX
                }
            }),
        }
    }

    /// Reads the labels of the entries from `first` on, with [`ZERO`] for a stored zero.
    fn read_piece(&self, first: usize, labels: &mut [u32], starts: &[i64]) -> Result<()> {
        let values = &mut [0f64; PIECE][..labels.len()];
        self.read_indices(first, labels);
        self.data.read(0, first, values);
        // Folds, which unlike searches are vectorised.
        let n_columns = self.n_columns as u32;
        let are_inside = labels.iter().fold(true, |all, &x| all & (x < n_columns));
        if are_inside && values.iter().fold(true, |all, x| all & (x.abs() > 0.0)) {
            return Ok(());
        }
        for (entry, (label, &value)) in (first..).zip(labels.iter_mut().zip(&*values)) {
            let row = || starts.partition_point(|&start| start as usize <= entry) - 1;
            ensure!(
                *label < n_columns,
                "{} is a sparse matrix of {n_columns} columns, but holds the index {} in row {}",
                self.name,
                value_at(&self.indices, entry),
                row()
            );
            if value.is_nan() {
                return Err(self.holds_nan(row()));
            }
            if value == 0.0 {
                *label = ZERO;
            }
        }
        Ok(())
    }

    /// Puts a row's list at the front of `labels`, and returns its length.
    fn sort_row(&self, row: usize, entries: Range<usize>, labels: &mut [u32]) -> Result<usize> {
        let rises = |labels: &[u32]| labels.windows(2).fold(true, |all, x| all & (x[0] < x[1]));
        if rises(labels) {
            return Ok(labels.len() - usize::from(labels.last() == Some(&ZERO)));
        }
        labels.sort_unstable();
        let len = labels.partition_point(|&label| label != ZERO);
        if rises(&labels[..len]) {
            return Ok(len);
        }
        // Entries with one label are added up, in the order in which they are stored.
        self.read_indices(entries.start, labels);
        let mut pairs: Vec<(u32, usize)> = labels.iter().copied().zip(entries).collect();
        pairs.sort_unstable();
        let mut len = 0;
        for repeats in pairs.chunk_by(|a, b| a.0 == b.0) {
            let sum = self.sum(repeats.iter().map(|&(_, entry)| entry));
            if sum.is_nan() {
                return Err(self.holds_nan(row));
            }
            labels[len] = repeats[0].0;
            len += usize::from(sum != 0.0);
        }
        Ok(len)
    }

    /// Adds as scipy does, in the dtype of the data: integers wrap around.
    fn sum(&self, entries: impl Iterator<Item = usize>) -> f64 {
        let (data, dtype) = (&self.data, self.data.dtype());
        let value = |entry| value_at(data, entry);
        match dtype {
            Dtype::Bool | Dtype::F64 => entries.map(value).sum(),
            Dtype::F16 | Dtype::Bf16 | Dtype::F32 => {
                entries.map(|entry| value(entry) as f32).sum::<f32>().into()
            }
            Dtype::I64 | Dtype::U64 => entries.fold(0u64, |sum, entry| {
                let mut bits = [0];
                data.read_raw(0, entry, &mut bits);
                sum.wrapping_add(bits[0])
            }) as f64,
            _ => {
                let modulus = (1u64 << (8 * dtype.size())) as f64;
                entries.fold(0.0, |sum, entry| (sum + value(entry)) % modulus)
            }
        }
    }

    #[cold]
    fn holds_nan(&self, row: usize) -> Error {
        Error::Invalid(format!(
            "{} is a sparse matrix that holds NaN in row {row}: replace it by 0 or 1",
            self.name
        ))
    }
}

fn value_at(array: &View, entry: usize) -> f64 {
    let mut value = [0.0];
    array.read(0, entry, &mut value);
    value[0]
}
