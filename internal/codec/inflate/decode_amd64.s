//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Whatever the input, a step stays within the buffers. It starts only below both
// limits, loads 8 bytes of the fastMargin, masks every index into a table, checks
// the distance, and writes less than 2+258+128 bytes, for which outLimit and
// outSlack leave room.

#define M        DI
#define IN       SI  // the first byte that COUNT does not cover
#define BITS     R8
#define COUNT    R9  // of BITS, in its lowest 6 bits
#define OUT      R10
#define WIDE     R11 // tableBits
#define NARROW   R12 // shortLitLenBits
#define WHOLE    R13 // 56, the most bits in whole bytes that COUNT can lack
#define FROM     R14

#define INLIMIT  inLimit-8(SP)
#define OUTLIMIT outLimit-16(SP)
#define OUTSTART out_base+24(FP)

// REFILL makes COUNT at least 56: enough for two literals (11 bits) and a match (16 + 24).
#define REFILL \
	SHLXQ COUNT, (IN), DX  \
	ORQ   DX, BITS         \
	ANDNL WHOLE, COUNT, DX \
	SHRL  $3, DX           \
	ADDQ  DX, IN           \
	ORL   WHOLE, COUNT

#define LOOKUP(table, width, bits, e) \
	BZHIL width, bits, e \
	MOVL  (table)(M)(e*4), e

// VALUE is entry.value. It changes e and temp.
#define VALUE(e, bits, value, temp) \
	BZHIL e, bits, value     \
	RORXL $8, e, temp        \
	SHRXL temp, value, value \
	SHRL  $16, e             \
	ADDL  e, value

#define COPY(offset) VMOVDQU offset(FROM), Y0; VMOVDQU Y0, offset(CX)

// func decodeVector(m *buffers, pos, posLimit uint, out []byte, op, opLimit uint) (newPos, newOp uint)
TEXT ·decodeVector(SB), NOSPLIT, $16-80
	MOVQ  m+0(FP), M
	MOVQ  posLimit+16(FP), AX
	SHRQ  $3, AX
	LEAQ  buffers_in(M)(AX*1), AX
	MOVQ  AX, INLIMIT
	MOVQ  opLimit+56(FP), AX
	ADDQ  OUTSTART, AX
	MOVQ  AX, OUTLIMIT
	MOVL  $const_tableBits, WIDE
	MOVL  $const_shortLitLenBits, NARROW
	MOVL  $56, WHOLE
	MOVQ  op+48(FP), OUT
	ADDQ  OUTSTART, OUT
	MOVQ  pos+8(FP), CX
	MOVQ  CX, AX
	SHRQ  $3, AX
	LEAQ  buffers_in(M)(AX*1), IN
	XORL  BITS, BITS
	XORL  COUNT, COUNT
	REFILL
	ANDL  $7, CX
	SHRXQ CX, BITS, BITS
	SUBL  CX, COUNT

	PCALIGN $64
step:
	CMPQ IN, INLIMIT
	JCC  leave
	CMPQ OUT, OUTLIMIT
	JCC  leave

	// REFILL fills all 64 bits, whatever COUNT says, so a step leaves enough to look at.
	LOOKUP(buffers_short+vectorTables_pairs, WIDE, BITS, AX)
	REFILL
	SHRXQ   AX, BITS, BITS
	SUBL    AX, COUNT
	RORXL   $16, AX, BX
	MOVW    BX, (OUT)
	MOVBLZX AH, AX
	ADDQ    AX, OUT

	LOOKUP(buffers_short+vectorTables_litLen, NARROW, BITS, AX)
	TESTL $const_isMatch, AX
	JZ    notMatch

length:
	SHRXQ   AX, BITS, BP
	MOVBLZX BP, BX
	MOVL    (buffers_short+vectorTables_distance)(M)(BX*4), BX
	TESTL   $const_isMatch, BX
	JZ      rareDistance

distance:
	MOVQ  BITS, R15
	SHRXQ BX, BP, BITS
	LEAL  (AX)(BX*1), CX
	VALUE(BX, BP, DX, FROM)
	MOVQ  OUT, FROM
	SUBQ  DX, FROM
	CMPQ  FROM, OUTSTART
	JLT   leave // at the position that COUNT gives, which has not moved on yet
	SUBL  CX, COUNT
	VALUE(AX, R15, BX, CX)
	MOVQ  OUT, CX
	ADDQ  BX, OUT
	CMPL  DX, $32
	JCS   overlap

	// Copying too much is cheaper than a branch that cannot be predicted.
copy:
	PREFETCHT0 1024(CX)
	COPY(0)
	COPY(32)
	COPY(64)
	COPY(96)
	ADDQ       $128, FROM
	ADDQ       $128, CX
	CMPQ       CX, OUT
	JCC        step
	JMP        copy

	// Each copy doubles the distance that the next can use.
overlap:
	COPY(0)
	ADDQ DX, CX
	CMPQ CX, OUT
	JCC  step
	ADDL DX, DX
	CMPL DX, $32
	JCS  overlap
	JMP  copy

rareDistance:
	LOOKUP(buffers_distance+code_table, WIDE, BP, BX)
	TESTL $const_isMatch, BX
	JNZ   distance
	JMP   leave

notMatch:
	TESTL $const_isLiteral, AX
	JNZ   step
	LOOKUP(buffers_litLen+code_table, WIDE, BITS, AX)
	TESTL $const_isLiteral, AX
	JNZ   step
	TESTL $const_isMatch, AX
	JNZ   length

leave:
	LEAQ buffers_in(M), AX
	SUBQ AX, IN
	SHLQ $3, IN
	ANDL $63, COUNT
	SUBQ COUNT, IN
	MOVQ IN, newPos+64(FP)
	SUBQ OUTSTART, OUT
	MOVQ OUT, newOp+72(FP)
	VZEROUPPER
	RET
