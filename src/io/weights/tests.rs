use std::fs;
use std::io::Write;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::writers::{self, Pickler, TYPES, integer, ramp, zip};
use super::*;
use crate::io::npy::Npy;

const POINT: &str = ENCODERS[0].1;
const PPF: &str = ENCODERS[1].1;

type Plain = Vec<(String, Vec<usize>, Vec<f32>)>;

fn plain(weights: Weights) -> Plain {
    let entry = |(name, array): (_, Buffer)| (name, array.shape().into(), array.to_vec().unwrap());
    weights.into_iter().map(entry).collect()
}

fn entry(name: &str, shape: &[usize], values: &[u8]) -> (String, Vec<usize>, Vec<f32>) {
    (name.into(), shape.into(), values.iter().copied().map(f32::from).collect())
}

fn read_folder(files: &[(&str, &[u8])]) -> Result<Weights> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    read_weights(folder.path())
}

/// A training checkpoint whose tensors are all views of one storage.
fn views(p: Pickler, kind: &str) -> Vec<u8> {
    let parameter = [p.tensor(kind, 1, &[3], &[4]), vec![0x88], p.dict(&[])];
    let state = p.dict(&[
        ("module.broadcast", p.tensor(kind, 7, &[2, 2], &[0, 1])),
        ("module.empty", p.tensor(kind, 99, &[0, 3], &[3, 1])),
        ("module.parameter", p.call("torch._utils", "_rebuild_parameter", &parameter)),
        ("module.scalar", p.tensor(kind, 11, &[], &[])),
        ("module.steps", p.tensor("Long", 0, &[], &[])),
        ("module.transposed", p.tensor(kind, 2, &[3, 2], &[1, 3])),
    ]);
    let losses = b"](G\x3f\xf0\0\0\0\0\0\0Ne".to_vec();
    p.whole(&p.dict(&[("epoch", integer(300)), ("losses", losses), ("state_dict", state)]))
}

fn checkpoint(pickle: &[u8]) -> Vec<u8> {
    zip(&[("archive/data.pkl", pickle), ("archive/data/0", &ramp("Float", 12))], true, 0)
}

fn two_encoders((kind, code): (&str, &str)) -> Vec<u8> {
    let size = ramp(kind, 1).len();
    let header = serde_json::json!({
        "__metadata__": {"format": "pt"},
        "point_encoder.a": {"dtype": code, "shape": [2], "data_offsets": [6 * size, 8 * size]},
        "ppf_encoder.b": {"dtype": code, "shape": [2, 3], "data_offsets": [0, 6 * size]},
        "ppf_encoder.steps": {"dtype": "I16", "shape": [], "data_offsets": [8 * size, 8 * size + 2]},
    });
    writers::safetensors(&format!("{header}  "), &[ramp(kind, 8), vec![0; 2]].concat())
}

/// The real networks. Without them it says so, and the test should return.
fn networks() -> Option<PathBuf> {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    let path = std::env::var_os("ROTVOTE_DATA").map_or_else(beside, PathBuf::from).join("networks");
    if path.exists() {
        return Some(path);
    }
    let message = format!("{} is absent; set ROTVOTE_DATA", path.display());
    assert!(std::env::var_os("ROTVOTE_REQUIRE_DATA").is_none_or(|value| value != "1"), "{message}");
    // Written directly, because the test harness hides what `eprintln!` prints in a passing test.
    let _ = std::io::stderr().write_all(format!("NOT CHECKED: {message}\n").as_bytes());
    None
}

#[test]
fn real_checkpoints_equal_their_arrays() {
    let Some(networks) = networks() else { return };
    let folders = fs::read_dir(networks).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    assert_eq!(folders.len(), 7);
    for folder in folders {
        let npz = fs::read(folder.join("weights.npz")).unwrap();
        let arrays = crate::io::zip::entries(&npz).unwrap().into_iter().map(|(name, entry)| {
            let name = str::from_utf8(name).unwrap().strip_suffix(".npy").unwrap();
            (name.into(), Npy::parse(entry.content.unwrap()).unwrap().array().unwrap())
        });
        let expected = plain(arrays.collect());
        assert!(expected.len() >= 40);
        assert!(plain(read_weights(&folder).unwrap()) == expected, "{}", folder.display());
    }
}

