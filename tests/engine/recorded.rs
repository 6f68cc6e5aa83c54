//! Real scans, against what CPPF's own kernels returned for them.

use approx::assert_abs_diff_eq;
use rotvote::io::{read_cloud, read_npy};
use rotvote::{
    AlignOptions, Category, Classic, Device, Engine, PairVotes, PlaneOptions, PoseOptions,
    Predictions, Sphere,
};

use crate::common::objects::{Mapped, mapped_scans};
use crate::common::{Random, data_for, degrees_between, json, median, vector};
use crate::{alignments, planes, with_counts};

on_both!(
    classic_cases_match,
    centre_grids_and_back_votes_match,
    real_coordinates_give_the_published_poses,
    real_planes_are_found_with_any_seed
);

fn classic_cases_match(engine: &mut Engine) {
    let Some(folder) = data_for(engine.device() != Device::Cpu, "classic") else { return };
    let cases = json(folder.join("cases.json"));
    assert!(!cases.as_array().unwrap().is_empty());
    for case in cases.as_array().unwrap() {
        let name = case["name"].as_str().unwrap();
        let [points, pairs, angles, candidates, counts] =
            ["points", "pairs", "angles", "candidates", "counts"]
                .map(|file| read_npy(folder.join(name).join(file).with_extension("npy")).unwrap());
        let votes = PairVotes::new(&points, &pairs, &angles).unwrap();
        let steps = case["steps"].as_u64().unwrap() as usize;
        let sphere = Sphere::fibonacci(case["sphere"].as_u64().unwrap() as usize).unwrap();

        let (ours, theirs) =
            (engine.candidates(&votes, steps).unwrap(), candidates.to_vec::<f32>().unwrap());
        assert_abs_diff_eq!(
            ours.to_vec::<f32>().unwrap()[..theirs.len()],
            theirs[..],
            epsilon = 1e-4
        );

        let tolerance = case["tolerance_deg"].as_f64().unwrap().to_radians();
        let classic = Classic::default().steps(steps).sphere(sphere.clone()).tolerance(tolerance);
        let options = with_counts(classic).subsample(usize::MAX);
        let found = engine.direction(&votes, &options).unwrap();
        assert!(
            found == Engine::cpu().direction(&votes, &options).unwrap(),
            "{name}: the back ends differ"
        );

        let theirs = counts.to_vec::<u32>().unwrap();
        let winner = theirs.iter().position(|count| Some(count) == theirs.iter().max()).unwrap();
        assert_eq!(found.best().unwrap().direction, sphere.points().nth(winner).unwrap(), "{name}");
        let difference: u32 =
            found.counts.unwrap().iter().zip(&theirs).map(|(a, &b)| a.abs_diff(b)).sum();
        let share = f64::from(difference) / f64::from(theirs.iter().sum::<u32>());
        println!("{name}: the counts differ by {:.4}%", 100.0 * share);
        assert!(share < 0.003, "{name}");
    }
}

