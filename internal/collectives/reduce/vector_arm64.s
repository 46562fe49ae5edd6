//go:build !purego

#include "textflag.h"

// Instructions that Go 1.25's assembler lacks. They take register numbers, destination first.
#define ENCODE(bits, d, n, m) WORD $(bits | (m)<<16 | (n)<<5 | (d))
#define MUL_16B(d, n, m)  ENCODE(0x4e209c00, d, n, m)
#define MUL_4S(d, n, m)   ENCODE(0x4ea09c00, d, n, m)
#define SMAX_16B(d, n, m) ENCODE(0x4e206400, d, n, m)
#define SMAX_4S(d, n, m)  ENCODE(0x4ea06400, d, n, m)
#define SMIN_16B(d, n, m) ENCODE(0x4e206c00, d, n, m)
#define SMIN_4S(d, n, m)  ENCODE(0x4ea06c00, d, n, m)
#define CMGT_2D(d, n, m)  ENCODE(0x4ee03400, d, n, m)
#define CMHI_2D(d, n, m)  ENCODE(0x6ee03400, d, n, m)
#define FADD_4S(d, n, m)  ENCODE(0x4e20d400, d, n, m)
#define FADD_2D(d, n, m)  ENCODE(0x4e60d400, d, n, m)
#define FMUL_4S(d, n, m)  ENCODE(0x6e20dc00, d, n, m)
#define FMUL_2D(d, n, m)  ENCODE(0x6e60dc00, d, n, m)
#define FDIV_4S(d, n, m)  ENCODE(0x6e20fc00, d, n, m)
#define FDIV_2D(d, n, m)  ENCODE(0x6e60fc00, d, n, m)
#define FCMGT_4S(d, n, m) ENCODE(0x6ea0e400, d, n, m)
#define FCMGT_2D(d, n, m) ENCODE(0x6ee0e400, d, n, m)
#define FCVTL_4S(d, n)    ENCODE(0x0e217800, d, n, 0)
#define FCVTL2_4S(d, n)   ENCODE(0x4e217800, d, n, 0)
#define FCVTN_4H(d, n)    ENCODE(0x0e216800, d, n, 0)
#define FCVTN2_8H(d, n)   ENCODE(0x4e216800, d, n, 0)

// Go has this one, but not by register number.
#define BIF_16B(d, n, m) ENCODE(0x6ee01c00, d, n, m)

// These set a = a op b, given register numbers. FMAX and FMIN would differ from a comparison for
// NaN and signed zeros. Division ignores b: the divisor is in V7.
#define APPLY(OP, a, b)       OP(a, a, b)
#define GREATER(ABOVE, a, b)  ABOVE(6, a, b); BIF_16B(a, b, 6)
#define LESSER(ABOVE, a, b)   ABOVE(6, b, a); BIF_16B(a, b, 6)
#define BY_DIVISOR(OP, a, b)  OP(a, a, 7)

// A recipe sets V0 = V0 op V1, by using OP in the way that FORM says. NATIVE is for the
// instructions that Go has, and takes the arrangement of lanes as its form.

#define NATIVE(lanes, OP) OP V1.lanes, V0.lanes, V0.lanes
#define DIRECT(FORM, OP) FORM(OP, 0, 1)

#define HALF(FORM, OP) \
	FCVTL_4S(2, 0) \
	FCVTL2_4S(3, 0) \
	FCVTL_4S(4, 1) \
	FCVTL2_4S(5, 1) \
	FORM(OP, 2, 4) \
	FORM(OP, 3, 5) \
	FCVTN_4H(0, 2) \
	FCVTN2_8H(0, 3)

#define BFLOAT16_CONSTANTS \
	VMOVI $0, V16.B16 \
	MOVW  $1, R4 \
	VDUP  R4, V17.S4 \
	MOVW  $0x7fff, R4 \
	VDUP  R4, V18.S4

// A NaN needs no care in ROUND: its low 16 bits are zero, so nothing carries out of them.
#define ROUND(v) \
	VUSHR $16, v.S4, V6.S4 \
	VAND  V17.B16, V6.B16, V6.B16 \
	VADD  V18.S4, v.S4, v.S4 \
	VADD  V6.S4, v.S4, v.S4

