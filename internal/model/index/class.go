package index

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/event"
)

// Class is the sort of work that a device event does.
type Class uint8

// The classes. All but Communication, Memcpy and StreamSync are compute.
const (
	OtherCompute Class = iota
	GEMM
	Convolution
	Attention
	MoE
	Norm
	Softmax
	Elementwise
	Reduction
	Indexing
	Sorting
	Optimizer
	Memset
	Communication
	Memcpy
	StreamSync
)

var classNames = []string{
	"other", "gemm", "convolution", "attention", "moe", "norm", "softmax", "elementwise", "reduction",
	"indexing", "sorting", "optimizer", "memset", "communication", "memcpy", "stream_sync",
}

func (c Class) String() string { return classNames[c] }

// IsCompute reports whether work of this class counts as compute.
func (c Class) IsCompute() bool { return c < Communication }

// IsMatrix reports whether work of this class is mostly matrix products.
func (c Class) IsMatrix() bool { return c == GEMM || c == Convolution || c == Attention || c == MoE }

// A ClassRule gives the kernels whose names match a class.
type ClassRule struct {
	Class   Class
	Pattern *regexp.Regexp
}

// ParseClassRule reads CLASS=REGEX.
func ParseClassRule(text string) (ClassRule, error) {
	name, pattern, _ := strings.Cut(text, "=")
	class := slices.Index(classNames, name)
	if class < 0 || pattern == "" {
		return ClassRule{}, fmt.Errorf("want CLASS=REGEX, where CLASS is one of %s", strings.Join(classNames, ", "))
	}
	compiled, err := regexp.Compile(pattern)
	return ClassRule{Class(class), compiled}, err
}

// A classifier may be used from many goroutines, but for work with a capture's op.
type classifier struct {
	x     *Index
	rules []ClassRule
	// kernels and ops hold a nameClass by NameID, or 0 until it is known.
	kernels, ops []atomic.Uint32
	// capturedOps is by name, since a capture trace has name ids of its own.
	capturedOps map[string]Class
	// namingCollectives are the kinds of x's events that may have a collective's name.
	namingCollectives event.Kinds
}

// A nameClass is a Class with some flags above it.
type nameClass uint32

const (
	isKnown nameClass = 1 << (8 + iota)
	isByUser
)

func newClassifier(x *Index, rules []ClassRule) *classifier {
	names := x.Trace.NameCount()
	return &classifier{x, rules, make([]atomic.Uint32, names), make([]atomic.Uint32, names), map[string]Class{}, x.Trace.KindsWith(event.CollectiveName)}
}

func (c *classifier) ofKernel(e event.Event) (class Class, byUser bool) {
	cached := &c.kernels[e.NameID()]
	n := nameClass(cached.Load())
	if n == 0 {
		name := e.Name()
		if at := slices.IndexFunc(c.rules, func(r ClassRule) bool { return r.Pattern.MatchString(name) }); at >= 0 {
			n = nameClass(c.rules[at].Class) | isKnown | isByUser
		} else {
			n = nameClass(knownKernels.classOf(name)) | isKnown
		}
		cached.Store(uint32(n))
	}
	return Class(n), n&isByUser != 0
}

// knownKernels spares each rank of a job from parsing the same names again.
var knownKernels kernelClasses

type kernelClasses struct {
	byName sync.Map
	bytes  atomic.Int64 // of all the names that were offered
}

func (k *kernelClasses) classOf(name string) Class {
	const mostBytes = 1 << 20
	if class, known := k.byName.Load(name); known {
		return class.(Class)
	}
	class := classOfKernel(name)
	if k.bytes.Add(int64(len(name))+100) <= mostBytes {
		k.byName.Store(strings.Clone(name), class) // a copy, so as not to keep the trace's names alive
	}
	return class
}

func (c *classifier) ofOp(from Origin) Class {
	if from.In == c.x {
		cached := &c.ops[c.x.NameID(from.Op)]
		if cached.Load() == 0 {
			cached.Store(uint32(nameClass(classOfOp(c.x.Name(from.Op))) | isKnown))
		}
		return Class(cached.Load())
	}
	name := from.In.Name(from.Op)
	class, known := c.capturedOps[name]
	if !known {
		class = classOfOp(name)
		c.capturedOps[name] = class
	}
	return class
}

// of classes an event by its category, then by collective args on it, its label
// or its op, then by its name, and last by its op's name.
func (c *classifier) of(e event.Event, from Origin, label *GraphLabel) Class {
	switch e.Kind() {
	case event.Memcpy:
		// NCCL's copy-engine collectives are copies that the collective itself starts. The
		// copies that pack and unpack a message belong to an op inside it, and those from
		// the host only set a communicator up.
		if c.isCollective(e, from, label) && e.Copy().Host == event.NoHostMemory {
			return Communication
		}
		return Memcpy
	case event.Memset:
		return Memset
	case event.Collective:
		return Communication
	}
	byName, byUser := c.ofKernel(e)
	if byUser {
		return byName
	}
	if c.isCollective(e, from, label) {
		return Communication
	}
	if from.Op == NoNode || byName != OtherCompute && byName != GEMM {
		return byName
	}
	// Convolutions, attention and experts are often done by kernels named for GEMM.
	if byOp := c.ofOp(from); byName == OtherCompute || byOp.IsMatrix() {
		return byOp
	}
	return byName
}

// isCollective reports whether work, its label or its op names a collective,
// or a collective's op launched it inside the range of a backend.
func (c *classifier) isCollective(e event.Event, from Origin, label *GraphLabel) bool {
	switch x := from.In; {
	case e.Has(event.CollectiveName), label != nil && label.Collective != "":
		return true
	case from.Op == NoNode:
		return false
	default:
		return (x != c.x || c.namingCollectives.Has(event.Op)) && x.Event(from.Op).Has(event.CollectiveName) ||
			x.Is(from.Op, event.CollectiveOp) && x.Above(x.Around(from.Launch, Annotations), event.CommRange) != NoNode
	}
}
