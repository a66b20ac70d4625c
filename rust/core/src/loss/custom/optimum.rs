//! The best risk of a problem, by descents from several starts.
//!
//! All risks here are in units of the loss's scale, so that a factor on it changes nothing.

use super::batcher::join_all;
use super::descent::{Effort, LOWEST, Trial, add_scaled, descend, distance};
use super::problem::{Problem, allowed_part};
use crate::random::Key;
use crate::{Result, ensure};

const MAX_LABELS: usize = 1024;
/// Stands for an infinite distance between scores.
const FAR: f64 = 30.0;
const QUICK: Effort = Effort {
    trials_per_variable: 40,
    shortest_step: 1e-6,
};
const TIGHT: Effort = Effort {
    trials_per_variable: 200,
    shortest_step: 1e-10,
};

pub struct Optimum<'a> {
    problem: &'a Problem<'a>,
    /// The probabilities of the free scores, and each one's place from the likeliest down.
    probs: Vec<f64>,
    ranks: Vec<usize>,
    /// The shapes that optimal scores tend to have, the lowest risk first.
    starts: Vec<Trial>,
    /// Every row has the same noise, so that no result depends on its batch.
    n_noises: u64,
    pub best: Trial,
    /// Whether the latest descents agreed.
    pub is_settled: bool,
}

/// Two descents that end this close have found the same minimum.
fn agreement(risk: f64) -> f64 {
    3e-8 + 1e-13 * risk.abs().min(1e300)
}

impl<'a> Optimum<'a> {
    /// From two quick descents.
    pub async fn find(problem: &'a Problem<'a>) -> Result<Self> {
        ensure!(
            problem.probs.len() <= MAX_LABELS,
            "the optimum of a CustomLoss needs an optimiser, which takes up to {MAX_LABELS} labels, \
             not {}",
            problem.probs.len()
        );
        let probs = allowed_part(&problem.probs, &problem.allowed);
        let mut order: Vec<_> = (0..probs.len()).collect();
        order.sort_by(|&a, &b| probs[b].total_cmp(&probs[a]));
        let mut ranks = order.clone();
        order
            .iter()
            .enumerate()
            .for_each(|(rank, &label)| ranks[label] = rank);

        let starts = ranked(
            problem,
            shapes(problem, &probs, &ranks).concat(),
            probs.len(),
        )
        .await?;
        let (first, zero) = (starts[0].point.clone(), vec![0.0; probs.len()]);
        let on_fill = vec![problem.fill + 1.0; probs.len()];
        let neutral = if distance(&first, &on_fill) < distance(&first, &zero) {
            on_fill
        } else {
            zero
        };
        let mut optimum = Self {
            problem,
            probs,
            ranks,
            best: starts[0].clone(),
            starts,
            n_noises: 0,
            is_settled: false,
        };
        optimum
            .descend_from([(first, 0.03), (neutral, 0.03)], QUICK)
            .await?;
        Ok(optimum)
    }

    /// The best risk so far, in the loss's own units.
    pub fn risk(&self) -> f64 {
        self.best.risk * self.problem.context.scale
    }

    /// Descends again and for longer: from around the best point, and from further starts.
    pub async fn tighten(&mut self) -> Result<()> {
        let near = [1e-3, 0.1, 2.0].map(|spread| (self.best.point.clone(), spread));
        let far = [(1, 0.1), (2, 0.3), (3, 1.0)]
            .map(|(i, spread)| (self.starts[i].point.clone(), spread));
        self.descend_from(near.into_iter().chain(far), TIGHT).await
    }

    /// Tightens unless the descents already agree.
    pub async fn settle(&mut self) -> Result<()> {
        if self.is_settled {
            Ok(())
        } else {
            self.tighten().await
        }
    }

    /// Each start comes with the spread of the noise to add to it.
    async fn descend_from(
        &mut self,
        starts: impl IntoIterator<Item = (Vec<f64>, f64)>,
        effort: Effort,
    ) -> Result<()> {
        let k = self.probs.len();
        let mut noisy = Vec::new();
        for (start, spread) in starts {
            self.n_noises += 1;
            let key = Key::new(self.n_noises);
            let noise: Vec<_> = (0..k as u64)
                .map(|j| 3.5 * (key.child(j).uniform() - 0.5))
                .collect();
            noisy.push(add_scaled(&start, spread, &noise));
        }
        // The curvature along a score is about its label's probability.
        let scales: Vec<_> = self
            .probs
            .iter()
            .map(|prob| 1.0 / (prob + 0.1 / k as f64))
            .collect();
        let this = &*self;
        let mut ends = join_all(noisy.iter().map(async |start| {
            let mut end = descend(this.problem, start, &scales, effort).await?;
            if distance(&end.point, start) > 1e3 || end.risk <= LOWEST {
                end = this.follow(start, &end.point).await?;
            }
            this.snap(&end.point).await
        }))
        .await?;
        ends.sort_by(|a, b| a.risk.total_cmp(&b.risk));
        self.consider(ends[0].clone());
        self.slide().await?;
        self.is_settled = ends[1].risk <= self.best.risk + agreement(self.best.risk);
        Ok(())
    }

