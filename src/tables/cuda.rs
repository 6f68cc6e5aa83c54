//! An engine's copies, on its GPU, of arrays that any engine may use.

use std::sync::{Arc, OnceLock, Weak};

use crate::gpu::Memory;

type Arrays = [OnceLock<Arc<Memory>>; 7];

/// A copy lasts until its owner has been dropped and another is used.
#[derive(Default)]
pub(crate) struct Copies(Vec<(Weak<dyn Send + Sync>, Arrays)>);

impl Copies {
    /// The places for `owner`'s arrays, which start empty.
    pub fn of<T: Send + Sync + 'static>(&mut self, owner: &Arc<T>) -> &Arrays {
        self.0.retain(|(known, _)| known.strong_count() != 0);
        let owner: Weak<dyn Send + Sync> = Arc::<T>::downgrade(owner);
        let at = self.0.iter().position(|(known, _)| known.ptr_eq(&owner)).unwrap_or_else(|| {
            self.0.push((owner, Arrays::default()));
            self.0.len() - 1
        });
        &self.0[at].1
    }
}
