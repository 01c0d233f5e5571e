//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// No load starts past the end of the text, since nothing matches the zeros of
// windowPadding, and none reaches further than that padding.

#define P       DI  // the predictor
#define RUN     R8
#define AT      SI  // the next byte
#define EDGE    R9
#define CELLS   R10 // the next cell
#define CONTEXT R11
#define NAMES   R12 // recentNames
#define NUMBERS R13
#define SIGN    R14 // of an integer; elsewhere it is scratch
#define ID      BP  // of the text guessed

#define COLUMN(role) (predictor_columns+8*role)(P)

// FILL puts a 32-bit word in all of a vector.
#define FILL(word, x, y) MOVL $word, AX; VMOVD AX, x; VPBROADCASTD x, y

// CLASSIFY puts the values of the next 32 digits in Y0, and a bit for each other byte in BX.
#define CLASSIFY \
	VMOVDQU   (AT), Y0  \
	VPSUBB    Y8, Y0, Y0  \
	VPADDUSB  Y9, Y0, Y1  \
	VPMOVMSKB Y1, BX

// CONVERT puts in AX the value of the first CX digits of Y0, at most 16. It changes BX.
#define CONVERT \
	VPSHUFB    numberTables_alignment(NUMBERS)(CX*1), X0, X0 \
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
	CMPB    numberTables_continues(NUMBERS)(BX*1), $0 \
	JNE     label

// GUESS compares the text with the one last met in a context. If they are equal,
// it moves past it with its cell in AX and its textID in ID.
#define GUESS(set, context, more, equal) \
	IMUL3L    $(const_spread-(1<<32)), context, AX \
	SHRL      $(32-const_guessBits), AX        \
	XORL      edge_salt(EDGE), AX              \
	MOVL      (set+texts_guesses)(P)(AX*4), ID \
	MOVL      ID, DX                          \
	TESTL     DX, DX                           \
	JZ        leave                            \
	ADDQ      (set+texts_arena)(P), DX         \
	MOVL      const_textSizeAt(DX), SIGN       \
	XORL      CX, CX                           \
more:                                              \
	VMOVDQU   (AT)(CX*1), Y0                 \
	VMOVDQU   32(AT)(CX*1), Y1               \
	VPCMPEQB  const_textBytesAt(DX)(CX*1), Y0, Y0      \
	VPCMPEQB  (const_textBytesAt+32)(DX)(CX*1), Y1, Y1 \
	VPMOVMSKB Y0, AX                           \
	VPMOVMSKB Y1, BX                           \
	SHLQ      $32, BX                          \
	LEAQ      1(AX)(BX*1), AX                  \
	TZCNTQ    AX, BX                           \
	ADDQ      CX, BX                           \
	CMPQ      BX, SIGN                         \
	JCC       equal                            \
	ADDQ      $64, CX                          \
	TESTQ     AX, AX                           \
	JZ        more                             \
	JMP       leave                            \
equal:                                             \
	IF_CONTINUES(SIGN, leave)                  \
	ADDQ      SIGN, AT                       \
	MOVQ      (DX), AX

// func followMany(p *predictor, r *run, from *edge) (last *edge)
TEXT ·followMany(SB), NOSPLIT, $8-32
	MOVQ p+0(FP), P
	MOVQ r+8(FP), RUN
	MOVQ from+16(FP), EDGE
	MOVQ run_text(RUN), AT
	ADDQ run_at(RUN), AT
	MOVQ predictor_cells(P), CELLS
	MOVQ (predictor_cells+8)(P), AX
	LEAQ (CELLS)(AX*8), CELLS
	MOVL predictor_context(P), CONTEXT
	MOVL predictor_recentNames(P), NAMES
	LEAQ ·numbers(SB), NUMBERS
	FILL(0x30303030, X8, Y8)   // '0'
	FILL(0x76767676, X9, Y9)   // takes any byte above 9 to 128 or more
	FILL(0x010a010a, X10, X10) // 10 and 1
	FILL(0x00010064, X11, X11) // 100 and 1
	FILL(0x00012710, X12, X12) // 10,000 and 1

	PCALIGN $32
nextEdge:
	PREFETCHT0 2048(AT)
	VMOVDQU (AT), Y0
	MOVQ    edge_next(EDGE), EDGE

tryEdge:
	TESTQ  EDGE, EDGE
	JZ     leave
	VPXOR  (edge_literal+literal_words)(EDGE), Y0, Y1
	VPTEST (edge_literal+literal_masks)(EDGE), Y1
	JNZ    sibling
	ADDQ   (edge_literal+literal_size)(EDGE), AT
	INCL   edge_hits(EDGE)

	MOVBLZX edge_role(EDGE), AX
	CMPL    AX, $const_roleStart
	JCC     notCell
	TESTL   AX, AX
	JZ      nextEdge
	MOVBLZX (AT), AX
	SUBL    $'0', AX
	CMPL    AX, $9
	JHI     notDigit
	XORL    SIGN, SIGN

	// Advancing by the last length, and only checking it, lets the processor run ahead.
