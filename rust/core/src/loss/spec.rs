//! The losses by name.

use super::binary::{BinaryLoss, Exponential, FAR, Hinge, Logistic, Ramp, Sigmoid, ZeroOne};
use super::family::{
    Binary, Costs, CrossEntropy, Excesses, ExponentialExcesses, Family, LogisticExcesses, Margin,
    OneVsRest, Optimum, PairTerms, Pairwise, SigmoidExcesses,
};
use crate::array::MAX_LABELS;
use crate::simd::Isa;
use crate::tile::Layout;
use crate::{Error, Result, ensure};

/// A row of a pairwise loss costs K².
pub const MAX_PAIRWISE_LABELS: usize = 4096;
/// Beyond this, the best scores of a pairwise ramp round by more than 1e-9.
const MAX_RAMP_SHIFT: f64 = 1e3;

const FAMILIES: [(&str, Kind); 4] = [
    ("one_vs_rest", Kind::OneVsRest),
    ("pairwise", Kind::Pairwise),
    ("margin", Kind::Margin),
    ("binary", Kind::Binary),
];

const BINARY_LOSSES: [(&str, Base); 6] = [
    ("zero_one", Base::ZeroOne),
    ("hinge", Base::Hinge),
    ("ramp", Base::Ramp),
    ("sigmoid", Base::Sigmoid),
    ("logistic", Base::Logistic),
    ("exponential", Base::Exponential),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    OneVsRest,
    Pairwise,
    Margin,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Base {
    ZeroOne,
    Hinge,
    Ramp,
    Sigmoid,
    Logistic,
    Exponential,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    /// `None` is cross-entropy.
    parts: Option<(Kind, Base)>,
    ramp_shift: f64,
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, value)| *value)
}

impl Loss {
    pub fn names() -> Vec<String> {
        let mut names = vec!["cross_entropy".to_owned()];
        for (family, _) in FAMILIES {
            names.extend(BINARY_LOSSES.map(|(binary, _)| format!("{family}:{binary}")));
        }
        names
    }

    /// From one of [`Loss::names`]. Only a ramp uses `ramp_shift`, its t.
    pub fn new(name: &str, ramp_shift: f64) -> Result<Self> {
        ensure!(
            (0.0..=MAX_RAMP_SHIFT).contains(&ramp_shift),
            "the t of the loss ramp(t) must be from 0 to 1000, not {ramp_shift:?}"
        );
        let (family, binary) = name.split_once(':').unwrap_or_default();
        let parts = find(&FAMILIES, family).zip(find(&BINARY_LOSSES, binary));
        if parts.is_none() && name != "cross_entropy" {
            return Err(Error::Invalid(format!("unknown loss {name:?}")));
        }
        Ok(Self { parts, ramp_shift })
    }

    /// Whether a row is one score and one probability, of the positive label.
    pub fn is_binary(self) -> bool {
        matches!(self.parts, Some((Kind::Binary, _)))
    }

    fn is_pairwise(self) -> bool {
        matches!(self.parts, Some((Kind::Pairwise, _)))
    }

    pub fn check_labels(self, n_labels: usize) -> Result<()> {
        let most = if self.is_pairwise() {
            MAX_PAIRWISE_LABELS
        } else {
            MAX_LABELS
        };
        ensure!(
            !self.is_binary() || n_labels == 2,
            "a binary loss has 2 labels, not n_classes = {n_labels}"
        );
        ensure!(
            (2..=most).contains(&n_labels),
            "this loss takes from 2 to {most} labels, not n_classes = {n_labels}"
        );
        Ok(())
    }

    pub fn layout(self, n_labels: usize) -> Layout {
        if self.is_pairwise() {
            Layout::Across
        } else {
            Layout::for_labels(n_labels)
        }
    }

    /// Roughly the number of terms in a row.
    pub fn row_cost(self, n_labels: usize) -> usize {
        if self.is_pairwise() {
            n_labels * n_labels
        } else {
            2 * n_labels
        }
    }

    pub fn family<S: Isa>(self) -> Box<dyn Family<S>> {
        use Optimum::{Blocks, LogProbs, Ranked};
        let Some((kind, base)) = self.parts else {
            return Box::new(CrossEntropy);
        };
        let ramp = Ramp {
            foot: 1.0 + self.ramp_shift,
        };
        match base {
            Base::ZeroOne => kind.over(ZeroOne, Excesses(ZeroOne), Ranked(1.0)),
            Base::Hinge => kind.over(Hinge, Costs(Hinge), Blocks),
            Base::Ramp => kind.over(ramp, Excesses(ramp), Ranked(ramp.foot)),
            Base::Sigmoid => kind.over(Sigmoid, SigmoidExcesses, Ranked(FAR)),
            Base::Logistic => kind.over(Logistic, LogisticExcesses, LogProbs(1.0)),
            Base::Exponential => kind.over(Exponential, ExponentialExcesses, LogProbs(0.5)),
        }
    }
}

impl Kind {
    /// The terms and the optimum are for the pairwise family.
    fn over<S: Isa>(
        self,
        loss: impl BinaryLoss,
        terms: impl PairTerms,
        optimum: Optimum,
    ) -> Box<dyn Family<S>> {
        match self {
            Self::OneVsRest => Box::new(OneVsRest(loss)),
            Self::Pairwise => Box::new(Pairwise {
                loss,
                terms,
                optimum,
            }),
            Self::Margin => Box::new(Margin(loss)),
            Self::Binary => Box::new(Binary(loss)),
        }
    }
}
