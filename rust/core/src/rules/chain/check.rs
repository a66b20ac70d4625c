//! Whether given sequences of tags are valid.

use super::automaton::{Automaton, START};
use crate::array::{Target, View};
use crate::driver::{Run, Workload};
use crate::rules::store::rows;
use crate::{Result, ensure};

/// What a rejected sequence holds throughout.
const REJECTED: f64 = -1.0;

/// A row of `tags` is a sequence, and `lengths` are whole numbers up to its length.
pub fn check(
    run: &Run,
    automaton: &Automaton,
    tags: &View,
    lengths: &View,
    out: Target,
) -> Result<()> {
    let n_tags = automaton.state_after.len();
    let mut sources = vec![&[][..]; n_tags];
    for group in &automaton.groups {
        for arc in &group.arcs {
            sources[arc.tag as usize] = &group.sources;
        }
    }
    let is_valid = |row: usize, sequence: &[f64]| {
        if !sequence.is_empty() && sequence.iter().all(|&tag| tag == REJECTED) {
            return Ok(false);
        }
        let (mut state, mut is_valid) = (START as u32, true);
        for (position, &number) in sequence.iter().enumerate() {
            let tag = number as usize;
            ensure!(
                tag < n_tags && tag as f64 == number,
                "tags holds {number} in row {row}, at position {position}, but the tags are 0 to \
                 {}. If this is padding, pass lengths",
                n_tags - 1
            );
            is_valid = is_valid && sources[tag].binary_search(&state).is_ok();
            state = automaton.state_after[tag];
        }
        Ok(is_valid && automaton.states[state as usize].accepting)
    };

    let workload = Workload {
        n_rows: tags.n_rows(),
        claim_rows: 4096_usize.div_ceil(tags.row_len()),
        row_cost: 4 * tags.row_len(),
        scratch_bytes: tags.row_len() * size_of::<f64>(),
    };
    let outcome = run.rows(workload, |claims| {
        let (mut staging, mut ends) = (Vec::new(), Vec::<f64>::new());
        claims.try_for_each(|mut claim| {
            ends.resize(claim.rows().len(), 0.0);
            staging.resize(claim.rows().len() * tags.row_len(), 0.0);
            lengths.read(claim.rows().start, 0, &mut ends);
            tags.read(claim.rows().start, 0, &mut staging);
            let sequences = claim.rows().zip(staging.chunks(tags.row_len())).zip(&ends);
            for (result, ((row, sequence), &end)) in rows(&out, &mut claim).zip(sequences) {
                let length = (end as usize).min(sequence.len());
                result[0] = u8::from(is_valid(row, &sequence[..length])?);
            }
            Ok(())
        })
    });
    outcome.map(drop)
}
