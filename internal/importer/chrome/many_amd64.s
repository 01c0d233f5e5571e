//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// No load starts past the end of the text, since nothing matches the zeros of
// windowPadding and the search for a key stops there. None reaches further than that padding.

#define P       DI  // the predictor
#define RUN     R8
#define AT      SI  // the next byte
#define EDGE    R9
#define CELLS   R10 // the next cell
#define TEXTS   R11 // the names or the values
#define REACH   R12 // how many bytes have been hashed
#define TABLES  R13
#define SCRATCH R14
#define ROLE    R15 // the edge's

#define COLUMN(role) (predictor_columns+8*role)(P)

// FILL puts a 32-bit word in all of a vector.
#define FILL(word, x, y) MOVL $word, AX; VMOVD AX, x; VPBROADCASTD x, y

#define FORM(field) (vectorTables_forms+field)(TABLES)(CX*1)

// CLASSIFY puts the values of the next 32 digits in Y0, and a bit for each other byte in BX.
#define CLASSIFY \
	VMOVDQU   (AT), Y0  \
	VPSUBB    Y8, Y0, Y0  \
	VPADDUSB  Y9, Y0, Y1  \
	VPMOVMSKB Y1, BX

// CONVERT puts in AX the value of the first CX digits of Y0, at most 16. It changes BX.
#define CONVERT \
	VPSHUFB    vectorTables_alignment(TABLES)(CX*1), X0, X0 \
	VPMADDUBSW X10, X0, X0        \
	VPMADDWD   X11, X0, X0        \
	VPACKUSDW  X0, X0, X0         \
	VPMADDWD   X12, X0, X0        \
	VMOVQ      X0, AX             \
	MOVL       AX, BX             \
	SHRQ       $32, AX            \
	IMUL3Q     $100000000, BX, BX \
	ADDQ       BX, AX

// IF_CONTINUES jumps if the byte so far ahead would make a number longer. It changes BX.
#define IF_CONTINUES(distance, label) \
	MOVBLZX (AT)(distance*1), BX                    \
	CMPB    vectorTables_continues(TABLES)(BX*1), $0 \
	JNE     label

// KEY_ENDS puts in mask a bit for each of 32 bytes, in y, that ends a key: a colon
// or a space behind a quote that is not escaped.
#define KEY_ENDS(offset, y, mask) \
	VMOVDQU   offset(AT)(CX*1), y          \
	VPCMPEQB  (offset-1)(AT)(CX*1), Y13, Y3 \
	VPCMPEQB  (offset-2)(AT)(CX*1), Y14, Y4 \
	VPSHUFB   y, Y7, Y5                    \
	VPCMPEQB  y, Y5, Y5                    \
	VPANDN    Y3, Y4, Y3                   \
	VPAND     Y3, Y5, Y3                   \
	VPMOVMSKB Y3, mask

// MIX adds Y0 and Y1 to the hash in Y2.
#define MIX \
	VPXOR    Y2, Y0, Y0                                \
	VPMADDWD vectorTables_factors(TABLES), Y0, Y0      \
	VPMADDWD (vectorTables_factors+32)(TABLES), Y1, Y1 \
	VPADDD   Y0, Y1, Y2

// func followMany(p *predictor, r *run, from *edge) (last *edge)
TEXT ·followMany(SB), NOSPLIT, $0-32
	MOVQ p+0(FP), P
	MOVQ r+8(FP), RUN
	MOVQ from+16(FP), EDGE
	MOVQ run_text(RUN), AT
	ADDQ run_at(RUN), AT
	MOVQ predictor_cells(P), CELLS
	MOVQ (predictor_cells+8)(P), AX
	LEAQ (CELLS)(AX*8), CELLS
	LEAQ ·tables(SB), TABLES
	FILL(0x30303030, X8, Y8)   // '0'
	FILL(0x76767676, X9, Y9)   // takes any byte above 9 to 128 or more
	FILL(0x010a010a, X10, X10) // 10 and 1
	FILL(0x00010064, X11, X11) // 100 and 1
	FILL(0x00012710, X12, X12) // 10,000 and 1
	FILL(0x22222222, X13, Y13) // quotes
	FILL(0x5c5c5c5c, X14, Y14) // backslashes
	FILL(const_eightDigits, X6, X6)
	VBROADCASTI128 vectorTables_afterKey(TABLES), Y7

	PCALIGN $64
nextEdge:
	PREFETCHT0 2048(AT)
	VMOVDQU (AT), Y0
	MOVQ    edge_next(EDGE), EDGE

