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

// TRY makes R8 the better choice of itself and the match at the distance in DX. That
// spans a position in the window at SI, and R9 has a bit for each byte before that position.
#define TRY \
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

#define M      DI
#define BYTES  R12 // the text
#define NEXT   R13
#define AT     R14
#define COMMAS BP
#define LINKS  R15

#define CURSOR(field) (matcher_cursor+field)(M)
#define TOKENS(field) (matcher_tokens+field)(M)

// func matchAtCommasVector(m *matcher, text []byte)
TEXT ·matchAtCommasVector(SB), NOSPLIT, $8-32
	MOVQ    m+0(FP), M
	MOVQ    text_base+8(FP), BYTES
	MOVQ    CURSOR(cursor_next), NEXT
	MOVQ    matcher_commas(M), COMMAS
	MOVQ    matcher_links(M), LINKS
	MOVL    (COMMAS)(NEXT*4), CX
	LEAQ    -const_maxGap(CX), AT
	CMPQ    AT, CURSOR(cursor_at)
	CMOVQLT CURSOR(cursor_at), AT
	SUBQ    AT, CX

	// The comma is CX bytes ahead. The distances that are known soonest come first.
	PCALIGN $32
choose:
	LEAQ    (BYTES)(AT*1), SI
	VMOVDQU (SI), Y4
	VMOVDQU 32(SI), Y5
	VMOVDQU 64(SI), Y6
	VMOVDQU 96(SI), Y7
	XORL    R8, R8
	MOVL    $-1, R9
	BZHIL   CX, R9, R9
	MOVL    matcher_recent(M), DX
	TRY
	MOVL    (matcher_recent+4)(M), DX
	TRY
	MOVWLZX link_segment(LINKS)(NEXT*4), DX
	TRY
	MOVWLZX link_key(LINKS)(NEXT*4), DX
	TRY
	XORL    R9, R9
	MOVWLZX (link_segment-link__size)(LINKS)(NEXT*4), DX
	TRY

	// AX becomes the start, BX the end and DX the distance.
	MOVBLZX R8, AX
	RORXL   $const_startBits, R8, DX
	SHRL    $const_meritShift, R8
	LEAL    (-2*const_maxGap)(R8)(AX*2), R8
	NOTL    DX
	MOVWLZX DX, DX
	LEAQ    (AT)(R8*1), BX
	ADDQ    AT, AX
	CMPL    R8, $const_window
	JEQ     extend

take:
	CMPQ BX, CURSOR(cursor_to)
	JGT  cut
	MOVQ BX, R10
	SUBQ AX, R10
	CMPQ R10, $const_minUseful
	JLT  useless
	MOVQ CURSOR(cursor_coded), SI
	MOVQ BX, AT
	MOVQ BX, CURSOR(cursor_coded)
	MOVQ TOKENS(tokens_count), R8
	MOVQ TOKENS(tokens_values), R9

literals:
	VMOVDQU (BYTES)(SI*1), X0
	VMOVDQU X0, (R9)(R8*1)
	ADDQ    $const_shortRun, SI
	ADDQ    $const_shortRun, R8
	CMPQ    SI, AX
	JLT     literals
	SUBQ    SI, AX
	ADDQ    AX, R8

	MOVL    matcher_recent(M), AX
	CMPL    AX, DX
	CMOVLEQ (matcher_recent+4)(M), AX
	MOVL    DX, matcher_recent(M)
	MOVL    AX, (matcher_recent+4)(M)

	// This is addMatch. CX becomes the count of extra bits, and AX the slot.
	SUBL   $const_minMatch, R10
	MOVB   R10, (R9)(R8*1)
	DECL   DX
	MOVL   DX, AX
	ORL    $2, AX
	LZCNTL AX, AX
	MOVL   $30, CX
	SUBL   AX, CX
	SHRXL  CX, DX, AX
	LEAL   1(AX)(CX*2), AX
	INCL   TOKENS(tokens_slotCounts)(AX*4)
	BZHIL  CX, DX, DX
	SHLL   $const_extraShift, DX
	LEAL   const_isMatch(DX)(AX*1), DX
	MOVQ   TOKENS(tokens_distances), R9
	MOVL   DX, (R9)(R8*4)
	INCQ   R8
	MOVQ   R8, TOKENS(tokens_count)

