//! A share of a file is those entries of the whole, and a faulty file is refused by some share.

use tilework_dense::{Cyclic, Matrix};
use tilework_formats::{Error, Layout, Reading, probable_shape, read_share};

use crate::{LIMIT, market};

fn shares(name: &str, content: &[u8]) -> Vec<([Cyclic; 2], Result<Reading, Error>)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    let parts = (0..6).map(|rank| [Cyclic::new(2, 2, rank / 3), Cyclic::new(1, 3, rank % 3)]);
    let shares = [[Cyclic::ALL; 2]].into_iter().chain(parts);
    shares.map(|share| (share, read_share(&path, LIMIT, Layout::default(), share))).collect()
}

#[test]
fn every_share_has_its_entries_and_the_notes_of_the_whole() {
    let rows: String = (0..7).map(|i| format!("r{i};{i},5;{};-2;1{i}\n", i * i)).collect();
    let numbered: String =
        (0..4).map(|i| format!("{i}.5,2.0,3.0,{}\n", ["4.0", "1.0+2.0j"][i / 3])).collect();
    let folder = tempfile::tempdir().unwrap();
    let a = Matrix::from_fn(5, 7, |i, j| (10 * i + j) as f64);
    tilework_formats::write(folder.path().join("a.npy"), a.view()).unwrap();
    assert_eq!(probable_shape(folder.path().join("a.npy"), Layout::default()).unwrap(), (5, 7));
    for (name, content) in [
        ("a.npy", std::fs::read(folder.path().join("a.npy")).unwrap()),
        (
            "a.mtx",
            market("coordinate complex hermitian / 5 5 4 / 2 1 1 2 / 3 5 3 4 / 3 5 1 1 / 4 4 7 0")
                .into(),
        ),
        ("a.mtx", market("array real skew-symmetric / 4 4 / 1 / 2 / 3 / 4 / 5 / 6").into()),
        ("a.csv", format!("A title\n;a;b;c;d\n{rows}").into()),
        ("a.csv", format!("0,1,2,3\n{numbered}").into()),
    ] {
        let mut shares =
            shares(name, &content).into_iter().map(|(share, reading)| (share, reading.unwrap()));
        let (_, whole) = shares.next().unwrap();
        let ((m, n), all) = (whole.shape, whole.matrix.clone().into_complex());
        for ([rows, cols], part) in shares {
            assert_eq!((part.shape, &part.notes), (whole.shape, &whole.notes));
            assert_eq!(part.row_names, whole.row_names);
            assert_eq!(part.first_column, whole.first_column);
            assert_eq!(std::mem::discriminant(&part.matrix), std::mem::discriminant(&whole.matrix));
            let own = Matrix::from_fn(rows.count(m), cols.count(n), |i, j| {
                all[(rows.global(i), cols.global(j))]
            });
            assert_eq!(part.matrix.into_complex(), own, "{name}");
        }
    }
}

#[test]
fn a_fault_that_takes_several_entries_to_see_is_seen() {
    for (name, content) in [
        ("a.mtx", market("coordinate real symmetric / 5 5 2 / 4 1 1 / 1 4 1")),
        ("a.mtx", market("coordinate real general / 5 5 2 / 4 1 1e308 / 4 1 1e308")),
        ("a.csv", "x,1.5,2\ny,3,4\nz,5,6\nTotal,9.5,12\n".to_owned()),
    ] {
        let mut errors =
            shares(name, content.as_bytes()).into_iter().map(|(_, reading)| reading.err());
        let whole = errors.next().flatten().unwrap().to_string();
        assert!(errors.flatten().any(|error| error.to_string() == whole), "{whole}");
    }
}
