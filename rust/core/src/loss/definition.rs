//! A loss with its parameters, whether it is built in or the user's.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::label_loss::LabelLosses;
use super::registry::entry_named;
use super::weighted::Weighted;
use super::{Evaluator, Properties, TILE_ROWS, Threshold, weighted};
use crate::array::MAX_LABELS;
use crate::simd::{Isa, Level};
use crate::tile::Layout;
use crate::{Result, dispatch, ensure};

/// A row of a pairwise loss costs K².
const MAX_PAIRWISE_LABELS: usize = 4096;
/// Up to here, a loss that calls back gets several rows at once.
const MAX_BATCHED_LABELS: usize = 1024;

/// The sizes that a user's loss may have. They leave float64 room for class weights and tiny q.
pub const SCALES: Range<f64> = 1e-151..1e151;

pub trait Definition: Send + Sync + 'static {
    fn properties(&self) -> Properties;

    /// The size of the loss, in proportion to any factor on it. Tolerances are shares of this.
    fn scale(&self, _n_labels: usize) -> Result<f64> {
        Ok(1.0)
    }

    /// Whether a common shift of a row's scores leaves its unmasked loss alone.
    fn ignores_shift(&self, _n_labels: usize) -> Result<bool> {
        Ok(self.properties().ignores_shift)
    }

    /// Figures that change with the loss, for one that its name doesn't identify.
    fn fingerprint(&self, _n_labels: usize) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }

    /// Each worker makes its own.
    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>>;
}

/// A [`Definition`] behind a pointer, which rules out a generic method.
trait AnyDefinition: Send + Sync {
    fn scale_for(&self, n_labels: usize) -> Result<f64>;

    fn fingerprint_for(&self, n_labels: usize) -> Result<Vec<f64>>;

    fn ignores_shift_for(&self, n_labels: usize) -> Result<bool>;

    /// A boxed [`Evaluator`] for the level's instruction set.
    fn evaluator_at(&self, level: Level) -> Box<dyn Any>;
}

impl<D: Definition> AnyDefinition for D {
    fn scale_for(&self, n_labels: usize) -> Result<f64> {
        self.scale(n_labels)
    }

    fn fingerprint_for(&self, n_labels: usize) -> Result<Vec<f64>> {
        self.fingerprint(n_labels)
    }

    fn ignores_shift_for(&self, n_labels: usize) -> Result<bool> {
        self.ignores_shift(n_labels)
    }

    fn evaluator_at(&self, level: Level) -> Box<dyn Any> {
        fn erased<S: Isa>(_: S, definition: &impl Definition) -> Box<dyn Any> {
            Box::new(definition.evaluator::<S>())
        }
        dispatch!(level, simd => erased(simd, self))
    }
}

#[derive(Clone)]
pub struct Loss {
    pub properties: Properties,
    definition: Arc<dyn AnyDefinition>,
    class_weights: Option<Arc<[f64]>>,
}

impl<D: Definition> From<D> for Loss {
    fn from(definition: D) -> Self {
        Self {
            properties: definition.properties(),
            definition: Arc::new(definition),
            class_weights: None,
        }
    }
}

impl std::fmt::Debug for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.properties.fmt(f)
    }
}

impl Loss {
    /// A loss of the registry. Parameters without a value take their defaults.
    pub fn new(name: &str, values: &[f64]) -> Result<Self> {
        entry_named(name)?.loss(values)
    }

    /// The loss w_y · L(h, y).
    pub fn weighted(&self, class_weights: Vec<f64>) -> Result<Self> {
        Ok(Self {
            properties: weighted::properties(self.properties, &class_weights)?,
            definition: self.definition.clone(),
            class_weights: Some(class_weights.into()),
        })
    }

    /// The loss without its class weights, and those, if any.
    pub(crate) fn split_weights(&self) -> (Self, &[f64]) {
        let plain = Self {
            class_weights: None,
            ..self.clone()
        };
        (plain, self.class_weights.as_deref().unwrap_or_default())
    }

