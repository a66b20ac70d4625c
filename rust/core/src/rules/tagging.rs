//! What the tags of a scheme mean: the transitions that they permit, and the spans that they spell.

/// A model's tags under a scheme.
pub struct Tagging {
    pub scheme: &'static str,
    /// None for a tag that is never output.
    pub(super) roles: Vec<Option<Role>>,
}

/// A tag's type, and what its letter says of its neighbours of that type.
#[derive(PartialEq)]
pub(super) struct Role {
    pub kind: String,
    pub is_outside: bool,
    /// It may stand before a tag that needs a previous one, or is itself in need of a next one.
    pub before: bool,
    /// It may stand after such a tag.
    pub after: bool,
    pub needs_previous: bool,
    pub needs_next: bool,
    /// Its span may go on after it.
    pub stays_open: bool,
    /// It goes on with a span that is open.
    pub continues: bool,
}

/// What [`super::Chain::new`] takes.
pub struct Transitions {
    pub transitions: Vec<bool>,
    pub start: Vec<bool>,
    pub end: Vec<bool>,
}

#[derive(PartialEq)]
pub struct Span<'a> {
    pub kind: &'a str,
    pub start: usize,
    pub stop: usize,
}

impl Role {
    fn pairs_with(&self, next: &Self) -> bool {
        self.before && next.after && self.kind == next.kind
    }

    fn may_begin_after(&self, previous: Option<&Self>) -> bool {
        !self.needs_previous || !self.continues && previous.is_some_and(|x| x.pairs_with(self))
    }

    fn may_end_before(&self, next: Option<&Self>) -> bool {
        !self.needs_next || !self.stays_open && next.is_some_and(|x| self.pairs_with(x))
    }
}

impl Tagging {
    pub fn transitions(&self) -> Transitions {
        let each = |test: &dyn Fn(&Role) -> bool| -> Vec<bool> {
            (self.roles.iter().map(|x| x.as_ref().is_some_and(test))).collect()
        };
        let successors = |first: &Option<Role>| match first {
            Some(x) => each(&|next| !(x.needs_next || next.needs_previous) || x.pairs_with(next)),
            None => each(&|_| false),
        };
        Transitions {
            transitions: self.roles.iter().flat_map(successors).collect(),
            start: each(&|role| !role.needs_previous),
            end: each(&|role| !role.needs_next),
        }
    }

    /// In order. In an invalid sequence, tags that don't begin and end as a span must make none.
    pub fn spans(&self, tags: &[usize]) -> Vec<Span<'_>> {
        let role = |place: usize| {
            let role = self.roles.get(*tags.get(place)?)?;
            role.as_ref().filter(|role| !role.is_outside)
        };
        let (mut spans, mut stop) = (Vec::new(), 0);
        while stop < tags.len() {
            let start = stop;
            stop += 1;
            let previous = start.checked_sub(1).and_then(role);
            let Some(mut last) = role(start).filter(|x| x.may_begin_after(previous)) else {
                continue;
            };
            while let Some(next) = role(stop)
                && last.stays_open
                && next.continues
                && next.kind == last.kind
            {
                (last, stop) = (next, stop + 1);
            }
            // Under IOB1, seqeval counts no lone B before a B of another type. That is invalid
            // anyway, so we follow it, and give the same F1.
            let is_b = |x: &Role| x.needs_previous && !x.continues;
            let is_cut_off =
                is_b(last) && role(stop).is_some_and(|x| is_b(x) && x.kind != last.kind);
            if last.may_end_before(role(stop)) && !is_cut_off {
                let kind = &last.kind;
                spans.push(Span { kind, start, stop });
            }
        }
        spans
    }
}
