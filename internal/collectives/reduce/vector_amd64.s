//go:build !purego

#include "textflag.h"

// The constants are memory operands, so that a short array pays for no setup.
#define CONSTANT(name, bits) \
	DATA  name+0(SB)/8, $bits \
	DATA  name+8(SB)/8, $bits \
	DATA  name+16(SB)/8, $bits \
	DATA  name+24(SB)/8, $bits \
	GLOBL name(SB), RODATA|NOPTR, $32

CONSTANT(evenBytes<>, 0x00ff00ff00ff00ff)
CONSTANT(oddWords<>, 0xffff0000ffff0000)
CONSTANT(ones<>, 0x0000000100000001)
CONSTANT(almostHalf<>, 0x00007fff00007fff)
CONSTANT(signBits<>, 0x8000000000000000)

// A recipe sets a = a op b around the instruction OP, and may overwrite b, c and d.
// a to d are registers 0 to 3, either all X or all Y.

#define DIRECT(OP, a, b, c, d) OP b, a, a

// There is no byte multiply: even and odd bytes are multiplied as words.
#define PROD8(OP, a, b, c, d) \
	VPSRLW $8, a, c \
	VPSRLW $8, b, d \
	OP     b, a, a \
	OP     d, c, c \
	VPAND  evenBytes<>(SB), a, a \
	VPSLLW $8, c, c \
	VPOR   c, a, a

// low(a)*low(b) + (high(a)*low(b) + low(a)*high(b))<<32
#define PROD64(OP, a, b, c, d) \
	VPSRLQ $32, a, c \
	VPSRLQ $32, b, d \
	OP     b, c, c \
	OP     a, d, d \
	OP     b, a, a \
	VPADDQ d, c, c \
	VPSLLQ $32, c, c \
	VPADDQ c, a, a

#define MAX64(OP, a, b, c, d) OP(a, b, c, d); VBLENDVPD c, a, b, a
#define MIN64(OP, a, b, c, d) OP(b, a, c, d); VBLENDVPD c, a, b, a

// These set c = a > b. Flipping the sign bits turns unsigned order into signed order.
#define SIGNED(a, b, c, d) VPCMPGTQ b, a, c
#define UNSIGNED(a, b, c, d) \
	VPXOR    signBits<>(SB), a, c \
	VPXOR    signBits<>(SB), b, d \
	VPCMPGTQ d, c, c

// Halves change lanes as they widen, so X and Y registers need recipes of their own.
#define WIDEN_X(x, high) VPSRLDQ $8, x, high; VCVTPH2PS x, x; VCVTPH2PS high, high
#define WIDEN_Y(x, y, highX, highY) VEXTRACTI128 $1, y, highX; VCVTPH2PS x, y; VCVTPH2PS highX, highY
#define NARROW_X VCVTPS2PH $0, X0, X0; VCVTPS2PH $0, X2, X2; VPUNPCKLQDQ X2, X0, X0
#define NARROW_Y VCVTPS2PH $0, Y0, X0; VCVTPS2PH $0, Y2, X2; VINSERTI128 $1, X2, Y0, Y0

#define HALF_X(OP, a, b, c, d) WIDEN_X(a, c); WIDEN_X(b, d); OP b, a, a; OP d, c, c; NARROW_X
#define HALF_Y(OP, a, b, c, d) WIDEN_Y(X0, a, X2, c); WIDEN_Y(X1, b, X3, d); OP b, a, a; OP d, c, c; NARROW_Y

// A NaN needs no care in ROUND: its low 16 bits are zero, so nothing carries out of them.
#define ROUND(v, scratch) \
	VPSRLD $16, v, scratch \
	VPAND  ones<>(SB), scratch, scratch \
	VPADDD almostHalf<>(SB), v, v \
	VPADDD scratch, v, v

#define SPLIT(v, odd) VPAND oddWords<>(SB), v, odd; VPSLLD $16, v, v
#define JOIN(v, odd, scratch) ROUND(v, scratch); ROUND(odd, scratch); VPSRLD $16, v, v; VPBLENDW $0xaa, odd, v, v
#define BFLOAT16(OP, a, b, c, d) SPLIT(a, c); SPLIT(b, d); OP b, a, a; OP d, c, c; JOIN(a, c, b)