tryEdge:
	VPXOR   (edge_literal+literal_words)(EDGE), Y0, Y1
	VPTEST  (edge_literal+literal_masks)(EDGE), Y1
	JNZ     sibling
	ADDQ    (edge_literal+literal_size)(EDGE), AT
	INCL    edge_hits(EDGE)
	MOVBLZX edge_role(EDGE), ROLE
	LEAL    -const_roleCell(ROLE), AX
	CMPL    AX, $(const_roleTid-const_roleCell)
	JHI     notCell

	// Advancing by the last form, and only checking it, lets the processor run ahead.
	MOVL     edge_form(EDGE), CX
	VMOVDQU  (AT), X2
	VPSUBB   FORM(integerForm_lowest), X2, X0
	VPSUBUSB FORM(integerForm_spans), X0, X1
	VPTEST   X1, X1
	JNZ      otherForm

integer:
	ADDQ       FORM(integerForm_size), AT
	CMPL       ROLE, $const_roleOmitted
	JEQ        nextEdge
	VPSHUFB    FORM(integerForm_alignment), X0, X0
	VPMADDUBSW X10, X0, X0
	VPMADDWD   X11, X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   X12, X0, X0
	VPMULUDQ   X6, X0, X1
	VPSRLQ     $(32-const_cellShift), X0, X0
	VPADDQ     FORM(integerForm_least), X0, X0
	VPADDQ     X1, X0, X0
	JHI        column // as ROLE compared: vector instructions leave the flags alone
	VMOVQ      X0, (CELLS)
	ADDQ       $8, CELLS
	JMP        nextEdge

column:
	VMOVQ X0, predictor_columns(P)(ROLE*8)
	JMP   nextEdge

sibling:
	MOVQ  edge_sibling(EDGE), EDGE
	TESTQ EDGE, EDGE
	JNZ   tryEdge
	JMP   leave

	// The cell is in AX.
put:
	CMPL ROLE, $const_roleCell
	JNE  putColumn
	MOVQ AX, (CELLS)
	ADDQ $8, CELLS
	JMP  nextEdge

putColumn:
	MOVQ AX, predictor_columns(P)(ROLE*8)
	JMP  nextEdge

	// DX becomes the size of the sign, and AX that of the whole.
otherForm:
	MOVBLZX (AT), AX
	XORL    DX, DX
	CMPL    AX, $'-'
	SETEQ   DX
	MOVBLZX (AT)(DX*1), CX
	SUBL    $'0', CX
	CMPL    CX, $9
	JHI     value
	CLASSIFY
	XORL    DX, BX
	TZCNTL  BX, AX
	CMPL    AX, $16
	JHI     value
	IF_CONTINUES(AX, value)
	LEAL    -1(AX), BX
	CMPL    CX, $1
	SBBL    CX, CX
	TESTL   CX, BX // a zero must stand alone
	JNZ     value
	LEAL    (DX)(BX*2), CX
	IMUL3L  $integerForm__size, CX, CX
	VPSUBB  FORM(integerForm_lowest), X2, X0
	CMPL    AX, $16
	JEQ     integer // its form has no room to check what follows
	MOVL    CX, edge_form(EDGE)
	JMP     integer

value:
	LEAQ predictor_values(P), TEXTS

	// Where a text ends is not known without parsing it, but the next key is easily
	// found. The context of the guess is a hash of all up to there.
text:
	VPXOR X2, X2, X2
	XORL  CX, CX

hash:
	KEY_ENDS(0, Y0, AX)
	KEY_ENDS(32, Y1, BX)
	SHLQ   $32, BX
	ORQ    BX, AX
	JZ     hashMore
	TZCNTQ AX, AX
	LEAQ   (CX)(AX*1), REACH
	NEGQ   AX
	VPAND  (vectorTables_prefixes+64)(TABLES)(AX*1), Y0, Y0
	VPAND  (vectorTables_prefixes+96)(TABLES)(AX*1), Y1, Y1
	MIX

guess:
	VEXTRACTI128 $1, Y2, X0
	VPADDD       X0, X2, X2
	VPSHUFD      $0x0e, X2, X0
	VPADDD       X0, X2, X2
	VMOVQ        X2, AX
	RORXQ        $32, AX, BX
	ADDL         BX, AX
	MOVL         AX, predictor_context(P)
	IMUL3L       $(const_spread-(1<<32)), AX, AX
	SHRL         $(32-const_guessBits), AX
	XORL         edge_salt(EDGE), AX
	MOVL         texts_guesses(TEXTS)(AX*4), DX
	TESTL        DX, DX
	JZ           leave
	ADDQ         texts_arena(TEXTS), DX

	// Going by the size that the search implies, and only checking that, lets the processor run ahead.
	MOVL REACH, SCRATCH
	SUBL edge_toKeyEnd(EDGE), SCRATCH
	CMPL SCRATCH, const_textSizeAt(DX)
	JNE  otherKey

