//! Checks the caller's pointers and streams before a kernel can trip over them.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUmemorytype, CUpointer_attribute as Attribute};

use super::driver::call;
use super::{Job, StreamHandle};
use crate::{Error, Result};

/// What the driver knows of an address; all zero if it knows nothing.
#[derive(Default)]
struct Allocation {
    memory_type: u32,
    managed: u32,
    ordinal: i32,
    context: usize,
    start: u64,
    size: usize,
}

impl Allocation {
    fn at(address: u64) -> Result<Self> {
        let mut found = Self::default();
        let mut attributes = [
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            Attribute::CU_POINTER_ATTRIBUTE_CONTEXT,
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut values: [*mut c_void; 6] = [
            (&raw mut found.memory_type).cast(),
            (&raw mut found.managed).cast(),
            (&raw mut found.ordinal).cast(),
            (&raw mut found.context).cast(),
            (&raw mut found.start).cast(),
            (&raw mut found.size).cast(),
        ];
        // SAFETY: each value has its attribute's type. The address is looked up, not read.
        unsafe {
            call!(cuPointerGetAttributes(6, attributes.as_mut_ptr(), values.as_mut_ptr(), address))
        }?;
        Ok(found)
    }
}

const HOST: u32 = CUmemorytype::CU_MEMORYTYPE_HOST as u32;

impl Job<'_> {
    /// An error unless `span`, which holds the element at `first`, is memory of this GPU.
    pub fn check_memory(&self, argument: &'static str, first: u64, span: Range<u64>) -> Result<()> {
        let context = &self.gpu.context;
        let found = if first == 0 { Allocation::default() } else { Allocation::at(first)? };
        let managed = found.managed != 0;
        let what = if first == 0 {
            "null".into()
        } else if found.memory_type == 0 {
            "host memory, or memory that was freed".into()
        } else if found.memory_type == HOST && !managed {
            "pinned host memory".into()
        } else if found.ordinal as usize != context.ordinal && !managed {
            format!("memory of GPU {}", found.ordinal)
        } else if found.context != 0 && found.context != context.handle && !managed {
            "memory of a context other than the primary one".into()
        } else if span.start < found.start || span.end - found.start > found.size as u64 {
            let problem = format!(
                "its shape and strides span {span:#x?}, beyond its allocation of {} bytes at {:#x}",
                found.size, found.start
            );
            return Err(Error::input(argument, problem));
        } else {
            return Ok(());
        };
        let expected = format!("expected device memory of GPU {}", context.ordinal);
        Err(Error::input(argument, format!("the pointer {first:#x} is {what}; {expected}")))
    }

    pub fn check_stream(&self, argument: &'static str, stream: StreamHandle) -> Result<()> {
        let (context, mut owner) = (&self.gpu.context, null_mut());
        // SAFETY: whoever made the `Stream` vouched for its handle.
        unsafe { call!(cuStreamGetCtx(stream as _, &mut owner)) }?;
        if owner as usize == context.handle {
            return Ok(());
        }
        let problem = format!(
            "the stream {stream:#x} belongs to another GPU or context; expected one of GPU {}",
            context.ordinal
        );
        Err(Error::input(argument, problem))
    }
}