// The recipes that divide replace b with the divisor, which fills the low 8 bytes of X4.
#define DIV_DIRECT(OP, a, b, c, d) VPBROADCASTQ X4, b; OP b, a, a
#define DIV_HALF_X(OP, a, b, c, d) WIDEN_X(a, c); DIV_DIRECT(OP, a, b, c, d); OP b, c, c; NARROW_X
#define DIV_HALF_Y(OP, a, b, c, d) WIDEN_Y(X0, a, X2, c); DIV_DIRECT(OP, a, b, c, d); OP b, c, c; NARROW_Y
#define DIV_BFLOAT16(OP, a, b, c, d) SPLIT(a, c); DIV_DIRECT(OP, a, b, c, d); OP b, c, c; JOIN(a, c, b)

// DI is to, SI is a, DX is b, CX is the bytes left and AX is the bytes done.

#define STEP_Y(RECIPE, OP, offset) \
	VMOVDQU offset(SI)(AX*1), Y0 \
	VMOVDQU offset(DX)(AX*1), Y1 \
	RECIPE(OP, Y0, Y1, Y2, Y3) \
	VMOVDQU Y0, offset(DI)(AX*1)

// MOVE decides how many bytes are read and written.
#define STEP_X(RECIPE, OP, MOVE) \
	MOVE (SI)(AX*1), X0 \
	MOVE (DX)(AX*1), X1 \
	RECIPE(OP, X0, X1, X2, X3) \
	MOVE X0, (DI)(AX*1)

#define STEP_TINY(RECIPE, OP, LOAD, STORE) \
	LOAD  (SI)(AX*1), R8 \
	LOAD  (DX)(AX*1), R9 \
	VMOVD R8, X0 \
	VMOVD R9, X1 \
	RECIPE(OP, X0, X1, X2, X3) \
	STORE $0, X0, (DI)(AX*1)

// The tail goes in pieces of 16, 8, 4, 2 and 1 bytes, since a last vector that overlapped would
// combine some elements twice in place. It comes first and leaves the Y registers alone, so that
// a short array takes few branches and needs no VZEROUPPER.
#define WALK(RECIPE_X, RECIPE_Y, OP) \
	XORL  AX, AX \
	CMPQ  CX, $32 \
	JGE   long \
tail16: \
	TESTB $16, CX \
	JEQ   tail8 \
	STEP_X(RECIPE_X, OP, VMOVDQU) \
	ADDQ  $16, AX \
tail8: \
	TESTB $8, CX \
	JEQ   tailRest \
	STEP_X(RECIPE_X, OP, VMOVQ) \
	ADDQ  $8, AX \
tailRest: \
	TESTB $7, CX \
	JNE   tail4 \
	RET \
tail4: \
	TESTB $4, CX \
	JEQ   tail2 \
	STEP_X(RECIPE_X, OP, VMOVD) \
	ADDQ  $4, AX \
tail2: \
	TESTB $2, CX \
	JEQ   tail1 \
	STEP_TINY(RECIPE_X, OP, MOVWLZX, VPEXTRW) \
	ADDQ  $2, AX \
tail1: \
	TESTB $1, CX \
	JEQ   done \
	STEP_TINY(RECIPE_X, OP, MOVBLZX, VPEXTRB) \
done: \
	RET \
loop128: \
	STEP_Y(RECIPE_Y, OP, 0) \
	STEP_Y(RECIPE_Y, OP, 32) \
	STEP_Y(RECIPE_Y, OP, 64) \
	STEP_Y(RECIPE_Y, OP, 96) \
	ADDQ  $128, AX \
	SUBQ  $128, CX \
long: \
	CMPQ  CX, $128 \
	JGE   loop128 \
	JMP   more32 \
loop32: \
	STEP_Y(RECIPE_Y, OP, 0) \
	ADDQ  $32, AX \
	SUBQ  $32, CX \
more32: \
	CMPQ  CX, $32 \
	JGE   loop32 \
	VZEROUPPER \
	JMP   tail16

#define COMBINE_XY(RECIPE_X, RECIPE_Y, OP) \
	MOVQ to+0(FP), DI \
	MOVQ a+8(FP), SI \
	MOVQ b+16(FP), DX \
	MOVQ bytes+24(FP), CX \
	WALK(RECIPE_X, RECIPE_Y, OP)

