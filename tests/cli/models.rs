//! The commands for CAD models.

use std::path::Path;

use rotvote::io::write_npy;
use rotvote::{Engine, View};
use serde_json::json;
use tempfile::TempDir;

use crate::common::objects::distance;
use crate::common::parts::{COLUMNS, Frame, Mesh, ROWS, pose};
use crate::common::{data_for, json, vector};
use crate::rotvote;

const PLACE: [f64; 3] = [0.02, -0.01, 0.5];
const SCENE: &str = "pose --depth depth.npy --intrinsics 600,600,319.5,239.5";

/// In millimetres, as an ASCII PLY.
fn save_mesh(path: &Path, mesh: &Mesh) {
    let mut text = format!(
        "ply\nformat ascii 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\n",
        mesh.points.len()
    );
    text += &format!(
        "element face {}\nproperty list uchar int vertex_indices\nend_header\n",
        mesh.triangles.len()
    );
    text.extend(
        mesh.points
            .iter()
            .map(|point| point.map(|x| 1e3 * x))
            .map(|[x, y, z]| format!("{x} {y} {z}\n")),
    );
    text.extend(mesh.triangles.iter().map(|[a, b, c]| format!("3 {a} {b} {c}\n")));
    std::fs::write(path, text).unwrap();
}

fn frame() -> Frame {
    Frame::of(&[(&Mesh::bracket(), pose([130.0, 20.0, 50.0], PLACE))], || 0.0)
}

fn saved() -> TempDir {
    let (folder, frame) = (tempfile::tempdir().unwrap(), frame());
    save_mesh(&folder.path().join("part.ply"), &Mesh::bracket());
    save_mesh(&folder.path().join("box.ply"), &Mesh::cuboid([0.1, 0.1, 0.06]));
    write_npy(
        folder.path().join("depth.npy"),
        View::from(&frame.depth).reshape(&[ROWS, COLUMNS]).unwrap(),
    )
    .unwrap();
    write_npy(
        folder.path().join("points.npy"),
        &Engine::cpu().back_project(&frame.depth().unwrap()).unwrap().points,
    )
    .unwrap();
    folder
}

fn a_mesh_or_its_saved_model_gives_the_pose(device: &str) {
    let folder = saved();
    let run = |line: &str| rotvote(folder.path(), &format!("{line} --json --device {device}"));
    let first = run(&format!(
        "{SCENE} --model part.ply --model-unit 0.001 --plot pose.png --repeat 2 --seed 3 --subsample all"
    ));
    assert_eq!((first.status, first.err.as_str()), (0, ""));
    assert!(first.json()["median_us"].is_f64() && folder.path().join("pose.png").exists());

    assert_eq!(rotvote(folder.path(), "prepare part.ply part.rvm --model-unit 0.001").status, 0);
    assert_eq!(
        run(&format!("{SCENE} --model part.rvm")).json()["results"],
        first.json()["results"]
    );
    std::fs::write(folder.path().join("last.json"), &first.out).unwrap();
    for line in [
        &format!("{SCENE} --start last.json"),
        "pose --points points.npy --viewpoint 0,0,-0.01",
        "pose --points points.npy --merged",
    ] {
        let printed = run(&format!("{line} --model part.rvm")).json();
        assert!(
            distance(vector(&printed["results"][0]["translation"]), PLACE) < 0.0005,
            "{line}: {printed}"
        );
    }
    assert_eq!(run(&format!("{SCENE} --model box.ply --model-unit 0.001")).status, 3);
    assert_eq!(run(&format!("{SCENE} --model part.rvm --least-score 1")).status, 3);
    let wrong = run(&format!("{SCENE} --model part.ply"));
    assert!(wrong.status == 1 && wrong.err.contains("millimetres"), "{}", wrong.err);
}

/// Each row's object and translation.
fn results(path: &Path) -> Vec<(u64, [f64; 3])> {
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.starts_with("scene_id,im_id,obj_id,score,R,t,time\n"));
    let row = |line: &str| {
        let cells: Vec<Vec<f64>> = line
            .split(',')
            .map(|cell| cell.split(' ').map(|x| x.parse().unwrap()).collect())
            .collect();
        assert_eq!(cells.iter().map(Vec::len).collect::<Vec<_>>(), [1, 1, 1, 1, 9, 3, 1]);
        (cells[2][0] as u64, cells[5][..].try_into().unwrap())
    };
    text.lines().skip(1).map(row).collect()
}

