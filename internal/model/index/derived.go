package index

import (
	"reflect"
	"sort"
	"sync"
)

// Derived returns what build works out from an index, and builds each type only
// once. The packages above keep their models here, so that they are shared by
// all analyses and freed with the index.
func Derived[T any](x *Index, build func(*Index) T) T {
	key := reflect.TypeFor[T]()
	get, found := x.derived.Load(key)
	if !found {
		get, _ = x.derived.LoadOrStore(key, sync.OnceValue(func() T { return build(x) }))
	}
	return get.(func() T)()
}

// CallNode returns the node of an API call that Links has found, or NoNode for NoEvent.
func (x *Index) CallNode(position int32) NodeID {
	if position == NoEvent {
		return NoNode
	}
	e, calls := x.Trace.At(int(position)), x.Links.calls
	sought := call{correlation: correlationOf(e), start: e.Start(), event: position}
	at := sort.Search(len(calls), func(i int) bool { return compareCalls(&calls[i], &sought) >= 0 })
	if at == len(calls) || calls[at].event != position {
		return NoNode
	}
	return calls[at].node
}
