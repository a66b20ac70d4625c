//! What the rest of the library needs to know of a loss, apart from its values.

/// A loss declares what differs from the default, which claims nothing.
#[derive(Clone, Copy, Debug)]
pub struct Properties {
    pub theory: Theory,
    /// The number of labels from which the theory's counterexamples exist.
    pub labels_to_violate: usize,
    /// The number of labels that make up a prediction.
    pub n_predicted: usize,
    /// Whether it has a gradient to train with.
    pub differentiable: bool,
    /// If not, the nearest loss that has one.
    pub surrogate: &'static str,
    /// The time for a label, as a rough multiple of cross-entropy's.
    pub label_cost: usize,
    /// Whether a row has a term for each pair of labels.
    pub is_pairwise: bool,
    /// Whether a row is one score and one probability, of the positive label.
    pub is_binary: bool,
    /// Whether relabelling a row leaves its errors alone.
    pub is_symmetric: bool,
    /// The default of [`super::Definition::ignores_shift`].
    pub ignores_shift: bool,
    /// The distance in scores over which the loss changes. It sizes the search's box.
    pub score_scale: f64,
    /// Whether the bound on the accuracy regret differs among three or more labels.
    pub bound_depends_on_labels: bool,
    /// Under the exact mask and under a finite fill. Each rises whenever this loss's results
    /// change there, even in their last bits.
    pub revisions: [u32; 2],
    /// For a loss that calls back: the values, K² to a row, to evaluate at once. Otherwise 0.
    pub batch_values: usize,
    /// The accuracy of the best risks under the exact mask and under a finite fill, where they
    /// come from an optimiser.
    pub tolerances: [Option<f64>; 2],
}

impl Default for Properties {
    fn default() -> Self {
        Self {
            theory: Theory::UNKNOWN,
            labels_to_violate: 3,
            n_predicted: 1,
            differentiable: false,
            surrogate: "cross_entropy",
            label_cost: 1,
            is_pairwise: false,
            is_binary: false,
            is_symmetric: true,
            ignores_shift: true,
            score_scale: 1.0,
            bound_depends_on_labels: false,
            revisions: [0; 2],
            batch_values: 0,
            tolerances: [None; 2],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Yes,
    No,
    Unknown,
}

/// What is known to hold for [`Properties::labels_to_violate`] or more labels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Theory {
    /// c ≤ u under the exact mask.
    pub preserves: Verdict,
    /// u = 0 gives c = 0 under the exact mask.
    pub stays_optimal: Verdict,
    /// A model with u = 0 has the best accuracy under every mask. The fill changes no prediction.
    pub keeps_accuracy: Verdict,
    /// Both c ≤ u and its case u = 0, under a finite fill.
    pub survives_fill: Verdict,
}

impl Theory {
    pub const UNKNOWN: Self = Self::all(Verdict::Unknown);
    pub const NOTHING_HOLDS: Self = Self::all(Verdict::No);
    pub const EVERYTHING_HOLDS: Self = Self::all(Verdict::Yes);
    pub const HOLDS_UNDER_THE_EXACT_MASK: Self = Self {
        survives_fill: Verdict::No,
        ..Self::EVERYTHING_HOLDS
    };

    /// A perfect model orders the labels rightly, but its masked scores are no longer the best.
    pub const ONLY_ACCURACY_HOLDS: Self = Self {
        keeps_accuracy: Verdict::Yes,
        ..Self::NOTHING_HOLDS
    };

    const fn all(verdict: Verdict) -> Self {
        Self {
            preserves: verdict,
            stays_optimal: verdict,
            keeps_accuracy: verdict,
            survives_fill: verdict,
        }
    }

    /// With `preserves` and `stays_optimal` for this fill.
    pub fn under(mut self, fill: f64) -> Self {
        if fill.is_finite() {
            (self.preserves, self.stays_optimal) = (self.survives_fill, self.survives_fill);
        }
        self
    }
}
