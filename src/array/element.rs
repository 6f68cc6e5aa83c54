//! Element types.

use std::fmt;

/// The element type of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    // `Format` in cuda/array.cuh relies on the order of the first four.
    F16,
    BF16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl DType {
    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    pub(crate) fn is_real(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    pub(crate) fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The integer of this type whose bits, extended with zeros, are `bits`.
    pub(crate) fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size();
        if self.is_signed_integer() {
            ((bits << unused) as i64 >> unused).into()
        } else {
            bits.into()
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub(super) mod private {
    /// Other crates cannot make one, so they cannot call what takes it.
    pub struct Token;

    /// Keeps other crates from adding element types. Every type that has it is plain data: any bits
    /// are a value, and there is no padding.
    pub trait Sealed: Copy + Send + Sync + 'static {
        fn dtype(_: Token) -> super::DType;
        /// The length of the axis that a row adds.
        fn width(_: Token) -> Option<usize>;
    }
}

/// A Rust type that has a [`DType`]: `f32`, `f64`, `half::f16`, `half::bf16` or an integer.
pub trait Element: Row {}

/// What a slice of input may hold: an [`Element`], or an array of them such as `[f32; 3]`.
pub trait Row: private::Sealed {}

macro_rules! elements {
    ($($type:ty => $dtype:expr),* $(,)?) => {$(
        impl private::Sealed for $type {
            fn dtype(_: private::Token) -> DType {
                $dtype
            }
            fn width(_: private::Token) -> Option<usize> {
                None
            }
        }
        impl Row for $type {}
        impl Element for $type {}
    )*};
}

elements! {
    half::f16 => DType::F16, half::bf16 => DType::BF16, f32 => DType::F32, f64 => DType::F64,
    i8 => DType::I8, i16 => DType::I16, i32 => DType::I32, i64 => DType::I64,
    u8 => DType::U8, u16 => DType::U16, u32 => DType::U32, u64 => DType::U64,
    isize => if isize::BITS == 64 { DType::I64 } else { DType::I32 },
    usize => if usize::BITS == 64 { DType::U64 } else { DType::U32 },
}

impl<T: Element, const N: usize> private::Sealed for [T; N] {
    fn dtype(token: private::Token) -> DType {
        T::dtype(token)
    }

    fn width(_: private::Token) -> Option<usize> {
        Some(N)
    }
}

impl<T: Element, const N: usize> Row for [T; N] {}

/// Evaluates `$body` with `$T` as the floating-point type that `$dtype` names.
macro_rules! with_real {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            DType::F32 => {
                type $T = f32;
                $body
            }
            DType::F16 => {
                type $T = half::f16;
                $body
            }
            DType::BF16 => {
                type $T = half::bf16;
                $body
            }
            _ => {
                type $T = f64;
                $body
            }
        }
    };
}

/// Evaluates `$body` with `$T` as the unsigned integer of `$dtype`'s size.
macro_rules! with_unsigned {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype.size() {
            4 => {
                type $T = u32;
                $body
            }
            2 => {
                type $T = u16;
                $body
            }
            1 => {
                type $T = u8;
                $body
            }
            _ => {
                type $T = u64;
                $body
            }
        }
    };
}

pub(super) use {with_real, with_unsigned};
