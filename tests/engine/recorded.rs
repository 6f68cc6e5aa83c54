//! Real scans, against what CPPF's own kernels returned for them.

use approx::assert_abs_diff_eq;
use rotvote::io::{read_cloud, read_npy};
use rotvote::{Classic, Device, Engine, PairVotes, PlaneOptions, Sphere};

use crate::common::{data_for, degrees_between, json, vector};
use crate::{planes, with_counts};

on_both!(classic_cases_match, real_planes_are_found_with_any_seed);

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
