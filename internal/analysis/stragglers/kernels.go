package stragglers

import (
	"hash/crc32"
	"unique"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A kernelCounter adds up a trace's kernels by step, and by part.
type kernelCounter struct {
	*Summary
	parts []index.Step
	// ids has, by name id and use, a position in Kernels plus one.
	ids    [][Filling + 1]int32
	slots  list.Tally[uint64, int] // by list and kernel
	latest []slot                  // by kernel, which spares most calls the map
	hashes map[event.ArgID]uint32
}

// A slot is a position in a list.
type slot struct{ list, at int }

func countKernels(x *index.Index, s *Summary, parts []index.Step) {
	k := kernelCounter{Summary: s, parts: parts, ids: make([][Filling + 1]int32, x.Trace.NameCount()), hashes: map[event.ArgID]uint32{}}
	k.addWork(x)
	for id := range comm.OnHost(x) {
		n := x.Nodes[id]
		k.add(x.Event(id), Communicating, x.StepAt(n.Start), n.Interval, 0)
	}
}

func useOf(class index.Class) Use {
	switch class {
	case index.Communication:
		return Communicating
	case index.Memcpy:
		return Copying
	default:
		return Computing
	}
}

func (k *kernelCounter) addWork(x *index.Index) {
	hasShapes := x.Trace.KindsWith(event.InputDims).Has(event.Op)
	for id := range x.Work {
		w := &x.Work[id]
		if w.Class == index.StreamSync {
			continue
		}
		e := x.WorkEvent(index.WorkID(id))
		sizes := k.hash(sizeOf(x, e, w.Op, hasShapes))
		use := useOf(w.Class)
		if e.Kind() == event.Memset {
			use = Filling
		}
		k.add(e, use, w.Step, w.Interval, sizes)
	}
}

// sizeOf returns the arg that best shows how much a piece of work had to do.
func sizeOf(x *index.Index, e event.Event, op index.NodeID, hasShapes bool) (event.Event, event.Key) {
	if kind := e.Kind(); kind == event.Memcpy || kind == event.Memset {
		return e, event.Bytes
	}
	if hasShapes && op != index.NoNode && x.Event(op).Arg(event.InputDims).Exists() {
		return x.Event(op), event.InputDims
	}
	return e, event.Grid
}

func (k *kernelCounter) add(e event.Event, use Use, step index.StepID, when interval.Interval, sizes uint32) {
	known := &k.ids[e.NameID()][use]
	if *known == 0 {
		k.Kernels = list.Append(k.Kernels, Kernel{unique.Make(e.Name()).Value(), use})
		*known, k.latest = int32(len(k.Kernels)), list.Append(k.latest, slot{list: -1})
	}
	call := KernelUse{Kernel: *known - 1, Calls: 1, Time: when.Length(), Sizes: sizes}
	uses := &k.Outside
	if step != index.NoStep {
		uses = &k.Steps[step].Kernels
	}
	k.count(uses, int(step)+1, call)
	if part, found := partAt(k.parts, when.End); found {
		k.count(&k.Parts[part].Kernels, len(k.Steps)+1+part, call)
	}
}

// count adds a call to a list, which has a number of its own.
func (k *kernelCounter) count(uses *[]KernelUse, list int, call KernelUse) {
	latest := &k.latest[call.Kernel]
	if latest.list != list {
		at := *k.slots.RowBy(int(call.Kernel), uint64(list)<<32|uint64(call.Kernel), len(*uses))
		if at == len(*uses) {
			*uses = append(*uses, KernelUse{Kernel: call.Kernel})
		}
		*latest = slot{list, at}
	}
	u := &(*uses)[latest.at]
	u.Calls, u.Time, u.Sizes = u.Calls+1, u.Time+call.Time, u.Sizes+call.Sizes
}

func (k *kernelCounter) hash(e event.Event, key event.Key) uint32 {
	id := e.ArgID(key)
	if id == 0 {
		return 0
	}
	h, seen := k.hashes[id]
	if !seen {
		// Squaring breaks the linearity by which sums of checksums would collide.
		h = crc32.ChecksumIEEE([]byte(e.Arg(key).JSON()))
		h += h * h << 1
		k.hashes[id] = h
	}
	return h
}
