//! The `rotvote` command.

#[path = "../common/mod.rs"]
mod common;
mod models;

use std::process::Command;

use common::objects::{Mapped, Predicted, RANGE, SCALE_MEAN, category, distance};
use common::shapes::{Matched, degrees_apart};
use common::{Scene, data_for, degrees_between, json, vector};
use rotvote::io::{read_npy, write_npy};
use rotvote::{Classic, DirectionOptions, Engine, PoseOptions, Sphere, View};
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

const ROTATION: &str = "rotation --source source.npy --target target.npy";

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

/// Whether the picture has a red mark round this direction's place on the map.
fn is_marked(file: &std::path::Path, [x, y, z]: [f64; 3]) -> bool {
    let mut reader =
        png::Decoder::new(std::io::Cursor::new(std::fs::read(file).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    let radius = 220.0 / (1.0 + z.abs()).sqrt();
    let (column, row) = (
        (if z < 0.0 { 768.0 } else { 256.0 } + radius * x) as usize,
        (256.0 - radius * y) as usize,
    );
    let pixel = |column: usize| &pixels[3 * (row * width + column)..][..3];
    // The votes are brightest in the middle of the ring.
    pixel(column)[1] > 200 && (12..17).any(|left| pixel(column - left) == [255, 40, 40])
}

fn cones_and_rotations_give_results_and_pictures(device: &str) {
    let (scene, matched) = (Scene::new(5000, 5), Matched::new(2000, 0.5, 5));
    let folder = saved(&scene);
    let file = |name: &str| folder.path().join(name);
    let results = |line: String| {
        let run = rotvote(folder.path(), &format!("{line} --device {device} --json"));
        assert_eq!(run.status, 0, "{}", run.err);
        run.json()["results"].as_array().unwrap().clone()
    };
    let [x, y, z] = scene.truth.map(|x| -x);
    let found = results(format!("{DIRECTION} --top 2 --plot votes.png"));
    assert!(found.len() == 1 && degrees_between(vector(&found[0]["direction"]), scene.truth) < 0.3);
    assert!(
        found[0]["support"].is_f64()
            && found[0]["standard_error"].is_f64()
            && is_marked(&file("votes.png"), scene.truth)
    );
    write_npy(file("axes.npy"), &(0..5000).map(|row| scene.axis(row)).collect::<Vec<_>>()).unwrap();
    let found = results(format!(
        "direction --axes axes.npy --angles angles.npy --axial --near {x},{y},{z} --plot votes.SVG"
    ));
    assert!(degrees_between(vector(&found[0]["direction"]), [x, y, z]) < 0.5);
    assert!(std::fs::read_to_string(file("votes.SVG")).unwrap().starts_with("<svg"));

    write_npy(file("source.npy"), &matched.source).unwrap();
    write_npy(file("target.npy"), &matched.target).unwrap();
    let found = results(format!("{ROTATION} --inliers inliers.npy --plot rows.png --repeat 1"));
    let rows = [0, 1, 2].map(|row| vector(&found[0]["rotation"][row]));
    assert!(degrees_apart(&rows, &matched.truth) < 0.2 && found[0]["free_axis"].is_null());
    assert!(rows.into_iter().all(|row| is_marked(&file("rows.png"), row)));
    let labels = || read_npy(file("inliers.npy")).unwrap().to_vec::<u8>().unwrap();
    assert!((995..1005).contains(&labels().iter().filter(|&&label| label == 1).count()));

    let corner = |i: usize| {
        [0, 1, 2].map(
            |k| if k == i / 600 { 0.0 } else { (i / [23, 1, 7][k] % [29, 23, 31][k]) as f32 } + 1.5,
        )
    };
    write_npy(file("corner.npy"), &(0..900).map(corner).collect::<Vec<_>>()).unwrap();
    let found = results("plane corner.npy --top 3 --inliers inliers.npy --plot normals.png".into());
    assert!(
        found.len() == 2 && is_marked(&file("normals.png"), vector(&found[0]["normal"])),
        "{found:?}"
    );
    assert!(
        labels()[..600] == [1; 600]
            && labels()[600..].iter().all(|&label| label != 0)
            && labels().contains(&2)
    );
}

const POSE: &str = "pose --points points.npy --outputs outputs.npy --pairs pairs.npy --normals normals.npy --config config.yaml";

fn poses_come_from_outputs_and_from_coordinates(device: &str) {
    let (predicted, folder) = (Predicted::new(5000, 0.3, 1), tempfile::tempdir().unwrap());
    let (file, logits, truth) =
        (|name: &str| folder.path().join(name), predicted.noisy_logits(1), predicted.truth());
    let config = format!(
        "res: 4e-3\nvote_range: [{RANGE}, {RANGE}]\nscale_mean: {SCALE_MEAN:?}\nregress_right: true\ntr_num_bins: 32\nrot_num_bins: 36\n"
    );
    std::fs::write(file("config.yaml"), &config).unwrap();
    write_npy(file("points.npy"), &predicted.surface.points).unwrap();
    write_npy(file("normals.npy"), &predicted.surface.normals).unwrap();
    write_npy(file("pairs.npy"), &predicted.pairs).unwrap();
    write_npy(file("outputs.npy"), View::from(&logits).reshape(&[5000, 141]).unwrap()).unwrap();
    let run = |line: &str| rotvote(folder.path(), &format!("{line} --device {device} --json"));
    let labelled = || {
        read_npy(file("inliers.npy"))
            .unwrap()
            .to_vec::<u8>()
            .unwrap()
            .iter()
            .filter(|&&label| label == 1)
            .count()
    };

    for (flags, options) in [
        ("--top 2 --repeat 2", PoseOptions::default().top(2)),
        (
            "--method classic --steps 40",
            PoseOptions::default().classic(Classic::default().steps(40)),
        ),
    ] {
        let printed =
            run(&format!("{POSE} {flags} --seed 3 --inliers inliers.npy --plot pose.png")).json();
        let expected = Engine::cpu()
            .pose(&predicted.with(&logits, &category()), &options.seed(3))
            .unwrap()
            .results[0];
        let pose = &printed["results"][0];
        assert!(
            degrees_apart(&[0, 1, 2].map(|row| vector(&pose["rotation"][row])), &expected.rotation)
                < 1e-9
        );
        assert!(distance(vector(&pose["translation"]), expected.translation) < 1e-12);
        assert!(distance(vector(&pose["size"]), expected.size) < 1e-12 && pose["scale"] == 1.0);
        assert!(labelled() > 1000 && file("pose.png").exists());
    }

    let mapped = Mapped::of(truth, predicted.surface.points.clone());
    let ends: Vec<_> = predicted
        .pairs
        .as_flattened()
        .iter()
        .map(|&end| mapped.coords[end as usize].map(|x| 0.2 * x))
        .collect();
    write_npy(file("coords.npy"), &mapped.coords).unwrap();
    write_npy(file("ends.npy"), View::from(&ends).reshape(&[5000, 2, 3]).unwrap()).unwrap();
    for (flags, scale) in
        [("--coords coords.npy", 0.2), ("--coords ends.npy --pairs pairs.npy --rigid", 1.0)]
    {
        let printed =
            run(&format!("pose --points points.npy {flags} --inliers inliers.npy")).json();
        assert!(distance(vector(&printed["results"][0]["translation"]), truth.translation) < 1e-5);
        assert!(
            (printed["results"][0]["scale"].as_f64().unwrap() - scale).abs() < 1e-5
                && labelled() > 1900
        );
    }

    assert_eq!(
        run("pose --points points.npy --coords coords.npy --rigid --plot none.svg").status,
        3
    );
    for flags in
        ["--rigid", "--coords coords.npy", "--method classic --counts counts.npy", "--steps 9"]
    {
        assert_eq!(run(&format!("{POSE} {flags}")).status, 2, "{flags}");
    }
    for flags in ["", "--outputs outputs.npy", "--coords coords.npy --method classic"] {
        assert_eq!(run(&format!("pose --points points.npy {flags}")).status, 2, "{flags}");
    }
    for (text, words) in [
        (config.replace("36", "30"), "141 columns; expected 129"),
        (config.replace("res:", "cell:"), "no key `res`"),
    ] {
        std::fs::write(file("config.yaml"), text).unwrap();
        let run = run(POSE);
        assert!(run.status == 1 && run.err.contains(words), "{}", run.err);
    }
}

fn a_network_finds_the_mug_in_its_frame(device: &str) {
    let Some(data) = data_for(device != "cpu", "scans") else { return };
    let (out, mug) = (tempfile::tempdir().unwrap(), &json(data.join("scans.json"))[1]);
    let run = |flags: &str| rotvote(&data, &format!("pose {flags} --device {device} --json"));
    let camera = "--intrinsics 1066.778,1067.487,312.9869,241.3109 --depth-unit 0.0001";
    let frame = format!(
        "--depth frames/ycbv_000001-depth.png {camera} --mask frames/ycbv_000001-label.png"
    );
    let (network, picture) =
        ("--network ../networks/mug --pair-count 20000", out.path().join("mug.png"));
    let found = run(&format!(
        "{frame} --label 14 {network} --plot {} --image frames/ycbv_000001-color.png",
        picture.display()
    ))
    .json();
    let up = |rotation: &Value| [0, 1, 2].map(|row| rotation[row][1].as_f64().unwrap());
    assert!(
        degrees_between(up(&found["results"][0]["rotation"]), up(&mug["network"]["rotation"]))
            < 3.0
    );
    assert_eq!(found, run(&format!("--points clouds/ycbv_025_mug.npy {network}")).json());
    // The box is drawn round the mug, which is in the right half.
    let pixels = rotvote::io::read_colour(&picture).unwrap();
    let (width, pixels) = (pixels.shape()[1], pixels.to_vec::<[u8; 3]>().unwrap());
    let edges: Vec<_> = (0..pixels.len()).filter(|&at| pixels[at] == [235, 140, 0]).collect();
    assert!(edges.len() > 1000 && edges.iter().all(|at| (280..580).contains(&(at % width))));

    let coords =
        run(&format!("{frame} --label 14 --coords clouds/ycbv_025_mug_coords.npy --rigid")).json();
    assert!(
        distance(vector(&coords["results"][0]["translation"]), vector(&mug["translation"])) < 0.001
    );
    let small = out.path().join("small.npy");
    write_npy(&small, &[[1u8; 4]; 3]).unwrap();
    for (flags, words) in [
        (format!("{frame} --label 99"), "no pixel has the label 99"),
        (
            format!("--depth frames/ycbv_000001-depth.png {camera} --mask {}", small.display()),
            "4 × 3 pixels; expected 640 × 480",
        ),
        (format!("--depth frames/ycbv_000001-label.png {camera}"), "16"),
    ] {
        let run = run(&format!("{flags} {network}"));
        assert!(run.status == 1 && run.err.contains(words), "{}", run.err);
    }
    for flags in ["--depth a.png", "--points a.npy --mask b.png", "--points a.npy --depth a.png"] {
        assert_eq!(run(&format!("{flags} {network}")).status, 2, "{flags}");
    }
}

#[test]
fn cpu_network() {
    a_network_finds_the_mug_in_its_frame("cpu");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_network() {
    a_network_finds_the_mug_in_its_frame("cuda");
}

#[test]
fn cpu_poses() {
    poses_come_from_outputs_and_from_coordinates("cpu");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_poses() {
    poses_come_from_outputs_and_from_coordinates("cuda");
}

#[test]
fn cpu_cones_and_rotations() {
    cones_and_rotations_give_results_and_pictures("cpu");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_cones_and_rotations() {
    cones_and_rotations_give_results_and_pictures("cuda");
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
fn the_cpu_passes_every_exam_of_doctor() {
    let run = rotvote(&std::env::temp_dir(), "doctor --device cpu --json");
    let reason = run.json()["cpu"]["reason"].to_string();
    assert!(run.status == 0 && reason.contains("every job's answer was right"), "{reason}");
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
    let expected = "device          cpu\ndirection       0 1 0\nscore           1\nsupport         1\n\
                    standard_error  0.06455\nambiguous       false\n\ndrawn           50\nskipped         0\n";
    assert_eq!((run.status, run.out.as_str()), (0, expected));
}

#[test]
fn no_consensus_is_status_three_with_empty_results() {
    let folder = saved(&Scene::new(20, 2));
    write_npy(folder.path().join("weights.npy"), &[0f32; 20]).unwrap();
    let run = rotvote(
        folder.path(),
        &format!("{DIRECTION} --weights weights.npy --device cpu --json --plot none.png"),
    );
    assert_eq!((run.status, run.json()["results"].as_array().map(Vec::len)), (3, Some(0)));
    assert!(run.err.contains("no consensus") && folder.path().join("none.png").exists());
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
    assert_eq!(rotvote(folder.path(), &format!("{ROTATION} --method classic")).status, 2);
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
        "--method cone --steps 10",
        "--method classic --near 0,0,1",
        "--within 10",
        "--near 0,0,0",
        "--near 1,2",
        "--top 0",
        "--plot votes.gif",
    ] {
        for command in [DIRECTION, "plane points.npy"] {
            assert_eq!(rotvote(folder.path(), &format!("{command} {flags}")).status, 2, "{flags}");
        }
    }
}
