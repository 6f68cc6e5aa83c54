//! What `doctor` and `--device` do when the driver is absent or broken, shown with a mock libcuda.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

fn build_mock(flags: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let status = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2021", "--crate-type=cdylib", "tests/driver/mock.rs", "-o"])
        .arg(folder.path().join("libcuda.so"))
        .args(flags)
        .status();
    assert!(status.unwrap().success());
    folder
}

fn rotvote(library: &Path, fault: &str, args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rotvote"));
    command.args(args).env("LD_LIBRARY_PATH", library).env("MOCK", fault).output().unwrap()
}

/// `doctor` finds the GPU unusable, for a reason that has all of `words`.
fn assert_diagnosis(library: &Path, fault: &str, words: &[&str]) {
    let output = rotvote(library, fault, &["doctor", "--json"]);
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let reason = report["cuda"]["reason"].as_str().unwrap();
    assert!(words.iter().all(|words| reason.contains(words)), "{fault}: {reason}");
    assert_eq!(
        (&report["cuda"]["usable"], &report["cpu"]["usable"]),
        (&false.into(), &true.into())
    );
    assert_eq!((output.status.code(), report["device"].as_str()), (Some(0), Some("cpu")));
    assert_eq!(rotvote(library, fault, &["doctor", "--device", "cuda"]).status.code(), Some(1));
}

#[test]
fn each_fault_is_explained_with_its_remedy() {
    let mock = build_mock(&[]);
    for (fault, words) in [
        ("stub", ["link-time stub", "LD_LIBRARY_PATH"]),
        ("no-gpu", ["sees no GPU", "CUDA_VISIBLE_DEVICES"]),
        ("mismatch", ["does not match its kernel module", "Reboot"]),
        ("old-driver", ["it is for CUDA 10.2, and they are PTX 8.0", "Update the driver"]),
        ("refuses-ptx", ["older than the kernels' PTX", "Update the driver"]),
        ("old-gpu", ["it has compute capability 5.5, and they need 6.0", "use the CPU"]),
        ("full", ["the test job failed", "out of device memory: cannot allocate"]),
        ("full-at-context", ["GPU 0 cannot be opened (out of device memory", "nvidia-smi"]),
        ("full-at-module", ["out of device memory", "the driver has no room"]),
        ("full-at-stream", ["out of device memory", "the driver has no room"]),
        ("full-at-event", ["the test job failed", "out of device memory: the driver"]),
        ("full-at-function", ["the test job failed", "out of device memory: the driver"]),
        ("full-at-launch", ["the test job failed", "out of device memory: the driver"]),
        ("full-at-pinned", ["the test job failed", "out of pinned host memory: cannot allocate"]),
        // Every call succeeds, which proves nothing.
        ("none", ["the test job failed", "without an answer"]),
    ] {
        assert_diagnosis(mock.path(), fault, &words);
    }

    let cloud = mock.path().join("cloud.npy");
    rotvote::io::write_npy(
        &cloud,
        &(0..25).map(|i| [(i % 5) as f32, 1.0, (i / 5) as f32]).collect::<Vec<_>>(),
    )
    .unwrap();
    let plane = |device| {
        rotvote(mock.path(), "stub", &["plane", cloud.to_str().unwrap(), "--device", device])
    };
    let (auto, cuda) = (plane("auto"), plane("cuda"));
    assert!(
        auto.status.success()
            && String::from_utf8_lossy(&auto.stderr).contains("using the CPU, because")
    );
    assert!(cuda.status.code() == Some(1) && cuda.stdout.is_empty());
}

#[test]
fn a_missing_symbol_is_named() {
    let mock = build_mock(&["--cfg", "partial"]);
    assert_diagnosis(
        mock.path(),
        "none",
        &["lacks the symbol cuStreamGetCtx", "Update the NVIDIA driver"],
    );
}

#[test]
fn no_driver_is_explained() {
    // The loader stops at a damaged library, so these hide a driver that the machine may have.
    let folder = tempfile::tempdir().unwrap();
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::fs::write(folder.path().join(name), [0; 4096]).unwrap();
    }
    assert_diagnosis(folder.path(), "none", &["no NVIDIA driver", "Install the driver"]);
}
