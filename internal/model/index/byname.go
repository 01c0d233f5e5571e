package index

// ByWorkName returns a function of the name of some work, which is worked out once for
// each name. It is for one goroutine.
func ByWorkName[T any](x *Index, of func(name string) T) func(WorkID) T {
	answers := nameAnswers[T]{x: x, of: of}
	return func(id WorkID) T { return answers.get(x.WorkNameID(id)) }
}

// byName is ByWorkName for nodes.
func byName[T any](x *Index, of func(name string) T) func(NodeID) T {
	answers := nameAnswers[T]{x: x, of: of}
	return func(id NodeID) T { return answers.get(x.NameID(id)) }
}

type nameAnswers[T any] struct {
	x  *Index
	of func(name string) T
	// These are by NameID, and are made on first use.
	values []T
	known  []bool
}

func (a *nameAnswers[T]) get(name int) T {
	if a.known == nil {
		a.values, a.known = make([]T, a.x.Trace.NameCount()), make([]bool, a.x.Trace.NameCount())
	}
	if !a.known[name] {
		a.values[name], a.known[name] = a.of(a.x.Trace.Name(name)), true
	}
	return a.values[name]
}
