package event

// A Process is what a file's events say of the process that recorded them,
// which is enough to tell whether another file goes on where this one ends.
type Process struct {
	Pid int64 // of the first op, annotation or API call; 0 if it has none
	// ProfilerStart and ProfilerEnd are when the profiler began and ended this recording, or 0.
	ProfilerStart, ProfilerEnd int64
	// FirstStep and LastStep are the least and greatest N of ProfilerStep#N.
	FirstStep, LastStep int
	HasSteps            bool
	// A process never resets the counters behind its ops' External ids and its
	// calls' correlations, so they are higher in each of its later recordings.
	OpIDs, CallIDs IDSample
}

// An IDSample is the ids of a file's first and last event of a kind. An event
// without an id has 0.
type IDSample struct {
	First, Last int64
	Exists      bool
}

// add takes in the next page.
func (s *IDSample) add(p *Page, key Key, rows rowRange) {
	if rows == noRows {
		return
	}
	if !s.Exists {
		s.First, s.Exists = p.Event(rows.first).Arg(key).IntOr(0), true
	}
	s.Last = p.Event(rows.last).Arg(key).IntOr(0)
}

func (x *Process) add(p *Page, r *Row, kind Kind) {
	if x.Pid == 0 && (kind == Op || kind == Annotation || kind.IsAPICall()) {
		x.Pid = p.entries.lanes[r.Lane].Pid.Number
	}
	if kind == Annotation {
		x.addStep(p.entries.names.at(r.Name))
	}
}

func (x *Process) addStep(annotation string) {
	if step, ok := StepNumber(annotation); ok {
		if !x.HasSteps {
			x.FirstStep, x.LastStep, x.HasSteps = step, step, true
		}
		x.FirstStep, x.LastStep = min(x.FirstStep, step), max(x.LastStep, step)
	}
}

// TraceID returns the id that PyTorch gives each recording in recent versions, or "".
func (m *Meta) TraceID() string { return m.Get("trace_id").String() }
