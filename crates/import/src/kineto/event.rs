//! One trace event, borrowed from the text and not yet interpreted.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::decimal;

/// A value as written. Kineto has changed the type of most fields at some time.
#[derive(Clone, Copy, Default)]
pub(super) struct Raw<'a>(Option<&'a RawValue>);

#[derive(Default)]
pub(super) struct Text<'a>(pub Cow<'a, str>);

/// Declares a struct that is read from an object. Unlike serde's derive it accepts a repeated key,
/// which Kineto writes, and takes anything that is not an object as an empty one.
macro_rules! lenient_object {
    ($name:ident { $($field:ident: $type:ty = $keys:pat,)* }) => {
        #[derive(Default)]
        pub(super) struct $name<'a> {
            $(pub $field: $type,)*
        }

        impl<'a> Deserialize<'a> for $name<'a> {
            #[inline]
            fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
                struct Fields;
                impl<'a> Visitor<'a> for Fields {
                    type Value = $name<'a>;

                    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                        formatter.write_str("an object")
                    }

                    fn visit_unit<E>(self) -> Result<Self::Value, E> {
                        Ok($name::default())
                    }

                    #[inline]
                    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                        let mut object = $name::default();
                        while let Some(Text(key)) = map.next_key()? {
                            match &*key {
                                $($keys => object.$field = map.next_value()?,)*
                                _ => drop(map.next_value::<IgnoredAny>()?),
                            }
                        }
                        Ok(object)
                    }
                }
                deserializer.deserialize_any(Fields)
            }
        }
    };
}

lenient_object!(Event {
    phase: Text<'a> = "ph",
    category: Text<'a> = "cat",
    name: Text<'a> = "name",
    pid: Raw<'a> = "pid",
    tid: Raw<'a> = "tid",
    start: Raw<'a> = "ts",
    duration: Raw<'a> = "dur",
    arguments: Arguments<'a> = "args",
});

lenient_object!(Arguments {
    correlation: Raw<'a> = "correlation",
    device: Raw<'a> = "device" | "Device Id",
    stream: Raw<'a> = "stream",
    grid: Raw<'a> = "grid",
    block: Raw<'a> = "block",
    registers: Raw<'a> = "registers per thread",
    shared_memory: Raw<'a> = "shared memory",
    bytes: Raw<'a> = "bytes" | "Bytes",
    dims: Raw<'a> = "Input Dims" | "Input dims",
    types: Raw<'a> = "Input type",
    values: Raw<'a> = "Concrete Inputs",
    call_stack: Raw<'a> = "Call stack",
    collective: Raw<'a> = "Collective name",
    elements_in: Raw<'a> = "In msg nelems",
    elements_out: Raw<'a> = "Out msg nelems",
    element_type: Raw<'a> = "dtype",
    group: Raw<'a> = "Process Group Name",
    group_size: Raw<'a> = "Group size",
    device_type: Raw<'a> = "Device Type",
    total_allocated: Raw<'a> = "Total Allocated",
});

impl<'a> Raw<'a> {
    #[inline]
    pub fn json(self) -> Option<&'a str> {
        self.0.map(RawValue::get)
    }

    #[inline]
    pub fn int(self) -> Option<i64> {
        self.scaled(0)
    }

    pub fn int_as<T: TryFrom<i64>>(self) -> Option<T> {
        self.int()?.try_into().ok()
    }

    #[inline]
    pub fn microseconds_as_ns(self) -> Option<i64> {
        self.scaled(3)
    }

    /// A process, thread or stream id, which may be written as `7`, `"7"` or `"stream 7"`.
    #[inline]
    pub fn id(self) -> Option<i64> {
        self.int().or_else(|| self.json()?.trim_matches('"').rsplit(' ').next()?.parse().ok())
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        Some(serde_json::from_str::<Text>(self.json()?).ok()?.0)
    }

    pub fn axes(self) -> Option<[i64; 3]> {
        serde_json::from_str(self.json()?).ok()
    }

    #[inline]
    fn scaled(self, scale: i32) -> Option<i64> {
        let text = self.json()?.as_bytes();
        let unquoted = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\""));
        Some(decimal::parse(unquoted.unwrap_or(text), scale, b'.')?.value)
    }
}

impl<'a> Deserialize<'a> for Raw<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Some(Deserialize::deserialize(deserializer)?)))
    }
}

impl<'a> Deserialize<'a> for Text<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        struct Borrow;
        impl<'a> Visitor<'a> for Borrow {
            type Value = Text<'a>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            #[inline]
            fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Text<'a>, E> {
                Ok(Text(text.into()))
            }

            fn visit_str<E>(self, text: &str) -> Result<Text<'a>, E> {
                Ok(Text(text.to_owned().into()))
            }

            fn visit_unit<E>(self) -> Result<Text<'a>, E> {
                Ok(Text::default())
            }
        }
        deserializer.deserialize_any(Borrow)
    }
}
