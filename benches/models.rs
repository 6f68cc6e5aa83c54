//! The figures of `docs/performance.md` for CAD models.
//!
//!     cargo bench --bench models -- [--gpu] [prepare] [scans] [absent] [generated]
//!
//! It runs the parts that are named, or all. `--gpu` leaves out the CPU. They need the real data.

#[path = "../tests/common/mod.rs"]
mod common;
mod timing;

use std::path::Path;

use common::cad::{Scan, absences, mesh};
use common::parts::{Mesh, Part, diagonal, on, pose};
use common::{Random, median};
use rotvote::{Engine, LocateOptions, Model, Scene};
use serde_json::Value;
use timing::{time, workspace};

const NONE: &Value = &Value::Null;

fn is_wanted(part: &str) -> bool {
    let named: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    named.is_empty() || named.iter().any(|name| name == part)
}

fn meshes(folder: &Path) -> [(&'static str, Mesh); 5] {
    [
        ("bunny", mesh(&folder.join("models/bunny_bun_zipper.ply"), 1.0).centred()),
        ("bracket", Mesh::bracket()),
        ("box", Mesh::cuboid([0.1, 0.07, 0.04])),
        ("cube", Mesh::cuboid([0.05; 3])),
        ("cylinder", Mesh::cylinder(0.025, 0.09, 48)),
    ]
}

fn measure_scans(engine: &mut Engine, scans: &[Scan]) {
    let scans: Vec<_> = scans.iter().filter(|scan| scan.is_exact()).collect();
    let points = |scan: &&Scan| Some(engine.back_project(&scan.depth()?).unwrap().points);
    let clouds: Vec<_> = scans.iter().map(points).collect();
    let kinds: [(_, Vec<_>); 4] = [
        ("cloud", scans.iter().map(|scan| Some(scan.cloud())).collect()),
        ("masked", scans.iter().map(|scan| Some(scan.masked())).collect()),
        ("frame", scans.iter().map(|scan| scan.frame()).collect()),
        ("frame as cloud", clouds.iter().map(|cloud| Scene::cloud(cloud.as_ref()?).ok()).collect()),
    ];
    for (kind, scenes) in kinds {
        let (options, mut outcomes) = (LocateOptions::default(), Vec::new());
        for (scan, scene) in
            scans.iter().zip(scenes).filter_map(|(scan, scene)| Some((scan, scene?)))
        {
            time(&format!("{kind}, {}", scan.name), NONE, |_| {
                engine.locate(&scene, &scan.model, &options)
            });
            let (found, per_cent) = (
                engine.locate(&scene, &scan.model, &options).unwrap(),
                100.0 / diagonal(&scan.model),
            );
            outcomes.push(scan.is_right(&found.results));
            match found.best().map(|pose| (pose.score, scan.errors(pose))) {
                None => println!("      no pose"),
                Some((score, errors)) => println!(
                    "      score {score:.2}, ADD-S {:.2}%, ADD {:.2}%, {:.2}°, {:.2} mm",
                    errors.add_s * per_cent,
                    errors.add * per_cent,
                    errors.rotation.to_degrees(),
                    errors.translation * 1e3
                ),
            }
        }
        println!(
            "  {kind}: {} of {} right",
            outcomes.iter().filter(|right| **right).count(),
            outcomes.len()
        );
        workspace(engine);
    }
}

fn measure_absences(engine: &mut Engine, scans: &[Scan]) {
    let mut count = |name: &str, asked: Vec<(Scene, &Model)>| {
        let answered = asked.iter().filter(|(scene, model)| {
            !on(engine)(scene, model, &LocateOptions::default()).is_empty()
        });
        println!(
            "  models of other data sets, {name}: {} poses in {}",
            answered.count(),
            asked.len()
        );
    };
    count(
        "whole frames",
        absences(scans, "depth")
            .iter()
            .map(|(scan, other)| (scan.frame().unwrap(), &other.model))
            .collect(),
    );
    count(
        "masks",
        absences(scans, "points")
            .iter()
            .map(|(scan, other)| (scan.masked(), &other.model))
            .collect(),
    );
    count(
        "clouds",
        absences(scans, "points")
            .iter()
            .map(|(scan, other)| (scan.cloud(), &other.model))
            .collect(),
    );
}

fn measure_part(engine: &mut Engine, name: &str, part: &Part) {
    let ((frame, truth), options) = (part.view(&mut Random::new(0)), LocateOptions::default());
    let ([masked, whole], bin) =
        ([Some(1), None].map(|label| frame.scene(label).unwrap()), part.bin(0));
    time(&format!("{name}, masked"), NONE, |_| engine.locate(&masked, &part.model, &options));
    time(&format!("{name}, frame"), NONE, |_| engine.locate(&whole, &part.model, &options));
    time(&format!("{name}, refined"), NONE, |_| {
        engine.refine(&whole, &part.model, truth, &options)
    });
    time(&format!("{name}, bin"), NONE, |_| {
        engine.locate(&bin.frame.scene(None)?, &part.model, &options.clone().top(20))
    });

    let [degrees, millimetres] = part.accuracy(&mut on(engine), 50, None).map(median);
    let bins = (0..5).map(|seed| part.picking(&mut on(engine), seed));
    let [visible, found, twice, wrong] =
        bins.fold([0; 4], |sums, bin| [0, 1, 2, 3].map(|k| sums[k] + bin[k]));
    let converged = part.tracking(
        |scene, start| engine.refine(scene, &part.model, start, &options).unwrap().results,
        100,
    );
    let wander = part.wander(
        &mut on(engine),
        pose([30.0, 40.0, 10.0], [0.0, 0.0, 5.0 * diagonal(&part.model)]),
        100,
    );
    println!(
        "      {degrees:.2}°, {millimetres:.2} mm; bins: {found} of {visible}, {twice} twice, {wrong} wrong; {converged} of 100 converge; still: {wander:.2}°"
    );
}

fn main() {
    let Some(folder) = common::data("scans") else { return };
    for (name, mesh) in meshes(&folder).iter().filter(|_| is_wanted("prepare")) {
        time(&format!("prepare {name}"), NONE, |_| {
            Model::from_mesh(&mesh.points, &mesh.triangles, &Default::default())
        });
    }
    for open in timing::engines() {
        let engine = &mut open();
        println!("{engine:?}");
        let scans = Scan::all(&folder, engine);
        if is_wanted("scans") {
            measure_scans(engine, &scans);
        }
        if is_wanted("absent") {
            measure_absences(engine, &scans);
        }
        for (name, mesh) in meshes(&folder).into_iter().filter(|_| is_wanted("generated")) {
            measure_part(engine, name, &Part::new(mesh));
        }
    }
}
