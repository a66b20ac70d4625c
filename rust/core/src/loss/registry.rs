//! The losses that have a name. Python, the command line, the manual and the tests read this list.

use std::sync::LazyLock;

use super::binary::{Exponential, Hinge, Logistic, Ramp, Sigmoid, SquaredHinge, ZeroOne};
use super::family::Kind::{self, Binary, Margin, OneHot, OneVsRest, Pairwise};
use super::{
    Entry, brier, cross_entropy, entmax, focal, generalized_cross_entropy, label_smoothing,
    misclassification, partial, poly1, top_k_error,
};
use crate::{Error, Result};

pub fn registry() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let mut entries = vec![
            cross_entropy::entry(),
            label_smoothing::entry(),
            label_smoothing::masked(),
            brier::entry(),
            focal::entry(),
            generalized_cross_entropy::entry(),
            poly1::entry(),
            entmax::sparsemax(),
            entmax::entry(),
            misclassification::entry(),
            top_k_error::entry(),
        ];
        let families = [OneVsRest, OneHot, Pairwise, Margin, Binary];
        entries.extend(families.into_iter().flat_map(members));
        entries.extend(partial::entries());
        entries
    });
    &ENTRIES
}

pub(super) fn entry_named(name: &str) -> Result<&'static Entry> {
    let entry = registry().iter().find(|entry| entry.name == name);
    entry.ok_or_else(|| Error::Invalid(format!("unknown loss {name:?}")))
}

fn members(family: Kind) -> impl Iterator<Item = Entry> {
    [
        Some(family.of::<ZeroOne>()),
        Some(family.of::<Hinge>()),
        // Its pairs have no best risk in closed form.
        (family != Pairwise).then(|| family.of::<SquaredHinge>()),
        Some(family.of::<Ramp>()),
        Some(family.of::<Sigmoid>()),
        Some(family.of::<Logistic>()),
        Some(family.of::<Exponential>()),
    ]
    .into_iter()
    .flatten()
}
