package chrome

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A half locates a begin or an end event in its block and in the file.
type half struct {
	row    int
	offset int64
}

// An openSlice is a begin event that awaits its end.
type openSlice struct {
	json   []byte
	name   string
	start  int64
	offset int64
}

// pairs joins begin and end events into slices. It sees blocks in file order.
type pairs struct {
	open  map[event.Lane][]openSlice
	count int
}

// join replaces each end event of b that has a begin by the whole slice.
func (r *reader) join(b *block) error {
	s := r.scanner
	s.use(b.Dictionary())
	for _, h := range b.halves {
		e := b.Event(h.row)
		lane := e.Lane()
		stack := r.pairs.open[lane]
		if e.Phase() == event.Begin {
			r.pairs.count++
			if r.pairs.count > maxOpenSlices {
				return event.LimitError(h.offset, "more than %d begin events await their end", maxOpenSlices)
			}
			r.pairs.open[lane] = append(stack, openSlice{textOf(e, r.options.Text), e.Name(), e.Start(), h.offset})
			continue
		}
		at := partner(stack, e.Name())
		if at < 0 || stack[at].start > e.Start() {
			b.damage.Add(event.Unpaired, h.offset, 0)
			continue
		}
		begin := stack[at]
		r.pairs.open[lane] = slices.Delete(stack, at, at+1)
		if len(stack) == 1 {
			delete(r.pairs.open, lane)
		}
		r.pairs.count--

		var patch Patch
		patch.Set("ph", []byte(`"X"`))
		patch.SetTime("dur", e.Start()-begin.start)
		for key, value := range e.Args() {
			patch.SetArg(key, []byte(value.JSON()))
		}
		if err := s.add(b, patch.Apply(nil, begin.json), h.offset); err != nil {
			return err
		}
		last := len(b.Rows) - 1
		b.Rows[h.row], b.Rows = b.Rows[last], b.Rows[:last]
		if r.options.Text {
			if !r.keepHalves {
				b.Spans[h.row] = b.Spans[last]
			}
			b.Spans = b.Spans[:last]
		}
	}
	b.Seal(s.dictionary)
	return nil
}

// partner returns which of a lane's open slices an end event closes: the latest
// of its name, since kernels and annotations overlap without nesting, or the
// latest of all if it has no name. It returns -1 for none.
func partner(stack []openSlice, name string) int {
	const reach = 256 // keeps joining linear
	for at := len(stack) - 1; at >= max(0, len(stack)-reach); at-- {
		if name == "" || stack[at].name == name {
			return at
		}
	}
	return -1
}

// unended returns the begin events that never ended, in file order.
func (p *pairs) unended() []openSlice {
	all := slices.Concat(slices.Collect(maps.Values(p.open))...)
	slices.SortFunc(all, func(a, b openSlice) int { return cmp.Compare(a.offset, b.offset) })
	return all
}

// textOf returns a copy of the event's text, or else rebuilds what it said.
func textOf(e event.Event, hasText bool) []byte {
	if hasText {
		return slices.Clone(e.Text())
	}
	var patch Patch
	patch.Set("cat", jsonscan.AppendQuoted(nil, e.Category()))
	patch.Set("name", jsonscan.AppendQuoted(nil, e.Name()))
	patch.Set("pid", jsonscan.AppendQuoted(nil, e.Lane().Pid.String()))
	patch.Set("tid", jsonscan.AppendQuoted(nil, e.Lane().Tid.String()))
	patch.SetTime("ts", e.Start())
	for key, value := range e.Fields() {
		patch.Set(key, []byte(value.JSON()))
	}
	for key, value := range e.Args() {
		patch.SetArg(key, []byte(value.JSON()))
	}
	return patch.Apply(nil, []byte("{}"))
}
