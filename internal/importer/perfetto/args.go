package perfetto

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

// args are those of the event being read.
type args struct {
	layout *layout
	cells  []event.Cell
	byRole [roleCount]event.Cell // valid for the roles that layout has

	annotations, extras map[string]*knownArg // by their text
	knownSize           int
	json                []byte // scratch
	// usesInterned is set once the arg being decoded has referred to interned text.
	// Its bytes then mean something else on another sequence.
	usesInterned bool
}

type arg struct {
	key  string
	cell event.Cell
}

// A knownArg is one that has been decoded. Most args repeat the one that came at
// their place in the event before, whole or but for a number at their end.
type knownArg struct {
	arg
	text      string // as written, less that number
	field     tag
	hasNumber bool
}

const maxKnownSize = 16 << 20

func newArgs() args { return args{annotations: map[string]*knownArg{}, extras: map[string]*knownArg{}} }

func (r *reader) startArgs() { r.args.layout, r.args.cells = r.noArgs(), r.args.cells[:0] }

// addArgs adds the eventArg or stageExtra that f is at, and the short ones that follow it.
func (r *reader) addArgs(f *fields) {
	l, cells := r.args.layout, r.args.cells
	field, message, rest := f.tag, f.bytes(), f.message[f.at:]
	for {
		cell, isMatch := l.guess.match(field, message)
		if isMatch {
			l = l.next
		} else {
			l, cell = r.lookUpArg(l, field, message)
		}
		cells, r.args.byRole[l.role] = append(cells, cell), cell
		if len(rest) < 2 || tag(rest[0]) != field || rest[1] >= 0x80 || 2+int(rest[1]) > len(rest) || r.err != nil {
			break
		}
		message, rest = rest[2:2+rest[1]], rest[2+rest[1]:]
	}
	r.args.layout, r.args.cells, f.at = l, cells, len(f.message)-len(rest)
}

// putArg adds an arg that has been decoded.
func (r *reader) putArg(decoded arg) {
	a := &r.args
	a.layout = r.layoutWith(a.layout, decoded.key)
	a.cells, a.byRole[a.layout.role] = append(a.cells, decoded.cell), decoded.cell
}

func (k *knownArg) match(field tag, message []byte) (cell event.Cell, isMatch bool) {
	if k == nil || k.field != field || len(message) < len(k.text) || string(message[:len(k.text)]) != k.text {
		return 0, false
	}
	if !k.hasNumber {
		return k.cell, len(message) == len(k.text)
	}
	n, isNumber := numberIn(field, message[len(k.text):])
	return numberCell(n), isNumber
}

const maxCellNumber = 1<<(64-event.CellShift) - 1

func numberCell(n uint64) event.Cell { return event.Cell(n) << event.CellShift }

// numberIn reads the rest of an arg after its name, if that is just a number that fits a cell.
func numberIn(field tag, rest []byte) (n uint64, isNumber bool) {
	if len(rest) < 2 {
		return 0, false
	}
	if field == stageExtra {
		n, isNumber = digitsOf(rest[2:])
		return n, isNumber && tag(rest[0]) == extraValue && int(rest[1]) == len(rest)-2
	}
	if tag(rest[0]) != argInt {
		return 0, false
	}
	if len(rest) == 2 {
		return uint64(rest[1]), rest[1] < 0x80
	}
	n, size := protowire.ConsumeVarint(rest[1:])
	return n, size == len(rest)-1 && n <= maxCellNumber
}

// digitsOf reads a whole number that fits a cell, and would be written back alike.
func digitsOf(digits []byte) (n uint64, isNumber bool) {
	const maxDigits = 17
	if len(digits) == 0 || len(digits) > maxDigits || digits[0] == '0' && len(digits) > 1 {
		return 0, false
	}
	for _, c := range digits {
		if !jsonscan.IsDigit(c) {
			return 0, false
		}
		n = 10*n + uint64(c-'0')
	}
	return n, true
}

// lookUpArg finds or decodes an arg that was not guessed, and makes it the guess.
func (r *reader) lookUpArg(after *layout, field tag, message []byte) (*layout, event.Cell) {
	a := &r.args
	known := a.annotations
	if field == stageExtra {
		known = a.extras
	}
	text, n, hasNumber := splitNumber(field, message)
	k := known[string(text)]
	if k == nil || k.hasNumber != hasNumber {
		a.usesInterned = false
		k = &knownArg{r.decodeArg(field, text), string(text), field, hasNumber}
		if a.usesInterned {
			return r.layoutWith(after, k.key), k.cell
		}
		a.knownSize += len(text) + 2*event.EntryOverhead
		if a.knownSize > maxKnownSize {
			r.forgetArgs()
		}
		known[k.text] = k
	}
	if hasNumber {
		return r.guessAfter(after, k), numberCell(n)
	}
	return r.guessAfter(after, k), k.cell
}

func (r *reader) guessAfter(l *layout, k *knownArg) *layout {
	next := r.layoutWith(l, k.key)
	l.guess = k
	return next
}

func (r *reader) forgetArgs() {
	clear(r.args.annotations)
	clear(r.args.extras)
	r.args.knownSize = 0
	for _, l := range r.layouts.all {
		l.guess = nil
	}
}

// splitNumber returns an arg less the number that ends it, if it is just a name and a number.
func splitNumber(field tag, message []byte) (text []byte, n uint64, hasNumber bool) {
	name := argName
	if field == stageExtra {
		name = extraName
	}
	if from, end := shortField(message, name); end > 0 {
		if n, isNumber := numberIn(field, message[end:]); isNumber && !isTextKey(field, message[from:end]) {
			return message[:end], n, true
		}
	}
	return message, 0, false
}

func (r *reader) decodeArg(field tag, message []byte) arg {
	if field == stageExtra {
		return r.decodeExtra(message)
	}
	return r.decodeAnnotation(message)
}
