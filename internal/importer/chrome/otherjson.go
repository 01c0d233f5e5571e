package chrome

import (
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// otherJSON lists the JSON files that are often taken for traces, by top-level
// keys that they all have.
var otherJSON = []struct {
	keys   []string
	format source.ForeignError
}{
	{[]string{"schema", "nodes"}, source.ForeignError{Format: "execution trace of ExecutionTraceObserver", Advice: "it has no timeline; " + giveTheTrace}},
	{[]string{"comm_lib_version", "entries"}, source.FlightRecorderDump},
	{[]string{"pg_config", "entries"}, source.FlightRecorderDump},
	{[]string{"segments", "device_traces"}, source.MemorySnapshot},
	{[]string{"rocprofiler-sdk-tool"}, source.ForeignError{Format: "rocprofv3 results", Advice: giveTheTrace}},
}

const giveTheTrace = "pass the file that torch.profiler's export_chrome_trace wrote"

// refuseOtherJSON goes by the members read so far and the key of the next, whose
// value may be huge.
func (d *document) refuseOtherJSON() error {
	const mostKeys = 16
	if len(d.members) > mostKeys || d.looksLikeTrace() {
		return nil
	}
	var keys []string
	for _, m := range d.members {
		keys = append(keys, m.Key)
	}
	next := d.peek(lookahead)
	next = next[len(separatorAt(next)):]
	if end, _, status := jsonscan.Key(next, 0); status == jsonscan.OK {
		keys = append(keys, jsonscan.Unquote(string(next[:end])))
	}
	for _, other := range otherJSON {
		if !slices.ContainsFunc(other.keys, func(key string) bool { return !slices.Contains(keys, key) }) {
			return fmt.Errorf("%w (%s): %s", event.ErrNotTrace, other.format.Format, other.format.Advice)
		}
	}
	return nil
}
