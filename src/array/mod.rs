//! Arrays: borrowed [`View`]s for inputs and owned [`Buffer`]s for outputs, on host or device.

mod buffer;
mod constant;
mod convert;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod element;
mod host;
#[cfg(feature = "cuda")]
mod interop;
mod layout;
mod matrix;
mod view;

pub use buffer::Buffer;
pub(crate) use buffer::zeroed;
pub(crate) use constant::Constant;
pub use element::{DType, Element, Row};
pub(crate) use host::{Rows, WideRows};
pub(crate) use layout::Layout;
pub(crate) use matrix::{Kind, Matrix};
pub use view::View;
