//! Real scans and frames with their CAD models.

use std::sync::OnceLock;

use rotvote::{Device, Engine, LocateOptions};

use crate::common::cad::{Scan, absences};
use crate::common::data_for;
use crate::common::parts::diagonal;
use crate::located;

on_both!(masked_scans_are_right, whole_frames_are_right, other_data_sets_models_are_not_found);

fn scans(engine: &Engine) -> Option<&'static [Scan]> {
    static SCANS: OnceLock<Vec<Scan>> = OnceLock::new();
    let folder = data_for(engine.device() != Device::Cpu, "scans")?;
    Some(SCANS.get_or_init(|| Scan::all(&folder, &mut Engine::cpu())))
}

fn masked_scans_are_right(engine: &mut Engine) {
    let Some(scans) = scans(engine) else { return };
    for scene in [Scan::cloud, Scan::masked] {
        let mut right = 0;
        for scan in scans.iter().filter(|scan| scan.is_exact()) {
            let found = located(engine, &scene(scan), &scan.model, &LocateOptions::default());
            right += usize::from(scan.is_right(&found));
            let (errors, size) = (|| scan.errors(&found[0]), diagonal(&scan.model));
            if scan.data_set() == "bunny" {
                assert!(
                    errors().rotation.to_degrees() < 0.3 && errors().translation < 0.0005,
                    "{}",
                    scan.name
                );
            }
            if ["obj05", "obj06", "obj08", "obj09", "obj12"]
                .iter()
                .any(|name| scan.name.ends_with(name))
            {
                assert!(errors().add < 0.04 * size && !found[0].ambiguous, "{}", scan.name);
            }
            // The mug hides its own handle, so nothing fixes the turn about its axis.
            assert!(scan.name != "ycbv_025_mug" || found[0].ambiguous);
        }
        assert!(right >= 17, "{right}");
    }
}

fn whole_frames_are_right(engine: &mut Engine) {
    let Some(scans) = scans(engine) else { return };
    let frames =
        scans.iter().filter(|scan| scan.is_exact()).filter_map(|scan| Some((scan, scan.frame()?)));
    let outcomes: Vec<_> = frames
        .map(|(scan, frame)| {
            scan.is_right(&located(engine, &frame, &scan.model, &LocateOptions::default()))
        })
        .collect();
    assert!(
        outcomes.len() == 14 && outcomes.iter().filter(|right| **right).count() >= 10,
        "{outcomes:?}"
    );
}

fn other_data_sets_models_are_not_found(engine: &mut Engine) {
    let Some(scans) = scans(engine) else { return };
    let asked = absences(scans, "depth");
    let is_found = |(scan, other): &&(&Scan, &Scan)| {
        engine
            .locate(&scan.frame().unwrap(), &other.model, &Default::default())
            .unwrap()
            .best()
            .is_some()
    };
    let found: Vec<_> =
        asked.iter().filter(is_found).map(|(scan, other)| (&scan.name, &other.name)).collect();
    assert!(asked.len() == 75 && 10 * found.len() <= asked.len(), "{found:?}");
}
