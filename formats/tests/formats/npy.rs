//! NumPy's files.

use tilework_dense::{Matrix, c64};
use tilework_formats::{AnyMatrix, Cause, Error, Layout};

use crate::{gzip, read_named, real};

fn with_header(header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u16 + 1).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), b"\n", data].concat()
}

pub fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    with_header(&header, data)
}

/// The name says nothing, as a pipe's does.
fn read(content: impl AsRef<[u8]>) -> Result<AnyMatrix, Error> {
    read_named("a", content, Layout::default()).map(|reading| reading.matrix)
}

#[track_caller]
fn refused(content: impl AsRef<[u8]>, cause: &str) {
    let message = read(content).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|x| x.to_le_bytes()).collect()
}

#[test]
fn either_order_and_byte_order_of_every_type_gives_the_same_matrix() {
    type Encode = fn(u8) -> Vec<u8>;
    let types: [(&str, Encode); 10] = [
        ("f8", |x| f64::from(x).to_le_bytes().into()),
        ("f4", |x| f32::from(x).to_le_bytes().into()),
        ("i8", |x| i64::from(x).to_le_bytes().into()),
        ("i4", |x| i32::from(x).to_le_bytes().into()),
        ("i2", |x| i16::from(x).to_le_bytes().into()),
        ("i1", |x| vec![x]),
        ("u8", |x| u64::from(x).to_le_bytes().into()),
        ("u4", |x| u32::from(x).to_le_bytes().into()),
        ("u2", |x| u16::from(x).to_le_bytes().into()),
        ("u1", |x| vec![x]),
    ];
    for (name, encode) in types {
        for (fortran_order, values) in [("False", [1, 2, 3, 4, 5, 6]), ("True", [1, 4, 2, 5, 3, 6])]
        {
            for end in ['<', '>'] {
                let mut items = values.map(encode);
                items.iter_mut().filter(|_| end == '>').for_each(|item| item.reverse());
                let file = npy(&format!("{end}{name}"), fortran_order, "(2, 3)", &items.concat());
                let expected = real(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
                assert_eq!(read(&file).unwrap(), expected, "{end}{name} {fortran_order}");
                assert_eq!(read(gzip(file)).unwrap(), expected);
            }
        }
    }
}

#[test]
fn complex_signed_and_boolean_values_keep_their_meaning() {
    let z = AnyMatrix::Complex(Matrix::from_rows(&[[c64::new(1.5, -2.0)]]));
    assert_eq!(read(npy("<c16", "False", "()", &doubles(&[1.5, -2.0]))).unwrap(), z);
    let singles = [1.5f32, -2.0].map(f32::to_be_bytes).concat();
    assert_eq!(read(npy(">c8", "False", "(1,)", &singles)).unwrap(), z);
    assert_eq!(read(npy("|i1", "False", "(2,)", &[255, 1])).unwrap(), real(&[[-1.0], [1.0]]));
    assert_eq!(read(npy("|b1", "False", "(2,)", &[1, 0])).unwrap(), real(&[[1.0], [0.0]]));
}

#[test]
fn half_precision_is_widened_exactly() {
    let expected = real(&[[1.0], [-2.5], [65504.0], [2f64.powi(-24)], [0.0]]);
    let bits = [0x3c00u16, 0xc100, 0x7bff, 0x0001, 0];
    let (little, big) = (bits.map(u16::to_le_bytes).concat(), bits.map(u16::to_be_bytes).concat());
    assert_eq!(read(npy("<f2", "False", "(5,)", &little)).unwrap(), expected);
    assert_eq!(read(npy(">f2", "False", "(5,)", &big)).unwrap(), expected);
    refused(npy("<f2", "False", "(1,)", &[0x00, 0x7c]), "row 1, column 1 is NaN, infinite");
}

#[test]
fn a_file_of_any_other_length_is_refused_compressed_or_not() {
    let whole = npy("<f8", "False", "(2, 3)", &doubles(&[1.0; 6]));
    for length in 6..whole.len() {
        assert!(read(&whole[..length]).is_err() && read(gzip(&whole[..length])).is_err());
    }
    let (short, long) = (&whole[..whole.len() - 1], [&whole[..], &[0]].concat());
    refused(short, "calls for 48 bytes of data, but the file has 47");
    refused(gzip(short), "calls for 48 bytes of data, but the file has 47");
    refused(&long, "the file has 49");
    refused(gzip(long), "more entries than the 6");
}

#[test]
fn a_header_that_lies_is_refused_before_anything_is_allocated() {
    let huge = npy("<f8", "False", "(1000000, 1000000)", &[0; 8]);
    refused(&huge, "calls for 8000000000000 bytes of data, but the file has 8");
    refused(gzip(huge), "7.3 TiB of memory, and the limit is");
    refused(npy("<f8", "False", "(4294967296, 4294967296)", &[]), "past any memory");
    refused(npy("<f8", "False", "(0, 1000000000000)", &[]), "the limit is");
    refused(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "4294967295 bytes, and the limit is 10000");
    refused(with_header(&"[".repeat(9000), &[]), "structured");
    refused(npy("<f8", "False", "(-1, 2)", &[]), "negative");
    refused(npy("<f8", "Maybe", "(1,)", &[0; 8]), "header is not valid");
}

#[test]
fn an_array_that_is_no_matrix_of_finite_numbers_is_refused() {
    refused(npy("<f8", "False", "(1, 1, 1)", &[0; 8]), "3 dimensions, [1, 1, 1]");
    for descr in ["|O", "<U2", "<M8[ns]", "<f16"] {
        refused(npy(descr, "False", "(1,)", &[0; 8]), "astype(float)");
    }
    let data = doubles(&[1.0, f64::NAN, 3.0, 4.0]);
    refused(npy("<f8", "False", "(2, 2)", &data), "row 1, column 2");
    refused(npy("<f8", "True", "(2, 2)", &data), "row 2, column 1");
    refused(b"PK\x03\x04", "zip archive");
    let error = read_named("a.npy", "1,2,3,4\n", Layout::default()).unwrap_err();
    assert!(matches!(error.cause, Cause::NpyHeader { .. }), "{error}");
}
