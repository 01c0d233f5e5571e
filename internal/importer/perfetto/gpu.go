package perfetto

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// stageCategories are by the names of PyTorch's render stages.
var stageCategories = map[string]string{
	"Kernel": "kernel", "Memcpy": "gpu_memcpy", "Memset": "gpu_memset", "Annotation": "gpu_user_annotation",
	"EventRecord": "graph_event_node", "HostNode": "graph_host_node",
}

// gpu is what the render stages of a file share.
type gpu struct {
	queues       map[queueKey]queue
	movedLayouts map[*layout]*layout

	// The ends of arrows between the nodes of graphs. One may name a later stage.
	nodes []graphNode
	edges []graphEdge
}

func newGPU() gpu { return gpu{queues: map[queueKey]queue{}, movedLayouts: map[*layout]*layout{}} }

// A renderStage is one as its packet states it.
type renderStage struct {
	id             uint64
	time, duration int64
	device         int64
	kind, queue    *text
	name, kernel   uint32
	launch         []byte
}

func (r *reader) readRenderStage(p *packet) {
	s := r.sequence
	g := renderStage{time: r.timeOf(p), kind: &r.noText, queue: &r.noText}
	r.startArgs()
	awaited := r.numbers[:0]
	for f := r.fieldsOf(p.content); r.err == nil && f.next(); {
		switch f.tag {
		case stageExtra:
			r.addArgs(f)
		case stageID:
			g.id = f.number
		case stageDuration:
			g.duration = nanos(f.number, 1)
		case stageGPU:
			g.device = int64(f.number)
		case stageQueueID:
			g.queue = s.gpuSpecs.get(f.number)
		case stageKindID:
			g.kind = s.gpuSpecs.get(f.number)
		case stageNameID:
			g.name = r.nameOf(s.names.get(f.number))
		case stageName:
			g.name = r.output.dictionary.Name(r.stringOf(f.bytes()))
		case stageKernelID:
			g.kernel = r.nameOf(s.kernels.get(f.number))
		case stageLaunch:
			g.launch = f.bytes()
		case stageAwaits, stageAwaitAll:
			awaited = f.appendNumbers(awaited)
		}
	}
	r.numbers = awaited
	switch {
	case r.err != nil:
	case g.time == noTime:
		r.builder.Damage.Add(event.Untimed, r.offset, 0)
	default:
		r.addRenderStage(&g, awaited)
	}
}

func (r *reader) addRenderStage(g *renderStage, awaited []uint64) {
	a, q := &r.args, r.queueOf(g)
	r.addLaunch(g.launch)
	isGraphNode := a.layout.has(graphID) || a.layout.has(graphNodeID)
	if isGraphNode && !a.layout.has(graphNodeID) { // PyTorch leaves out a 0, which is the id of a graph's first node
		r.putArg(arg{event.GraphNodeID.String(), numberCell(0)})
	}
	if isGraphNode && q.isNumbered && a.layout.has(stream) && a.byRole[stream] != numberCell(q.number) {
		r.moveStream(numberCell(q.number))
	}
	name := cmp.Or(g.name, g.kernel, r.nameOf(g.kind))
	if d := r.output.dictionary; a.layout.has(hostFunction) && g.kind.string == "HostNode" {
		name = d.Name("HostNode: " + d.CellValue(a.byRole[hostFunction]).String())
	}
	row := event.Row{Start: g.time, Duration: g.duration, Name: name, Lane: q.lane}
	r.addRow(&row, r.shapeOf(a.layout, event.Slice, r.stageCategory(g)), a.cells)
	if len(awaited) == 0 && a.layout.has(correlation) {
		r.addLaunchArrow(event.FlowFinish, a.byRole[correlation], q.lane, g.time)
	}
	if isGraphNode {
		r.addGraphNode(graphNode{g.id, g.time, min(g.time+g.duration, event.MaxTime), q.lane}, awaited)
	}
}

func (r *reader) stageCategory(g *renderStage) categoryID {
	if g.kernel != 0 && g.kind.string != "Kernel" { // another writer's word for the stage
		return r.categoryNamed(stageCategories["Kernel"])
	}
	if !g.kind.isCategory {
		g.kind.category, g.kind.isCategory = r.categoryNamed(stageCategories[g.kind.string]), true
	}
	return g.kind.category
}

type queueKey struct {
	device int64
	spec   *text
}

// A queue is a lane of a device.
type queue struct {
	lane       uint32
	number     uint64
	isNumbered bool
}

// queueOf reads a queue's name, which PyTorch writes as "[007] stream 7".
func (r *reader) queueOf(g *renderStage) queue {
	q, isKnown := r.gpu.queues[queueKey{g.device, g.queue}]
	if isKnown {
		return q
	}
	r.keep(len(g.queue.string))
	lane := numberedLane(g.device, 0)
	r.nameLane(event.ProcessLabels, lane, "GPU "+strconv.FormatInt(g.device, 10))
	prefix, name, _ := strings.Cut(g.queue.string, "] ")
	if number, err := strconv.ParseUint(strings.TrimPrefix(prefix, "["), 10, 32); err == nil {
		q.number, q.isNumbered, lane.Tid.Number = number, true, int64(number)
		r.nameLane(event.ThreadName, lane, name)
	} else {
		lane.Tid.Text = g.queue.string
	}
	q.lane = r.output.dictionary.Lane(lane)
	r.gpu.queues[queueKey{g.device, g.queue}] = q
	return q
}

type (
	graphNode struct {
		id         uint64
		start, end int64
		lane       uint32
	}
	graphEdge struct {
		from uint64 // a node's id
		to   int    // in gpu.nodes
	}
)

func (r *reader) addGraphNode(node graphNode, awaited []uint64) {
	g := &r.gpu
	if len(g.nodes)+len(g.edges)+len(awaited) > maxHeldEvents {
		r.exceed("graphs have more than %d nodes and edges", maxHeldEvents)
		return
	}
	for _, id := range awaited {
		g.edges = list.Append(g.edges, graphEdge{id, len(g.nodes)})
	}
	g.nodes = list.Append(g.nodes, node)
}

// addGraphEdges draws an arrow from each node's end to the start of each that awaits it.
func (r *reader) addGraphEdges() {
	g := &r.gpu
	if len(g.edges) == 0 {
		return
	}
	byID := slices.SortedFunc(slices.Values(g.nodes), func(a, b graphNode) int { return cmp.Compare(a.id, b.id) })
	for i, edge := range g.edges {
		at, isFound := slices.BinarySearchFunc(byID, edge.from, func(n graphNode, id uint64) int { return cmp.Compare(n.id, id) })
		if isFound {
			id, from, to := numberCell(event.FirstGraphEdgeID+uint64(i)), byID[at], g.nodes[edge.to]
			r.addArrow(event.FlowStart, id, from.lane, from.end)
			r.addArrow(event.FlowFinish, id, to.lane, to.start)
		}
	}
}
