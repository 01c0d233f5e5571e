//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// No load starts past the end of the text, since nothing matches the zeros of
// windowPadding and the search for a key stops there. None reaches further than that padding.
//
// The time goes by the count of instructions, so it pays to repeat some rather than jump to them.
// Nothing checks what follows a text: if that is a number and goes on, the next edge does not match.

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
#define GUESSED(field) (edge_guesses+field)(EDGE)

// FILL puts a 32-bit word in all of a vector.
#define FILL(word, x, y) MOVL $word, AX; VMOVD AX, x; VPBROADCASTD x, y

// TRY_EDGE passes the edge if Y0 starts with its text, and otherwise goes on to its sibling.
#define TRY_EDGE \
	VPCMPEQB  (edge_literal+literal_words)(EDGE), Y0, Y1 \
	VPMOVMSKB Y1, AX                                     \
	CMPL      AX, (edge_literal+literal_bits)(EDGE)      \
	JNE       sibling                                    \
	ADDQ      (edge_literal+literal_size)(EDGE), AT      \
	ADDL      $1, edge_hits(EDGE)                        \
	MOVBLZX   edge_role(EDGE), ROLE

#define NEXT_EDGE \
	PREFETCHT0 2048(AT)              \
	MOVQ       edge_next(EDGE), EDGE \
	VMOVDQU    (AT), Y0              \
	TRY_EDGE

// CLASSIFY puts the values of the next 32 digits in Y0, and a bit for each other byte in BX.
#define CLASSIFY \
	VPADDB    (AT), Y8, Y0 \
	VPADDUSB  Y9, Y0, Y1   \
	VPMOVMSKB Y1, BX

// GATHER turns the 16 digits of X0 into two numbers of eight.
#define GATHER \
	VPMADDUBSW X10, X0, X0 \
	VPMADDWD   X11, X0, X0 \
	VPACKUSDW  X0, X0, X0  \
	VPMADDWD   X12, X0, X0

// IF_CONTINUES jumps if a byte would make a number longer. It changes BX.
#define IF_CONTINUES(byte, label) \
	MOVBLZX byte, BX                                 \
	CMPB    vectorTables_continues(TABLES)(BX*1), $0 \
	JNE     label

// KEY_ENDS puts 64 bytes in Y0 and Y1, and in AX a bit for each colon or space behind a quote.
// One within a text only makes the guess worse.
#define KEY_ENDS(from) \
	VMOVDQU   (from), Y0        \
	VMOVDQU   32(from), Y1      \
	VPCMPEQB  -1(from), Y13, Y3 \
	VPCMPEQB  31(from), Y13, Y4 \
	VPSHUFB   Y0, Y7, Y5        \
	VPCMPEQB  Y0, Y5, Y5        \
	VPAND     Y3, Y5, Y3        \
	VPSHUFB   Y1, Y7, Y5        \
	VPCMPEQB  Y1, Y5, Y5        \
	VPAND     Y4, Y5, Y4        \
	VPMOVMSKB Y3, AX            \
	VPMOVMSKB Y4, BX            \
	SHLQ      $32, BX           \
	ORQ       BX, AX

// CUT clears all but the first count bytes of Y0 and Y1. It changes BX.
#define CUT(count) \
	MOVQ  TABLES, BX                             \
	SUBQ  count, BX                              \
	VPAND (vectorTables_prefixes+64)(BX), Y0, Y0 \
	VPAND (vectorTables_prefixes+96)(BX), Y1, Y1

// MIX puts a hash of Y0 and Y1 in Y2.
#define MIX \
	VPMADDWD vectorTables_factors(TABLES), Y0, Y3      \
	VPMADDWD (vectorTables_factors+32)(TABLES), Y1, Y4 \
	VPADDD   Y3, Y4, Y2

// GUESS puts in DX the text that the hash in Y2 last stood for, and its size in SCRATCH. Going by the
// size that the search for a key implies, and only checking that, lets the processor run ahead.
#define GUESS \
	VEXTRACTI128 $1, Y2, X3                         \
	VPADDD       X3, X2, X2                         \
	VPSHUFD      $0x0e, X2, X3                      \
	VPADDD       X3, X2, X2                         \
	VMOVQ        X2, AX                             \
	MOVQ         AX, predictor_context(P)           \
	IMULQ        vectorTables_spread(TABLES), AX    \
	SHRQ         $(64-const_guessBits), AX          \
	XORL         edge_salt(EDGE), AX                \
	MOVL         texts_guesses(TEXTS)(AX*4), DX     \
	ADDQ         texts_arena(TEXTS), DX             \
	MOVL         REACH, SCRATCH                     \
	SUBL         GUESSED(guesses_toKeyEnd), SCRATCH \
	CMPL         SCRATCH, const_textSizeAt(DX)      \
	JNE          otherSize

