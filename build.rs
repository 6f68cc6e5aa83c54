//! Turns `cuda/*.cu` into PTX and lists it for `src/gpu/module.rs`.
//!
//! Each module gets up to two builds, tried in this order at run time: the one made here by nvcc,
//! and the one committed under `cuda/ptx`. The first line of both is a hash of the sources, and a
//! committed build with another hash is never embedded.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

/// No contraction and no approximate division or square root, so that the CPU can match every bit.
const FLAGS: [&str; 6] =
    ["-ptx", "-std=c++17", "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"];
const OLDEST_ARCH: u32 = 60;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    println!("cargo:rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CUDA").is_some()
        && let Err(error) = embed_kernels()
    {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn embed_kernels() -> Result<()> {
    println!("cargo:rerun-if-changed=cuda");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let committed = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("cuda/ptx");
    let sources = sources()?;
    let stamp = stamp(&sources)?;
    let modules: Vec<&str> = sources
        .iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "cu"))
        .filter_map(|path| path.file_stem()?.to_str())
        .collect();
    let ptx = |folder: &Path, module: &str| folder.join(module).with_extension("ptx");

    let mut folders = Vec::new();
    if let Some(nvcc) = Nvcc::find() {
        match in_parallel(&modules, |module| nvcc.compile(module, &stamp, &ptx(&out, module))) {
            Ok(()) => folders.push(&out),
            Err(error) if nvcc.demanded => return Err(error),
            // A toolkit that merely happens to be installed must not break the build.
            Err(error) => error.to_string().lines().for_each(warn),
        }
    }
    let fresh = modules.iter().all(|module| {
        fs::read_to_string(ptx(&committed, module)).is_ok_and(|text| text.starts_with(&stamp))
    });
    let stale = "cuda/ptx does not match cuda/*.cu; run scripts/update-ptx.sh";
    match (fresh, folders.is_empty()) {
        (true, _) => folders.push(&committed),
        (false, false) => warn(stale),
        (false, true) => return Err(format!("there is no working nvcc, and {stale}").into()),
    }
    println!("cargo:rustc-env=ROTVOTE_COMMITTED_PTX={}", if fresh { "fresh" } else { "stale" });

    let mut list = String::from("&[\n");
    for module in modules {
        write!(list, "({module:?}, &[")?;
        for folder in &folders {
            write!(list, "include_str!({:?}),", ptx(folder, module))?;
        }
        list.push_str("]),\n");
    }
    Ok(fs::write(out.join("modules.rs"), list + "]")?)
}

/// Runs `work` on every module, as many at once as cargo has jobs.
fn in_parallel(modules: &[&str], work: impl Fn(&str) -> Result<()> + Sync) -> Result<()> {
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
    let taken = AtomicUsize::new(0);
    let next = || modules.get(taken.fetch_add(1, Ordering::Relaxed)).copied();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..modules.len().min(jobs).max(1))
            .map(|_| scope.spawn(|| std::iter::from_fn(next).try_for_each(&work)))
            .collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })
}

fn warn(message: &str) {
    println!("cargo:warning={message}");
}

/// The value of an environment variable that the build depends on.
fn setting(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn sources() -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir("cuda")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh") {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// A PTX comment with the FNV-1a hash of the flags and sources, whatever their line endings.
fn stamp(sources: &[PathBuf]) -> Result<String> {
    let mut bytes = FLAGS.join(" ").into_bytes();
    for path in sources {
        bytes.extend(path.file_name().unwrap_or_default().as_encoded_bytes());
        bytes.extend(fs::read(path)?.into_iter().filter(|&byte| byte != b'\r'));
    }
    let hash = bytes.into_iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    Ok(format!("// rotvote sources {hash:016x}"))
}

struct Nvcc {
    path: PathBuf,
    arch: String,
    /// The user named this compiler or its target, so its failure is the build's.
    demanded: bool,
}

impl Nvcc {
    fn find() -> Option<Self> {
        let [named, arch, home, cuda_path] =
            ["NVCC", "ROTVOTE_CUDA_ARCH", "CUDA_HOME", "CUDA_PATH"].map(setting);
        let demanded = named.is_some() || arch.is_some();
        let found = match named.as_deref() {
            Some("none") => None,
            Some(path) => Some(PathBuf::from(path)),
            None => [home, cuda_path]
                .into_iter()
                .flatten()
                .map(|root| Path::new(&root).join("bin/nvcc"))
                .chain(["nvcc", "/usr/local/cuda/bin/nvcc"].map(PathBuf::from))
                .find(|path| Command::new(path).arg("--version").output().is_ok()),
        };
        let Some(path) = found else {
            if arch.is_some() {
                warn("ROTVOTE_CUDA_ARCH has no effect without nvcc; using the committed PTX");
            }
            return None;
        };
        let arch = match arch {
            Some(arch) => arch.replace("compute_", "").replace("sm_", "").replace('.', ""),
            None => Self::oldest_arch(&path).unwrap_or(OLDEST_ARCH).to_string(),
        };
        Some(Self { path, arch, demanded })
    }

    /// PTX for an old GPU runs on every newer one, but CUDA 13 starts at 7.5.
    fn oldest_arch(path: &Path) -> Option<u32> {
        let output = Command::new(path).arg("--list-gpu-arch").output().ok()?;
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .filter_map(|line| line.trim().strip_prefix("compute_")?.parse().ok())
            .filter(|&arch| arch >= OLDEST_ARCH)
            .min()
    }

    fn compile(&self, module: &str, stamp: &str, target: &Path) -> Result<()> {
        let nvcc = self.path.display();
        let output = Command::new(&self.path)
            .args(FLAGS)
            .arg(format!("-arch=compute_{}", self.arch))
            .args([&format!("cuda/{module}.cu"), "-o"])
            .arg(target)
            .output()
            .map_err(|error| format!("cannot run {nvcc}: {error}"))?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            return Err(format!("{nvcc} failed on cuda/{module}.cu:\n{log}").into());
        }
        Ok(fs::write(target, format!("{stamp}\n{}", fs::read_to_string(target)?))?)
    }
}
