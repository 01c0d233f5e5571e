package criticalpath

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
)

const (
	markName = event.PathCategory // of the arg, and the lane's category
	lanePid  = 9_999_999          // above any that Linux gives out
)

// Marks returns the edits that show a detailed summary's paths in a trace
// viewer: a lane of their own, and an arg on each event. They replace old marks.
func Marks(s Summary) chrome.Edits {
	return chrome.Edits{
		Event: func(position int, e event.Event, patch *chrome.Patch) error {
			_, onPath := slices.BinarySearch(s.Events, position)
			switch {
			case e.Lane().Pid == event.ID{Number: lanePid}:
				patch.Drop()
			case onPath:
				patch.SetArgInt(markName, 1)
			case e.ArgNamed(markName).Exists():
				patch.SetArgInt(markName, 0)
			}
			return nil
		},
		Append: func() [][]byte { return lane(s) },
	}
}

// The threads of the lane.
const (
	ownPathTid = iota
	jobPathTid
)

func lane(s Summary) [][]byte {
	events := [][]byte{
		fmt.Appendf(nil, `{"ph":"M","name":"process_name","pid":%d,"tid":0,"args":{"name":"Critical path"}}`, lanePid),
		fmt.Appendf(nil, `{"ph":"M","name":"process_sort_index","pid":%d,"tid":0,"args":{"sort_index":-1}}`, lanePid),
	}
	addRuns := func(tid int, runs []Run) {
		for _, run := range runs {
			args := fmt.Sprintf(`"class":%q,"inferred":%t`, run.Class, run.Inferred)
			events = append(events, laneSlice(tid, cmp.Or(run.Name, run.Class.String()), run.Interval, args))
		}
	}
	for _, step := range s.Steps {
		events = append(events, laneSlice(ownPathTid, fmt.Sprintf("step %d", step.Number), step.Window, ""))
		addRuns(ownPathTid, step.Runs)
	}
	if len(s.Route) > 0 {
		for tid, name := range []string{ownPathTid: "This rank's", jobPathTid: "Across ranks"} {
			events = append(events, fmt.Appendf(nil, `{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":%q}}`, lanePid, tid, name))
		}
		addRuns(jobPathTid, s.Route)
	}
	return events
}

func laneSlice(tid int, name string, span interval.Interval, args string) []byte {
	quoted, _ := json.Marshal(name) // never fails for a string
	micros := table.Duration("ts_us")
	return fmt.Appendf(nil, `{"ph":"X","cat":%q,"name":%s,"pid":%d,"tid":%d,"ts":%s,"dur":%s,"args":{%s}}`,
		markName, quoted, lanePid, tid, micros.AppendExact(nil, span.Start), micros.AppendExact(nil, span.Length()), args)
}