sized:
	XORL CX, CX

compare:
	VMOVDQU   (AT)(CX*1), Y0
	VMOVDQU   32(AT)(CX*1), Y1
	VPCMPEQB  const_textBytesAt(DX)(CX*1), Y0, Y0
	VPCMPEQB  (const_textBytesAt+32)(DX)(CX*1), Y1, Y1
	VPMOVMSKB Y0, AX
	VPMOVMSKB Y1, BX
	SHLQ      $32, BX
	LEAQ      1(AX)(BX*1), AX
	ADDQ      $64, CX
	CMPQ      CX, SCRATCH
	JCS       compareMore
	TZCNTQ    AX, AX
	LEAQ      -64(AX)(CX*1), AX
	CMPQ      AX, SCRATCH
	JCS       leave
	IF_CONTINUES(SCRATCH, leave)
	ADDQ SCRATCH, AT
	MOVQ (DX), AX
	CMPL ROLE, $const_roleName
	JNE  put
	SHRQ $const_cellShift, AX
	MOVQ AX, COLUMN(const_roleName)
	JMP  nextEdge

otherKey:
	MOVL const_textSizeAt(DX), SCRATCH
	SUBL SCRATCH, REACH
	MOVL REACH, edge_toKeyEnd(EDGE)
	JMP  sized

compareMore:
	TESTQ AX, AX
	JZ    compare
	JMP   leave

hashMore:
	MIX
	ADDQ $64, CX
	MOVQ CX, REACH
	CMPQ CX, $const_maxHashed
	JCC  guess
	LEAQ const_windowPadding(AT)(CX*1), AX
	SUBQ run_text(RUN), AX
	CMPQ AX, (run_text+8)(RUN)
	JLS  hash
	JMP  guess

notCell:
	TESTL ROLE, ROLE
	JZ    nextEdge
	LEAQ predictor_names(P), TEXTS
	CMPL ROLE, $const_roleName
	JEQ  text
	JHI  end

	// The lengths of times vary too much to be guessed. DX becomes that of the whole.
	CLASSIFY
	TZCNTL BX, CX
	BLSRL  BX, DX
	LEAL   -1(CX), AX
	CMPL   AX, $15
	JHI    leave
	CONVERT
	CMPQ   AX, vectorTables_least(TABLES)(CX*8)
	JCS    leave
	MOVQ   $const_maxMicros, BX
	CMPQ   AX, BX
	JCC    leave
	IMUL3Q $1000, AX, AX
	CMPB   (AT)(CX*1), $'.'
	JNE    wholeMicros
	TZCNTL DX, DX
	MOVL   1(AT)(CX*1), BX
	NOTL   CX
	ADDL   DX, CX               // the count of decimals
	LEAL   -1(CX), SCRATCH
	CMPL   SCRATCH, $2
	JHI    leave
	SHLL   $3, CX
	BZHIL  CX, BX, BX
	MOVL   BX, CX
	ANDL   $0x0f000f, BX
	IMUL3L $(100<<16+1), BX, BX
	SHRL   $16, BX              // 100 times the first decimal, plus the third
	SHRL   $8, CX
	ANDL   $15, CX
	LEAL   (CX)(CX*4), CX
	ADDQ   BX, AX
	LEAQ   (AX)(CX*2), AX

putTime:
	IF_CONTINUES(DX, leave)
	ADDQ    DX, AT
	MOVQ    AX, predictor_columns(P)(ROLE*8)
	JMP     nextEdge

wholeMicros:
	MOVL CX, DX
	JMP  putTime

	// The event has matched. DX becomes the position of the next.
end:
	VMOVDQU (AT), Y0
	VPXOR   (run_separator+literal_words)(RUN), Y0, Y0
	VPTEST  (run_separator+literal_masks)(RUN), Y0
	JNZ     leave
	MOVQ    (run_separator+literal_size)(RUN), DX
	LEAQ    -1(AT)(DX*1), DX
	SUBQ    run_text(RUN), DX
	CMPQ    DX, run_stop(RUN)
	JGE     leave
	MOVQ    edge_ending(EDGE), SCRATCH
	CMPB    ending_isIrregular(SCRATCH), $0
	JNE     leave
	MOVQ    $const_noTime, AX
	CMPQ    AX, COLUMN(const_roleStart)
	JEQ     leave
	MOVQ    $const_maxDuration, AX
	CMPQ    AX, COLUMN(const_roleDuration)
	JCS     leave
	MOVQ    ending_arrowIDEnd(SCRATCH), CX
	TESTQ   CX, CX
	JNZ     arrow

