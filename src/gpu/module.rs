//! Chooses among the embedded PTX builds, and loads modules and kernels on first use.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUjit_option};

use super::driver::{call, code, unavailable};
use crate::{Error, Result};

/// Each module's name and its PTX builds, in the order to try them. `build.rs` writes the list.
const MODULES: &[(&str, &[&str])] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// A kernel in `cuda/{module}.cu`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Kernel {
    pub module: &'static str,
    pub name: &'static CStr,
}

/// The driver's CUDA version and the GPU's compute capability, as major and minor.
#[derive(Clone, Copy)]
pub(super) struct Platform {
    pub driver: (u32, u32),
    pub capability: (u32, u32),
}

/// Methods other than `new` need the context to be current.
pub(super) struct Modules {
    platform: Platform,
    loaded: Vec<(&'static str, usize)>,
    functions: Vec<(Kernel, usize)>,
}

impl Modules {
    /// Fails early, before there is a context, if no build can suit `platform`.
    pub fn new(platform: Platform) -> Result<Self> {
        first_accepted(MODULES[0].1, |ptx| platform.admits(ptx))?;
        Ok(Self { platform, loaded: Vec::new(), functions: Vec::new() })
    }

    pub fn load_first(&mut self) -> Result<()> {
        self.module(MODULES[0].0).map(drop)
    }

    pub fn function(&mut self, kernel: &Kernel, shared_bytes: usize) -> Result<sys::CUfunction> {
        if let Some(&(_, function)) = self.functions.iter().find(|(known, _)| known == kernel) {
            return Ok(function as _);
        }
        let module = self.module(kernel.module)?;
        let (mut function, mut fixed) = (null_mut(), 0);
        let size = Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
        let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is loaded, and the outputs outlive the calls.
        unsafe {
            call!(cuModuleGetFunction(&mut function, module as _, kernel.name.as_ptr()))?;
            call!(cuFuncGetAttribute(&mut fixed, size, function))?;
            if shared_bytes > 48 << 10 {
                call!(cuFuncSetAttribute(function, limit, shared_bytes as i32 - fixed))?;
            }
        }
        self.functions.push((*kernel, function as usize));
        Ok(function)
    }

    fn module(&mut self, name: &'static str) -> Result<usize> {
        if let Some(&(_, module)) = self.loaded.iter().find(|(known, _)| *known == name) {
            return Ok(module);
        }
        let (_, builds) =
            MODULES.iter().find(|(known, _)| *known == name).expect("a file in cuda/");
        let module = first_accepted(builds, |ptx| self.platform.load(ptx))?;
        self.loaded.push((name, module));
        Ok(module)
    }

    /// Makes the next use of a module load it anew.
    pub fn forget(&mut self, name: &str) {
        self.functions.retain(|(kernel, _)| kernel.module != name);
        for (_, module) in self.loaded.extract_if(.., |(known, _)| *known == name) {
            // SAFETY: the jobs that use the module end first.
            let _ = unsafe { call!(cuCtxSynchronize()).and(call!(cuModuleUnload(module as _))) };
        }
    }

    pub fn unload(&mut self) {
        self.functions.clear();
        for (_, module) in self.loaded.drain(..) {
            // SAFETY: every job that used the module has ended, or it would hold the context.
            let _ = unsafe { call!(cuModuleUnload(module as _)) };
        }
    }
}

/// Tries each build until one suits. The last asks least of the machine, so its error is kept.
fn first_accepted<T>(builds: &[&str], attempt: impl Fn(&str) -> Result<T>) -> Result<T> {
    match (attempt(builds[0]), &builds[1..]) {
        (Err(Error::Unavailable { .. }), rest @ [_, ..]) => first_accepted(rest, attempt),
        (outcome, _) => outcome,
    }
}

/// The PTX version and the target that a build declares.
fn requirements(ptx: &str) -> Option<((u32, u32), (u32, u32))> {
    let directive = |name| ptx.lines().find_map(|line| line.strip_prefix(name));
    let (major, minor) = directive(".version ")?.trim().split_once('.')?;
    let target = directive(".target sm_")?.split(|c: char| !c.is_ascii_digit()).next()?;
    let target: u32 = target.parse().ok()?;
    Some(((major.parse().ok()?, minor.parse().ok()?), (target / 10, target % 10)))
}

impl Platform {
    fn admits(self, ptx: &str) -> Result<()> {
        let Some((version, target)) = requirements(ptx) else { return Ok(()) };
        if self.capability < target {
            let (has, needs) = (self.capability, target);
            return Err(unavailable(
                format!(
                    "the GPU is older than the kernels' target: it has compute capability {}.{}, \
                     and they need {}.{}",
                    has.0, has.1, needs.0, needs.1
                ),
                "Use a GPU of compute capability 6.0 or later with a build that has the committed \
                 PTX, or use the CPU.",
            ));
        }
        // PTX x.y came with CUDA (x + 4).y or a little later; the driver has the last word.
        if self.driver < (version.0 + 4, version.1) {
            return Err(self.too_old(ptx));
        }
        Ok(())
    }

