// The reductions of internal/collectives/reduce, on the elements of 16 bytes at once.
#pragma once
#include <string.h>

#include <type_traits>

#include "portable.cuh"
#include "program.h"

template <class To, class From> DEVICE To same_bits(From from) {
	static_assert(sizeof(To) == sizeof(From));
	To to;
	memcpy(&to, &from, sizeof to);
	return to;
}

// A format has the Bits that are stored, and the Number that is computed with.
template <class Stored, class Computed = Stored> struct Plain {
	using Bits = Stored;
	using Number = Computed;
	static DEVICE Number read(Bits bits) { return bits; }
	static DEVICE Bits write(Number number) { return (Bits)number; }
};

struct Half : Plain<uint16_t, float> {
	static DEVICE float read(uint16_t bits) { return from_half(bits); }
	static DEVICE uint16_t write(float number) { return to_half(number); }
};

struct BFloat16 : Plain<uint16_t, float> {
	static DEVICE float read(uint16_t bits) { return same_bits<float>((uint32_t)bits << 16); }
	static DEVICE uint16_t write(float number) {
		const uint32_t bits = same_bits<uint32_t>(number);
		return number != number ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
	}
};

template <class Format, class Operation> DEVICE Chunk each_element(Chunk a, Chunk b, Operation operation) {
	constexpr int count = sizeof(Chunk) / sizeof(typename Format::Bits);
	struct Elements {
		typename Format::Bits at[count];
	};
	Elements x = same_bits<Elements>(a), y = same_bits<Elements>(b);
#pragma unroll
	for (int i = 0; i < count; i++) x.at[i] = Format::write(operation(Format::read(x.at[i]), Format::read(y.at[i])));
	return same_bits<Chunk>(x);
}

template <class Visit> DEVICE Chunk in_format(unsigned element, Visit visit) {
	switch (element) {
	case AS_INT8: return visit(Plain<int8_t, int32_t>{});
	case AS_UINT8: return visit(Plain<uint8_t, uint32_t>{});
	case AS_INT32: return visit(Plain<int32_t>{});
	case AS_UINT32: return visit(Plain<uint32_t>{});
	case AS_INT64: return visit(Plain<int64_t>{});
	case AS_UINT64: return visit(Plain<uint64_t>{});
	case AS_HALF: return visit(Half{});
	case AS_FLOAT: return visit(Plain<float>{});
	case AS_DOUBLE: return visit(Plain<double>{});
	default: return visit(BFloat16{});
	}
}

// Integers must wrap, which in C++ only unsigned ones do.
template <class Number> DEVICE auto wrapping(Number number) {
	if constexpr (std::is_integral_v<Number>) return (std::make_unsigned_t<Number>)number;
	else return number;
}

// These two are calls, so that one kernel with one copy of them serves every type and op.
inline CALLED Chunk reduce_chunks(unsigned element, unsigned reduction, Chunk a, Chunk b) {
	return in_format(element, [&](auto format) {
		using Format = decltype(format);
		using Number = typename Format::Number;
		switch (reduction) {
		case BY_PROD: return each_element<Format>(a, b, [](Number x, Number y) { return (Number)(wrapping(x) * wrapping(y)); });
		case BY_MAX: return each_element<Format>(a, b, [](Number x, Number y) { return x > y ? x : y; });
		case BY_MIN: return each_element<Format>(a, b, [](Number x, Number y) { return x < y ? x : y; });
		default: return each_element<Format>(a, b, [](Number x, Number y) { return (Number)(wrapping(x) + wrapping(y)); });
		}
	});
}

inline CALLED Chunk divide_chunk(unsigned element, Chunk sums, unsigned divisor) {
	return in_format(element, [&](auto format) {
		using Number = typename decltype(format)::Number;
		return each_element<decltype(format)>(sums, sums, [&](Number sum, Number) { return sum / (Number)divisor; });
	});
}
