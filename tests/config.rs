//! Reading CPPF's `config.yaml`.

mod common;

use common::Random;
use rotvote::io::read_config;
use rotvote::{Category, Predictions, Result};

const PLAIN: &str = "category: mug
res: 4e-3
knn: 60
regress_right: true
up_sym: true
z_right: false
tr_num_bins: 30
rot_num_bins: 40
opt:
  lr: 0.001
  res: 7
vote_range:
- 0.25
- 0.2
scale_mean:
- 0.05
- 0.15
- 0.06
";

fn read(text: impl AsRef<[u8]>) -> Result<Category> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read_config(&file)
}

#[test]
fn every_spelling_gives_the_same_category() {
    let expected = Category::new(0.004, [0.25, 0.2], [0.05, 0.15, 0.06])
        .bins(30, 40)
        .regress_right(true)
        .up_sym(true);
    let nested = format!("batch: 1\ncategory:\n  {}", PLAIN.replace('\n', "\n  "));
    for text in [
        PLAIN.into(),
        format!("\u{feff}# @package _global_\n---\n\n{PLAIN}").replace('\n', "\r\n"),
        PLAIN.replace("true", "True").replace("false", "no").replace("4e-3", "'0.004'  # metres"),
        PLAIN
            .replace("\n- 0.25\n- 0.2", " [0.25, .2]")
            .replace("z_right: false", "hydra: {run: {dir: '${now:%H}'}}"),
        PLAIN.replace("res: 4e-3", "res: ${grid.cell}\ngrid: {cell: 4.0E-03}"),
        PLAIN
            .replace("vote_range:", "reach: &reach")
            .replace("scale_mean", "vote_range: *reach\nscale_mean"),
        nested,
    ] {
        assert_eq!(read(&text), Ok(expected.clone()), "{text}");
    }
    let flags = PLAIN.replace("z_right: false", "z_right: true\nright_sym: true");
    assert_eq!(read(flags), Ok(expected.z_right(true).right_sym(true)));
}

#[test]
fn a_bad_config_gets_a_message_that_names_the_cause() {
    let laughs: String = (1..60).map(|k| format!("k{k}: &k{k} [*k{0}, *k{0}]\n", k - 1)).collect();
    for (text, words) in [
        (PLAIN.replace("res: 4e-3\n", ""), "no key `res`"),
        (PLAIN.replace("regress_right", "regress"), "no key `regress_right`"),
        (PLAIN.replace("scale_mean", "scale"), "no key `scale_mean`"),
        (PLAIN.replace("4e-3", "0,004"), "`res` is \"0,004\"; expected a number"),
        (PLAIN.replace("4e-3", "???"), "`res` is \"???\""),
        (PLAIN.replace("4e-3", "${res}"), "`res` is \"${res}\""),
        (PLAIN.replace("4e-3", "-1"), "res: -1; expected a length"),
        (PLAIN.replace("- 0.2\n", ""), "`vote_range` is a list of 1; expected a list of 2"),
        (PLAIN.replace("up_sym: true", "up_sym: maybe"), "expected true or false"),
        (PLAIN.replace("knn: 60", "res: 1"), "`res` twice"),
        (PLAIN.replace("knn: 60", "knn: [60"), "not YAML"),
        (PLAIN.replace('e', "e\0"), "UTF-16"),
        (format!("k0: &k0 1\n{laughs}"), "nested more than"),
        ("- 1\n".into(), "no keys"),
        (String::new(), "no keys"),
    ] {
        let error = read(&text).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn only_logits_need_the_bins() {
    let category = read(PLAIN.replace("rot_num_bins: 40\n", "")).unwrap();
    let (points, pairs) = ([[0f32; 3]; 2], [[0, 1]]);
    assert!(Predictions::new(&points, &points, &pairs, &[[0f32; 9]], &category).is_ok());
    let error = Predictions::new(&points, &points, &pairs, &[[0f32; 145]], &category).unwrap_err();
    assert!(error.to_string().starts_with("rot_num_bins: the config has no such key"), "{error}");
}

#[test]
fn a_damaged_config_is_an_error_or_a_usable_category() {
    let (random, marks) = (&mut Random::new(1), b"[]{}&*!|>'\":-#?\n\t ,$\xff0e.");
    for _ in 0..1500 {
        let mut text =
            PLAIN.as_bytes()[..PLAIN.len() - random.below(3) * random.below(60)].to_vec();
        for _ in 0..random.below(4) {
            let at = random.below(text.len());
            text[at] = marks[random.below(marks.len())];
        }
        if let Ok(category) = read(&text) {
            assert!(
                Predictions::new(&[0f32; 3], &[0f32; 3], &[0, 0], &[0f32; 9], &category).is_ok()
            );
        }
    }
    assert!(read("[".repeat(500_000)).is_err() && read("- ".repeat(400_000)).is_err());
}

#[test]
fn the_real_networks_configs_are_read() {
    let Some(folder) = common::data("networks") else { return };
    let bowl = Category::new(0.004, [0.115; 2], [0.07126, 0.03285, 0.06971]);
    assert_eq!(read_config(folder.join("bowl/.hydra/config.yaml")), Ok(bowl));
    for network in std::fs::read_dir(folder).unwrap() {
        read_config(network.unwrap().path().join(".hydra/config.yaml")).unwrap();
    }
}
