package breakdown_test

import (
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

func reportOfOne(t *testing.T, x *index.Index, steps ...int) *table.Report {
	t.Helper()
	options := breakdown.Options{Steps: steps}
	r, err := breakdown.Report([]pertrace.Result[breakdown.Summary]{{Meta: x.Trace.Meta(), Value: breakdown.Summarise(x, options)}}, options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestHeadlinesShowWhatTheSpanHides(t *testing.T) {
	x := it.Events(t, it.Annotation("ProfilerStep#1", 100, 200), it.Annotation("enumerate(DataLoader)#next", 100, 175),
		it.Launch(1, 175, 178), it.Kernel("k", 7, 1, 180, 200))
	equal(t, "headlines", reportOfOne(t, x).Headlines[:2], []string{
		"The GPU is computing 100.0% of the time, idle 0.0%, and in exposed communication or copies 0.0%.",
		"That covers the first GPU event to the last. A whole step is 80.0% idle. For 93.8% of its idle time, the host was fetching a batch.",
	})
	equal(t, "a step that is absent", reportOfOne(t, x, 1, 2).Warnings[0].Code, "missing_steps")
}

func TestHeadlinesOfBrokenTraces(t *testing.T) {
	equal(t, "empty", reportOfOne(t, it.Events(t)).Headlines, []string{"Nothing that takes time was recorded."})
	cut := it.File(t, source.FromBytes("cut.json", []byte(`{"traceEvents":[`+it.Op("a", 1, 9)+`,{"ph`)))
	equal(t, "cut", strings.HasPrefix(reportOfOne(t, cut).Headlines[0], "The end of 1 file is missing."), true)
}

func TestTwoDevicesOfOneProcess(t *testing.T) {
	r := reportOfOne(t, it.Events(t, it.Kernel("k", 7, 1, 10, 20), it.Kernel("k", 7, 2, 40, 50),
		it.Slice("kernel", "k", 1, 7, 15, 45, `"device":1,"stream":7`)))
	devices := r.Table("devices")
	equal(t, "idle", []any{devices.Cell(0, "idle_us"), devices.Cell(1, "idle_us")}, []any{int64(20 * us), int64(0)})
	equal(t, "title", r.Table("job").Title, "The whole trace across the devices")
}
