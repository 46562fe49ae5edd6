package ptx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	integers = "u16 s16 u32 s32 u64 s64"
	bits     = "b16 b32 b64"
	floats   = "f32 f64"
	values   = integers + " " + bits + " " + floats
	stored   = "u8 s8 b8 " + values
)

// meanings are those of NVIDIA's PTX ISA, in C++, for the thread of standin/testdata/machine.h. T is the type that ends
// the instruction's name, and A, B and C are the operands after the first, as that type.
var meanings = []struct {
	name        string
	operands    int
	types, code string
}{
	{"mov", 2, values + " pred", "set(0, A)"},
	{"mov.pack", 3, "b64", "set(0, (u64)get<u32>(2) << 32 | get<u32>(1))"},
	{"mov.unpack", 3, "b64", "T whole = B; set<u32>(0, whole), set<u32>(1, whole >> 32)"},
	{"cvta.to", 2, "u64", "set(0, A)"},
	{"selp", 4, values, "set(0, get<pred>(3) ? A : B)"},
	{"add", 3, integers, "set<T>(0, A + B)"},
	{"sub", 3, integers, "set<T>(0, A - B)"},
	{"neg", 2, "s16 s32 s64", "set<T>(0, -A)"},
	{"mul.lo", 3, integers, "set<T>(0, A * B)"},
	{"mad.lo", 4, integers, "set<T>(0, A * B + C)"},
	{"mul.hi", 3, "u32 u64", "set<T>(0, (unsigned __int128)A * B >> WIDTH)"},
	{"mul.wide", 3, "u32 s32", "set<u64>(0, (u64)A * (u64)B)"},
	{"div", 3, integers, "set<T>(0, (__int128)A / divisor(B))"},
	{"rem", 3, "u16 u32 u64", "set<T>(0, A % divisor(B))"},
	{"min", 3, integers, "set(0, A < B ? A : B)"},
	{"max", 3, integers, "set(0, A > B ? A : B)"},
	{"add", 3, floats, "set(0, rounded(A + B))"},
	{"mul", 3, floats, "set(0, rounded(A * B))"},
	{"div.rn", 3, floats, "set(0, rounded(A / B))"},
	{"fma.rn", 4, floats, "set(0, rounded(std::fma(A, B, C)))"},
	{"and", 3, bits + " pred", "set<T>(0, A & B)"},
	{"or", 3, bits + " pred", "set<T>(0, A | B)"},
	{"xor", 3, bits + " pred", "set<T>(0, A ^ B)"},
	{"not", 2, bits, "set<T>(0, ~A)"},
	{"not", 2, "pred", "set(0, !A)"},
	{"shl", 3, bits, "set<T>(0, get<u32>(2) < WIDTH ? A << get<u32>(2) : 0)"},
	{"shr", 3, integers + " " + bits, "set<T>(0, (__int128)A >> std::min(get<u32>(2), WIDTH))"},
	{"bfi", 5, "b32 b64", "set(0, insert_bits(A, B, get<u8>(3), get<u8>(4)))"},
	{"prmt", 4, "b32", "set(0, permute((u64)B << 32 | A, C))"},
	{"setp.eq", 3, values, "set(0, A == B)"},
	{"setp.ne", 3, values, "set(0, A < B || A > B)"},
	{"setp.lt", 3, integers + " " + floats, "set(0, A < B)"},
	{"setp.le", 3, integers + " " + floats, "set(0, A <= B)"},
	{"setp.gt", 3, integers + " " + floats, "set(0, A > B)"},
	{"setp.ge", 3, integers + " " + floats, "set(0, A >= B)"},
	{"setp.nan", 3, floats, "set(0, A != A || B != B)"},
	{"cvt.u16", 2, integers, "set<u16>(0, A)"},
	{"cvt.u32", 2, integers, "set<u32>(0, A)"},
	{"cvt.u64", 2, integers, "set<u64>(0, A)"},
	{"cvt.s32", 2, "s8 " + integers, "set<s32>(0, A)"},
	{"cvt.s64", 2, "s8 " + integers, "set<s64>(0, A)"},
	{"cvt.rn.f32", 2, integers, "set<f32>(0, A)"},
	{"cvt.rn.f64", 2, integers, "set<f64>(0, A)"},
	{"cvt.f32", 2, "f16", "set(0, rounded((f32)A))"},
	{"cvt.rn.f16", 2, "f32", "set(0, rounded((f16)A))"},
	{"ld", 2, stored, "set(0, load(global<T>(1)))"},
	{"ld.relaxed", 2, "u8 u16 u32 u64", "set(0, load(global<T>(1))), waits = true"},
	{"ld.v2", 3, "u32 u64", "T *pair = global<T>(2, 2); set(0, load(pair)), set(1, load(pair + 1))"},
	{"ld.shared", 2, stored, "set(0, *within<T>(block.shared, 1))"},
	{"ld.param", 2, stored, "set(0, *within<T>(grid.argument, 1))"},
	{"ld.call", 2, values, "set(0, *within<T>(parameters, 1))"},
	{"st", 2, stored, "store(global<T>(0), A)"},
	{"st.v2", 3, "u32 u64", "T *pair = global<T>(0, 2); store(pair, A), store(pair + 1, B)"},
	{"st.shared", 2, stored, "*within<T>(block.shared, 0) = A"},
	{"st.call", 2, values, "*within<T>(parameters, 0) = A"},
	{"red.add", 2, "u32 u64", "add(global<T>(0, 1, true), A)"},
	{"atom.add", 3, "u32 u64", "set(0, add(global<T>(1, 1, true), B))"},
	{"atom.shared.add", 3, "u32 u64", "set(0, add(within<T>(block.shared, 1), B))"},
	{"atom.shared.min", 3, "u32 u64", "T *word = within<T>(block.shared, 1); set(0, std::exchange(*word, std::min(*word, B)))"},
	{"membar", 0, "", "fence()"},
	{"mov.%globaltimer", 1, "u64", "set(0, nanoseconds()), waits = true"},
	{"mov.%clock64", 1, "u64", "set(0, exact_nanoseconds() * 3 / 2 + registers[CTAID] * 1000000007), waits = true"},
	{"bra", 1, "", "if (jump()) return pause()"},
	{"call", 1, "", "back = next, jump()"},
	{"ret", 0, "", "if (!back) return leave(); next = std::exchange(back, nullptr)"},
	{"bar.red.and", 3, "pred", "return meet(block.barrier, get<u32>(1) == 0, B)"},
	{"bar.warp.sync", 1, "", "return meet(block.warps[registers[TID] / 32], get<s32>(0) == -1)"},
}

