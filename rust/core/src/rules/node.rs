//! The nodes of a decision diagram.

/// Where a node leads when its label is 0 and 1, as nodes of the next layer.
pub type Node = [u32; 2];

/// In every layer, the node of the paths that violate a rule.
pub const DEAD: u32 = 0;
/// The other node of the first layer, and of the layer after the last label.
pub const LIVE: u32 = 1;