    pub fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        let evaluator: Box<Box<dyn Evaluator<S>>> = (Level::supported().into_iter().rev())
            .find_map(|level| self.definition.evaluator_at(level).downcast().ok())
            .expect("an instruction set in use is one of the supported levels");
        match &self.class_weights {
            Some(weights) => {
                let (plain, n_labels) = (self.split_weights().0, weights.len());
                let threshold = Box::new(move |fill| plain.threshold(n_labels, fill));
                Box::new(Weighted::new(*evaluator, weights, threshold))
            }
            None => *evaluator,
        }
    }

    /// For a loss without class weights.
    pub(super) fn label_losses<S: Isa>(&self, _: S) -> Option<LabelLosses<S>> {
        self.evaluator::<S>().family()?.label_losses()
    }

    pub fn is_binary(&self) -> bool {
        self.properties.is_binary
    }

    pub fn revision(&self, fill: f64) -> u32 {
        self.properties.revisions[usize::from(fill.is_finite())]
    }

    /// The accuracy of the best risks as a share of the scale, if they come from an optimiser.
    pub fn tolerance(&self, fill: f64) -> Option<f64> {
        self.properties.tolerances[usize::from(fill.is_finite())]
    }

    /// The size of the loss: 1 for a built-in one, times the largest class weight.
    pub fn scale(&self, n_labels: usize) -> Result<f64> {
        let weight = self.class_weights.as_deref().map_or(1.0, weighted::largest);
        let scale = self.definition.scale_for(n_labels)? * weight;
        ensure!(
            (1e-301..1e301).contains(&scale),
            "with its class_weights, the loss has a size of about {scale:.0e}, at which float64 \
             can't tell a violation from rounding: scale the weights to about 1"
        );
        Ok(scale)
    }

    /// Under class weights it is that of the lightest rows, so that a heavy label hides no
    /// violation among the others. [`Weighted`] keeps the rounding of heavier rows below it.
    pub fn threshold(&self, n_labels: usize, fill: f64) -> Result<Threshold> {
        let tolerance = self.tolerance(fill).unwrap_or(Threshold::ROUNDING.relative);
        let share = self
            .class_weights
            .as_deref()
            .map_or(1.0, weighted::lightest_share);
        Ok(Threshold::new(tolerance, self.scale(n_labels)? * share))
    }

    pub fn ignores_shift(&self, n_labels: usize) -> Result<bool> {
        self.definition.ignores_shift_for(n_labels)
    }

    /// To be compared with [`super::same_fingerprint`]. It leaves out the class weights.
    pub fn fingerprint(&self, n_labels: usize) -> Result<Vec<f64>> {
        self.definition.fingerprint_for(n_labels)
    }

    pub fn check_labels(&self, n_labels: usize) -> Result<()> {
        let most = match self.properties.is_pairwise {
            true => MAX_PAIRWISE_LABELS,
            false => MAX_LABELS,
        };
        ensure!(
            !self.is_binary() || n_labels == 2,
            "a binary loss has 2 labels, not n_classes = {n_labels}"
        );
        ensure!(
            (2..=most).contains(&n_labels),
            "this loss takes from 2 to {most} labels, not n_classes = {n_labels}"
        );
        let n_weights = self.class_weights.as_ref().map_or(n_labels, |w| w.len());
        ensure!(
            n_weights == n_labels,
            "class_weights has {n_weights} values for {n_labels} labels: give one for each"
        );
        Ok(())
    }

    pub fn layout(&self, n_labels: usize) -> Layout {
        if self.properties.is_pairwise || (self.calls_back() && n_labels <= MAX_BATCHED_LABELS) {
            Layout::Across
        } else {
            Layout::for_labels(n_labels)
        }
    }

    /// Roughly the number of terms in a row.
    pub fn row_cost(&self, n_labels: usize) -> usize {
        match self.properties.is_pairwise {
            true => n_labels * n_labels,
            false => 2 * n_labels * self.properties.label_cost,
        }
    }

    /// Such a loss runs on the calling thread alone.
    pub fn calls_back(&self) -> bool {
        self.properties.batch_values > 0
    }

    /// The number of tiles that the evaluator is best given at once.
    pub fn batch_tiles(&self, n_labels: usize) -> usize {
        (self.properties.batch_values / n_labels / n_labels / TILE_ROWS).clamp(1, 128)
    }
}
