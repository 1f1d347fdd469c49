//! Factors through serde.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tilework::{Cholesky, Element, Lu, Matrix, PivotedCholesky, Qr, Triangle, c32};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, adjoint, difference, positive_definite, product, random, same_bits,
};

use crate::{any_context, any_shape, in_every_precision};

/// Written once, and never again: every release must read it.
const FORMAT_1: &str = include_str!("saved-format-1.json");

fn reloaded<F: DeserializeOwned>(factor: &impl Serialize) -> [F; 2] {
    let (text, bytes) = (serde_json::to_string(factor), postcard::to_allocvec(factor));
    [serde_json::from_str(&text.unwrap()).unwrap(), postcard::from_bytes(&bytes.unwrap()).unwrap()]
}

fn stored(name: &str) -> Value {
    serde_json::from_str::<Value>(FORMAT_1).unwrap()[name].take()
}

fn load<F: DeserializeOwned>(record: Value) -> Result<F, String> {
    serde_json::from_value(record).map_err(|error| error.to_string())
}

fn round_trip<T: Element>() {
    for seed in 0..12 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, [m, n]) = (any_context(rng), any_shape(rng));
        let (a, b) = (random::<T>(m, n, seed), random::<T>(m, 3, seed));
        let is_close = |x: Matrix<T>, y: Matrix<T>| difference(x.view(), y.view()) < RESIDUAL_BOUND;

        let mut storage = Stored::new(a.view(), seed as usize);
        let lu = context.lu(storage.view_mut()).unwrap();
        for loaded in reloaded::<Lu<Matrix<T>>>(&lu) {
            assert!(same_bits(loaded.matrix(), lu.matrix()) && loaded.swaps() == lu.swaps());
        }
        let qr = context.qr(a.clone()).unwrap();
        for loaded in reloaded::<Qr<Matrix<T>>>(&qr) {
            assert!(same_bits(loaded.matrix(), qr.matrix()) && loaded.tau() == qr.tau());
            assert!(is_close(loaded.thin_q().unwrap(), qr.thin_q().unwrap()), "seed {seed}");
        }
        let triangle = [Triangle::Lower, Triangle::Upper][rng.usize(..2)];
        let cholesky =
            context.cholesky_triangle(positive_definite::<T>(m, seed), triangle).unwrap();
        for loaded in reloaded::<Cholesky<Matrix<T>>>(&cholesky) {
            assert_eq!((loaded.triangle(), loaded.log_det()), (triangle, cholesky.log_det()));
            assert!(
                is_close(loaded.solve(&b).unwrap(), cholesky.solve(&b).unwrap()),
                "seed {seed}"
            );
        }
        let pivoted =
            context.cholesky_pivoted(product(b.view(), adjoint(b.view()).view())).unwrap();
        for loaded in reloaded::<PivotedCholesky<Matrix<T>>>(&pivoted) {
            assert_eq!(
                (loaded.rank(), loaded.root().unwrap()),
                (pivoted.rank(), pivoted.root().unwrap())
            );
        }
    }
}
in_every_precision!(every_factor_comes_back_from_text_and_from_bytes, round_trip);

#[test]
fn format_1_opens_and_is_what_is_written() {
    let cholesky: Cholesky<Matrix<f64>> = load(stored("cholesky")).unwrap();
    assert_eq!(
        (cholesky.solve([8.0, 22.0]).unwrap().as_slice(), cholesky.jitter()),
        (&[1.0, 2.0][..], 0.5)
    );
    let lu: Lu<Matrix<f32>> = load(stored("lu")).unwrap();
    assert_eq!((lu.swaps(), lu.determinant().unwrap().value()), (&[2, 2, 2][..], 52.0));
    let qr: Qr<Matrix<c32>> = load(stored("qr")).unwrap();
    assert_eq!(qr.thin_q().unwrap().as_slice(), [c32::ZERO, -c32::I]);
    let pivoted: PivotedCholesky<Matrix<f64>> = load(stored("pivoted")).unwrap();
    assert_eq!(pivoted.root().unwrap().as_slice(), [1.0, 2.0]);
    let again = json!({ "cholesky": cholesky, "lu": lu, "qr": qr, "pivoted": pivoted });
    assert_eq!(again, serde_json::from_str::<Value>(FORMAT_1).unwrap());
    let bytes: Vec<u8> =
        load(stored("lu")).map(|lu: Lu<Matrix<f32>>| postcard::to_allocvec(&lu).unwrap()).unwrap();
    assert_eq!(bytes[..12], *b"\x01\x03\x03f32\x03\x03\x03\x02\x02\x02");
}

#[test]
fn a_wrong_record_is_refused_with_its_cause() {
    let refusal = |record| load::<Lu<Matrix<f32>>>(record).unwrap_err();
    let changes = [
        ("format", json!(2), "its format is 2"),
        ("kind", json!("qr"), "from QR, not LU"),
        ("precision", json!("f64"), "are f64, not f32"),
        ("rows", json!(u64::MAX), "checksum"),
        ("pivots", json!([2, 1, 2]), "checksum"),
        ("entries", json!("#"), "base64"),
    ];
    for (field, value, cause) in changes {
        let mut record = stored("lu");
        record[field] = value;
        assert!(refusal(record.clone()).contains(cause), "{}", refusal(record));
    }
    // Their checksums are right.
    let forged: Vec<(String, Value)> =
        serde_json::from_str(include_str!("saved-forged.json")).unwrap();
    for (cause, record) in forged {
        assert!(refusal(record.clone()).contains(&cause), "{}", refusal(record));
    }
}

#[test]
fn no_flipped_bit_or_lost_end_goes_unseen() {
    let bytes = postcard::to_allocvec(&tilework::lu(random::<f32>(3, 4, 0)).unwrap()).unwrap();
    let loads = |bytes: &[u8]| postcard::from_bytes::<Lu<Matrix<f32>>>(bytes).is_ok();
    assert!(loads(&bytes) && !(0..bytes.len()).any(|len| loads(&bytes[..len])));
    for bit in 0..8 * bytes.len() {
        let mut changed = bytes.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        assert!(!loads(&changed), "bit {bit}");
    }
}