#define COMBINE(RECIPE, OP) COMBINE_XY(RECIPE, RECIPE, OP)

#define FLOAT_DIVISOR VPXOR X4, X4, X4; VCVTSI2SSQ by+16(FP), X4, X4; VBROADCASTSS X4, X4
#define DOUBLE_DIVISOR VPXOR X4, X4, X4; VCVTSI2SDQ by+16(FP), X4, X4

#define DIVIDE(DIVISOR, RECIPE_X, RECIPE_Y, OP) \
	MOVQ values+0(FP), DI \
	MOVQ bytes+8(FP), CX \
	MOVQ DI, SI \
	MOVQ DI, DX \
	DIVISOR \
	WALK(RECIPE_X, RECIPE_Y, OP)

TEXT ·sum8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPADDB)

TEXT ·prod8(SB), NOSPLIT, $0-32
	COMBINE(PROD8, VPMULLW)

TEXT ·maxInt8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMAXSB)

TEXT ·minInt8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMINSB)

TEXT ·maxUint8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMAXUB)

TEXT ·minUint8(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMINUB)

TEXT ·sum32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPADDD)

TEXT ·prod32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMULLD)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMAXSD)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMINSD)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMAXUD)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPMINUD)

TEXT ·sum64(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VPADDQ)

TEXT ·prod64(SB), NOSPLIT, $0-32
	COMBINE(PROD64, VPMULUDQ)

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	COMBINE(MAX64, SIGNED)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	COMBINE(MIN64, SIGNED)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	COMBINE(MAX64, UNSIGNED)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	COMBINE(MIN64, UNSIGNED)

TEXT ·sumHalf(SB), NOSPLIT, $0-32
	COMBINE_XY(HALF_X, HALF_Y, VADDPS)

TEXT ·prodHalf(SB), NOSPLIT, $0-32
	COMBINE_XY(HALF_X, HALF_Y, VMULPS)

TEXT ·maxHalf(SB), NOSPLIT, $0-32
	COMBINE_XY(HALF_X, HALF_Y, VMAXPS)

TEXT ·minHalf(SB), NOSPLIT, $0-32
	COMBINE_XY(HALF_X, HALF_Y, VMINPS)

TEXT ·divHalf(SB), NOSPLIT, $0-24
	DIVIDE(FLOAT_DIVISOR, DIV_HALF_X, DIV_HALF_Y, VDIVPS)

TEXT ·sumFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VADDPS)

TEXT ·prodFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VMULPS)

TEXT ·maxFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VMAXPS)

TEXT ·minFloat(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VMINPS)

TEXT ·divFloat(SB), NOSPLIT, $0-24
	DIVIDE(FLOAT_DIVISOR, DIV_DIRECT, DIV_DIRECT, VDIVPS)

TEXT ·sumDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VADDPD)

TEXT ·prodDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VMULPD)

TEXT ·maxDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VMAXPD)

TEXT ·minDouble(SB), NOSPLIT, $0-32
	COMBINE(DIRECT, VMINPD)

TEXT ·divDouble(SB), NOSPLIT, $0-24
	DIVIDE(DOUBLE_DIVISOR, DIV_DIRECT, DIV_DIRECT, VDIVPD)

TEXT ·sumBFloat16(SB), NOSPLIT, $0-32
	COMBINE(BFLOAT16, VADDPS)

TEXT ·prodBFloat16(SB), NOSPLIT, $0-32
	COMBINE(BFLOAT16, VMULPS)

TEXT ·maxBFloat16(SB), NOSPLIT, $0-32
	COMBINE(BFLOAT16, VMAXPS)

TEXT ·minBFloat16(SB), NOSPLIT, $0-32
	COMBINE(BFLOAT16, VMINPS)

TEXT ·divBFloat16(SB), NOSPLIT, $0-24
	DIVIDE(FLOAT_DIVISOR, DIV_BFLOAT16, DIV_BFLOAT16, VDIVPS)

TEXT ·hasF16C(SB), NOSPLIT, $0-1
	MOVL  $1, AX
	CPUID
	BTL   $29, CX
	SETCS ret+0(FP)
	RET
