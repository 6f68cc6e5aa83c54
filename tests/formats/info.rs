//! `rotvote info`.

use std::process::Command;

use serde_json::{Value, json};

/// The exit status, standard output and standard error.
fn info(name: &str, text: &str, flags: &[&str]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    let program = std::env::var_os("ROTVOTE_BIN").unwrap_or(env!("CARGO_BIN_EXE_rotvote").into());
    let output = Command::new(program).arg("info").arg(path).args(flags).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

const MESH: &str = "v 1 -2 3\nv 99 nan 99\nv 0.5 4 -1\nf 1 2 3\n";

#[test]
fn it_prints_counts_and_the_bounds_of_the_finite_points() {
    let object = |name, text| {
        let (status, out, err) = info(name, text, &["--json", "--device", "cpu"]);
        assert_eq!(status, 0, "{err}");
        serde_json::from_str::<Value>(&out).unwrap()
    };
    let (min, max) = ([0.5, -2.0, -1.0], [1.0, 4.0, 3.0]);
    assert_eq!(
        object("a.obj", MESH),
        json!({ "points": 3, "finite": 2, "min": min, "max": max, "normals": false, "triangles": 1 })
    );
    assert_eq!(
        object("a.csv", "x,y,z,nx,ny,nz\ninf,0,0,0,0,1\n"),
        json!({ "points": 1, "finite": 0, "min": null, "max": null, "normals": true, "triangles": 0 })
    );
    assert!(info("a.obj", MESH, &[]).1.contains("min             0.5 -2 -1\n"));
}

#[test]
fn a_bad_file_is_an_error_on_standard_error() {
    let (status, out, err) = info("a.xyz", "1 2 3\n4 5 six\n", &["--json"]);
    assert_eq!((status, out.as_str()), (1, ""));
    assert!(err.contains("a.xyz: line 2: z is \"six\""), "{err}");
}
