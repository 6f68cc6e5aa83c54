//! Cut and corrupt files give an error or a valid cloud, in memory that their content warrants.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rotvote::io::Cloud;
use rotvote::{DType, Error, Result};

use crate::meshes::sheet;
use crate::samples::{BINARY, TEXT, sized};
use crate::{read, triangles};

/// Counts each thread's own bytes, since tests run side by side.
struct Counting;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get().saturating_add_unsigned(layout.size()));
        PEAK.set(PEAK.get().max(HELD.get()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get().saturating_sub_unsigned(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What reading gives, and the most bytes that it held.
fn measured(name: &str, bytes: &[u8]) -> (Result<Cloud>, usize) {
    HELD.set(0);
    PEAK.set(0);
    (read(name, bytes), PEAK.get() as usize)
}

/// Whether the file was read.
fn check(name: &str, bytes: &[u8]) -> bool {
    let (cloud, peak) = measured(name, bytes);
    // The parser of NPY's header has a large fixed cost.
    let fixed = if name.ends_with("npy") { 256 << 10 } else { 16 << 10 };
    assert!(peak <= fixed + 16 * bytes.len(), "{name}: {peak} bytes for {}", bytes.len());
    match &cloud {
        Ok(cloud) => {
            let &[points, 3] = cloud.points.shape() else { panic!("{name}: {cloud:?}") };
            assert!(matches!(cloud.points.dtype(), DType::F16 | DType::F32 | DType::F64));
            assert!(cloud.normals.iter().all(|normals| normals.shape() == [points, 3]));
            assert!(triangles(cloud).concat().iter().all(|&corner| (corner as usize) < points));
        }
        Err(Error::File { problem, .. }) => assert!(problem.len() < 600, "{problem}"),
        Err(other) => panic!("{name}: {other}"),
    }
    cloud.is_ok()
}

#[test]
fn a_file_cut_anywhere_is_handled_and_a_binary_one_is_refused() {
    let mesh = sheet(2);
    for (name, write) in BINARY {
        let bytes = write(&mesh);
        for end in 0..bytes.len() {
            // KITTI has no header to promise anything.
            let is_whole = name == "kitti.bin" && end % 16 == 0;
            assert_eq!(check(name, &bytes[..end]), is_whole, "{name} cut at {end}");
        }
    }
    for (name, write) in TEXT {
        let bytes = write(&mesh);
        (0..bytes.len()).for_each(|end| _ = check(name, &bytes[..end]));
    }
}

const COUNTS: [&str; 7] = [
    "0",
    "-1",
    "1000000",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
];

#[test]
fn no_number_in_a_file_can_claim_memory() {
    let mesh = sheet(2);
    for (name, write) in BINARY.into_iter().chain(TEXT) {
        let bytes = write(&mesh);
        let mut start = 0;
        for run in bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let (before, after) = (&bytes[..start], &bytes[start + run.len()..]);
            for count in COUNTS.iter().filter(|_| run[0].is_ascii_digit()) {
                check(name, &[before, count.as_bytes(), after].concat());
            }
            start += run.len();
        }
    }
    // PCD says its count in several places, which must agree to get past the header.
    let header =
        |data| format!("FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 300000000\nDATA {data}\n");
    let stream = [[31; 33]; 100].concat();
    for data in ["ascii", "binary", "binary_compressed"] {
        assert!(!check("a.pcd", &[header(data).into(), sized(&stream, 3_600_000_000)].concat()));
    }
    assert!(!check("a.pcd", (header("ascii") + "1 2 3\n").as_bytes()));
}

#[test]
fn a_stream_that_does_expand_takes_memory_in_step_with_what_it_holds() {
    let stream = [&[3, 0, 0, 0, 0][..], &[0xe0, 255, 0].repeat(1000), &[0xc0, 0]].concat();
    let size = 4 + 264 * 1000 + 8;
    for points in [size / 12, 300_000_000] {
        let header = format!(
            "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {points}\nDATA binary_compressed\n"
        );
        let (cloud, peak) =
            measured("a.pcd", &[header.into(), sized(&stream, 12 * points)].concat());
        assert_eq!(cloud.is_ok(), points == size / 12);
        assert!((size..6 * size).contains(&peak), "{peak}");
    }
}

#[test]
fn a_corrupt_file_is_an_error_or_a_valid_cloud() {
    let words = "\n|\r| |\t|,|;|\"|#|\\|/|-|.|e|é|nan|list |double |x |element face 1\n|\u{feff}";
    let insert = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..5),
        select(words.split('|').chain(COUNTS).collect::<Vec<_>>()).prop_map(Vec::from),
        select(vec![vec![0xff; 4], vec![0xff, 0xff, 0xff, 0x7f], vec![0xe0, 0xff, 0], vec![0]]),
    ];
    // Each edit overwrites as many bytes as it brings, or replaces some other number of them.
    let edit = (any::<Index>(), insert, prop::option::weighted(0.4, 0usize..12));
    let damage = (prop::collection::vec(edit, 1..4), prop::option::weighted(0.1, any::<Index>()));
    for (name, write) in BINARY.into_iter().chain(TEXT) {
        let clean = write(&sheet(3));
        let config =
            Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&damage, |(edits, cut)| {
            let mut bytes = clean.clone();
            for (at, insert, removed) in edits {
                let at = at.index(bytes.len());
                bytes.splice(at..bytes.len().min(at + removed.unwrap_or(insert.len())), insert);
            }
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            check(name, &bytes);
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}
