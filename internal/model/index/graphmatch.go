package index

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// A MatchMethod is how replayed work was attributed.
type MatchMethod string

// The methods.
const (
	ByName        MatchMethod = "capture_name"     // in the capture's order, by kernel name
	ByNodeID      MatchMethod = "capture_node_id"  // in the order of the graph's node ids
	ByPosition    MatchMethod = "capture_position" // in the order in which it ran, with no names to check
	ByAnnotations MatchMethod = "annotations"      // a label from an annotation file
	ByLabel       MatchMethod = "label"            // a label in the event's args
	Unmatched     MatchMethod = "none"
)

// A GraphMatch counts replayed work by graph and by how it was attributed. It is
// plain data, and empty for a trace without CUDA graphs.
type GraphMatch map[GraphMatchKey]GraphMatchCount

// A GraphMatchKey is a graph and a method.
type GraphMatchKey struct {
	Graph    string // the capture, or else the graph id; "" if there is neither
	Method   MatchMethod
	Verified bool
	FoundIn  string // the capture's folder, if it was found beside the trace rather than named
}

// A GraphMatchCount is an amount of replayed work.
type GraphMatchCount struct {
	Events int
	Time   int64 // the plain sum of durations
}

func (m GraphMatch) count(key GraphMatchKey, c GraphMatchCount) {
	m[key] = GraphMatchCount{m[key].Events + c.Events, m[key].Time + c.Time}
}

// Add adds another trace's counts.
func (m GraphMatch) Add(other GraphMatch) {
	for key, c := range other {
		m.count(key, c)
	}
}

// Times returns the time of all replayed work, of what was attributed, and of
// the part of that which is unverified.
func (m GraphMatch) Times() (all, matched, unverified int64) {
	for key, c := range m {
		all += c.Time
		if key.Method == Unmatched {
			continue
		}
		matched += c.Time
		if !key.Verified {
			unverified += c.Time
		}
	}
	return all, matched, unverified
}

func (x *Index) tallyGraphMatch() {
	x.GraphMatch = GraphMatch{}
	titles := map[uint64]string{0: ""}
	for id, w := range x.Work {
		if !w.Replayed {
			continue
		}
		graph := x.WorkEvent(WorkID(id)).GraphNode() >> 32
		if _, ok := titles[graph]; !ok {
			titles[graph] = "graph " + strconv.FormatUint(graph, 10)
		}
		key := GraphMatchKey{Graph: titles[graph], Method: Unmatched}
		if a := x.attributions[id]; a.Captured != nil {
			key = a.Captured.Match
		} else if a.Label != nil {
			key.Method, key.Verified = a.Label.Method, true
		}
		x.GraphMatch.count(key, GraphMatchCount{1, w.Length()})
	}
	if all, _, unverified := x.GraphMatch.Times(); unverified > 0 {
		x.warn("unverified_graph_match", fmt.Sprintf("%s of replayed GPU time was matched to a capture only by position, only in part, "+
			"or at an uncertain batch size or layer; its ops and shapes may be wrong", table.FormatShare(unverified, all)))
	}
}

// The names of the tables that AddTo adds.
const (
	GraphMatchTable = "graph_match"
	GraphsTable     = "graphs"
)

// Found words where captures were found without being named, or returns "".
func (m GraphMatch) Found() string {
	var folders []string
	for key := range m {
		if key.FoundIn != "" {
			folders = append(folders, key.FoundIn)
		}
	}
	if len(folders) == 0 {
		return ""
	}
	text := "the capture found in " + slices.Min(folders)
	if slices.Max(folders) != slices.Min(folders) {
		text += " and those beside the other traces"
	}
	return text
}

// AddTo tells a report's reader how much replayed work was attributed, and how.
func (m GraphMatch) AddTo(r *table.Report) {
	if len(m) == 0 {
		return
	}
	byMethod := GraphMatch{}
	for key, c := range m {
		byMethod.count(GraphMatchKey{Method: key.Method, Verified: key.Verified}, c)
	}
	all, matched, unverified := m.Times()
	note := fmt.Sprintf("CUDA graphs replayed %s of GPU work; %s of it is attributed to ops or modules", table.FormatDuration(all), table.FormatShare(matched, all))
	if unverified > 0 {
		note += fmt.Sprintf(" (%s unverified)", table.FormatShare(unverified, all))
	}
	if found := m.Found(); found != "" {
		note += ", with " + found
	}
	r.Headlinef("%s.", note)
	t := byMethod.fill(r, GraphMatchTable, "How replayed work is attributed", false)
	if _, some := byMethod[GraphMatchKey{Method: Unmatched}]; some {
		t.Notef("Unattributed work is classified by kernel name only. To attribute it, pass a trace of the graph capture with --capture, " +
			"or the mark_kernels labels with --annotations.")
	}
	m.fill(r, GraphsTable, "How each graph is attributed", true).Hidden = true
}

func (m GraphMatch) fill(r *table.Report, name, title string, byGraph bool) *table.Table {
	columns := []table.Column{
		table.Text("graph"), table.Text("matched_by"), table.Bool("verified"), table.Count("gpu_events").Sum().As("GPU events"),
		table.Duration("total_us").Sum(), table.Percent("share_pct").Sum(),
	}
	first := 1
	if byGraph {
		first = 0
	}
	t := r.Add(name, title, columns[first:]...)
	all, _, _ := m.Times()
	for _, key := range slices.SortedFunc(maps.Keys(m), func(a, b GraphMatchKey) int {
		return cmp.Or(cmp.Compare(m[b].Time, m[a].Time), cmp.Compare(a.Graph, b.Graph), cmp.Compare(a.Method, b.Method), cmp.Compare(a.FoundIn, b.FoundIn),
			cmp.Compare(strconv.FormatBool(a.Verified), strconv.FormatBool(b.Verified)))
	}) {
		c := m[key]
		t.Row([]any{table.NonZero(key.Graph), key.Method, table.If(key.Method != Unmatched, key.Verified), c.Events, c.Time, table.Share(c.Time, all)}[first:]...)
	}
	return t
}
