//! Floats that come back with the same bits.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tilework_dense::Scalar;

use super::refusal;

/// Little-endian floats: as bytes, or in a text format as base64.
pub struct Bits(pub Vec<u8>);

impl Bits {
    pub fn of<T: Scalar>(values: impl IntoIterator<Item = T>) -> Self {
        let mut bytes = Vec::new();
        values
            .into_iter()
            .for_each(|value| bytes.extend_from_slice(bytemuck::bytes_of(&little_endian(value))));
        Self(bytes)
    }

    pub fn values<T: Scalar>(&self) -> impl Iterator<Item = T> {
        self.0.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).map(little_endian)
    }
}

fn little_endian<T: Scalar>(mut value: T) -> T {
    if cfg!(target_endian = "big") {
        bytemuck::bytes_of_mut(&mut value)
            .chunks_mut(size_of::<T::Real>())
            .for_each(<[u8]>::reverse);
    }
    value
}

impl Serialize for Bits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&BASE64.encode(&self.0))
        } else {
            serializer.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Bits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return serde_bytes::deserialize(deserializer).map(Self);
        }
        BASE64
            .decode(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(|error| refusal(format!("its base64 is damaged: {error}")))
    }
}
