//! The names that each protocol has for an element type.

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use rotvote::DType;

/// With its kind in the array interfaces, its DLPack code, and its name in NumPy.
const ALL: [(DType, char, Code, &str); 12] = [
    (DType::F32, 'f', Code::FLOAT, "float32"),
    (DType::F64, 'f', Code::FLOAT, "float64"),
    (DType::F16, 'f', Code::FLOAT, "float16"),
    (DType::BF16, 'V', Code::BFLOAT, "bfloat16"),
    (DType::I8, 'i', Code::INT, "int8"),
    (DType::I16, 'i', Code::INT, "int16"),
    (DType::I32, 'i', Code::INT, "int32"),
    (DType::I64, 'i', Code::INT, "int64"),
    (DType::U8, 'u', Code::UINT, "uint8"),
    (DType::U16, 'u', Code::UINT, "uint16"),
    (DType::U32, 'u', Code::UINT, "uint32"),
    (DType::U64, 'u', Code::UINT, "uint64"),
];

pub const BOOLEAN: DLDataType = DLDataType::scalar(Code::BOOL, 8);

pub const EXPECTED: &str = "expected floats of 16 to 64 bits, integers or booleans";

fn entry(dtype: DType) -> (DType, char, Code, &'static str) {
    ALL.into_iter().find(|entry| entry.0 == dtype).expect("every type is listed")
}

/// Booleans are bytes. bfloat16 has no kind of its own, so it must have been `named`.
pub fn of_kind(kind: char, size: usize, named: impl FnOnce() -> Option<String>) -> Option<DType> {
    let kind = if kind == 'b' { 'u' } else { kind };
    let (dtype, .., name) = ALL.into_iter().find(|own| (own.1, own.0.size()) == (kind, size))?;
    (kind != 'V' || named()?.ends_with(name)).then_some(dtype)
}

pub fn of_dlpack(given: DLDataType) -> Option<DType> {
    let code = if given.code == Code::BOOL { Code::UINT } else { given.code };
    ALL.into_iter().map(|own| own.0).find(|&own| dlpack(own) == DLDataType { code, ..given })
}

pub fn dlpack(dtype: DType) -> DLDataType {
    DLDataType::scalar(entry(dtype).2, 8 * dtype.size() as u8)
}

pub fn typestr(dtype: DType) -> String {
    format!("<{}{}", entry(dtype).1, dtype.size())
}

pub fn name(dtype: DType) -> &'static str {
    entry(dtype).3
}