integer:
	CLASSIFY
	TZCNTL  BX, BX
	MOVBLZX edge_digits(EDGE), CX
	CMPL    BX, CX
	JNE     otherLength

convert:
	IF_CONTINUES(CX, notInteger)
	CONVERT
	CMPQ AX, numberTables_least(NUMBERS)(CX*8)
	JCS  notInteger
	ADDQ CX, AT
	SHLQ $const_cellShift, AX
	ORQ  SIGN, AX

	// The cell is in AX.
put:
	MOVBLZX edge_role(EDGE), BX
	CMPL    BX, $const_roleCell
	JNE     putColumn
	MOVQ    AX, (CELLS)
	ADDQ    $8, CELLS
	JMP     nextEdge

putColumn:
	MOVQ AX, predictor_columns(P)(BX*8)
	JMP  nextEdge

sibling:
	MOVQ edge_sibling(EDGE), EDGE
	JMP  tryEdge

otherLength:
	CMPL BX, $16
	JHI  notInteger
	MOVB BX, edge_digits(EDGE)
	MOVL BX, CX
	JMP  convert

notDigit:
	CMPL    AX, $('-'-'0')
	JNE     value
	MOVBLZX 1(AT), AX
	SUBL    $'1', AX
	CMPL    AX, $8
	JHI     value
	INCQ    AT
	MOVL    $const_cellNegative, SIGN
	JMP     integer

notInteger:
	TESTL SIGN, SIGN
	JZ    value
	DECQ  AT

value:
	GUESS(predictor_values, CONTEXT, moreOfValue, equalValue)
	IMUL3L $(const_spread-(1<<32)), CONTEXT, CONTEXT
	ADDL   ID, CONTEXT
	JMP    put

notCell:
	CMPL AX, $const_roleName
	JCS  time
	JHI  end
	GUESS(predictor_names, NAMES, moreOfName, equalName)
	SHRQ $const_cellShift, AX
	MOVQ AX, COLUMN(const_roleName)
	SHLL $const_nameShift, NAMES
	XORL ID, NAMES
	MOVL NAMES, CONTEXT

	// Text that streams by has pushed the next guesses out of the nearest cache.
	IMUL3L     $(const_spread-(1<<32)), NAMES, AX
	SHRL       $(32-const_guessBits), AX
	PREFETCHT0 (predictor_names+texts_guesses)(P)(AX*4)
	PREFETCHT0 (predictor_values+texts_guesses)(P)(AX*4)
	JMP  nextEdge

	// The lengths of times vary too much to be guessed. DX becomes that of the whole.
time:
	CLASSIFY
	TZCNTL BX, CX
	BLSRL  BX, DX
	LEAL   -1(CX), AX
	CMPL   AX, $15
	JHI    leave
	CONVERT
	CMPQ   AX, numberTables_least(NUMBERS)(CX*8)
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
	LEAL   -1(CX), SIGN
	CMPL   SIGN, $2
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
	MOVBLZX edge_role(EDGE), BX
	MOVQ    AX, predictor_columns(P)(BX*8)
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
	MOVQ    edge_ending(EDGE), SIGN
	CMPB    ending_isIrregular(SIGN), $0
	JNE     leave
	MOVQ    $const_noTime, AX
	CMPQ    AX, COLUMN(const_roleStart)
	JEQ     leave
	MOVQ    $const_maxDuration, AX
	CMPQ    AX, COLUMN(const_roleDuration)
	JCS     leave
	CMPB    (ending_shape+shapeRef_Kind)(SIGN), $const_launchFlow
	JEQ     flow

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
	MOVL   (ending_shape+shapeRef_ID)(SIGN), AX
	MOVL   AX, row_Shape(BX)
	MOVQ   run_spans(RUN), BX
	TESTQ  BX, BX
	JNZ    keepSpan

nextEvent:
	MOVQ DX, run_first(RUN)
	MOVQ run_text(RUN), AT
	ADDQ DX, AT
	XORL CONTEXT, CONTEXT
	MOVQ CONTEXT, COLUMN(const_rolePid)
	MOVQ CONTEXT, COLUMN(const_roleTid)
	MOVQ CONTEXT, COLUMN(const_roleDuration)
	MOVQ CONTEXT, COLUMN(const_roleName)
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

flow:
	CMPB run_omitFlows(RUN), $0
	JEQ  keep
	MOVQ predictor_cells(P), CELLS
	MOVQ run_cellsKept(RUN), AX
	LEAQ (CELLS)(AX*8), CELLS
	JMP  nextEvent

leave:
	SUBQ run_text(RUN), AT
	MOVQ AT, run_at(RUN)
	SUBQ predictor_cells(P), CELLS
	SHRQ $3, CELLS
	MOVQ CELLS, (predictor_cells+8)(P)
	MOVL CONTEXT, predictor_context(P)
	MOVL NAMES, predictor_recentNames(P)
	MOVQ EDGE, last+24(FP)
	VZEROUPPER
	RET
