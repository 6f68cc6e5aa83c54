//! The borrowed array that every job takes.

use std::marker::PhantomData;

use super::element::private::Token;
use super::{DType, Layout, Row};
use crate::{Error, Result, Stream};

/// Where the element with index zero lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Host(*const u8),
    /// `stream` may still be writing it.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    Device {
        address: u64,
        stream: Option<Stream<'static>>,
        /// The GPU on which the address is known to be good, as a buffer's is.
        owner: Option<usize>,
    },
}

/// A borrowed array of up to four axes: its element type, shape, strides and location.
///
/// Jobs take anything that converts into one:
///
/// - slices, arrays and `Vec`s of an [`Element`](crate::Element), or of rows such as `[f32; 3]`;
/// - ndarray's arrays and views, with any strides;
/// - cudarc's `CudaSlice` and its views, ordered after the last write that cudarc knows of;
/// - a [`Buffer`](crate::Buffer).
///
/// A GPU engine uploads host data and uses device data where it lies.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub(crate) place: Place,
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a view is a shared borrow of plain numbers.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// # Safety
    /// A host `place` must be aligned, and every element of `layout` readable for `'a`.
    pub(super) unsafe fn new(place: Place, dtype: DType, layout: Layout) -> Self {
        Self { place, dtype, layout, borrow: PhantomData }
    }

    /// Views device memory that another library owns, such as a PyTorch tensor's.
    ///
    /// `strides` count elements and may be zero or negative; `None` means packed rows. Jobs wait for
    /// the work that is on `stream` when they start; `None` means that the data is complete.
    /// Jobs also check that the memory is on their GPU and lies within one allocation.
    ///
    /// # Safety
    /// For `'a`, and until every job that uses the view has ended, the memory must stay allocated,
    /// and nothing but earlier work on `stream` may write it.
    pub unsafe fn from_raw_device(
        address: u64,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[isize]>,
        stream: Option<Stream<'a>>,
    ) -> Result<Self> {
        let place = Place::Device { address, stream: stream.map(Stream::unbound), owner: None };
        // SAFETY: the place is not on the host.
        Ok(unsafe { Self::new(place, dtype, Layout::given(shape, strides)?) })
    }

    /// Views host memory that another library owns, such as a NumPy array's. `strides` are as in
    /// [`View::from_raw_device`]. A pointer that is null or not aligned is an error unless the view is empty.
    ///
    /// # Safety
    /// For `'a`, every element must be readable and must not change.
    pub unsafe fn from_raw_host(
        data: *const u8,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        let layout = Layout::given(shape, strides)?;
        let data = if layout.len() == 0 { std::ptr::dangling::<u64>().cast() } else { data };
        if data.is_null() || !data.addr().is_multiple_of(dtype.size()) {
            return Err(Error::input(
                "data",
                format!("the pointer {data:p} is null or not aligned for {dtype}"),
            ));
        }
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe { Self::new(Place::Host(data), dtype, layout) })
    }

    /// The same elements in another shape. The view must be packed.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let layout = Layout::given(shape, None)?;
        if layout.len() != self.layout.len() {
            let problem = format!("{shape:?}; expected one of {} elements", self.layout.len());
            return Err(Error::input("shape", problem));
        }
        self.window(0, layout)
    }

    /// Any regular selection from a packed view. `offset` and `strides` count elements.
    ///
    /// ```
    /// // Positions out of rows of x, y, z and intensity.
    /// let scan = vec![0.0f32; 100 * 4];
    /// let points = rotvote::View::from(&scan).strided(0, &[100, 3], &[4, 1])?;
    /// assert_eq!(rotvote::Engine::cpu().upload(points)?.shape(), [100, 3]);
    /// # Ok::<(), rotvote::Error>(())
    /// ```
    pub fn strided(self, offset: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        self.window(offset, Layout::given(shape, Some(strides))?)
    }

    fn window(self, offset: usize, layout: Layout) -> Result<Self> {
        if !self.layout.checked("view")?.is_packed() {
            return Err(Error::input(
                "view",
                "it has gaps or is not row-major; expected a packed one",
            ));
        }
        let len = self.layout.len();
        let inside = |at: isize| offset.checked_add_signed(at).is_some_and(|at| at <= len);
        if !layout.span().is_some_and(|span| inside(span.start) && inside(span.end)) {
            let problem = format!("from offset {offset} they reach outside the {len} elements");
            return Err(Error::input("strides", problem));
        }
        // SAFETY: every element of the window is one of this view's.
        Ok(unsafe { self.moved(offset as isize, layout) })
    }

    /// The last axis must have the length 1.
    pub(crate) fn without_last_axis(self) -> Self {
        let (shape, (_, strides)) = (self.layout.shape(), self.layout.padded());
        assert_eq!(shape.last(), Some(&1));
        Self { layout: Layout::new(&shape[..shape.len() - 1], &strides[..shape.len() - 1]), ..self }
    }

    /// # Safety
    /// Every element that is read through the result must be one of this view's.
    pub(super) unsafe fn moved(self, elements: isize, layout: Layout) -> Self {
        let bytes = elements.wrapping_mul(self.dtype.size() as isize);
        let place = match self.place {
            Place::Host(data) => Place::Host(data.wrapping_offset(bytes)),
            Place::Device { address, stream, owner } => {
                Place::Device { address: address.wrapping_add_signed(bytes as i64), stream, owner }
            }
        };
        // SAFETY: the caller's promise.
        unsafe { Self::new(place, self.dtype, layout) }
    }

    /// The data's address, or an error for a CPU engine to return.
    pub(crate) fn host(&self, argument: &'static str) -> Result<*const u8> {
        match self.place {
            Place::Host(data) => Ok(data),
            Place::Device { .. } if self.layout.len() == 0 => Ok(std::ptr::null()),
            Place::Device { address, .. } => Err(Error::input(
                argument,
                format!(
                    "the pointer {address:#x} was passed as device memory, but this call runs on \
                     the CPU; expected host memory. Only a GPU engine reads device memory"
                ),
            )),
        }
    }
}

pub(super) fn layout_of_rows<R: Row>(rows: usize) -> Layout {
    match R::width(Token) {
        Some(width) => Layout::packed(&[rows, width]),
        None => Layout::packed(&[rows]),
    }
}
