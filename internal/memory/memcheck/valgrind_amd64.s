//go:build valgrind && !asan

#include "textflag.h"

// Valgrind recognizes these rotations, which add up to two full turns, and the exchange after them.
// It finds the request through AX and answers in DX.
TEXT ·request(SB), NOSPLIT, $0-8
	MOVQ  words+0(FP), AX
	XORL  DX, DX
	ROLQ  $3, DI
	ROLQ  $13, DI
	ROLQ  $61, DI
	ROLQ  $51, DI
	XCHGQ BX, BX
	RET