#[test]
fn every_spelling_of_a_checkpoint_gives_the_same_weights() {
    let expected = [
        entry("broadcast", &[2, 2], &[7, 8, 7, 8]),
        entry("empty", &[0, 3], &[]),
        entry("parameter", &[3], &[1, 5, 9]),
        entry("scalar", &[], &[11]),
        entry("transposed", &[3, 2], &[2, 5, 3, 6, 4, 7]),
    ];
    for (protocol, (kind, _)) in (2..=5).flat_map(|protocol| TYPES.map(|kind| (protocol, kind))) {
        for (root, zip64, order) in
            [("a/", false, "little"), ("é x.y/", true, "big"), ("", true, "")]
        {
            let (pickle, mut storage) = (views(Pickler(protocol), kind), ramp(kind, 12));
            if order == "big" {
                storage.chunks_mut(ramp(kind, 1).len()).for_each(<[u8]>::reverse);
            }
            let [a, b, c] = ["data.pkl", "data/0", "byteorder"].map(|name| format!("{root}{name}"));
            let bytes = zip(&[(&a, &pickle), (&b, &storage), (&c, order.as_bytes())], zip64, 0);
            assert_eq!(plain(pth::parse(&bytes).unwrap()), expected, "{protocol} {kind} {root}");
        }
    }
}

#[test]
fn safetensors_are_read_and_preferred() {
    let expected = [
        entry("point_encoder.a", &[2], &[6, 7]),
        entry("ppf_encoder.b", &[2, 3], &[0, 1, 2, 3, 4, 5]),
    ];
    let other = checkpoint(&views(Pickler(2), "Float"));
    for kind in TYPES {
        let files = [(SAFETENSORS, &two_encoders(kind)[..]), (POINT, &other), (PPF, &other)];
        assert_eq!(plain(read_folder(&files).unwrap()), expected);
    }
}

