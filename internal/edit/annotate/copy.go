package annotate

import (
	"context"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

// HasLabelledCopyIn reports whether a file holds the surveyed trace with these labels
// added, as PyTorch's script writes it, and no event, key or value of its own. Replacing
// such a file loses nothing. In any doubt the answer is no.
func (s *Survey) HasLabelledCopyIn(ctx context.Context, file source.File, reading event.ReadOptions, options Options) bool {
	reading.Omit = 0
	h := hasher{maphash.MakeSeed()}
	optional := map[uint64]bool{} // the copy's, until the trace shows them too
	copied, err := h.digestOf(ctx, file, reading, options, func(hash uint64) { optional[hash] = true })
	if err != nil || !copied.isSound || copied.labelArgs == 0 || copied.hasOwnLanes {
		return false
	}
	own, err := h.digestOf(ctx, s.file, reading, options, func(hash uint64) { delete(optional, hash) })
	return err == nil && copied.sum == own.sum && copied.labelArgs > own.labelArgs && len(optional) == 0
}

// A digest sums up a trace, less what the script changes.
type digest struct {
	sum         uint64
	labelArgs   int  // those that say what the labels say
	hasOwnLanes bool // a graphed event lies where the script would not put it
	isSound     bool
}

type hasher struct{ seed maphash.Seed }

// digestOf gives optional the hashes of events that the script may remove, and sums the others.
func (h hasher) digestOf(ctx context.Context, file source.File, reading event.ReadOptions, options Options, optional func(uint64)) (d digest, err error) {
	meta, err := importer.Scan(ctx, file, reading, func(e event.Event) error {
		if isStreamName(e) {
			return nil
		}
		isGraphed, label := e.GraphNode() != 0, options.Labels.Label(e.GraphNode())
		lane, args, fields := e.Lane(), uint64(0), uint64(0)
		d.hasOwnLanes = d.hasOwnLanes || isGraphed && !isOnScriptsLane(e, label, options.DefaultStream)
		if isGraphed || e.Kind() == event.LaunchFlow {
			lane.Tid = event.ID{}
		}
		for key, value := range e.Args() {
			switch {
			case isGraphed && key == event.Stream.String():
			case label != nil && slices.ContainsFunc(label.Fields, func(f graphs.Field) bool { return f.Key == key && spells(value, f.JSON) }):
				d.labelArgs++
			default:
				args += h.member(key, value)
			}
		}
		for key, value := range e.Fields() {
			fields += h.member(key, value)
		}
		hash := maphash.Comparable(h.seed, eventContent{e.Phase(), e.Category(), e.Name(), lane, e.Start(), e.Duration(), args, fields})
		if e.Phase() == event.Metadata || e.Kind() == event.LaunchFlow || e.Kind() == event.GPUAnnotation {
			optional(hash)
		} else {
			d.sum += hash
		}
		return nil
	})
	if err != nil {
		return d, err
	}
	for _, member := range meta.Members {
		d.sum += h.member(member.Key, member.Value)
	}
	d.isSound = !meta.Damaged()
	return d, nil
}

type eventContent struct {
	phase           event.Phase
	category, name  string
	lane            event.Lane
	start, duration int64
	args, fields    uint64
}

// member hashes a value however JSON spells it: Python writes 0.500000 again as 0.5.
func (h hasher) member(key string, value event.Value) uint64 {
	var parts uint64
	text := value.JSON()
	switch {
	case value.IsString():
		text = `"` + value.String()
	case value.IsArray():
		text = "["
		for element := range value.Elements() {
			parts = maphash.Comparable(h.seed, [...]uint64{parts, h.member("", element)})
		}
	case value.IsObject():
		text = "{"
		for key, value := range value.Members() {
			parts += h.member(key, value)
		}
	case strings.ContainsAny(text, ".eE"):
		if number, ok := value.Float(); ok {
			text = strconv.FormatFloat(number, 'e', -1, 64)
		}
	}
	return maphash.Comparable(h.seed, [...]uint64{maphash.String(h.seed, key), maphash.String(h.seed, text), parts})
}

// isStreamName reports whether an event gives a lane the name that its number implies.
func isStreamName(e event.Event) bool {
	return e.Phase() == event.Metadata && e.Name() == "thread_name" && e.ArgNamed("name").String() == "stream "+e.Lane().Tid.String()
}

func isOnScriptsLane(e event.Event, label *graphs.Label, defaultStream int64) bool {
	const overlapStream = 8
	want, lane := defaultStream, e.Lane().Tid
	if label != nil && label.HasStream {
		want = label.Stream
	}
	return lane.Text == "" && e.Arg(event.Stream).IntOr(lane.Number) == lane.Number &&
		(lane.Number == want || want == defaultStream && lane.Number == overlapStream)
}

var pythonAsJSON = strings.NewReplacer("'", `"`, "True", "true", "False", "false", "None", "null", "(", "[", ",)", "]", ")", "]", ", ", ",", ": ", ":")

// spells reports whether an arg is a label's value, or what Python's str makes of that.
func spells(arg event.Value, json []byte) bool {
	want := event.ParseValue(json)
	return arg.String() == want.String() || arg.IsString() && !want.IsString() && pythonAsJSON.Replace(arg.String()) == want.JSON()
}
