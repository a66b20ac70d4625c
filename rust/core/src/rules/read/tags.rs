//! Tagging schemes: from the names of tags to their roles.

use rustc_hash::FxHashSet;

use super::quoted;
use crate::rules::tagging::{Role, Tagging};
use crate::{Error, Result, ensure};

/// Within a type, a tag with a letter of `before` may be followed by one with a letter of `after`.
/// Any other pair may meet unless one of them depends on such a neighbour.
struct Scheme {
    names: &'static [&'static str],
    /// Besides O.
    letters: &'static str,
    before: &'static str,
    after: &'static str,
    needs_previous: &'static str,
    needs_next: &'static str,
    /// Two tags of one type are in one span if their letters are in these two, in this order.
    stays_open: &'static str,
    continues: &'static str,
    /// How to recognise it in annotated text.
    telltale: &'static str,
}

const SCHEMES: [Scheme; 7] = [
    Scheme {
        names: &["BIO", "IOB2"],
        letters: "BI",
        before: "BI",
        after: "I",
        needs_previous: "I",
        needs_next: "",
        stays_open: "BI",
        continues: "I",
        telltale: "every span begins with B, as in O B-PER I-PER",
    },
    Scheme {
        names: &["IOB1"],
        letters: "BI",
        before: "BI",
        after: "B",
        needs_previous: "B",
        needs_next: "",
        stays_open: "BI",
        continues: "I",
        telltale: "spans begin with I, as in O I-PER I-PER, and B only parts two of one type",
    },
    Scheme {
        names: &["IOE2"],
        letters: "IE",
        before: "I",
        after: "IE",
        needs_previous: "",
        needs_next: "I",
        stays_open: "I",
        continues: "IE",
        telltale: "every span ends with E, as in I-PER E-PER O",
    },
    Scheme {
        names: &["IOE1"],
        letters: "IE",
        before: "E",
        after: "IE",
        needs_previous: "",
        needs_next: "E",
        stays_open: "I",
        continues: "IE",
        telltale: "spans end with I, as in I-PER I-PER O, and E only parts two of one type",
    },
    Scheme {
        names: &["BIOES", "IOBES"],
        letters: "BIES",
        before: "BI",
        after: "IE",
        needs_previous: "IE",
        needs_next: "BI",
        stays_open: "BI",
        continues: "IE",
        telltale: "a span is S, or B I E",
    },
    Scheme {
        names: &["BILOU", "BILUO"],
        letters: "BILU",
        before: "BI",
        after: "IL",
        needs_previous: "IL",
        needs_next: "BI",
        stays_open: "BI",
        continues: "IL",
        telltale: "a span is U, or B I L",
    },
    Scheme {
        names: &["BMES", "BMESO", "BMEOS"],
        letters: "BMES",
        before: "BM",
        after: "ME",
        needs_previous: "ME",
        needs_next: "BM",
        stays_open: "BM",
        continues: "ME",
        telltale: "a span is S, or B M E",
    },
];

/// The tags' roles in a scheme, which the names must settle if none is given. The tags in
/// `unused` may have any name, and occur in no sequence.
pub fn from_tags(tags: &[String], scheme: Option<&str>, unused: &[String]) -> Result<Tagging> {
    if let Some(unknown) = unused.iter().find(|name| !tags.contains(name)) {
        return Err(Error::Invalid(format!(
            "unused names {}, which is not among the tags: check its spelling",
            quoted(unknown)
        )));
    }
    let places: Vec<usize> = (0..tags.len())
        .filter(|&place| !unused.contains(&tags[place]))
        .collect();
    ensure!(!places.is_empty(), "unused names every tag: leave one out");
    let names: Vec<&str> = places.iter().map(|&place| &*tags[place]).collect();
    let scheme = scheme.map_or_else(|| infer(&names), named)?;
    let roles = scheme
        .roles(&names)
        .map_err(|tag| scheme.foreign(tag, &names))?;
    let stranded = stranded(&roles);
    if !stranded.is_empty() {
        let list: Vec<_> = stranded.iter().map(|&tag| quoted(names[tag])).collect();
        return Err(Error::Invalid(format!(
            "no valid {} sequence has {}{}, for want of a tag of the same type to go before or \
             after it. Check the spelling and the scheme, or list such tags in unused so that they \
             are never output",
            scheme.names[0],
            list[..list.len().min(20)].join(", "),
            if list.len() > 20 { ", ..." } else { "" }
        )));
    }

    let mut tagging = Tagging {
        scheme: scheme.names[0],
        roles: tags.iter().map(|_| None).collect(),
    };
    for (place, role) in places.into_iter().zip(roles) {
        tagging.roles[place] = Some(role);
    }
    Ok(tagging)
}

