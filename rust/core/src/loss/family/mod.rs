//! The families that make a multiclass loss of a binary one.

mod binary;
mod margin;
mod one_vs_rest;
mod ordering;
mod pair_terms;
mod pairwise;

pub(super) use pair_terms::{Costs, EXPONENTIAL_RANGE, Excesses, Factors, PairTerms};
pub(super) use pairwise::{Optimum, Pairwise};

use super::binary::BinaryLoss;
use super::evaluator::by_tile;
use super::{
    Definition, Entry, Errors, Evaluator, Family, PROBABILITY_FLOOR, Properties, Theory, Verdict,
};
use crate::simd::Isa;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    OneVsRest,
    Pairwise,
    Margin,
    Binary,
    OneHot,
}

impl Kind {
    pub fn of<L: BinaryLoss>(self) -> Entry {
        let (name, formula) = match self {
            Self::OneVsRest => ("one_vs_rest", "l(h_y) + sum_{j != y} l(-h_j) / (K - 1)"),
            Self::OneHot => ("one_hot", "l(h_y) + sum_{j != y} l(-h_j)"),
            Self::Pairwise => ("pairwise", "sum_{j != y} l(h_y - h_j)"),
            Self::Margin => ("margin", "l(h_y - max_{j != y} h_j)"),
            Self::Binary => ("binary", "l(y h) for y = -1 or 1"),
        };
        Entry::new(
            format!("{name}:{}", L::NAME),
            format!("{formula}, with l(m) = {}", L::FORMULA),
            L::PARAMETERS,
            move |values| Member {
                kind: self,
                loss: L::default().with(values),
            },
        )
        .citing(match self {
            Self::OneHot => "",
            _ => "Nishino et al. (2024)",
        })
    }
}

struct Member<L> {
    kind: Kind,
    loss: L,
}

impl<L: BinaryLoss> Definition for Member<L> {
    fn properties(&self) -> Properties {
        // All but the pairwise verdicts are theorems about any binary loss.
        let theory = match self.kind {
            Kind::OneVsRest | Kind::OneHot => Theory {
                keeps_accuracy: L::RANKS_LABELS,
                ..Theory::EVERYTHING_HOLDS
            },
            Kind::Pairwise => L::PAIRWISE_THEORY,
            Kind::Margin => Theory::NOTHING_HOLDS,
            Kind::Binary => Theory::EVERYTHING_HOLDS,
        };
        Properties {
            theory,
            differentiable: !L::IS_STEP,
            surrogate: match self.kind {
                Kind::OneVsRest => "one_vs_rest:sigmoid",
                Kind::OneHot => "one_hot:sigmoid",
                Kind::Pairwise => "pairwise:sigmoid",
                Kind::Margin => "margin:sigmoid",
                Kind::Binary => "binary:sigmoid",
            },
            is_pairwise: self.kind == Kind::Pairwise,
            is_binary: self.kind == Kind::Binary,
            ignores_shift: matches!(self.kind, Kind::Pairwise | Kind::Margin),
            bound_depends_on_labels: self.kind == Kind::OneVsRest
                || (self.kind == Kind::Pairwise && theory.keeps_accuracy != Verdict::Yes),
            score_scale: self.loss.score_scale(),
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        match self.kind {
            Kind::OneVsRest | Kind::OneHot => by_tile(one_vs_rest::OneVsRest {
                loss: self.loss,
                averages_negatives: self.kind == Kind::OneVsRest,
            }),
            Kind::Pairwise => (self.loss.pairwise())
                .expect("only a loss with a pairwise form is registered as one"),
            Kind::Margin => by_tile(margin::Margin(self.loss)),
            Kind::Binary => by_tile(binary::Binary(self.loss)),
        }
    }
}