// SAME_BYTES puts in CX a bit for each byte of Y0 and Y1 that a text has too.
#define SAME_BYTES(text) \
	VPCMPEQB  const_textBytesAt(text), Y0, Y3      \
	VPCMPEQB  (const_textBytesAt+32)(text), Y1, Y4 \
	VPMOVMSKB Y3, CX                               \
	VPMOVMSKB Y4, BX                               \
	SHLQ      $32, BX                              \
	ORQ       BX, CX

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
	FILL(0xd0d0d0d0, X8, Y8)   // takes '0' to 0
	FILL(0x76767676, X9, Y9)   // takes any byte above 9 to 128 or more
	FILL(0x010a010a, X10, X10) // 10 and 1
	FILL(0x00010064, X11, X11) // 100 and 1
	FILL(0x00012710, X12, X12) // 10,000 and 1
	FILL(0x22222222, X13, Y13) // quotes
	FILL(const_eightDigits, X6, X6)
	VBROADCASTI128 vectorTables_afterKey(TABLES), Y7
	VMOVDQU        vectorTables_unread(TABLES), Y14

	PCALIGN $64
nextEdge:
	NEXT_EDGE

dispatch:
	CMPL  ROLE, $const_roleOmitted
	JHI   notCell
	TESTL ROLE, ROLE
	JZ    nextEdge

	// Advancing by the last form, and only checking it, lets the processor run ahead.
cell:
	MOVQ      GUESSED(guesses_form), CX
	VMOVDQU   (AT), X2
	VPSUBB    integerForm_lowest(CX), X2, X0
	VPADDUSB  integerForm_slack(CX), X0, X1
	VPMOVMSKB X1, AX
	TESTL     AX, AX
	JNZ       otherForm

integer:
	ADDQ     integerForm_size(CX), AT
	CMPL     ROLE, $const_roleOmitted
	JEQ      nextEdge
	VPSHUFB  integerForm_alignment(CX), X0, X0
	GATHER
	VPMULUDQ X6, X0, X1
	VPSRLQ   $(32-const_cellShift), X0, X0
	VPADDQ   integerForm_least(CX), X0, X0
	VPADDQ   X1, X0, X0
	JHI      newID // as ROLE compared: vector instructions leave the flags alone
	VMOVQ    X0, (CELLS)
	ADDQ     $8, CELLS
	NEXT_EDGE
	CMPL     ROLE, $const_roleCell
	JEQ      cell
	JMP      dispatch

sibling:
	MOVQ  edge_sibling(EDGE), EDGE
	TESTQ EDGE, EDGE
	JZ    leave
	TRY_EDGE
	JMP   dispatch

newID:
	VMOVQ   X0, predictor_columns(P)(ROLE*8)
	VMOVQ   X0, GUESSED(guesses_id)
	VMOVDQU X2, GUESSED(guesses_idText)
	MOVQ    integerForm_size(CX), CX
	MOVQ    CX, GUESSED(guesses_idSize)
	MOVL    $2, AX
	SHLL    CX, AX
	DECL    AX
	MOVL    AX, GUESSED(guesses_idBits)
	JMP     nextEdge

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
	IF_CONTINUES((AT)(AX*1), value)
	LEAL    -1(AX), BX
	CMPL    CX, $1
	SBBL    CX, CX
	TESTL   CX, BX // a zero must stand alone
	JNZ     value
	LEAL    (DX)(BX*2), CX
	IMUL3L  $integerForm__size, CX, CX
	LEAQ    vectorTables_forms(TABLES)(CX*1), CX
	VPSUBB  integerForm_lowest(CX), X2, X0
	CMPL    AX, $16
	JEQ     integer // its form has no room to check what follows
	MOVQ    CX, GUESSED(guesses_form)
	JMP     integer

value:
	LEAQ predictor_values(P), TEXTS
	JMP  text

notCell:
	CMPL ROLE, $const_roleName
	JCS  column
	JHI  end
	LEAQ predictor_names(P), TEXTS

	// Where a text ends is not known without parsing it, but the next key is easily
	// found. The context of the guess is a hash of all up to there.