fn named(name: &str) -> Result<&'static Scheme> {
    let is_name = |known: &&str| known.eq_ignore_ascii_case(name.trim());
    let found = SCHEMES
        .iter()
        .find(|scheme| scheme.names.iter().any(is_name));
    found.ok_or_else(|| {
        let known = SCHEMES.map(|scheme| format!("'{}'", scheme.names[0]));
        let known = known.join(", ");
        Error::Invalid(format!(
            "scheme must be one of {known}, not {}",
            quoted(name)
        ))
    })
}

/// The one reading of the names. A scheme under which they could spell no span is none.
fn infer(names: &[&str]) -> Result<&'static Scheme> {
    let fit = |scheme: &'static Scheme| Some((scheme, scheme.roles(names).ok()?));
    let mut readings: Vec<_> = SCHEMES.iter().filter_map(fit).collect();
    let n_outside = names.iter().filter(|&&name| name == "O").count();
    let has_spans = |(_, roles): &(_, Vec<Role>)| stranded(roles).len() + n_outside < roles.len();
    if readings.iter().any(has_spans) {
        readings.retain(has_spans);
    }
    let Some((first, roles)) = readings.first() else {
        let n_read = |scheme: &&Scheme| {
            let reads = |name: &&&str| scheme.roles(&[name]).is_ok();
            names.iter().filter(reads).count()
        };
        // The nearest scheme will name the tag that doesn't fit.
        return Ok(SCHEMES
            .iter()
            .rev()
            .max_by_key(n_read)
            .unwrap_or(&SCHEMES[0]));
    };
    if readings.iter().all(|(_, others)| others == roles) {
        return Ok(first);
    }
    let choices: Vec<_> = (readings.iter())
        .map(|(scheme, _)| format!("scheme='{}' if {}", scheme.names[0], scheme.telltale))
        .collect();
    Err(Error::Invalid(format!(
        "the tags' names don't settle the scheme, and the wrong one would erase spans. Look at the \
         text that the model was trained on, and pass {}",
        choices.join("; or ")
    )))
}

impl Scheme {
    /// Or else the first tag that is not one of the scheme's.
    fn roles<'a>(&self, names: &[&'a str]) -> std::result::Result<Vec<Role>, &'a str> {
        let letter_first = |name: &'a str| self.role(name.split_once(['-', '_']), name);
        let letter_last = |name: &'a str| {
            let parts = name.rsplit_once(['-', '_']);
            self.role(parts.map(|(kind, letter)| (letter, kind)), name)
        };
        // A name such as B-I has both readings, so the other names decide.
        let all_first = names.iter().map(|name| letter_first(name));
        let all_last = names.iter().map(|name| letter_last(name));
        if let Some(roles) = (all_first.collect::<Option<_>>()).or_else(|| all_last.collect()) {
            return Ok(roles);
        }
        (names.iter())
            .map(|&name| letter_first(name).or_else(|| letter_last(name)).ok_or(name))
            .collect()
    }

    /// From a letter and a type, or else from a name that has no type.
    fn role(&self, parts: Option<(&str, &str)>, name: &str) -> Option<Role> {
        let (letter, kind) = parts
            .filter(|parts| !parts.1.is_empty())
            .unwrap_or((name, ""));
        let is_in = |letters: &str| letter.len() == 1 && letters.contains(letter);
        (name == "O" || is_in(self.letters)).then(|| Role {
            kind: kind.into(),
            is_outside: name == "O",
            before: is_in(self.before),
            after: is_in(self.after),
            needs_previous: is_in(self.needs_previous),
            needs_next: is_in(self.needs_next),
            stays_open: is_in(self.stays_open),
            continues: is_in(self.continues),
        })
    }

    fn foreign(&self, tag: &str, names: &[&str]) -> Error {
        let fits = |scheme: &&Scheme| scheme.roles(names).is_ok();
        let advice = match SCHEMES.iter().find(fits) {
            Some(other) => format!("Did you mean scheme='{}'?", other.names[0]),
            None => "Rename it, or list it in unused so that it is never output.".into(),
        };
        let letters: Vec<_> = self.letters.chars().map(String::from).collect();
        Error::Invalid(format!(
            "the tag {} is not one of the scheme {}, whose tags are 'O', or one of {} with a type, \
             such as 'I-PER', 'I_PER' or 'PER-I'. {advice}",
            quoted(tag),
            self.names[0],
            letters.join(", ")
        ))
    }
}

/// The tags that depend on a neighbour which their type lacks.
fn stranded(roles: &[Role]) -> Vec<usize> {
    let kinds = |keep: fn(&Role) -> bool| -> FxHashSet<&str> {
        (roles
            .iter()
            .filter(|role| keep(role))
            .map(|role| &*role.kind))
        .collect()
    };
    let begun = kinds(|role| role.before && !role.needs_previous);
    let ended = kinds(|role| role.after && !role.needs_next);
    let is_stranded = |role: &Role| {
        (role.needs_previous && !begun.contains(&*role.kind))
            || (role.needs_next && !ended.contains(&*role.kind))
    };
    (0..roles.len())
        .filter(|&tag| is_stranded(&roles[tag]))
        .collect()
}
