// Package leafops exports the innermost operators of a trace, with their input
// shapes and types, in the CSV format of the parse_trace.py script. Unlike the
// script, it never writes text from a trace as a formula or a control code.
package leafops

import (
	"bufio"
	"cmp"
	"io"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Options choose the ops and label the rows.
type Options struct {
	ModelName, Task, IsTraining string

	Blacklist List // leaves to leave out
	Whitelist List // slices that are leaves whatever they contain
	// Work selects the ops that do work, rather than those with no child at all.
	Work         bool
	WithDuration bool
}

// A Summary accounts for one trace's CSV.
type Summary struct {
	Trace, Output string // paths; the caller sets Output

	Candidates, Leaves      int
	Blacklisted, EmptyShape int
	Rows                    int
	Ops                     []OpCount // most frequent first, then in the order first seen

	bookkeeping, shaped int // rows
	listed              []string
	lostEvents          bool
}

// An OpCount is the number of rows that an op has.
type OpCount struct {
	Name string
	Rows int
}

const absentCell = "N/A"

// Export writes the CSV of a trace's leaf ops to out.
func Export(out io.Writer, t *event.Trace, options Options) (*Summary, error) {
	s := selector{trace: t, options: &options, traits: make([]traits, t.NameCount())}
	leaves, candidates := s.leaves()
	summary := &Summary{Trace: t.Meta().Path, Candidates: candidates, Leaves: len(leaves), listed: s.listed, lostEvents: index.HasLostEvents(t.Meta())}

	w := newRowWriter(out, &options)
	positions := make([]int32, t.NameCount()) // 1 + the place in summary.Ops
	var names []string                        // the cells of summary.Ops
	cells := cellCache{map[event.Value]cell{}, map[event.ArgID]cell{}}
	for _, leaf := range leaves {
		traits := &s.traits[leaf.name]
		if traits.blacklisted {
			summary.Blacklisted++
			continue
		}
		e := t.At(int(leaf.event))
		dims, types := cells.inputsOf(e)
		if dims.emptyList && !options.Work {
			summary.EmptyShape++
			continue
		}
		if positions[leaf.name] == 0 {
			summary.Ops = append(summary.Ops, OpCount{Name: e.Name()})
			names = append(names, csvCell(safetext.Cell(e.Name())))
			positions[leaf.name] = int32(len(summary.Ops))
		}
		op := positions[leaf.name] - 1
		w.write(names[op], dims.text, types.text, e.Duration())
		summary.Ops[op].Rows++
		summary.Rows++
		if traits.bookkeeping {
			summary.bookkeeping++
		}
		if dims.truthy {
			summary.shaped++
		}
	}
	slices.SortStableFunc(summary.Ops, func(a, b OpCount) int { return cmp.Compare(b.Rows, a.Rows) })
	return summary, w.Flush()
}

// A cell is an arg as the CSV shows it.
type cell struct {
	text      string
	truthy    bool
	emptyList bool // a list in which nothing is truthy
}

// cellCache converts each distinct value once.
type cellCache struct {
	byValue map[event.Value]cell
	byID    map[event.ArgID]cell // which is quicker to hash
}

func (c cellCache) of(v event.Value) cell {
	if !v.Exists() || v.IsNull() {
		return cell{text: absentCell}
	}
	known, ok := c.byValue[v]
	if !ok {
		known = cell{text: csvCell(safetext.Cell(pythonStr(v))), truthy: truthy(v)}
		known.emptyList = v.IsArray() && !slices.ContainsFunc(slices.Collect(v.Elements()), truthy)
		c.byValue[v] = known
	}
	return known
}

// or is Python's "a or b or c": the first truthy arg, or else the last.
func (c cellCache) or(e event.Event, first event.Key, others ...string) cell {
	result, known := c.byID[e.ArgID(first)]
	if !known {
		result = c.of(e.Arg(first))
		c.byID[e.ArgID(first)] = result
	}
	for _, key := range others {
		if !result.truthy {
			result = c.of(e.ArgNamed(key))
		}
	}
	return result
}

func (c cellCache) inputsOf(e event.Event) (dims, types cell) {
	types = c.or(e, event.InputType, "Input dtypes", "dtypes")
	if !types.truthy {
		types.text = absentCell
	}
	return c.or(e, event.InputDims, "Input sizes", "shapes"), types
}

type rowWriter struct {
	*bufio.Writer
	labels       string
	withDuration bool
}

func newRowWriter(out io.Writer, o *Options) rowWriter {
	w := bufio.NewWriterSize(out, 64<<10)
	w.WriteString("Model Name,ML Task,Is Training,Operation,Input Dims,Input Type")
	if o.WithDuration {
		w.WriteString(",Duration")
	}
	w.WriteString("\r\n")
	return rowWriter{w, csvCell(o.ModelName) + "," + csvCell(o.Task) + "," + csvCell(o.IsTraining) + ",", o.WithDuration}
}

func (w rowWriter) write(name, dims, types string, duration int64) {
	for _, text := range [...]string{w.labels, name, ",", dims, ",", types} {
		w.WriteString(text)
	}
	if w.withDuration {
		w.WriteByte(',')
		w.Write(jsonscan.AppendMicros(w.AvailableBuffer(), duration))
	}
	w.WriteString("\r\n")
}
