package diagnosis

import (
	"fmt"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

var compilation = rule{
	code: "compilation", minShare: noticeable / 2,
	host: claimSlices(event.Compiling),
	describe: func(j *job, r *result) Finding {
		return j.finding("Compilation runs inside the step", quoteSites(perStep, r, 2),
			"If these are not the first steps, run with TORCH_LOGS=recompiles to see which guard fails, and mark varying sizes with torch._dynamo.mark_dynamic.",
		).also(j, table.Suggestion{Command: "critical-path", Table: "windows"})
	},
}

// After a break, Dynamo calls the rest of the function as a frame of its own,
// whose region lies inside the first. Regions side by side are separate calls.
var graphBreaks = rule{
	code: "graph_breaks", minShare: noticeable, everyStep: true, inPython: true,
	host: func(p *pass) (claims []hostClaim) {
		for _, outer := range p.slicesWith(event.CompiledRegion) {
			graphs := p.regionsIn(outer)
			if graphs == 1 {
				continue
			}
			c := p.claimSlice(outer, 1-1/float64(graphs), fmt.Sprintf("(guards and Python around its %d graphs)", graphs))
			for s := range p.graph.HostTime(c.thread, c.Interval) {
				if !p.inGraph(&s) {
					c.Interval = s.Interval
					claims = append(claims, c)
				}
			}
		}
		return claims
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("Graph breaks split compiled code", quoteSites(perStep, r, 2),
			"Run with TORCH_LOGS=graph_breaks, or compile with fullgraph=True, and rewrite the lines that it names.")
	},
}

// regionsIn counts a compiled region and those inside it.
func (p *pass) regionsIn(region index.NodeID) (n int) {
	for id := region; id < p.Nodes[region].Next; id++ {
		if p.Is(id, event.CompiledRegion) {
			n++
		}
	}
	return n
}

// inGraph reports whether a segment runs a graph's ops, which one graph would run too.
func (p *pass) inGraph(s *depgraph.Segment) bool {
	return p.within(s, event.CompiledGraph) != index.NoNode || !p.Is(s.Op, event.CompiledRegion) && p.outermost(s.Op, event.GraphEntry) == index.NoNode
}
