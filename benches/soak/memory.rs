//! Measures memory, and judges whether it has stayed flat.

use std::fmt;

use cudarc::driver::CudaContext;
use rotvote::Engine;

use crate::heap;

/// In bytes.
pub struct Usage {
    workspace: usize,
    /// A leak can hide from the resident size in pages that were freed before, but not from this.
    heap: usize,
    /// Only Linux tells.
    resident: Option<usize>,
    /// Shown but not judged, as other processes may share the card.
    free_on_device: Option<usize>,
}

impl Usage {
    pub const HEADING: &str = "workspace MB    heap MB  resident MB  device free MB";

    pub fn now(engine: &Engine, context: Option<&CudaContext>) -> Self {
        let resident = std::fs::read_to_string("/proc/self/status").ok().and_then(|status| {
            let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
            line.split_whitespace().next()?.parse().ok().map(|kilobytes: usize| kilobytes << 10)
        });
        Self {
            workspace: engine.workspace_bytes(),
            heap: heap::live(),
            resident,
            free_on_device: context.map(|context| context.mem_get_info().unwrap().0),
        }
    }

    /// What has grown by more than its slack. A new order of jobs may split the workspace differently, and
    /// the system's allocator may keep more pages; but a byte leaked by each of a million calls is too much.
    pub fn growth_since(&self, warm: &Self) -> Option<String> {
        [
            ("the workspace", warm.workspace, self.workspace, warm.workspace / 50),
            ("the heap", warm.heap, self.heap, 256 << 10),
            ("resident memory", warm.resident.unwrap_or(0), self.resident.unwrap_or(0), 32 << 20),
        ]
        .into_iter()
        .find(|(_, before, now, slack)| *now > before + slack)
        .map(|(what, before, now, _)| format!("{what} grew from {before} to {now} bytes"))
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [workspace, heap, resident, free] =
            [Some(self.workspace), Some(self.heap), self.resident, self.free_on_device].map(
                |bytes| bytes.map_or("-".into(), |bytes| format!("{:.3}", bytes as f64 / 1e6)),
            );
        write!(f, "{workspace:>12} {heap:>10} {resident:>12} {free:>15}")
    }
}
