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

// FOLD moves each 16 bytes of z on by foldSize, and adds them to the text there.
#define FOLD(offset, z) \
	VPCLMULQDQ $0x00, Z4, z, Z5 \
	VPCLMULQDQ $0x11, Z4, z, z  \
	VPTERNLOGQ $0x96, offset(SI), Z5, z

// func fold(remainder *[foldSize]byte, text []byte)
TEXT ·fold(SB), NOSPLIT, $0-32
	MOVQ      remainder+0(FP), DI
	MOVQ      text_base+8(FP), SI
	MOVQ      text_len+16(FP), CX
	VMOVDQU64 (DI), Z0
	VMOVDQU64 64(DI), Z1
	VMOVDQU64 128(DI), Z2
	VMOVDQU64 192(DI), Z3

	// These are x^(2048+32) and x^(2048-32), modulo the polynomial and with their bits reversed.
	MOVQ       $0x11542778a, AX
	MOVQ       $0x1322d1430, BX
	VMOVQ      AX, X4
	VPINSRQ    $1, BX, X4, X4
	VSHUFI64X2 $0, Z4, Z4, Z4

vectors:
	FOLD(0, Z0)
	FOLD(64, Z1)
	FOLD(128, Z2)
	FOLD(192, Z3)
	ADDQ $256, SI
	SUBQ $256, CX
	JHI  vectors

	VMOVDQU64 Z0, (DI)
	VMOVDQU64 Z1, 64(DI)
	VMOVDQU64 Z2, 128(DI)
	VMOVDQU64 Z3, 192(DI)
	VZEROUPPER
	RET
