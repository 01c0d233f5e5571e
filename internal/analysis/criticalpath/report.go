package criticalpath

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Tables names the tables of Report.
var Tables = []string{"classes", "ranks", "job", "names", "windows", "segments"}

// A rankPath is the averaged steps of all of a rank's cycles.
type rankPath struct {
	rank    int
	steps   int64
	classes depgraph.CauseTimes
}

// A view is the paths of a job, on their way to becoming tables.
type view struct {
	*table.Report
	traces []pertrace.Result[Summary]
	ranks  []rankPath
	own    *JobPath // the sum of the ranks' own paths
	path   *JobPath // the one to show
}

// Report builds the tables. It shows the job's path or, if that is nil, the mean of these
// ranks' own paths. Segments has the traces that were summarised in detail.
func Report(traces []pertrace.Result[Summary], job *JobPath, options Options) (*table.Report, error) {
	v, err := newView(traces, job, options)
	if err != nil {
		return nil, err
	}
	v.addHeadlines()
	v.addClasses()
	v.addRanks()
	v.addJob()
	v.addNames()
	v.addWindows()
	v.addSegments()
	return v.Report, nil
}

// Names builds only that table of Report, and so costs little however many steps there are.
func Names(traces []pertrace.Result[Summary], job *JobPath, options Options) (*table.Table, error) {
	v, err := newView(traces, job, options)
	if err != nil {
		return nil, err
	}
	v.addNames()
	return v.Table("names"), nil
}

func newView(traces []pertrace.Result[Summary], job *JobPath, options Options) (*view, error) {
	v := &view{Report: &table.Report{}, own: newJobPath()}
	v.traces = analysis.KeepWithSteps(v.Report, traces, func(s Summary) index.StepSource { return s.StepSource })
	chosen := index.StepCount{Wanted: options.Steps}
	for _, c := range v.traces {
		v.add(c.Rank, c.Value)
		chosen.Add(c.Value.Chosen)
	}
	v.Warnings = append(v.Warnings, analysis.Warnings(v.traces, func(s Summary) []table.Warning { return s.Warnings })...)
	if err := chosen.Check(v.Report); err != nil {
		return nil, err
	}
	v.path = v.own
	if job != nil && v.isJob() {
		v.path = job
	}
	return v, nil
}

func (v *view) add(rank int, s Summary) {
	if s.Averaged == 0 {
		return
	}
	if n := len(v.ranks); n == 0 || v.ranks[n-1].rank != rank {
		v.ranks = append(v.ranks, rankPath{rank: rank})
	}
	r := &v.ranks[len(v.ranks)-1]
	r.steps, v.own.Steps = r.steps+int64(s.Averaged), v.own.Steps+int64(s.Averaged)
	for label, time := range s.Names {
		r.classes[label.Class] += time
		v.own.add(rank, label, time)
	}
}

func (v *view) isJob() bool { return len(v.ranks) > 1 }

var sideNames = [depgraph.SideCount]string{"GPU work", "communication", "host time", "launches and gaps"}

var meanings = map[depgraph.Cause]string{
	depgraph.Compute:       "compute kernels",
	depgraph.Memcpy:        "copies",
	depgraph.Communication: "collectives (with waits, if a rank is missing)",
	depgraph.RankWait:      "waiting for another rank",
	depgraph.InCollective:  "CPU collectives (with waits, if a rank is missing)",
	depgraph.InDataLoader:  "the host fetching a batch",
	depgraph.InSync:        "sync overhead, after the GPU has finished",
	depgraph.InOp:          "the host running ops",
	depgraph.InPython:      "the host running Python between ops",
	depgraph.InAnnotation:  "the host between ops, in an annotation",
	depgraph.Untraced:      "the host in code that was not traced",
	depgraph.InModuleLoad:  "the driver loading kernels for their first use",
	depgraph.InProfiler:    "the profiler allocating or flushing its buffers",
	depgraph.HostCallback:  "host functions in CUDA graphs",
	depgraph.LaunchLatency: "kernel launch latency",
	depgraph.KernelGap:     "gaps between queued kernels",
	depgraph.StreamWait:    "latency of waits between streams",
	depgraph.Stall:         "queued work blocked by something not in the trace",
	depgraph.NoLaunch:      "time before work whose launch is not in the trace",
}

func (v *view) addHeadlines() {
	var sources []index.StepSource
	partial := 0
	for _, c := range v.traces {
		partial = max(partial, len(c.Value.Steps)-c.Value.Averaged)
		if !slices.Contains(sources, c.Value.StepSource) {
			sources = append(sources, c.Value.StepSource)
		}
	}
	var shares []string
	for s, time := range v.path.Classes.Sides() {
		if time > 0 {
			shares = append(shares, table.FormatShare(time, v.path.Time)+" "+sideNames[s])
		}
	}
	subject := "The critical path"
	if v.path != v.own {
		subject += " across " + table.Plural(len(v.ranks), "rank")
	} else if v.isJob() {
		subject = "Over " + table.Plural(len(v.ranks), "rank") + ", the critical path"
	}
	v.Headlinef("%s is %s.", subject, cmp.Or(strings.Join(shares, ", "), "empty"))
	waits := v.own.Names
	labels := list.Ranked(waits, compareLabels)
	if at := slices.IndexFunc(labels, func(l Label) bool { return l.Class == depgraph.RankWait }); at >= 0 && 20*waits[labels[at]] > v.own.Time {
		v.Headlinef("Waiting for %s takes %s per step, averaged over ranks.", labels[at].Name, table.FormatDuration(waits[labels[at]]/v.own.Steps))
	}
	v.Headlines = append(v.Headlines, analysis.DescribeSteps(sources, v.path.Time/v.path.Steps, partial))
}

