//! Tables that both back ends read.

/// Data made on the host, and copied to the engine's GPU when a job first needs it there.
pub(crate) struct Constant<T> {
    data: Vec<T>,
    #[cfg(feature = "cuda")]
    copy: std::sync::OnceLock<std::sync::Arc<crate::gpu::Memory>>,
}

impl<T: bytemuck::Pod> Constant<T> {
    pub fn new(mut data: Vec<T>) -> Self {
        data.shrink_to_fit();
        Self {
            data,
            #[cfg(feature = "cuda")]
            copy: Default::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.data.as_slice())
    }

    #[cfg(feature = "cuda")]
    pub fn address(&self, job: &mut crate::gpu::Job) -> crate::Result<u64> {
        job.constant(bytemuck::cast_slice(&self.data), &self.copy)
    }
}

impl<T> std::ops::Deref for Constant<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.data
    }
}
