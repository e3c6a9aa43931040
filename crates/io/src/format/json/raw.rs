//! The parts of JSON values, as they were written. Converting them to `serde_json::Value` would round long numbers.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer as _, Serialize};
use serde_json::Deserializer;
use serde_json::value::{RawValue, to_raw_value};

pub type Members<'a> = IndexMap<String, &'a RawValue, RandomState>;

/// Access to the parts of a [`RawValue`].
pub trait RawParts {
    fn is_object(&self) -> bool;
    fn is_array(&self) -> bool;
    fn is_string(&self) -> bool;
    /// The items of an array. Any other value has none.
    fn items(&self) -> Vec<&RawValue>;
    /// Calls `visit` with each key and value of an object. Any other value has none.
    fn for_each_member<'a>(&'a self, visit: impl FnMut(Cow<'a, str>, &'a RawValue));
    /// The members of an object, for lookup by key.
    fn members(&self) -> Members<'_>;
    /// The value as a cell: the content of a string, nothing for null, and otherwise its JSON on one line.
    fn to_cell(&self) -> Cow<'_, str>;
    /// Whether arrays and objects are nested more than `depth` deep.
    fn exceeds_depth(&self, depth: usize) -> bool;
}

impl RawParts for RawValue {
    fn is_object(&self) -> bool {
        self.get().starts_with('{')
    }

    fn is_array(&self) -> bool {
        self.get().starts_with('[')
    }

    fn is_string(&self) -> bool {
        self.get().starts_with('"')
    }

    fn items(&self) -> Vec<&RawValue> {
        if self.is_array() { serde_json::from_str(self.get()).unwrap_or_default() } else { Vec::new() }
    }

    fn for_each_member<'a>(&'a self, visit: impl FnMut(Cow<'a, str>, &'a RawValue)) {
        if self.is_object() {
            Deserializer::from_str(self.get()).deserialize_map(MemberVisitor(visit)).ok();
        }
    }

    fn members(&self) -> Members<'_> {
        let mut members = Members::default();
        self.for_each_member(|key, value| members.extend([(key.into(), value)]));
        members
    }

    fn to_cell(&self) -> Cow<'_, str> {
        match self.get() {
            "null" => "".into(),
            source if self.is_string() && memchr::memchr(b'\\', source.as_bytes()).is_none() => {
                source[1..source.len() - 1].into()
            }
            source if self.is_string() => {
                let parsed = serde_json::from_str::<String>(source);
                parsed.or_else(|_| serde_json::from_str(&replace_lone_surrogates(source))).unwrap_or_default().into()
            }
            source if source.contains('\n') => source.lines().map(str::trim).collect::<String>().into(),
            source => source.into(),
        }
    }

    fn exceeds_depth(&self, depth: usize) -> bool {
        let has_enough_brackets = memchr::memchr2_iter(b'[', b'{', self.get().as_bytes()).nth(depth).is_some();
        let mut children =
            std::iter::once(self).flat_map(|value| value.items().into_iter().chain(value.members().into_values()));
        has_enough_brackets && !self.is_string() && (depth == 0 || children.any(|child| child.exceeds_depth(depth - 1)))
    }
}

struct MemberVisitor<F>(F);

impl<'a, F: FnMut(Cow<'a, str>, &'a RawValue)> Visitor<'a> for MemberVisitor<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, _>()? {
            self.0(key.to_cell(), value);
        }
        Ok(())
    }
}

/// `value` as JSON. Any keys in it must be strings.
pub fn serialize(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    to_raw_value(value).expect("the keys are strings")
}

/// Replaces each half of a UTF-16 surrogate pair that has no partner, as in an emoji that was cut in two.
pub fn replace_lone_surrogates(string: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.").expect("the pattern is valid"));
    ESCAPE
        .replace_all(string, |found: &Captures| if found.get(1).is_some() { "\u{fffd}" } else { &found[0] }.to_owned())
}