#define BFLOAT16(FORM, OP) \
	VZIP1 V0.H8, V16.H8, V2.H8 \
	VZIP2 V0.H8, V16.H8, V3.H8 \
	VZIP1 V1.H8, V16.H8, V4.H8 \
	VZIP2 V1.H8, V16.H8, V5.H8 \
	FORM(OP, 2, 4) \
	FORM(OP, 3, 5) \
	ROUND(V2) \
	ROUND(V3) \
	VUZP2 V3.H8, V2.H8, V0.H8

// R0 is to, R1 is a, R2 is b and R3 is the bytes left.

#define STEP(RECIPE, FORM, OP, MOVE, size) \
	MOVE size(R1), F0 \
	MOVE size(R2), F1 \
	RECIPE(FORM, OP) \
	MOVE F0, size(R0)

#define STEP_TINY(RECIPE, FORM, OP, MOVE, size) \
	MOVE  size(R1), R4 \
	MOVE  size(R2), R5 \
	FMOVS R4, F0 \
	FMOVS R5, F1 \
	RECIPE(FORM, OP) \
	FMOVS F0, R4 \
	MOVE  R4, size(R0)

// Two vectors at a time, which halves the loads and stores.
#define STEP32(RECIPE, FORM, OP) \
	FLDPQ.P 32(R1), (F0, F20) \
	FLDPQ.P 32(R2), (F1, F21) \
	RECIPE(FORM, OP) \
	VMOV    V0.B16, V22.B16 \
	VMOV    V20.B16, V0.B16 \
	VMOV    V21.B16, V1.B16 \
	RECIPE(FORM, OP) \
	FSTPQ.P (F22, F0), 32(R0)

// The tail goes in pieces of 16, 8, 4, 2 and 1 bytes, since a last vector that overlapped would
// combine some elements twice in place. It comes first, so that a short array takes few branches.
#define WALK(RECIPE, FORM, OP) \
	CMP $32, R3 \
	BGE long \
tail16: \
	TBZ $4, R3, tail8 \
	STEP(RECIPE, FORM, OP, FMOVQ.P, 16) \
tail8: \
	TBZ $3, R3, tailRest \
	STEP(RECIPE, FORM, OP, FMOVD.P, 8) \
tailRest: \
	TST $7, R3 \
	BNE tail4 \
	RET \
tail4: \
	TBZ $2, R3, tail2 \
	STEP(RECIPE, FORM, OP, FMOVS.P, 4) \
tail2: \
	TBZ $1, R3, tail1 \
	STEP_TINY(RECIPE, FORM, OP, MOVHU.P, 2) \
tail1: \
	TBZ $0, R3, done \
	STEP_TINY(RECIPE, FORM, OP, MOVBU.P, 1) \
done: \
	RET \
loop64: \
	STEP32(RECIPE, FORM, OP) \
	STEP32(RECIPE, FORM, OP) \
	SUB $64, R3 \
long: \
	CMP $64, R3 \
	BGE loop64 \
	TBZ $5, R3, tail16 \
	STEP32(RECIPE, FORM, OP) \
	B   tail16

#define ARGUMENTS \
	MOVD to+0(FP), R0 \
	MOVD a+8(FP), R1 \
	MOVD b+16(FP), R2 \
	MOVD bytes+24(FP), R3

#define COMBINE(RECIPE, FORM, OP) ARGUMENTS; WALK(RECIPE, FORM, OP)

#define FLOAT_DIVISOR SCVTFS R4, F7; VDUP V7.S[0], V7.S4
#define DOUBLE_DIVISOR SCVTFD R4, F7; VDUP V7.D[0], V7.D2

#define DIVIDE(DIVISOR, RECIPE, OP) \
	MOVD values+0(FP), R0 \
	MOVD bytes+8(FP), R3 \
	MOVD by+16(FP), R4 \
	MOVD R0, R1 \
	MOVD R0, R2 \
	DIVISOR \
	WALK(RECIPE, BY_DIVISOR, OP)

