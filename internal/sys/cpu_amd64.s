//go:build !purego

#include "textflag.h"

// Plain RDTSC could run ahead of a load that is still waiting for the peer.
TEXT ·Ticks(SB), NOSPLIT, $0-8
	CMPB ·useCounter(SB), $0
	JEQ  fallback
	RDTSCP
	SHLQ $32, DX
	ORQ  DX, AX
	MOVQ AX, ret+0(FP)
	RET

fallback:
	JMP ·monotonicTicks(SB)

// hasCounter asks CPUID for RDTSCP, which some virtual CPUs hide.
TEXT ·hasCounter(SB), NOSPLIT, $0-1
	MOVL  $0x80000001, AX
	CPUID
	BTL   $27, DX
	SETCS ret+0(FP)
	RET

TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

TEXT ·SpinWhile(SB), NOSPLIT, $0-24
	MOVQ word+0(FP), SI
	MOVQ old+8(FP), AX
	MOVQ polls+16(FP), CX

poll:
	CMPQ (SI), AX
	JNE  done
	PAUSE
	DECQ CX
	JG   poll

done:
	RET

TEXT ·SpinUntil(SB), NOSPLIT, $0-24
	MOVQ word+0(FP), SI
	MOVQ wanted+8(FP), AX
	MOVQ polls+16(FP), CX

poll:
	CMPQ (SI), AX
	JEQ  done
	PAUSE
	DECQ CX
	JG   poll

done:
	RET

TEXT ·ClaimLines(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), SI
	MOVQ bytes+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0e // PREFETCHW (SI)
	ADDQ $64, SI
	SUBQ $64, CX
	JG   line
	RET
