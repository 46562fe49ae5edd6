//go:build valgrind && !asan

#include "textflag.h"

// Valgrind recognizes these rotations, which add up to two full turns, and the OR after them.
// It finds the request through R4 and answers in R3.
TEXT ·request(SB), NOSPLIT, $0-8
	MOVD words+0(FP), R4
	MOVD ZR, R3
	ROR  $3, R12
	ROR  $13, R12
	ROR  $51, R12
	ROR  $61, R12
	ORR  R10, R10
	RET
