//! Changes to a JSON document that leave it well formed.

use fastrand::Rng;
use serde_json::{Value, json};

/// Puts an extreme value or another part of the document in one place, or drops or repeats an item.
pub fn mutated(text: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut root: Value = serde_json::from_slice(text).ok()?;
    let (mut rng, mut places) = (Rng::with_seed(seed.into()), Vec::new());
    list(&root, String::new(), &mut places);
    let other = root.pointer(rng.choice(&places)?)?.clone();
    match (root.pointer_mut(rng.choice(&places)?)?, rng.u8(..4), other) {
        (Value::Array(items), 0, _) if !items.is_empty() => {
            items.remove(rng.usize(..items.len()));
        }
        (Value::Array(items), 1 | 2, _) => items.push(rng.choice(&*items)?.clone()),
        (Value::Object(fields), 0, _) => drop(fields.remove(&rng.choice(fields.keys())?.clone())),
        (Value::Object(fields), _, Value::Object(more)) => fields.extend(rng.choice(more)),
        (place @ Value::Number(_), 0 | 1, _) => *place = whole(&mut rng),
        (place @ Value::Number(_), 2, _) => *place = real(&mut rng),
        (Value::String(text), 0, _) => text.push_str(rng.choice(["\n", "\u{1b}[2J", "é"])?),
        (Value::String(text), 1, _) => *text = text.repeat(300),
        (place, _, other) => *place = other,
    }
    serde_json::to_vec(&root).ok()
}

/// At a power of two, as every limit is, or next to one.
fn whole(rng: &mut Rng) -> Value {
    let most = if rng.bool() { 2 } else { 64 };
    let power = 1u64.checked_shl(rng.u32(..=most)).unwrap_or(0);
    json!(power.wrapping_add_signed(rng.i64(-1..=1)))
}

fn real(rng: &mut Rng) -> Value {
    json!(rng.choice([-1.0, -0.0, 5e-324, 1e-10, 1e-6, 0.5, 1e3, 1e5, 1e6, 1e15, f64::MAX]))
}

/// Adds the JSON pointers of a value and of all that is in it.
fn list(value: &Value, place: String, places: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list(item, format!("{place}/{index}"), places);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        list(field, format!("{place}/{name}"), places);
    }
    places.push(place);
}