text:
	KEY_ENDS(AT)
	JZ     longText
	TZCNTQ AX, REACH
	CUT(REACH)
	MIX
	GUESS
	SAME_BYTES(DX)
	NOTQ   CX
	BZHIQ  SCRATCH, CX, CX
	JNZ    leave

sameText:
	ADDQ SCRATCH, AT
	MOVQ (DX), AX
	CMPL ROLE, $const_roleName
	JNE  put
	SHRQ $const_cellShift, AX
	MOVQ AX, COLUMN(const_roleName)
	NEXT_EDGE
	CMPL ROLE, $const_rolePid
	JNE  dispatch

	// A pid or tid is mostly the last one.
id:
	VMOVDQU   (AT), X2
	VPCMPEQB  GUESSED(guesses_idText), X2, X0
	VPMOVMSKB X0, AX
	ANDNL     GUESSED(guesses_idBits), AX, AX
	JNZ       cell
	ADDQ      GUESSED(guesses_idSize), AT
	MOVQ      GUESSED(guesses_id), AX
	MOVQ      AX, predictor_columns(P)(ROLE*8)
	NEXT_EDGE
	CMPL      ROLE, $const_roleTid
	JEQ       id
	CMPL      ROLE, $const_roleStart
	JNE       dispatch

	// The lengths of times vary too much to be guessed. SCRATCH becomes where one ends.
time:
	CLASSIFY
	TZCNTL  BX, CX
	BLSRL   BX, DX
	VPSHUFB vectorTables_alignment(TABLES)(CX*1), X0, X0
	GATHER
	VMOVQ   X0, AX
	MOVL    AX, BX
	SHRQ    $32, AX
	IMUL3Q  $100000000, BX, BX
	ADDQ    BX, AX
	MOVQ    AX, BX
	SUBQ    vectorTables_least(TABLES)(CX*8), BX
	CMPQ    BX, vectorTables_counts(TABLES)(CX*8)
	JCC     leave
	IMUL3Q  $1000, AX, AX
	LEAQ    (AT)(CX*1), SCRATCH
	CMPB    (SCRATCH), $'.'
	JNE     putTime
	TZCNTL  DX, DX
	MOVL    DX, BX
	SUBL    CX, BX                 // one more than the count of decimals
	MOVL    vectorTables_decimals(TABLES)(BX*4), BX
	TESTL   BX, BX
	JZ      leave
	ANDL    1(SCRATCH), BX
	LEAQ    (AT)(DX*1), SCRATCH
	MOVBLZX BH, CX
	ANDL    $0x0f000f, BX
	IMUL3L  $(100<<16+1), BX, BX
	SHRL    $16, BX                // 100 times the first decimal, plus the third
	LEAL    (CX)(CX*4), CX
	ADDQ    BX, AX
	LEAQ    (AX)(CX*2), AX

putTime:
	IF_CONTINUES((SCRATCH), leave)
	MOVQ SCRATCH, AT
	MOVQ AX, predictor_columns(P)(ROLE*8)
	NEXT_EDGE
	CMPL ROLE, $const_roleDuration
	JEQ  time
	JMP  dispatch

column:
	CMPL ROLE, $const_roleStart
	JCS  id
	JMP  time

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

	// CX walks the input, up to DX.
longText:
	MOVQ    run_text(RUN), DX
	ADDQ    (run_text+8)(RUN), DX
	SUBQ    $const_windowPadding, DX
	LEAQ    (const_maxHashed-1)(AT), AX
	CMPQ    AX, DX
	CMOVQCS AX, DX
	MOVQ    AT, CX
	VPXOR   X2, X2, X2

hashMore:
	VPXOR      Y2, Y0, Y0
	MIX
	ADDQ       $64, CX
	XORL       AX, AX
	CMPQ       CX, DX
	JHI        hashed
	PREFETCHT0 2048(CX)
	KEY_ENDS(CX)
	JZ         hashMore
	TZCNTQ     AX, AX
	CUT(AX)
	VPXOR      Y2, Y0, Y0
	MIX

hashed:
	LEAQ (CX)(AX*1), REACH
	SUBQ AT, REACH
	GUESS

	// R12 walks the input and R11 the guess, and AX bytes are left.
compare:
	MOVQ AT, R12
	MOVQ DX, R11
	MOVQ SCRATCH, AX

