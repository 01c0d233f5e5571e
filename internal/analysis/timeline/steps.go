package timeline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func (l *Layout) stepLanes() []*Lane {
	row := &Row{holds: holdsStretches}
	for i, window := range l.stepWindows() {
		step := l.x.Steps[i]
		if window.Length() == 0 || !l.shows(window) {
			continue
		}
		l.Steps = append(l.Steps, Step{window, step.Number})
		if l.x.StepSource != index.WholeTrace {
			name := strings.TrimSpace("Step "+strconv.Itoa(step.Number)+" "+string(step.Batch.Phase)) + " · " + table.FormatDuration(window.Length())
			row.add(window, row.labelID(Label{name, "step"}))
		}
	}
	return []*Lane{{Label: "Steps", Kind: Steps, Rows: []*Row{row}}}
}

// stepWindows returns the steps' windows. A predicted one ends as far from the
// end of its host time or its work, whichever is later, as the recorded one does.
func (l *Layout) stepWindows() (windows []interval.Interval) {
	x, predicted := l.x, l.options.Prediction
	for i, step := range x.Steps {
		window := step.Window
		if predicted != nil && x.MainThread != index.NoThread {
			before, after := step.Host.End, predicted.HostTime(x.MainThread, step.Host.End)
			if last := depgraph.Of(x).LastWork(step); last != index.NoWork {
				before, after = max(before, x.Work[last].End), max(after, predicted.Work(last).End)
			}
			window.End += after - before
			if i > 0 && x.Steps[i-1].Window.End == window.Start {
				window.Start = windows[i-1].End
			} else {
				window.Start += predicted.HostTime(x.MainThread, step.Host.Start) - step.Host.Start
			}
		}
		windows = append(windows, window)
	}
	return windows
}

// pathLanes draws the critical path of each step, and notes which work and ops are on it.
func (l *Layout) pathLanes() []*Lane {
	x, row := l.x, &Row{holds: holdsStretches}
	workTimes, nodeTimes := make([]int64, len(x.Work)), make([]int64, len(x.Nodes))
	for _, step := range x.Steps {
		if !l.shows(step.Window) {
			continue
		}
		for s := range depgraph.Of(x).CriticalPath(step) {
			row.extend(s.Interval, Label{s.Name(x), s.Cause.String()})
			innermost := s.Op
			if s.IsWork() {
				workTimes[s.Work] += s.Length()
			} else if innermost == index.NoNode && s.Work != index.NoWork {
				innermost = s.Node // the launch
			}
			if innermost != index.NoNode {
				nodeTimes[innermost] += s.Clip(x.Nodes[innermost].Interval).Length()
			}
		}
	}
	isMost := func(time int64, span interval.Interval) bool { return time > 0 && 2*time >= l.covered(span).Length() }
	l.workOnPath, l.nodeOnPath = make([]bool, len(x.Work)), make([]bool, len(x.Nodes))
	for id, time := range workTimes {
		l.workOnPath[id] = isMost(time, x.Work[id].Interval)
	}
	for id := range slices.Backward(nodeTimes) { // children before their parents
		if n := &x.Nodes[id]; nodeTimes[id] > 0 {
			l.nodeOnPath[id] = isMost(nodeTimes[id], n.Interval)
			if n.Parent != index.NoNode {
				nodeTimes[n.Parent] += nodeTimes[id]
			}
		}
	}
	return []*Lane{{Label: "Critical path", Kind: Path, Rows: []*Row{row}}}
}
