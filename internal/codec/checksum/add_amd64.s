//go:build !purego

#include "textflag.h"

#define ADD(offset) \
	VMOVDQU offset(SI)(AX*1), Y0      \
	VPXOR   offset(R8)(AX*1), Y0, Y0  \
	VPXOR   offset(R9)(AX*1), Y0, Y0  \
	VPXOR   offset(R10)(AX*1), Y0, Y0 \
	VPXOR   offset(DI)(AX*1), Y0, Y0  \
	VMOVDQU Y0, offset(DI)(AX*1)

// func addVectors(sum []byte, text, a, b, c *byte) (done int)
TEXT ·addVectors(SB), NOSPLIT, $0-64
	MOVQ sum_base+0(FP), DI
	MOVQ sum_len+8(FP), CX
	MOVQ text+24(FP), SI
	MOVQ a+32(FP), R8
	MOVQ b+40(FP), R9
	MOVQ c+48(FP), R10
	XORL AX, AX
	ANDQ $-64, CX
	JZ   done

	PCALIGN $64
line:
	ADD(0)
	ADD(32)
	ADDQ $64, AX
	CMPQ AX, CX
	JCS  line

done:
	MOVQ AX, done+56(FP)
	VZEROUPPER
	RET