compareMore:
	VMOVDQU (R12), Y0
	VMOVDQU 32(R12), Y1
	SAME_BYTES(R11)
	CMPQ    AX, $64
	JLS     compareLast
	ADDQ    $64, R12
	ADDQ    $64, R11
	SUBQ    $64, AX
	CMPQ    CX, $-1
	JEQ     compareMore
	JMP     leave

compareLast:
	NOTQ  CX
	BZHIQ AX, CX, CX
	JZ    sameText
	JMP   leave

otherSize:
	CMPQ DX, texts_arena(TEXTS)
	JEQ  leave // there was no guess
	MOVL const_textSizeAt(DX), SCRATCH
	SUBL SCRATCH, REACH
	JCS  compare
	MOVL REACH, GUESSED(guesses_toKeyEnd)
	JMP  compare

	// The event has matched. R12 becomes its start, R11 its duration, and DX the position of the next.
end:
	VMOVDQU   (AT), Y0
	VPCMPEQB  (run_separator+literal_words)(RUN), Y0, Y0
	VPMOVMSKB Y0, AX
	CMPL      AX, (run_separator+literal_bits)(RUN)
	JNE       leave
	MOVQ      (run_separator+literal_size)(RUN), DX
	LEAQ      -1(AT)(DX*1), DX
	SUBQ      run_text(RUN), DX
	CMPQ      DX, run_stop(RUN)
	JGE       leave
	MOVQ      edge_ending(EDGE), SCRATCH
	CMPB      ending_isIrregular(SCRATCH), $0
	JNE       leave
	MOVQ      COLUMN(const_roleStart), R12
	CMPQ      R12, (vectorTables_unread+8*(const_roleStart-const_rolePid))(TABLES)
	JEQ       leave
	MOVQ      COLUMN(const_roleDuration), R11
	CMPQ      R11, vectorTables_maxDuration(TABLES)
	JHI       leave
	MOVQ      ending_arrowIDEnd(SCRATCH), CX
	TESTQ     CX, CX
	JNZ       arrow

keep:
	MOVQ   COLUMN(const_rolePid), AX
	MOVQ   COLUMN(const_roleTid), BX
	IMUL3L $31, AX, CX
	ADDL   BX, CX
	IMUL3L $(const_spread-(1<<32)), CX, CX
	SHRL   $(32-const_laneBits), CX
	IMUL3L $laneGuess__size, CX, CX
	ADDQ   P, CX
	CMPQ   AX, (predictor_lanes+laneGuess_laneCells+laneCells_pid)(CX)
	JNE    leave
	CMPQ   BX, (predictor_lanes+laneGuess_laneCells+laneCells_tid)(CX)
	JNE    leave
	MOVQ   CELLS, AX
	SUBQ   predictor_cells(P), AX
	SHRQ   $3, AX
	CMPQ   AX, run_cellLimit(RUN)
	JGT    leave
	MOVQ   (run_rows+8)(RUN), BX
	CMPQ   BX, (run_rows+16)(RUN)
	JGE    leave

	ADDQ   $1, (run_rows+8)(RUN)
	IMUL3Q $row__size, BX, BX
	ADDQ   run_rows(RUN), BX
	MOVQ   R12, row_Start(BX)
	MOVQ   R11, row_Duration(BX)
	MOVL   (predictor_lanes+laneGuess_lane)(CX), CX
	MOVL   CX, row_Lane(BX)
	MOVQ   run_cellsKept(RUN), CX
	MOVL   CX, row_Cells(BX)
	MOVQ   AX, run_cellsKept(RUN)
	MOVL   COLUMN(const_roleName), AX
	MOVL   AX, row_Name(BX)
	MOVL   (ending_shape+shapeRef_ID)(SCRATCH), AX
	MOVL   AX, row_Shape(BX)
	MOVQ   run_spans(RUN), BX
	TESTQ  BX, BX
	JNZ    keepSpan

nextEvent:
	MOVQ    DX, run_first(RUN)
	MOVQ    run_text(RUN), AT
	ADDQ    DX, AT
	VMOVDQU Y14, COLUMN(const_rolePid)
	MOVQ    $0, COLUMN(const_roleName)
	MOVQ    (predictor_root+edge_next)(P), EDGE
	VMOVDQU (AT), Y0
	TRY_EDGE
	TESTL   ROLE, ROLE
	JZ      nextEdge
	JMP     dispatch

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
