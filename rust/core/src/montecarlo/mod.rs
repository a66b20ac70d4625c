//! Monte-Carlo estimation of relative errors, with no instance stored.
//!
//! Instances come in blocks, whose size depends on the number of labels alone. Each sampler of
//! each block has its own random stream, and the blocks' summaries merge exactly. So the summary
//! of a range of blocks is the same bits however the work is divided.

mod along;
mod block;
mod check;
mod draw;
mod figures;
mod groups;
mod histogram;
mod paired;
mod plan;
pub mod rare;
mod sampler;
mod source;
mod summarise;
mod summary;
mod transfer;

pub use draw::{Instances, draw};
pub use figures::Figure;
pub use groups::{Group, N_GROUPS};
pub use histogram::{GapCounts, N_BINS, histogram_edges};
pub use paired::{Difference, differences};
pub use plan::{Draws, MAX_DRAWN_VALUES, MAX_SAMPLED_LABELS, MAX_SAMPLES, Part, block_size};
pub(crate) use sampler::first_chances;
pub use sampler::{Argument, SAMPLERS, SamplerSpec};
pub use summarise::{Cell, Job, summarise};
pub use summary::{Basis, Judged, Summary};
pub use transfer::{Transfer, TransferBin, transfer_edges};

/// Rises whenever the bits that a seed gives change, in instances or in summaries. A change in
/// one loss raises only its [`crate::loss::Properties::revisions`].
pub const NUMERICS_VERSION: u32 = 2;
