// Reading the caller's arrays where they lie, whatever their element type and strides.
#pragma once
#include "common.cuh"

// The floating-point values of `DType` in src/array/element.rs. Integers go by their size alone.
enum Format : u16 { F16, BF16, F32, F64 };

// Strides count bytes. An absent array has no data.
struct Matrix {
    const char* data;
    i64 row_stride, column_stride;
    u32 rows;
    u16 format, element_size;

    template <class T> DEVICE T at(u32 row, u32 column = 0) const {
        const char* element = data + row * row_stride + column * column_stride;
        __builtin_assume(__isGlobal(element));
        return *reinterpret_cast<const T*>(element);
    }

    DEVICE Matrix from_column(u32 column) const {
        return {data + column * column_stride, row_stride, column_stride, rows, format, element_size};
    }
};
static_assert(sizeof(Matrix) == 32, "see src/array/cuda.rs");

struct Half {
    u16 bits;
};
struct Brain {
    u16 bits;
};

// An element as the narrower of float and double that holds it exactly.
DEVICE double widen(double x) { return x; }
DEVICE float widen(float x) { return x; }
DEVICE float widen(Brain x) { return __uint_as_float(u32(x.bits) << 16); }
DEVICE float widen(Half x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

// These call `body` with a value of the element type. Choosing once, outside the body, lets its
// loads be in flight together.
template <class Body> DEVICE auto with_real(const Matrix& m, Body body) -> decltype(body(0.f)) {
    if (m.format == F32) return body(float{});
    if (m.format == F64) return body(double{});
    if (m.format == F16) return body(Half{});
    return body(Brain{});
}

template <class Body> DEVICE auto with_unsigned(u32 size, Body body) -> decltype(body(0u)) {
    if (size == 4) return body(u32{});
    if (size == 8) return body(u64{});
    if (size == 2) return body(u16{});
    return body(u8{});
}

DEVICE float float_at(const Matrix& m, u32 row, u32 column) {
    return with_real(m, [&](auto type) { return float(widen(m.at<decltype(type)>(row, column))); });
}

DEVICE double real_at(const Matrix& m, u32 row) {
    return with_real(m, [&](auto type) { return double(widen(m.at<decltype(type)>(row))); });
}

DEVICE double3 point_at(const Matrix& m, u32 row) {
    return with_real(m, [&](auto type) {
        using T = decltype(type);
        return double3{widen(m.at<T>(row, 0)), widen(m.at<T>(row, 1)), widen(m.at<T>(row, 2))};
    });
}

// Row `i` minus row `j`. It is rounded to float only afterwards, so map coordinates lose nothing.
DEVICE float3 difference(const Matrix& m, u32 i, u32 j) {
    return with_real(m, [&](auto type) {
        using T = decltype(type);
        auto along = [&](u32 axis) { return float(widen(m.at<T>(i, axis)) - widen(m.at<T>(j, axis))); };
        return float3{along(0), along(1), along(2)};
    });
}

// Both indices of a row, read as unsigned, which makes a negative one too large.
DEVICE ulonglong2 pair_at(const Matrix& m, u32 row) {
    return with_unsigned(m.element_size, [&](auto type) {
        using T = decltype(type);
        return ulonglong2{m.at<T>(row, 0), m.at<T>(row, 1)};
    });
}