keep:
	MOVQ   COLUMN(const_rolePid), AX
	MOVQ   COLUMN(const_roleTid), BX
	SHRQ   $const_cellShift, AX
	SHRQ   $const_cellShift, BX
	IMUL3L $31, AX, AX
	ADDL   BX, AX
	IMUL3L $(const_spread-(1<<32)), AX, AX
	SHRL   $(32-const_laneBits), AX
	IMUL3L $laneGuess__size, AX, AX
	LEAQ   predictor_lanes(P)(AX*1), CX
	MOVQ   COLUMN(const_rolePid), AX
	MOVQ   COLUMN(const_roleTid), BX
	XORQ   (laneGuess_laneCells+laneCells_pid)(CX), AX
	XORQ   (laneGuess_laneCells+laneCells_tid)(CX), BX
	ORQ    BX, AX
	JNZ    leave
	MOVQ   CELLS, AX
	SUBQ   predictor_cells(P), AX
	SHRQ   $3, AX
	CMPQ   AX, run_cellLimit(RUN)
	JGT    leave
	MOVQ   (run_rows+8)(RUN), BX
	CMPQ   BX, (run_rows+16)(RUN)
	JGE    leave

	INCQ   (run_rows+8)(RUN)
	IMUL3Q $row__size, BX, BX
	ADDQ   run_rows(RUN), BX
	MOVL   laneGuess_lane(CX), CX
	MOVL   CX, row_Lane(BX)
	MOVQ   run_cellsKept(RUN), CX
	MOVL   CX, row_Cells(BX)
	MOVQ   AX, run_cellsKept(RUN)
	MOVQ   COLUMN(const_roleStart), AX
	MOVQ   AX, row_Start(BX)
	MOVQ   COLUMN(const_roleDuration), AX
	MOVQ   AX, row_Duration(BX)
	MOVL   COLUMN(const_roleName), AX
	MOVL   AX, row_Name(BX)
	MOVL   (ending_shape+shapeRef_ID)(SCRATCH), AX
	MOVL   AX, row_Shape(BX)
	MOVQ   run_spans(RUN), BX
	TESTQ  BX, BX
	JNZ    keepSpan

nextEvent:
	MOVQ DX, run_first(RUN)
	MOVQ run_text(RUN), AT
	ADDQ DX, AT
	XORL AX, AX
	MOVQ AX, COLUMN(const_rolePid)
	MOVQ AX, COLUMN(const_roleTid)
	MOVQ AX, COLUMN(const_roleDuration)
	MOVQ AX, COLUMN(const_roleName)
	MOVQ $const_noTime, AX
	MOVQ AX, COLUMN(const_roleStart)
	LEAQ predictor_root(P), EDGE
	JMP  nextEdge

keepSpan:
	IMUL3Q $span__size, (run_spans+8)(RUN), AX
	INCQ   (run_spans+8)(RUN)
	ADDQ   AX, BX
	MOVQ   run_shift(RUN), CX
	MOVQ   run_first(RUN), AX
	ADDQ   CX, AX
	MOVQ   AX, span_Start(BX)
	LEAQ   (AT)(CX*1), AX
	SUBQ   run_text(RUN), AX
	MOVQ   AX, span_End(BX)
	ADDQ   DX, CX
	MOVQ   CX, span_SeparatorEnd(BX)
	JMP    nextEvent

arrow:
	MOVQ  run_cellsKept(RUN), AX
	SHLQ  $3, AX
	ADDQ  predictor_cells(P), AX
	MOVQ  $const_graphEdgeBits, BX
	TESTQ BX, -8(AX)(CX*8)
	JNZ   keep
	MOVQ  AX, CELLS
	INCQ  run_omitted(RUN)
	JMP   nextEvent

leave:
	SUBQ run_text(RUN), AT
	MOVQ AT, run_at(RUN)
	SUBQ predictor_cells(P), CELLS
	SHRQ $3, CELLS
	MOVQ CELLS, (predictor_cells+8)(P)
	MOVQ EDGE, last+24(FP)
	VZEROUPPER
	RET
