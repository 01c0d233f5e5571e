//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Loads reach less than textPadding past the end of the text.

// MASK64 puts in mask a bit for each byte of 64 that is equal in memory and in y0 and y1.
#define MASK64(low, high, y0, y1, mask, temp) \
	VPCMPEQB  low, y0, Y0  \
	VPCMPEQB  high, y1, Y1 \
	VPMOVMSKB Y0, mask     \
	VPMOVMSKB Y1, temp     \
	SHLQ      $32, temp    \
	ORQ       temp, mask

#define TAKE_COMMA(offset) \
	TZCNTQ AX, BX         \
	ADDL   CX, BX         \
	MOVL   BX, offset(DI) \
	BLSRQ  AX, AX

// func findCommasVector(text []byte, from, to int, commas []uint32) int
TEXT ·findCommasVector(SB), NOSPLIT, $0-72
	MOVQ         text_base+0(FP), SI
	MOVQ         from+24(FP), CX
	MOVQ         to+32(FP), DX
	MOVQ         commas_base+40(FP), DI
	MOVL         $',', AX
	VMOVD        AX, X2
	VPBROADCASTB X2, Y2
	JMP          test

next:
	MASK64((SI)(CX*1), 32(SI)(CX*1), Y2, Y2, AX, BX)
	MOVL $64, BX
	CMPQ R8, BX
	CMOVQLT R8, BX
	BZHIQ   BX, AX, AX
	POPCNTQ AX, R8
	LEAQ    (DI)(R8*4), R8

	// Taking too many is cheaper than a branch that cannot be predicted.
more:
	TAKE_COMMA(0)
	TAKE_COMMA(4)
	TAKE_COMMA(8)
	TAKE_COMMA(12)
	TAKE_COMMA(16)
	LEAQ 20(DI), DI
	JNZ  more
	MOVQ R8, DI
	ADDQ $64, CX

test:
	MOVQ DX, R8
	SUBQ CX, R8
	JGT  next
	SUBQ commas_base+40(FP), DI
	SHRQ $2, DI
	MOVQ DI, ret+64(FP)
	VZEROUPPER
	RET

// VISIT is visit for the word in AX and the position in CX.
#define VISIT(table, field) \
	IMULQ   R10, AX                  \
	SHRQ    $(64-const_hashBits), AX \
	LEAL    -1(CX), BX               \
	SUBL    table(R8)(AX*4), BX      \
	MOVL    CX, table(R8)(AX*4)      \
	CMPL    BX, $const_historySize   \
	CMOVLCC R12, BX                  \
	INCL    BX                       \
	MOVW    BX, field(DI)

// func linkSegmentsVector(t *tables, text []byte, commas []uint32, links []link)
TEXT ·linkSegmentsVector(SB), NOSPLIT, $0-80
	MOVQ         t+0(FP), R8
	MOVQ         text_base+8(FP), SI
	MOVQ         commas_base+32(FP), R9
	MOVQ         commas_len+40(FP), R11
	MOVQ         links_base+56(FP), DI
	MOVQ         $const_spread, R10
	XORL         R12, R12
	MOVL         $':', AX
	VMOVD        AX, X2
	VPBROADCASTB X2, Y2
	JMP          test

next:
	MOVL      (R9), CX
	MOVL      4(R9), DX
	LEAL      (CX)(DX*1), BX
	SHRL      $1, BX
	RORXQ     $(64-21), -4(SI)(BX*1), AX
	RORXQ     $(64-42), -8(SI)(DX*1), BX
	ADDQ      (SI)(CX*1), AX
	SUBQ      CX, DX
	ADDQ      BX, AX
	ADDQ      DX, AX
	VISIT(tables_segments, link_segment)
	VPCMPEQB  (SI)(CX*1), Y2, Y0
	VPMOVMSKB Y0, AX
	TZCNTL    AX, AX
	LEAL      (AX)(CX*1), BX
	ADDQ      -8(SI)(BX*1), AX
	VISIT(tables_keys, link_key)
	ADDQ      $4, R9
	ADDQ      $link__size, DI

test:
	DECQ R11
	JGT  next
	VZEROUPPER
	RET

// TRY makes R8 the better of itself and the match at a distance that spans the
// position in CX. R9 has a bit for each byte before that position.
#define TRY(index) \
	MOVL    (4*index)(DI), DX                \
	MOVQ    SI, R10                          \
	SUBQ    DX, R10                          \
	MASK64((R10), 32(R10), Y4, Y5, AX, BX)   \
	MASK64(64(R10), 96(R10), Y6, Y7, R11, BX) \
	ANDNL   R9, AX, BX                       \
	LEAL    1(BX)(BX*1), BX                  \
	LZCNTL  BX, BX                           \
	XORL    $31, BX                          \
	INCQ    R11                              \
	TZCNTQ  R11, R11                         \
	ADDL    $64, R11                         \
	ORQ     R9, AX                           \
	INCQ    AX                               \
	TZCNTQ  AX, AX                           \
	CMOVLCS R11, AX                          \
	SHLL    $const_meritShift, AX            \
	IMUL3L  $(1-2<<const_meritShift), BX, BX \
	SHLL    $const_startBits, DX             \
	SUBL    DX, BX                           \
	LEAL    (2*const_maxGap<<const_meritShift+0xffff<<const_startBits)(AX)(BX*1), AX \
	CMPL    AX, R8                           \
	CMOVLHI AX, R8

// func chooseVector(from *byte, comma int, tried *candidates) choice
TEXT ·chooseVector(SB), NOSPLIT, $0-28
	MOVQ    from+0(FP), SI
	MOVQ    comma+8(FP), CX
	MOVQ    tried+16(FP), DI
	VMOVDQU (SI), Y4
	VMOVDQU 32(SI), Y5
	VMOVDQU 64(SI), Y6
	VMOVDQU 96(SI), Y7
	XORL    R8, R8
	XORL    R9, R9
	TRY(0)
	DECL    R9
	BZHIL   CX, R9, R9
	TRY(1)
	TRY(2)
	TRY(3)
	TRY(4)
	MOVL    R8, ret+24(FP)
	VZEROUPPER
	RET