func (v *view) rankColumn() table.Column {
	if v.isJob() {
		return table.ID("rank")
	}
	return table.ID("rank").Hidden()
}

func (v *view) addClasses() {
	t := v.Add("classes", "Critical path of an average step", table.Text("class"), table.Duration("time_us_per_step").As("time").Sum(),
		table.Percent("share_pct").Sum().Bar(), table.Text("meaning").Optional())
	t.Top = table.All
	for _, class := range v.path.Classes.Ranked() {
		t.Row(class.String(), v.path.Classes[class]/v.path.Steps, table.Share(v.path.Classes[class], v.path.Time), meanings[class])
	}
	if 4*(v.path.Classes[depgraph.Untraced]+v.path.Classes[depgraph.InAnnotation]) > v.path.Time {
		t.Notef("Record with with_stack=True to see which Python code runs between ops.")
	}
}

func (v *view) addRanks() {
	t := v.Add("ranks", "Critical path by rank", slices.Concat(
		[]table.Column{table.ID("rank"), table.Duration("time_us_per_step").As("time").Sum(), table.Percent("share_pct").Sum().Bar()}, sideColumns())...)
	t.Hidden, t.Top = v.path == v.own, 4
	t.Notef("When a rank waits for another, the path continues on that rank. --rank N shows one rank's own path.")
	times := map[int]int64{}
	for rank, sides := range v.path.Ranks {
		for _, time := range sides {
			times[rank] += time
		}
	}
	for _, rank := range list.Ranked(times, cmp.Compare) {
		cells := []any{rank, times[rank] / v.path.Steps, table.Share(times[rank], v.path.Time)}
		for _, time := range v.path.Ranks[rank] {
			cells = append(cells, time/v.path.Steps)
		}
		t.Row(cells...)
	}
}

// sideColumns are in the order of depgraph's sides.
func sideColumns() []table.Column {
	return []table.Column{
		table.Duration("gpu_us").As("GPU work"), table.Duration("comm_us").As("communication"), table.Duration("host_us"),
		table.Duration("gaps_us").As("launches, gaps"),
	}
}

func (v *view) addJob() {
	t := v.Add("job", "Each rank's own critical path, in an average step", append([]table.Column{table.Text("class")}, analysis.SpreadColumns()...)...)
	t.Hidden, t.Top = !v.isJob() || v.path != v.own, table.All
	t.Notef("The median is taken over ranks, separately for each row. --rank N shows one rank in full.")
	for _, class := range v.own.Classes.Ranked() {
		samples := make([]analysis.Sample, len(v.ranks))
		for i, r := range v.ranks {
			samples[i] = analysis.Sample{Rank: r.rank, Time: r.classes[class] / r.steps}
		}
		t.Row(append([]any{class.String()}, analysis.SpreadCells(samples)...)...)
	}
}

func (v *view) addNames() {
	t := v.Add("names", "Largest contributors to the critical path", table.Text("class"), table.Name("name"),
		table.Duration("time_us_per_step").As("time").Sum(), table.Percent("share_pct").Sum())
	t.Top = 8
	for _, label := range list.Ranked(v.path.Names, compareLabels) {
		t.Row(label.Class.String(), table.NonZero(label.Name), v.path.Names[label]/v.path.Steps, table.Share(v.path.Names[label], v.path.Time))
	}
}

func (v *view) addWindows() {
	t := v.Add("windows", "Steps", slices.Concat(
		[]table.Column{v.rankColumn(), table.ID("step"), table.Text("note"), table.Timestamp("start_us").Hidden(), table.Duration("window_us")},
		sideColumns(), []table.Column{table.Count("inferred_links").As("inferred")})...)
	t.Ends, t.Hidden = true, v.isJob()
	for _, c := range v.traces {
		for _, s := range c.Value.Steps {
			times := s.Classes.Sides()
			t.Row(c.Rank, s.Number, table.NonZero(s.Note()), s.Window.Start, s.Window.Length(),
				times[depgraph.OnDevice], times[depgraph.InCollectives], times[depgraph.OnHost], times[depgraph.InGaps], s.Inferred)
			if s.Inferred > 0 && len(t.Notes) == 0 {
				t.Notef("Inferred counts the dependencies that were deduced from timing, because no sync event records them.")
			}
		}
	}
}

func (v *view) addSegments() {
	t := v.Add("segments", "Segments", v.rankColumn(), table.ID("step"), table.Timestamp("start_us").Hidden(), table.Duration("offset_us").As("at"),
		table.Duration("dur_us").As("time").Sum(), table.Text("class"), table.Name("name"), table.Bool("inferred"))
	t.Hidden = true
	for _, c := range v.traces {
		for _, s := range c.Value.Steps {
			for _, run := range s.Runs {
				t.Row(c.Rank, s.Number, run.Start, run.Start-s.Window.Start, run.Length(), run.Class.String(), table.NonZero(run.Name), run.Inferred)
			}
		}
	}
}