TEXT ·sum8(SB), NOSPLIT, $0-32
	COMBINE(NATIVE, B16, VADD)

TEXT ·prod8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, MUL_16B)

TEXT ·maxInt8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, SMAX_16B)

TEXT ·minInt8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, SMIN_16B)

TEXT ·maxUint8(SB), NOSPLIT, $0-32
	COMBINE(NATIVE, B16, VUMAX)

TEXT ·minUint8(SB), NOSPLIT, $0-32
	COMBINE(NATIVE, B16, VUMIN)

TEXT ·sum32(SB), NOSPLIT, $0-32
	COMBINE(NATIVE, S4, VADD)

TEXT ·prod32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, MUL_4S)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, SMAX_4S)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, SMIN_4S)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	COMBINE(NATIVE, S4, VUMAX)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	COMBINE(NATIVE, S4, VUMIN)

TEXT ·sum64(SB), NOSPLIT, $0-32
	COMBINE(NATIVE, D2, VADD)

// NEON has no 64-bit multiply.
TEXT ·prod64(SB), NOSPLIT, $0-32
	ARGUMENTS
	B more

pair:
	LDP.P 16(R1), (R4, R5)
	LDP.P 16(R2), (R6, R7)
	MUL   R6, R4
	MUL   R7, R5
	STP.P (R4, R5), 16(R0)

more:
	SUBS $16, R3
	BGE  pair
	TBZ  $3, R3, done
	MOVD (R1), R4
	MOVD (R2), R6
	MUL  R6, R4
	MOVD R4, (R0)

done:
	RET

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, GREATER, CMGT_2D)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, LESSER, CMGT_2D)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, GREATER, CMHI_2D)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, LESSER, CMHI_2D)

TEXT ·sumHalf(SB), NOSPLIT, $0-32
	COMBINE(HALF, APPLY, FADD_4S)

TEXT ·prodHalf(SB), NOSPLIT, $0-32
	COMBINE(HALF, APPLY, FMUL_4S)

TEXT ·maxHalf(SB), NOSPLIT, $0-32
	COMBINE(HALF, GREATER, FCMGT_4S)

TEXT ·minHalf(SB), NOSPLIT, $0-32
	COMBINE(HALF, LESSER, FCMGT_4S)

TEXT ·divHalf(SB), NOSPLIT, $0-24
	DIVIDE(FLOAT_DIVISOR, HALF, FDIV_4S)

TEXT ·sumFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, FADD_4S)

TEXT ·prodFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, FMUL_4S)

TEXT ·maxFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, GREATER, FCMGT_4S)

TEXT ·minFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, LESSER, FCMGT_4S)

TEXT ·divFloat(SB), NOSPLIT, $0-24
	DIVIDE(FLOAT_DIVISOR, DIRECT, FDIV_4S)

TEXT ·sumDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, FADD_2D)

TEXT ·prodDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, APPLY, FMUL_2D)

TEXT ·maxDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, GREATER, FCMGT_2D)

TEXT ·minDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, LESSER, FCMGT_2D)

TEXT ·divDouble(SB), NOSPLIT, $0-24
	DIVIDE(DOUBLE_DIVISOR, DIRECT, FDIV_2D)

TEXT ·sumBFloat16(SB), NOSPLIT, $0-32
	BFLOAT16_CONSTANTS
	COMBINE(BFLOAT16, APPLY, FADD_4S)

TEXT ·prodBFloat16(SB), NOSPLIT, $0-32
	BFLOAT16_CONSTANTS
	COMBINE(BFLOAT16, APPLY, FMUL_4S)

TEXT ·maxBFloat16(SB), NOSPLIT, $0-32
	BFLOAT16_CONSTANTS
	COMBINE(BFLOAT16, GREATER, FCMGT_4S)

TEXT ·minBFloat16(SB), NOSPLIT, $0-32
	BFLOAT16_CONSTANTS
	COMBINE(BFLOAT16, LESSER, FCMGT_4S)

TEXT ·divBFloat16(SB), NOSPLIT, $0-24
	BFLOAT16_CONSTANTS
	DIVIDE(FLOAT_DIVISOR, BFLOAT16, FDIV_4S)
