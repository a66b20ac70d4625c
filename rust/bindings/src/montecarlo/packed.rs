//! A summary at rest. A sweep holds thousands, so its two large parts are kept as bytes.

use itvcore::montecarlo::{GapCounts, Group, Judged, N_GROUPS, Summary, Transfer};

#[derive(Clone)]
pub struct Packed {
    /// Without the parts below. Its `other_gaps` count every gap, so its histogram is whole.
    pub head: Summary,
    /// Only if they give the quantiles.
    pub gap_counts: Option<Box<[u8]>>,
    pub groups: Option<Box<[u8]>>,
    pub judged: Option<Box<(Packed, Transfer)>>,
}

impl Packed {
    pub fn of(mut head: Summary) -> Self {
        let gap_counts = head.has_quantiles().then(|| head.gaps.to_bytes().into());
        (head.other_gaps, head.gaps) = (head.histogram(), GapCounts::default());
        let groups = head.groups.take().map(|groups| {
            let mut bytes = Vec::new();
            groups.iter().for_each(|group| group.write(&mut bytes));
            bytes.into()
        });
        let judged =
            (head.judged.take()).map(|own| Box::new((Self::of(own.summary), own.transfer)));
        Self {
            head,
            gap_counts,
            groups,
            judged,
        }
    }

    pub fn unpack(&self) -> Summary {
        const CHECKED: &str = "packed bytes were written here, or checked when they were read";
        let mut summary = self.head.clone();
        if let Some(bytes) = &self.gap_counts {
            summary.gaps = GapCounts::from_bytes(bytes).expect(CHECKED);
            for (all, narrow) in summary.other_gaps.iter_mut().zip(summary.gaps.histogram()) {
                *all -= narrow;
            }
        }
        summary.groups = (self.groups.as_deref()).map(|bytes| read_groups(bytes).expect(CHECKED));
        summary.judged = self.judged.as_deref().map(|(own, transfer)| {
            let (summary, transfer) = (own.unpack(), transfer.clone());
            Box::new(Judged { summary, transfer })
        });
        summary
    }
}

pub fn read_groups(mut bytes: &[u8]) -> Option<Vec<Group>> {
    let groups: Option<_> = (0..N_GROUPS).map(|_| Group::read(&mut bytes)).collect();
    groups.filter(|_| bytes.is_empty())
}