seek:
	CMPQ         AT, CURSOR(cursor_to)
	JGE          leave
	VMOVD        AT, X0
	VPBROADCASTD X0, Y0

seekMore:
	VPCMPGTD  (COMMAS)(NEXT*4), Y0, Y1
	VMOVMSKPS Y1, AX
	POPCNTL   AX, AX
	ADDQ      AX, NEXT
	CMPL      AX, $const_lookAhead
	JEQ       seekMore
	MOVL      (COMMAS)(NEXT*4), CX
	SUBL      AT, CX
	CMPL      CX, $const_maxGap
	JLS       choose

leave:
	MOVQ AT, CURSOR(cursor_at)
	MOVQ NEXT, CURSOR(cursor_next)
	VZEROUPPER
	RET

cut:
	MOVQ CURSOR(cursor_to), BX
	JMP  take

useless:
	LEAQ 1(AT)(CX*1), AT
	JMP  seek

	// R8 becomes the limit.
extend:
	MOVQ    BYTES, SI
	SUBQ    DX, SI
	LEAQ    const_maxMatch(AX), R8
	CMPQ    R8, CURSOR(cursor_to)
	CMOVQGT CURSOR(cursor_to), R8

extendMore:
	VMOVDQU (BYTES)(BX*1), Y4
	VMOVDQU 32(BYTES)(BX*1), Y5
	MASK64((SI)(BX*1), 32(SI)(BX*1), Y4, Y5, R9, R10)
	INCQ    R9
	TZCNTQ  R9, R10
	ADDQ    R10, BX
	CMPQ    BX, R8
	JGE     limited
	TESTQ   R9, R9
	JZ      extendMore
	JMP     take

limited:
	MOVQ R8, BX
	JMP  take

#define PENDING R8
#define COUNT   R9
#define OUT     R10

// func writeTokensVector(c *blockCoder, values []byte, distances []uint32)
TEXT ·writeTokensVector(SB), NOSPLIT, $0-56
	MOVQ c+0(FP), DI
	MOVQ (blockCoder_bitWriter+bitWriter_bits)(DI), PENDING
	MOVQ (blockCoder_bitWriter+bitWriter_count)(DI), COUNT
	MOVQ (blockCoder_bitWriter+bitWriter_at)(DI), OUT
	ADDQ (blockCoder_bitWriter+bitWriter_out)(DI), OUT
	MOVQ distances_len+40(FP), R11
	MOVQ values_base+8(FP), SI
	MOVQ distances_base+32(FP), R12
	ADDQ R11, SI
	LEAQ (R12)(R11*4), R12
	NEGQ R11
	JZ   done

	PCALIGN $32
next:
	MOVWLZX (R12)(R11*4), AX
	MOVWLZX 2(R12)(R11*4), CX
	MOVBLZX AX, BX
	MOVB    (SI)(R11*1), AX
	MOVL    blockCoder_byValue(DI)(AX*4), AX
	MOVBLZX (blockCoder_bySlot+slotCode_width)(DI)(BX*8), DX
	SHLXL   DX, CX, CX
	ORL     (blockCoder_bySlot+slotCode_bits)(DI)(BX*8), CX
	SHLXQ   AX, CX, CX
	MOVL    AX, DX
	SHRL    $8, DX
	ORQ     DX, CX
	ADDB    (blockCoder_bySlot+slotCode_widthAndExtra)(DI)(BX*8), AX
	SHLXQ   COUNT, CX, CX
	ORQ     CX, PENDING
	ADDL    COUNT, AX
	MOVQ    PENDING, (OUT)
	MOVL    AX, COUNT
	ANDL    $7, COUNT
	ANDL    $56, AX
	SHRXQ   AX, PENDING, PENDING
	SHRL    $3, AX
	ADDQ    AX, OUT
	INCQ    R11
	JNZ     next

done:
	SUBQ (blockCoder_bitWriter+bitWriter_out)(DI), OUT
	MOVQ OUT, (blockCoder_bitWriter+bitWriter_at)(DI)
	MOVQ PENDING, (blockCoder_bitWriter+bitWriter_bits)(DI)
	MOVQ COUNT, (blockCoder_bitWriter+bitWriter_count)(DI)
	RET
