//! The `rotvote` command.

mod common;

use std::process::Command;

use common::{Scene, data_for, degrees_between, json, vector};
use rotvote::io::{read_npy, write_npy};
use rotvote::{Classic, DirectionOptions, Engine, Sphere};
use serde_json::Value;
use tempfile::TempDir;

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }
}

fn rotvote(folder: &std::path::Path, line: &str) -> Run {
    // On a GPU host the tests run far from where they were built.
    let program = std::env::var_os("ROTVOTE_BIN").unwrap_or(env!("CARGO_BIN_EXE_rotvote").into());
    let output =
        Command::new(program).args(line.split_whitespace()).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

const DIRECTION: &str = "direction --points points.npy --pairs pairs.npy --angles angles.npy";

fn saved(scene: &Scene) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_npy(folder.path().join("points.npy"), &scene.points).unwrap();
    write_npy(folder.path().join("pairs.npy"), &scene.pairs).unwrap();
    write_npy(folder.path().join("angles.npy"), &scene.angles).unwrap();
    folder
}

fn direction_gives_the_library_s_answer(device: &str) {
    let scene = Scene::new(12_000, 1);
    let folder = saved(&scene);
    let flags = "--method classic --steps 90 --sphere 5000 --tolerance 2 --seed 7 --subsample 3000";
    let run = rotvote(
        folder.path(),
        &format!("{DIRECTION} {flags} --device {device} --counts counts.npy --repeat 3 --json"),
    );
    let (printed, classic) =
        (run.json(), Classic::default().steps(90).tolerance(2f64.to_radians()));
    let classic = classic.sphere(Sphere::fibonacci(5000).unwrap()).keep_counts(true);
    let options = DirectionOptions::default().classic(classic).seed(7).subsample(3000);
    let expected = Engine::cpu().direction(&scene.votes(), &options).unwrap();

    assert_eq!((run.status, run.err.as_str(), printed["device"].as_str()), (0, "", Some(device)));
    assert!(
        degrees_between(
            vector(&printed["results"][0]["direction"]),
            expected.best().unwrap().direction
        ) < 1e-9
    );
    assert!(printed["results"][0]["score"].is_f64() && printed["median_us"].is_f64());
    assert_eq!(
        read_npy(folder.path().join("counts.npy")).unwrap().to_vec::<u32>().ok(),
        expected.counts
    );
    let all =
        rotvote(folder.path(), &format!("{DIRECTION} --subsample all --device {device} --json"))
            .json();
    assert_eq!((all["drawn"].as_u64(), all.get("median_us")), (Some(12_000), None));
}

fn real_planes_are_within_two_degrees(device: &str) {
    let Some(folder) = data_for(device != "cpu", "planes") else { return };
    for case in json(folder.join("planes.json")).as_array().unwrap() {
        let file = case["file"].as_str().unwrap();
        let run = rotvote(
            &folder,
            &format!("plane {file} --device {device} --method classic --sphere 18335 --json"),
        );
        let error =
            degrees_between(vector(&run.json()["results"][0]["normal"]), vector(&case["normal"]));
        println!("{file}: {error:.2}° off; {}", run.out);
        assert!(run.status == 0 && error < 2.0, "{file}: {error}°");
    }
}

#[test]
fn cpu_direction() {
    direction_gives_the_library_s_answer("cpu");
}

#[test]
fn cpu_planes() {
    real_planes_are_within_two_degrees("cpu");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_direction() {
    direction_gives_the_library_s_answer("cuda:0");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_planes() {
    real_planes_are_within_two_degrees("cuda");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_doctor() {
    let run = rotvote(&std::env::temp_dir(), "doctor --device cuda --json");
    assert_eq!(
        (run.status, run.json()["cuda"]["usable"].as_bool()),
        (0, Some(true)),
        "{}",
        run.out
    );
}

#[test]
fn text_output_has_a_line_for_each_field() {
    let run = rotvote(
        saved(&Scene::in_one_bin(50)).path(),
        &format!("{DIRECTION} --method classic --device cpu"),
    );
    let expected = "device     cpu\ndirection  0 1 0\nscore      1\nambiguous  false\ndrawn      50\nskipped    0\n";
    assert_eq!((run.status, run.out.as_str()), (0, expected));
}

#[test]
fn no_consensus_is_status_three_with_empty_results() {
    let folder = saved(&Scene::new(20, 2));
    write_npy(folder.path().join("weights.npy"), &[0f32; 20]).unwrap();
    let run =
        rotvote(folder.path(), &format!("{DIRECTION} --weights weights.npy --device cpu --json"));
    assert_eq!((run.status, run.json()["results"].as_array().map(Vec::len)), (3, Some(0)));
    assert!(run.err.contains("no consensus"));
}

#[test]
fn errors_are_status_one_and_name_the_cause() {
    let mut scene = Scene::new(20, 3);
    scene.angles[4] = 45.0;
    let folder = saved(&scene);
    std::fs::write(folder.path().join("counts.npy"), "old").unwrap();
    for (line, words) in [
        (format!("{DIRECTION} --method classic --counts counts.npy"), "angles, row 4: 45.0"),
        (format!("{DIRECTION} --weights points.npy"), "weights: shape [1000, 3]"),
        (format!("{DIRECTION} --device cuda:99"), "error: "),
        ("plane absent.npy".into(), "absent.npy"),
        ("plane points.npy --method classic --counts absent/counts.npy".into(), "cannot write"),
    ] {
        let run = rotvote(folder.path(), &format!("{line} --json"));
        assert!(
            run.status == 1 && run.out.is_empty() && run.err.contains(words),
            "{line}: {}",
            run.err
        );
    }
    assert_eq!(std::fs::read_to_string(folder.path().join("counts.npy")).unwrap(), "old");
}

#[test]
fn misuse_is_status_two() {
    let folder = saved(&Scene::new(20, 4));
    for flags in [
        "--steps 10",
        "--sphere 480",
        "--tolerance 2",
        "--counts counts.npy",
        "--method classic --tolerance 0",
        "--method classic --sphere 1",
        "--device tpu",
        "--subsample 0",
        "--repeat 0",
    ] {
        for command in [DIRECTION, "plane points.npy"] {
            assert_eq!(rotvote(folder.path(), &format!("{command} {flags}")).status, 2, "{flags}");
        }
    }
}