    /// Follows a descent that ran far along its line, to a limit or to the proof that none exists.
    async fn follow(&self, start: &[f64], end: &[f64]) -> Result<Trial> {
        let direction = add_scaled(end, -1.0, start);
        let line: Vec<_> = (0..11)
            .flat_map(|i| add_scaled(start, (1u64 << (4 * i)) as f64, &direction))
            .collect();
        let risks = self.problem.probe(&line).await?;
        let lowest = lowest(&line, &risks);
        if risks.windows(2).all(|pair| pair[1] < pair[0] - 1e-6) || risks[0] <= LOWEST {
            return Err(self
                .problem
                .unbounded_below(&lowest.point, lowest.risk * self.problem.context.scale));
        }
        Ok(lowest)
    }

    /// Tries the point rounded: minima lie on kinks, and kinks tend to lie at round margins.
    async fn snap(&self, point: &[f64]) -> Result<Trial> {
        let mut forms: Vec<_> = point.iter().map(|&x| self.problem.score(x)).collect();
        let likeliest = forms[self.ranks.iter().position(|&rank| rank == 0).unwrap_or(0)];
        for origin in [0.0, likeliest, self.problem.fill]
            .into_iter()
            .filter(|x| x.is_finite())
        {
            for unit in [1.0, 10.0, 1e3] {
                for j in 0..point.len() {
                    forms.push(origin + ((forms[j] - origin) * unit).round() / unit);
                }
            }
        }
        Ok(lowest(&forms, &self.problem.probe(&forms).await?))
    }

    /// Moves the rarest labels together: their slope can be too slight for a gradient to show.
    async fn slide(&mut self) -> Result<()> {
        let k = self.probs.len();
        for _ in 0..10 * k {
            let before = self.best.risk;
            let mut points = Vec::with_capacity(16 * k * k);
            for shift in (0..8).flat_map(|i| [1.0, -1.0].map(|sign| sign / (1 << (3 * i)) as f64)) {
                for first in 0..k {
                    let moved =
                        |(x, &rank): (&f64, &usize)| if rank >= first { x + shift } else { *x };
                    points.extend(self.best.point.iter().zip(&self.ranks).map(moved));
                }
            }
            self.consider(lowest(&points, &self.problem.probe(&points).await?));
            if self.best.risk + agreement(before) / 10.0 >= before {
                break;
            }
        }
        Ok(())
    }

    fn consider(&mut self, trial: Trial) {
        if trial.risk < self.best.risk {
            self.best = trial;
        }
    }
}

/// The first of some points that has the least risk.
fn lowest(points: &[f64], risks: &[f64]) -> Trial {
    let i = (0..risks.len())
        .min_by(|&a, &b| risks[a].total_cmp(&risks[b]))
        .unwrap_or(0);
    let k = points.len() / risks.len();
    Trial {
        point: points[i * k..][..k].to_vec(),
        risk: risks[i],
    }
}

/// Points of `k` values in the order of their risks.
async fn ranked(problem: &Problem<'_>, points: Vec<f64>, k: usize) -> Result<Vec<Trial>> {
    let risks = problem.probe(&points).await?;
    let trial = |(point, risk): (&[f64], f64)| Trial {
        point: point.to_vec(),
        risk,
    };
    let mut trials: Vec<_> = points.chunks(k).zip(risks).map(trial).collect();
    trials.sort_by(|a, b| a.risk.total_cmp(&b.risk));
    Ok(trials)
}

/// Log-probabilities, ladders and steps; under a finite fill, also resting on it or just above.
fn shapes(problem: &Problem, probs: &[f64], ranks: &[usize]) -> Vec<Vec<f64>> {
    let (n_columns, middle) = (problem.probs.len() as f64, (probs.len() - 1) as f64 / 2.0);
    let sign = |is_high: bool| if is_high { 1.0 } else { -1.0 };
    let scaled = |shape: &[f64], factor: f64| shape.iter().map(|x| x * factor).collect::<Vec<_>>();
    let logs: Vec<_> = probs
        .iter()
        .map(|prob| libm::log(n_columns * prob).max(-FAR))
        .collect();
    let steps: [Vec<f64>; 3] = [
        ranks.iter().map(|&rank| middle - rank as f64).collect(),
        ranks.iter().map(|&rank| sign(rank == 0)).collect(),
        logs.iter().map(|&log| sign(log > 0.0)).collect(),
    ];
    let mut shapes = [1.0, 0.5, 0.0].map(|factor| scaled(&logs, factor)).to_vec();
    shapes.extend(
        steps
            .iter()
            .flat_map(|step| [scaled(step, 1.0), scaled(step, FAR)]),
    );
    if problem.fill.is_finite() {
        for shape in shapes.clone() {
            let bottom = shape.iter().copied().fold(f64::INFINITY, f64::min);
            let lifted = |height| {
                shape
                    .iter()
                    .map(|x| problem.fill + height + (x - bottom))
                    .collect()
            };
            shapes.extend([lifted(0.0), lifted(FAR)]);
        }
    }
    shapes
}
