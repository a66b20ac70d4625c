//! Functions of masked scores.

mod fill;
mod gather;
mod normalise;
mod predict;
mod sample;
mod scores;
mod split;
mod top_k;

pub use fill::{check_fill, mask, mask_binary};
pub(crate) use gather::{Gather, Origins};
pub use normalise::{entropy, log_prob_allowed, log_softmax, softmax};
pub use predict::predict;
pub use sample::{Sampling, Seeds, Setting, sample};
pub use scores::Batch;
pub(crate) use scores::{Kernel, ScoreTile};
pub(crate) use split::Split;
pub use top_k::top_k;