fn centre_grids_and_back_votes_match(engine: &mut Engine) {
    let Some(folder) = data_for(engine.device() != Device::Cpu, "classic") else { return };
    for case in json(folder.join("cases.json")).as_array().unwrap() {
        let name = case["name"].as_str().unwrap();
        let file = |file: &str| folder.join(name).join(file).with_extension("npy");
        let [points, pairs, offsets, theirs] =
            ["points", "pairs", "offsets", "grid"].map(|name| read_npy(file(name)).unwrap());
        let padded = |[along, radius]: [f32; 2]| [along, radius, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let values: Vec<_> = offsets.to_vec().unwrap().into_iter().map(padded).collect();
        let category = Category::new(case["cell"].as_f64().unwrap(), [0.2; 2], [0.1; 3]);
        let predictions = Predictions::new(&points, &points, &pairs, &values, &category).unwrap();
        let options = PoseOptions::default()
            .classic(Classic::default().steps(case["steps"].as_u64().unwrap() as usize));
        let stages = |engine: &mut Engine| {
            let grid = engine.centre_grid(&predictions, &options).unwrap();
            assert_eq!(grid.votes.shape(), theirs.shape());
            let kept = engine.back_vote(&predictions, vector(&case["centre"]), &options).unwrap();
            (
                grid.votes.to_vec::<f32>().unwrap(),
                grid.best.unwrap(),
                kept.rows.to_vec::<u32>().unwrap(),
            )
        };
        let (found, theirs) = (stages(engine), theirs.to_vec::<f32>().unwrap());
        assert!(found == stages(&mut Engine::cpu()), "{name}: the back ends differ");

        let (ours, best, rows) = found;
        let highest =
            |votes: &[f32]| (0..votes.len()).rev().max_by(|&a, &b| votes[a].total_cmp(&votes[b]));
        assert_eq!(highest(&ours), highest(&theirs), "{name}");
        assert_abs_diff_eq!(best[..], vector(&case["centre"])[..], epsilon = 1e-6);
        let share = ours.iter().zip(&theirs).map(|(a, b)| (a - b).abs()).sum::<f32>()
            / theirs.iter().sum::<f32>();
        // The file holds booleans, a byte for each pair after its header.
        let bytes = std::fs::read(file("kept")).unwrap();
        let flags = (0..).zip(&bytes[bytes.len() - values.len()..]);
        let differently =
            flags.filter(|&(row, &kept)| rows.binary_search(&row).is_ok() != (kept != 0)).count();
        println!(
            "{name}: the grids differ by {:.4}%, and {differently} of {} pairs are kept differently",
            100.0 * share,
            rows.len()
        );
        assert!(share < 0.005 && differently <= 5, "{name}");
    }
}

fn real_coordinates_give_the_published_poses(engine: &mut Engine) {
    let Some(folder) = data_for(engine.device() != Device::Cpu, "scans") else { return };
    let scans = mapped_scans(&folder);
    assert_eq!(scans.len(), 8);
    for (name, scan) in scans {
        let trial = |seed| {
            let spoilt = scan.clone().spoilt(0.01, 0.9, 0.5, &mut Random::new(seed));
            let pose = alignments(engine, &spoilt.coordinates(), &AlignOptions::default())[0];
            let (degrees, millimetres) = scan.truth.errors(&pose);
            [degrees, millimetres, 100.0 * (pose.scale / Mapped::SCALE - 1.0).abs()]
        };
        let trials: Vec<_> = (0..7).map(trial).collect();
        let errors = [0, 1, 2].map(|k| median(trials.iter().map(|errors| errors[k]).collect()));
        println!("{name}: {errors:.2?} degrees, millimetres and percent");
        // Least squares on the true inliers is beyond 1° in one draw of twelve for the brick, so this is a
        // median. NOCS's own coordinates are up to 6° and 17 mm from its poses.
        let limits = if name.starts_with("ycbv") { [1.0, 2.0, 1.0] } else { [8.0, 20.0, 7.0] };
        assert!(errors.iter().zip(limits).all(|(&error, limit)| error < limit), "{name}");
    }
}

fn real_planes_are_found_with_any_seed(engine: &mut Engine) {
    let Some(folder) = data_for(engine.device() != Device::Cpu, "planes") else { return };
    let dense = Classic::default().sphere(Sphere::fibonacci(18_335).unwrap());
    for case in json(folder.join("planes.json")).as_array().unwrap() {
        let cloud = read_cloud(folder.join(case["file"].as_str().unwrap())).unwrap();
        let banded = (
            "given the band",
            PlaneOptions::default().band(case["band"].as_f64().unwrap()),
            5,
            1.0,
            1.0,
        );
        // A normal that is 1° off tilts the plane about the points, which moves it at the origin.
        let classic = ("classic", PlaneOptions::default().classic(dense.clone()), 5, 2.0, 1.5);
        for (method, options, seeds, degrees, bands) in
            [("cones", PlaneOptions::default(), 40, 1.0, 1.0), banded, classic]
        {
            let (mut tilt, mut shift) = (0f64, 0f64);
            for seed in 0..seeds {
                let plane = planes(engine, &cloud, &options.clone().seed(seed))[0];
                tilt = tilt.max(degrees_between(plane.normal, vector(&case["normal"])));
                shift = shift.max((plane.offset - case["offset"].as_f64().unwrap()).abs());
            }
            println!("{}, {method}: at worst {tilt:.2}° and {shift:.4} m off", case["file"]);
            assert!(tilt < degrees && shift < bands * case["band"].as_f64().unwrap());
        }
    }
}
