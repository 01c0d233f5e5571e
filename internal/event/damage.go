package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/codec/jsonrepair"
	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// Effect says what a kind of fault costs.
type Effect uint8

// The effects, from the mildest.
const (
	Tolerated Effect = iota // the file is valid JSON and is not called damaged
	Repaired
	Lost
)

func (e Effect) String() string { return [...]string{"tolerated", "repaired", "lost"}[e] }

// Kinds of fault, beside those of packages jsonrepair and source.
const (
	UnreadableEvent = "unreadable_event"
	CutEvent        = "cut_event"
	CutFile         = "cut_file"
	TrailingText    = "trailing_text"
	TrailingEvents  = "trailing_events"
	SecondTrace     = "second_trace"
	LostHeader      = "lost_header"
	MissingArray    = "missing_array"
	BadRow          = "bad_row"
	CorruptPage     = "corrupt_page"
	NotAnEvent      = "not_an_event"
	Untimed         = "untimed_event"
	NoDuration      = "no_duration"
	BadDuration     = "bad_duration"
	Unpaired        = "unpaired_event"
	BrokenPacket    = "broken_packet"
	OrphanPacket    = "orphan_packet"
)

var faults = map[string]struct {
	effect  Effect
	meaning string
}{
	jsonrepair.StrayQuote:   {Repaired, "a string holds unescaped quotes; they were kept as text"},
	jsonrepair.MissingQuote: {Repaired, "a string lacks a quote; it was added"},
	jsonrepair.ControlByte:  {Repaired, "a string holds raw line breaks or control bytes; they were escaped"},
	jsonrepair.BadUTF8:      {Repaired, "a string holds bytes that are not UTF-8; they became U+FFFD"},
	jsonrepair.BadEscape:    {Repaired, "a string holds unescaped backslashes; they were kept as text"},
	jsonrepair.MissingValue: {Repaired, "a key has no value; it became null"},
	jsonrepair.BareValue:    {Repaired, "a value such as inf or 1. is not JSON; it became a string or a plain number"},
	jsonrepair.LocaleNumber: {Repaired, "a number has a decimal comma or grouped digits; it was rewritten"},
	jsonrepair.BrokenKey:    {Repaired, "a key has stray or missing quotes; it was rewritten"},
	jsonrepair.Punctuation:  {Repaired, "a comma, colon or bracket is missing or extra; it was corrected"},
	jsonrepair.BadMetadata:  {Repaired, "a value outside the event array is not JSON; it was kept as a string"},
	BadDuration:             {Repaired, "a dur is not a number, at which Perfetto stops reading; it became 0"},
	MissingArray:            {Repaired, "the events are not in an array, as in JSON Lines; they were read as one"},
	TrailingText:            {Repaired, "text follows the end of the trace, as when two processes write one path; it was ignored"},
	source.FaultTrailing:    {Repaired, "bytes follow the end of the compressed data; they were ignored"},
	UnreadableEvent:         {Lost, "an event could not be parsed; the text up to the next event was dropped"},
	BadRow:                  {Lost, "a row of the database has no time or lane and was dropped, or has no name"},
	CorruptPage:             {Lost, "a page of the database is corrupt; rows are missing, and others may be wrong"},
	CutEvent:                {Lost, "the file ends inside an event, which was dropped"},
	CutFile:                 {Lost, "the file ends before the trace does; whatever followed is missing"},
	LostHeader:              {Lost, "the text before the events is not JSON; reading began at the first event"},
	TrailingEvents:          {Lost, "events follow the end of the trace and were not read; two processes probably wrote one path"},
	SecondTrace:             {Lost, "another trace follows the first, as after cat, and was not read; split the file with kinetrace repair FILE -o DIR/"},
	BrokenPacket:            {Lost, "a packet is not valid protobuf; it and the rest of the file were not read"},
	OrphanPacket:            {Lost, "an event needs names that the recorder lost, as when its buffer fills; it was dropped"},
	source.FaultCut:         {Lost, "the compressed data ends early"},
	source.FaultCorrupt:     {Lost, "the compressed data is corrupt; text is missing, and names or numbers before the fault may be wrong"},
	source.FaultChecksum:    {Lost, "the compressed data fails its checksum; any name or number may be wrong"},
	NotAnEvent:              {Tolerated, "the event array holds a value that is not an object; it was skipped"},
	Untimed:                 {Tolerated, "an event has no usable ts; analyses leave it out"},
	NoDuration:              {Tolerated, "the dur of a slice is missing, negative or over 30 days; it counts as 0"},
	Unpaired:                {Tolerated, "a begin or end event has no partner; analyses leave it out"},
}

// Damage counts the faults of one kind in a file.
type Damage struct {
	Kind   string
	Count  int
	Offset int64 // of the first, in the decompressed text
	Bytes  int64 // of text that was skipped
}

// Effect returns what this kind of fault costs.
func (d Damage) Effect() Effect { return faults[d.Kind].effect }

// Meaning says what was wrong and what the reader did about it.
func (d Damage) Meaning() string { return faults[d.Kind].meaning }

func (d Damage) String() string {
	where := fmt.Sprintf("at byte %d", d.Offset)
	if d.Count > 1 {
		where = fmt.Sprintf("%d times, first %s", d.Count, where)
	}
	if d.Bytes > 0 {
		where += fmt.Sprintf(", %d bytes in all", d.Bytes)
	}
	return fmt.Sprintf("%s (%s)", d.Meaning(), where)
}

// InheritedLoss is the code of what DescribeInheritedLosses says.
const InheritedLoss = "copy_of_damaged"

// DescribeInheritedLosses returns "" unless the file is a copy of one that lost events.
func (m *Meta) DescribeInheritedLosses() string {
	kinds := m.InheritedLosses()
	if kinds == nil {
		return ""
	}
	return "this is a copy of a damaged trace, and lacks the events that it had lost (" + strings.Join(kinds, ", ") + ")"
}

// A DamageList holds one Damage for each kind met.
type DamageList []Damage

// Add counts one fault.
func (l *DamageList) Add(kind string, offset, bytes int64) { l.Merge(Damage{kind, 1, offset, bytes}) }

// Has reports whether a fault of this kind has been counted.
func (l DamageList) Has(kind string) bool {
	return slices.ContainsFunc(l, func(d Damage) bool { return d.Kind == kind })
}

// Merge adds the counts of another list.
func (l *DamageList) Merge(more ...Damage) {
	for _, d := range more {
		i := slices.IndexFunc(*l, func(known Damage) bool { return known.Kind == d.Kind })
		if i < 0 {
			*l = append(*l, d)
			continue
		}
		known := &(*l)[i]
		*known = Damage{d.Kind, known.Count + d.Count, min(known.Offset, d.Offset), known.Bytes + d.Bytes}
	}
}

// sorted puts losses first, and otherwise follows the file.
func (l DamageList) sorted() []Damage {
	return slices.SortedFunc(slices.Values(l), func(a, b Damage) int {
		return cmp.Or(cmp.Compare(b.Effect(), a.Effect()), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Kind, b.Kind))
	})
}
