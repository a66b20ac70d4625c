//! Builds the reduced diagram of a formula in one label order, within a node limit.

use std::cell::Cell;
use std::cmp::Reverse;

use biodivine_lib_bdd::op_function::{and, and_not, iff, or};
use biodivine_lib_bdd::{Bdd, BddVariable, BddVariableSet};

use crate::driver::Run;
use crate::rules::formula::{Formula, Op};

#[derive(Clone, Copy)]
pub(super) enum Stop {
    TooLarge,
    Interrupted,
}

type Built<T = Bdd> = Result<T, Stop>;
type Connective = fn(Option<bool>, Option<bool>) -> Option<bool>;

/// The library counts the two terminals as nodes.
const TERMINALS: usize = 2;
/// An operation remembers every pair of nodes that it meets, however small its result, in about
/// three steps each. This bounds that memory.
const STEPS_PER_NODE: usize = 16;
/// How many diagrams of the limit's size a rule's operands may fill together.
const OPERAND_ALLOWANCE: usize = 4;
const STEPS_BETWEEN_POLLS: usize = 1 << 14;

pub(super) struct Builder<'a> {
    formula: &'a Formula,
    variables: BddVariableSet,
    levels: Vec<usize>,
    limit: usize,
    run: &'a Run<'a>,
    steps: Cell<usize>,
    n_conjoined: usize,
}

impl<'a> Builder<'a> {
    pub fn new(formula: &'a Formula, order: &[u32], limit: usize, run: &'a Run<'a>) -> Self {
        let mut levels = vec![0; order.len()];
        for (level, &label) in order.iter().enumerate() {
            levels[label as usize] = level;
        }
        let variables = BddVariableSet::new_anonymous(order.len() as u16);
        Self {
            formula,
            variables,
            levels,
            limit,
            run,
            steps: Cell::new(0),
            n_conjoined: 0,
        }
    }

    /// The conjunction of the first `n_rules` rules, built from the bottom of the order up.
    pub fn conjoin(&mut self, n_rules: usize) -> Built {
        let mut rules: Vec<usize> = (0..n_rules).collect();
        rules.sort_by_cached_key(|&rule| {
            let levels = || self.formula.labels(rule).map(|label| self.levels[label]);
            Reverse((levels().min(), levels().max()))
        });
        let mut n_conjoined = 0;
        let diagrams = rules.iter().map(|&rule| {
            n_conjoined += 1;
            self.rule(self.formula.rule(rule))
        });
        let conjunction = self.fold(diagrams, and, true);
        self.n_conjoined = n_conjoined;
        conjunction
    }

    /// How many rules the last conjunction reached.
    pub fn n_conjoined(&self) -> usize {
        self.n_conjoined
    }

    fn rule(&self, ops: &[Op]) -> Built {
        let mut stack = Operands::default();
        for &op in ops {
            let result = match op {
                Op::Label(label) => self
                    .variables
                    .mk_var(BddVariable::from_index(self.levels[label as usize])),
                Op::Not => stack.pop(1).remove(0).into_not(),
                Op::And(count) => self.fold(stack.pop(count).into_iter().map(Ok), and, true)?,
                Op::Or(count) => self.fold(stack.pop(count).into_iter().map(Ok), or, false)?,
                Op::Iff(count) => self.fold(stack.pop(count).into_iter().map(Ok), iff, true)?,
                Op::AtMostOne(count) => self.none_and_at_most_one(&stack.pop(count))?.1,
                Op::ExactlyOne(count) => {
                    let (none, at_most_one) = self.none_and_at_most_one(&stack.pop(count))?;
                    self.apply(&at_most_one, &none, and_not)?
                }
            };
            stack.push(result, OPERAND_ALLOWANCE * self.limit)?;
        }
        Ok(stack.pop(1).remove(0))
    }

    /// Joins diagrams with an associative connective.
    ///
    /// An operation costs the size of both sides, so adding small diagrams to a large one singly
    /// takes quadratic time. They are joined among themselves until they are about as large.
    fn fold(
        &self,
        diagrams: impl Iterator<Item = Built>,
        connective: Connective,
        identity: bool,
    ) -> Built {
        let mut pile: Vec<Bdd> = Vec::new();
        for diagram in diagrams {
            let mut top = diagram?;
            while let Some(below) = pile.pop_if(|below| below.size() <= 2 * top.size()) {
                top = self.apply(&below, &top, connective)?;
            }
            pile.push(top);
        }
        let empty = || {
            if identity {
                self.variables.mk_true()
            } else {
                self.variables.mk_false()
            }
        };
        let top = pile.pop().unwrap_or_else(empty);
        pile.iter()
            .try_rfold(top, |top, below| self.apply(below, &top, connective))
    }

    fn none_and_at_most_one(&self, operands: &[Bdd]) -> Built<(Bdd, Bdd)> {
        if let [only] = operands {
            return Ok((only.not(), self.variables.mk_true()));
        }
        let (left, right) = operands.split_at(operands.len() / 2);
        let (none_left, one_left) = self.none_and_at_most_one(left)?;
        let (none_right, one_right) = self.none_and_at_most_one(right)?;
        let only_left = self.apply(&one_left, &none_right, and)?;
        let only_right = self.apply(&none_left, &one_right, and)?;
        Ok((
            self.apply(&none_left, &none_right, and)?,
            self.apply(&only_left, &only_right, or)?,
        ))
    }

    /// Every operation passes through here.
    ///
    /// The library cannot be cancelled, but it consults the connective at each step. Answering
    /// "false" to everything makes it return at once.
    fn apply(&self, left: &Bdd, right: &Bdd, connective: Connective) -> Built {
        let last_step = self.steps.get() + STEPS_PER_NODE * (self.limit + TERMINALS);
        let stop = Cell::new(None);
        let watched = |left, right| {
            let step = self.steps.get() + 1;
            self.steps.set(step);
            if step.is_multiple_of(STEPS_BETWEEN_POLLS) && self.run.check(0).is_err() {
                stop.set(Some(Stop::Interrupted));
            } else if step == last_step {
                stop.set(stop.get().or(Some(Stop::TooLarge)));
            }
            if stop.get().is_some() {
                Some(false)
            } else {
                connective(left, right)
            }
        };
        let result = Bdd::binary_op_with_limit(self.limit + TERMINALS, left, right, watched);
        match stop.get() {
            Some(stop) => Err(stop),
            None => result.ok_or(Stop::TooLarge),
        }
    }
}

/// The diagrams of a rule's parts that wait for their connective.
#[derive(Default)]
struct Operands {
    diagrams: Vec<Bdd>,
    n_nodes: usize,
}

impl Operands {
    fn push(&mut self, diagram: Bdd, max_nodes: usize) -> Built<()> {
        self.n_nodes += diagram.size().saturating_sub(TERMINALS);
        self.diagrams.push(diagram);
        if self.n_nodes > max_nodes {
            Err(Stop::TooLarge)
        } else {
            Ok(())
        }
    }

    /// The last `count`, those lowest in the order first.
    fn pop(&mut self, count: u32) -> Vec<Bdd> {
        let mut popped = self
            .diagrams
            .split_off(self.diagrams.len() - count as usize);
        self.n_nodes -= popped
            .iter()
            .map(|bdd| bdd.size().saturating_sub(TERMINALS))
            .sum::<usize>();
        popped.sort_by_key(|bdd| Reverse(bdd.var_of(bdd.root_pointer())));
        popped
    }
}
