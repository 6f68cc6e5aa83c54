//! What a back end needs to know of how its job was called.

/// When the caller will read a job's answer.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) enum Schedule {
    Now,
    /// Later, with the job on this stream or on one of our choosing.
    Later(Option<crate::Stream<'static>>),
}