// plain drops the qualifiers that mean nothing here, where memory is one space and every access to it acquires or
// releases. A load that another thread's store may be meant for stays apart, since a thread may wait with it.
func plain(name string) string {
	parts := strings.Split(name, ".")
	if parts[0] == "ld" && (slices.Contains(parts, "acquire") || slices.Contains(parts, "relaxed")) {
		parts[0] = "ld.relaxed"
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool {
		return slices.Contains([]string{"acquire", "release", "relaxed", "volatile", "global", "sys", "gpu", "uni"}, part)
	}), ".")
}

// form is an instruction of one type.
type form struct {
	number   uint32
	operands int
	writes   bool // its first operand
}

// Cases is the body of a C++ switch that executes an instruction, by its number.
var forms, Cases = func() (map[string]form, string) {
	forms, cases := map[string]form{}, new(strings.Builder)
	for _, m := range meanings {
		for kind := range strings.SplitSeq(m.types, " ") {
			fmt.Fprintf(cases, "case %d: { using T = %s; %s; break; } ", len(forms), cmp.Or(kind, "void"), m.code)
			forms[strings.TrimSuffix(m.name+"."+kind, ".")] = form{uint32(len(forms)), m.operands, strings.HasPrefix(m.code, "set")}
		}
	}
	return forms, cases.String()
}()
