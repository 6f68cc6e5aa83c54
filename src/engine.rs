//! The engine: a back end and the memory it keeps between jobs. Each job's module adds its methods.

use std::fmt;
use std::str::FromStr;

use crate::cpu::Cpu;
#[cfg(feature = "cuda")]
use crate::gpu::Gpu;
use crate::tables::Tables;
use crate::{Error, Result, Stream};

/// Where an engine runs. It prints as `cpu` or `cuda:N`, and parses from those and `cuda`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The host's processor.
    Cpu,
    /// The NVIDIA GPU with this ordinal.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "cpu" | "cpu:0" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            other => other.strip_prefix("cuda:").and_then(|n| n.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| Error::input("device", format!("{text:?}; expected cpu, cuda or cuda:N")))
    }
}

pub(crate) enum Backend {
    Cpu(Cpu),
    #[cfg(feature = "cuda")]
    Cuda(Gpu),
}

/// Runs jobs on one device.
///
/// Make one for each thread and keep it: the first call of a kind loads kernels and builds tables,
/// and later ones reuse them. The workspace grows only for a job larger than any before. An engine
/// leaves the calling thread's CUDA context and rayon's global pool as they were.
///
/// A CPU engine starts threads of its own, as many as `RAYON_NUM_THREADS` or the machine has. Called
/// from inside a rayon pool, it uses that pool instead. Results do not depend on the number.
pub struct Engine {
    pub(crate) backend: Backend,
    pub(crate) tables: Tables,
    #[cfg(feature = "cuda")]
    pub(crate) models: crate::tables::Copies,
    fallback_reason: Option<Error>,
}

impl Engine {
    /// GPU 0 if it is usable, and otherwise the CPU; [`Engine::fallback_reason`] then says why.
    pub fn auto() -> Result<Self> {
        match Self::cuda(0) {
            Err(error @ Error::Input { .. }) => Err(error),
            Err(reason) => Ok(Self { fallback_reason: Some(reason), ..Self::cpu() }),
            engine => engine,
        }
    }

    /// The CPU, with the best instruction set that it has.
    pub fn cpu() -> Self {
        Self::new(Backend::Cpu(Cpu::new(fearless_simd::Level::new())))
    }

    /// The GPU with this ordinal, or an error that says why not and what to do. It never falls back.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "cuda")]
        return Gpu::open(ordinal).map(|gpu| Self::new(Backend::Cuda(gpu)));
        #[cfg(not(feature = "cuda"))]
        Err(Error::Unavailable {
            problem: format!("this build of rotvote cannot use GPU {ordinal} or any other"),
            remedy: "Build it with the `cuda` feature.".into(),
        })
    }

    /// That device, such as one from a setting. Like [`Engine::cuda`], it never falls back.
    ///
    /// ```
    /// # use rotvote::*;
    /// assert_eq!(Engine::open("cpu".parse()?)?.device(), Device::Cpu);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn open(device: Device) -> Result<Self> {
        match device {
            Device::Cpu => Ok(Self::cpu()),
            Device::Cuda(ordinal) => Self::cuda(ordinal),
        }
    }

    pub(crate) fn new(backend: Backend) -> Self {
        Self {
            backend,
            tables: Tables::default(),
            #[cfg(feature = "cuda")]
            models: Default::default(),
            fallback_reason: None,
        }
    }

    /// The device that runs this engine's jobs.
    pub fn device(&self) -> Device {
        match &self.backend {
            Backend::Cpu(_) => Device::Cpu,
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => Device::Cuda(gpu.ordinal()),
        }
    }

    /// The device in words, for logs: the GPU's model and driver, or the CPU's instruction set.
    pub fn description(&self) -> String {
        match &self.backend {
            Backend::Cpu(cpu) => cpu.description(),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => gpu.description().into(),
        }
    }

    /// A GPU engine's own stream, for protocols such as DLPack in which the producer of an array makes the
    /// consumer's stream wait. Name it in [`View::from_raw_device`](crate::View::from_raw_device) then, by way of
    /// [`Stream::as_raw`], as a job borrows the engine too. It lasts as long as the engine.
    pub fn stream(&self) -> Option<Stream<'_>> {
        match &self.backend {
            Backend::Cpu(_) => None,
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => Some(gpu.stream()),
        }
    }

    /// Why [`Engine::auto`] did not choose the GPU.
    pub fn fallback_reason(&self) -> Option<&Error> {
        self.fallback_reason.as_ref()
    }

    /// The memory that the engine keeps between jobs, on the host and the device together.
    pub fn workspace_bytes(&self) -> usize {
        self.tables.bytes()
            + match &self.backend {
                Backend::Cpu(cpu) => cpu.workspace_bytes(),
                #[cfg(feature = "cuda")]
                Backend::Cuda(gpu) => gpu.workspace_bytes(),
            }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Engine({}: {})", self.device(), self.description())
    }
}
