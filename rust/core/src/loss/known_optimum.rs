//! A tile remembers the last optimum that was solved for. Scores that are drawn around the best
//! ones thus bring their best risk along.

use std::any::Any;

use crate::simd::{F64, Flags64, Isa};

pub struct KnownOptimum<S: Isa> {
    /// With its parameters.
    loss: Box<dyn Any + Send>,
    probs: Vec<F64<S>>,
    /// Without a mask.
    risk: Option<F64<S>>,
}

impl<S: Isa> KnownOptimum<S> {
    pub fn none() -> Self {
        Self {
            loss: Box::new(()),
            probs: Vec::new(),
            risk: None,
        }
    }

    fn is_of<L: Any + PartialEq>(&self, loss: &L) -> bool {
        self.loss.downcast_ref() == Some(loss)
    }

    #[inline(always)]
    pub fn set<L: Any + PartialEq + Send>(&mut self, loss: L, probs: &[F64<S>], risk: F64<S>) {
        if !self.is_of(&loss) {
            self.loss = Box::new(loss);
        }
        probs.clone_into(&mut self.probs);
        self.risk = Some(risk);
    }

    /// The best risk, if the loss and all of the probabilities are the same.
    #[inline(always)]
    pub fn risk<L: Any + PartialEq>(&self, simd: S, loss: L, probs: &[F64<S>]) -> Option<F64<S>> {
        let risk = self.risk.filter(|_| self.is_of(&loss))?;
        let mut is_same = Flags64::splat(simd, true);
        for (&known, &prob) in self.probs.iter().zip(probs) {
            is_same &= known.eq(prob);
        }
        is_same.all().then_some(risk)
    }
}