fn the_bop_sample_gives_its_poses(device: &str) {
    let Some(data) = data_for(device != "cpu", "bop") else { return };
    let (folder, truths) =
        (tempfile::tempdir().unwrap(), json(data.join("lmo/test/000002/scene_gt.json")));
    let run = rotvote(
        folder.path(),
        &format!("bop {} out.csv --masks --json --device {device}", data.display()),
    );
    assert_eq!((run.status, run.json()["wanted"].as_u64()), (0, Some(8)), "{}", run.err);
    let rows = results(&folder.path().join("out.csv"));
    for (object, translation) in &rows {
        let truth = truths["3"]
            .as_array()
            .unwrap()
            .iter()
            .find(|truth| truth["obj_id"] == *object)
            .unwrap();
        assert!(distance(*translation, vector(&truth["cam_t_m2c"])) < 10.0, "{object}");
    }
    assert!(rows.len() >= 7);
}

#[test]
fn cpu_models() {
    a_mesh_or_its_saved_model_gives_the_pose("cpu");
    the_bop_sample_gives_its_poses("cpu");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_models() {
    a_mesh_or_its_saved_model_gives_the_pose("cuda:0");
    the_bop_sample_gives_its_poses("cuda:0");
}

#[test]
fn a_bad_image_costs_only_its_own_poses() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), bytes).unwrap();
    };
    let mut image = Vec::new();
    let mut encoder = png::Encoder::new(&mut image, COLUMNS as u32, ROWS as u32);
    encoder.set_depth(png::BitDepth::Sixteen);
    let pixels: Vec<_> =
        frame().depth.iter().flat_map(|z| ((z * 1e4).round() as u16).to_be_bytes()).collect();
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    let camera = json!({ "cam_K": [600, 0, 319.5, 0, 600, 239.5, 0, 0, 1], "depth_scale": 0.1 });
    write(
        "set/test_kinect/000007/scene_camera.json",
        json!({ "1": camera, "2": camera, "3": camera }).to_string().as_bytes(),
    );
    write("set/test_kinect/000007/depth/000001.png", b"damaged");
    write("set/test_kinect/000007/depth/000002.png", &image);
    write("set/models/models_info.json", b"\xef\xbb\xbf{\"4\": {}}");
    save_mesh(&folder.path().join("set/models/obj_000004.ply"), &Mesh::bracket());

    let run = rotvote(folder.path(), "bop set out.csv --device cpu --json");
    assert!(
        run.status == 1 && run.json()["failures"] == 2 && run.err.contains("scene 7, image 1"),
        "{}",
        run.err
    );
    let rows = results(&folder.path().join("out.csv"));
    assert!(rows.len() == 1 && rows[0].0 == 4 && distance(rows[0].1, PLACE.map(|x| 1e3 * x)) < 0.5);

    write(
        "set/test_targets_bop19.json",
        br#"[{"scene_id": 7, "im_id": 2, "obj_id": 4, "inst_count": 2}]"#,
    );
    assert_eq!(rotvote(folder.path(), "bop set out.csv --device cpu").status, 0);
    let before = std::fs::read(folder.path().join("out.csv")).unwrap();
    for (line, words) in [
        ("set out.csv --masks", "scene_gt.json"),
        ("set/models out.csv", "`models`"),
        ("set none/out.csv", "folder that exists"),
        ("set out.csv --split val", "--split"),
    ] {
        let run = rotvote(folder.path(), &format!("bop {line} --device cpu"));
        assert!(run.status == 1 && run.err.contains(words), "{line}: {}", run.err);
    }
    assert_eq!(std::fs::read(folder.path().join("out.csv")).unwrap(), before);
}

#[test]
fn symmetries_are_found_or_declared() {
    let folder = saved();
    let prepare = |flags: &str| {
        rotvote(
            folder.path(),
            &format!("prepare box.ply box.rvm --model-unit 0.001 --json {flags}"),
        )
    };
    for (flags, count) in [
        ("", 7),
        ("--symmetry none", 0),
        ("--symmetry Z:4", 3),
        ("--symmetry 0,0,1:2@0,0,35 --symmetry x:2", 3),
    ] {
        assert_eq!(prepare(flags).json()["discrete"], count, "{flags}");
    }
    assert_eq!(
        [
            prepare("--symmetry z:2@80,0,0").status,
            prepare("--symmetry w:2").status,
            prepare("--symmetry z:0").status
        ],
        [1, 2, 2]
    );
    // With the names the wrong way round, the mesh stays.
    assert_eq!(rotvote(folder.path(), "prepare box.rvm box.ply").status, 1);
    assert!(std::fs::read(folder.path().join("box.ply")).unwrap().starts_with(b"ply"));
    for flags in [
        "--network x --model-unit 0.001",
        "--model box.rvm --method classic",
        "--model box.rvm --merged",
        "--model box.rvm --subsample 100",
        "--model box.rvm --network x",
    ] {
        assert_eq!(rotvote(folder.path(), &format!("{SCENE} {flags}")).status, 2, "{flags}");
    }
}