    fn too_old(self, ptx: &str) -> Error {
        let (major, minor) = requirements(ptx).unwrap_or_default().0;
        let (cuda_major, cuda_minor) = self.driver;
        unavailable(
            format!(
                "the driver is older than the kernels' PTX: it is for CUDA \
                 {cuda_major}.{cuda_minor}, and they are PTX {major}.{minor}"
            ),
            format!(
                "Update the driver to 525 or later, or rebuild with NVCC set to the nvcc of CUDA \
                 {cuda_major}.{cuda_minor} (on Jetson, the one that JetPack installs)."
            ),
        )
    }

    fn load(self, ptx: &str) -> Result<usize> {
        self.admits(ptx)?;
        let text = CString::new(ptx).unwrap_or_default();
        let (mut module, mut log) = (null_mut(), [0u8; 2048]);
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
        // SAFETY: the text ends in a NUL, and the driver keeps within the log's stated size.
        let outcome = unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            call!(cuModuleLoadDataEx(&mut module, text.as_ptr().cast(), 2, options, values))
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        outcome.map(|()| module as usize).map_err(|error| match error {
            Error::Driver { code: code::UNSUPPORTED_PTX_VERSION, .. } => self.too_old(ptx),
            Error::Driver { code: code::INVALID_PTX | code::NO_BINARY_FOR_GPU, .. } => unavailable(
                format!("the driver cannot compile the kernels ({error}; {})", log.trim()),
                "Update the driver, or rebuild with NVCC=none to use the committed PTX.",
            ),
            Error::Driver { code: code::JIT_COMPILER_NOT_FOUND, .. } => unavailable(
                "the driver's PTX compiler (libnvidia-ptxjitcompiler) is missing",
                "Reinstall the driver; in a container, include `compute` in \
                 NVIDIA_DRIVER_CAPABILITIES.",
            ),
            error => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::context::Context;
    use super::*;

    #[test]
    fn the_committed_ptx_is_current_and_portable() {
        assert_eq!(env!("ROTVOTE_COMMITTED_PTX"), "fresh", "run scripts/update-ptx.sh");
        for (name, builds) in MODULES {
            let committed = builds.last().unwrap();
            assert!(committed.contains("release 12.0"), "{name}");
            assert_eq!(requirements(committed), Some(((8, 0), (6, 0))), "{name}");
        }
    }

    #[test]
    fn a_build_that_asks_too_much_gives_way_to_the_next() {
        let builds = [".version 9.0\n.target sm_75\n", ".version 8.0\n.target sm_60\n"];
        let chosen = |driver, capability| {
            let platform = Platform { driver, capability };
            first_accepted(&builds, |ptx| platform.admits(ptx).map(|()| ptx.to_owned()))
        };
        assert_eq!(chosen((13, 0), (9, 0)).unwrap(), builds[0]);
        assert_eq!(chosen((12, 8), (9, 0)).unwrap(), builds[1]);
        assert_eq!(chosen((13, 0), (6, 1)).unwrap(), builds[1]);
        assert!(chosen((11, 4), (7, 2)).unwrap_err().to_string().contains("PTX 8.0"));
        assert!(chosen((12, 0), (5, 2)).unwrap_err().to_string().contains("need 6.0"));
    }

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn ptx_that_the_driver_itself_refuses_gives_way_to_the_committed_build() {
        let context = Context::open(0).unwrap();
        let _current = context.enter().unwrap();
        let committed = *MODULES[0].1.last().unwrap();
        let too_new = committed.replace(".version 8.0", ".version 19.9");
        // Claiming a driver from the future gets past our own check and reaches the driver's.
        let platform = Platform { driver: (99, 0), capability: (9, 0) };
        let refusal = platform.load(&too_new).unwrap_err();
        assert!(refusal.to_string().contains("older than the kernels' PTX"), "{refusal}");
        let module = first_accepted(&[&too_new, committed], |ptx| platform.load(ptx)).unwrap();
        // SAFETY: the module was just loaded and never used.
        unsafe { call!(cuModuleUnload(module as _)) }.unwrap();
    }
}
