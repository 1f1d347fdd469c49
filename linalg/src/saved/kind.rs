//! A [`Kind`] as a variant of an enum, whose variants are those of all the routines.

use std::fmt;

use serde::de::{self, DeserializeSeed, EnumAccess, VariantAccess, Visitor};
use serde::{Deserializer, Serializer};

use super::refusal;
use crate::cholesky::pivoted;
use crate::{DESCRIPTIONS, Kind};

pub fn serialize<S: Serializer>(kind: &Kind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_unit_variant("Kind", kind.name.1, kind.name.0)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
    deserializer.deserialize_enum("Kind", &[], AnyKind)
}

fn find<E: de::Error>(name: impl fmt::Display, is_it: impl Fn(&Kind) -> bool) -> Result<Kind, E> {
    let kinds = DESCRIPTIONS.iter().flat_map(|routine| routine.forms).map(|form| form.kind);
    let found = kinds.chain([pivoted::KIND]).find(is_it);
    found.ok_or_else(|| refusal(format!("this tilework knows no factors of kind {name:.40}")))
}

struct AnyKind;

impl<'de> DeserializeSeed<'de> for AnyKind {
    type Value = Kind;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Kind, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl<'de> Visitor<'de> for AnyKind {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a kind of factor")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<Kind, A::Error> {
        let (kind, variant) = data.variant_seed(self)?;
        variant.unit_variant().map(|()| kind)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Kind, E> {
        find(number, |kind| u64::from(kind.name.1) == number)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Kind, E> {
        find(name, |kind| kind.name.0 == name)
    }

    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> Result<Kind, E> {
        self.visit_str(&String::from_utf8_lossy(name))
    }
}