#[test]
fn a_bad_checkpoint_is_named_with_its_fault() {
    let p = Pickler(2);
    let pickle = views(p, "Float");
    let good = checkpoint(&pickle);
    let holding = |body: &[u8]| checkpoint(&p.whole(body));
    let view = |offset, shape: &[i64], strides: &[i64]| {
        holding(&p.dict(&[("w", p.tensor("Float", offset, shape, strides))]))
    };
    let (one, mut flipped) = (p.tensor("Float", 0, &[1], &[1]), good.clone());
    flipped[100] ^= 1;
    for (bytes, words) in [
        (Vec::new(), "empty"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.".to_vec(), "legacy format"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
        (b"<!DOCTYPE html>".to_vec(), "DOCTYPE"),
        (good[..good.len() / 2].to_vec(), "truncated"),
        (flipped, "checksum"),
        (zip(&[("a/data.pkl", &pickle)], false, 8), "compressed"),
        (zip(&[("a/data.pkl", &pickle)], false, 0), "lacks \"data/0\""),
        (zip(&[("a/data.pkl", &pickle), ("a/constants.pkl", b"")], false, 0), "TorchScript"),
        (zip(&[("a.npy", b"")], false, 0), "without data.pkl"),
        (holding(b"cmodels.model\nPPFEncoder\n)\x81"), "model.state_dict()"),
        (holding(&Pickler(4).call("builtins", "print", &[])), "\"builtins.print\""),
        (holding(b"N)\x81"), "NEWOBJ"),
        (holding(&one), "no dict"),
        (holding(&p.dict(&[("net", p.dict(&[("w", one.clone())]))])), "keys [\"net\"]"),
        (holding(&p.dict(&[("w", one.clone()), ("module.w", one.clone())])), "twice"),
        (holding(&p.dict(&[(&"w".repeat(300), one)])), "256 bytes"),
        (view(1, &[3, 4], &[4, 1]), "reaches element 12"),
        (view(1, &[3, 3], &[i64::MAX, i64::MAX]), "reaches element"),
        (view(3, &[3], &[-1]), "it has -1"),
        (view(0, &[3, 4], &[1]), "2 axes and 1 strides"),
        (view(0, &[1; 5], &[1; 5]), "5 axes"),
        (view(0, &[1 << 14, 1 << 14], &[0, 0]), "more than a file"),
        (view(0, &[1 << 40, 1 << 40], &[0, 0]), "more than a file"),
    ] {
        let message = read_folder(&[(POINT, &good), (PPF, &bytes)]).unwrap_err().to_string();
        assert!(message.contains(PPF) && message.contains(words), "{words}: {message}");
    }
}

#[test]
fn bad_safetensors_are_named_with_their_fault() {
    let with = |dtype, shape, end| {
        let entry = format!(r#"{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{end}]}}"#);
        writers::safetensors(&format!(r#"{{"point_encoder.w":{entry}}}"#), &[0; 8])
    };
    for (bytes, words) in [
        (with("F32", "[2]", 8), "starts with `ppf_encoder.`"),
        (with("F32", "[3]", 8), "needs 12 bytes"),
        (with("F32", "[3]", 12), "truncated"),
        (with("F32", "[-2]", 8), "`shape`"),
        (with("F32", "[4294967296,4294967296]", 0), "needs"),
        (with("F8_E4M3", "[8]", 8), "F8_E4M3"),
        (with("F32", &"[".repeat(100_000), 8), "JSON"),
        (vec![0xff; 16], "truncated"),
        (checkpoint(b""), "zip archive"),
    ] {
        let message = read_folder(&[(SAFETENSORS, &bytes)]).unwrap_err().to_string();
        assert!(message.contains(SAFETENSORS) && message.contains(words), "{words}: {message}");
    }
}

#[test]
fn what_a_folder_lacks_is_named() {
    for (files, absent) in [(&[][..], POINT), (&[(POINT, &b""[..])], PPF)] {
        let message = read_folder(files).unwrap_err().to_string();
        assert!(message.contains(&format!("no {absent}")) && message.contains(SAFETENSORS));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(read_weights(file.path()).unwrap_err().to_string().contains("it is a file"));
}

#[test]
fn nesting_and_repetition_cost_no_more_than_the_file() {
    let p = Pickler(2);
    let fault = |parts: &[&[u8]]| pth::parse(&checkpoint(&p.whole(&parts.concat()))).unwrap_err();
    // A tuple 300,000 deep, one of 2¹⁰⁰⁰ leaves, a dict that holds itself, and a far memo key.
    assert!(fault(&[b")", &[0x85; 300_000]]).contains("no dict"));
    assert!(fault(&[b")", &b"q\0h\0\x86".repeat(1000)]).contains("no dict"));
    assert!(fault(&[b"}q\x01", &p.text("state_dict"), b"h\x01s"]).contains("no tensor"));
    assert!(fault(&[b"Nr\xff\xff\xff\xff"]).contains("no dict"));
    assert!(fault(&[&vec![b'('; 1 << 21]]).contains("instructions"));

    let again = |n: usize| [&p.text(&n.to_string())[..], b"h\x01s"].concat();
    let repeats: Vec<_> = (0..2000).flat_map(again).collect();
    let first = p.tensor("Float", 0, &[100, 12], &[0, 1]);
    assert!(fault(&[b"}", &p.text("w"), &first, b"q\x01s", &repeats]).contains("more than a file"));
}

fn byte() -> impl Strategy<Value = u8> {
    let telling = b"\0\x01\x02\x7f\xff()}]tRQKMJqhsuaeb\x85\x86\x8a\x93\x940189-,[{\"";
    prop_oneof![any::<u8>(), prop::sample::select(&telling[..])]
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Edits inside the pickle get a right checksum, so that they reach the interpreter.
    #[test]
    fn a_damaged_file_is_an_error_or_weights_that_it_could_hold(
        target in prop::sample::select(&["pickle", "pickle", "archive", "safetensors"][..]),
        protocol in 2u8..=5,
        edits in prop::collection::vec((any::<prop::sample::Index>(), byte(), 0usize..8), 1..4),
        cut in prop::option::weighted(0.1, any::<prop::sample::Index>()),
    ) {
        let p = Pickler(protocol);
        let mut bytes = match target {
            "pickle" => views(p, "Float"),
            "archive" => checkpoint(&p.whole(&p.dict(&[("w", p.tensor("Half", 0, &[4], &[1]))]))),
            _ => two_encoders(TYPES[usize::from(protocol) - 2]),
        };
        for (at, byte, kind) in edits {
            let at = at.index(bytes.len());
            match kind {
                0 => bytes.insert(at, byte),
                1 => bytes[at..].rotate_left(1),
                _ => bytes[at] = byte,
            }
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        let bytes = if target == "pickle" { checkpoint(&bytes) } else { bytes };
        match if target == "safetensors" { safetensors::parse(&bytes) } else { pth::parse(&bytes) } {
            Ok(weights) => {
                let elements: usize = plain(weights).iter().map(|(.., values)| values.len()).sum();
                prop_assert!(elements <= 2 * bytes.len());
            }
            Err(message) => prop_assert!(message.len() < 2000),
        }
    }
}
