//go:build !purego

#include "textflag.h"

// Without ISB the reading could run ahead of a load that is still waiting for the peer.
TEXT ·Ticks(SB), NOSPLIT|NOFRAME, $0-8
	MOVBU ·useCounter(SB), R0
	CBZ   R0, fallback
	ISB  $15
	MRS  CNTVCT_EL0, R0
	MOVD R0, ret+0(FP)
	RET

fallback:
	JMP ·monotonicTicks(SB)

TEXT ·Pause(SB), NOSPLIT, $0-0
	YIELD
	RET

TEXT ·StoreFence(SB), NOSPLIT, $0-0
	DMB $0xb // ISH
	RET

TEXT ·SpinWhile(SB), NOSPLIT, $0-24
	MOVD word+0(FP), R0
	MOVD old+8(FP), R1
	MOVD polls+16(FP), R2

poll:
	MOVD (R0), R3
	CMP  R1, R3
	BNE  done
	YIELD
	SUBS $1, R2
	BGT  poll

done:
	RET

TEXT ·SpinUntil(SB), NOSPLIT, $0-24
	MOVD word+0(FP), R0
	MOVD wanted+8(FP), R1
	MOVD polls+16(FP), R2

poll:
	MOVD (R0), R3
	CMP  R1, R3
	BEQ  done
	YIELD
	SUBS $1, R2
	BGT  poll

done:
	RET

TEXT ·ClaimLines(SB), NOSPLIT, $0-16
	MOVD first+0(FP), R0
	MOVD bytes+8(FP), R1

line:
	PRFM (R0), PSTL1KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  line
	RET
