package diagnosis

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A rule finds one kind of fault, and says what its remedy would change. The replay
// turns that into a cost. A rule changes traces (with any of host, device and
// trace) and transfers, or else the job.
type rule struct {
	code string
	// minShare is the part of a step below which the cost is not worth reporting.
	minShare float64

	// host claims host time, and gets what no earlier rule has claimed.
	host func(*pass) []hostClaim
	// If detail is set, the sites are the segments of the critical path in that time. It gives their Place.Detail.
	detail func(*pass, *depgraph.Segment) string
	// device is offered the work that no earlier rule has claimed.
	device func(*pass, index.WorkID) claim
	// trace adds to the rule's fix after that. It sees the earlier rules' fixes.
	trace func(p *pass, f *fix, earlier []*fix)
	// transfer returns a function that claims a share of a call's transfer.
	transfer func(*job) func(*comm.Part) claim
	// job returns a remedy that concerns whole ranks, and whether the fault is there.
	job func(*job) (replay.Scenario, bool)

	// everyStep marks a fault of the typical step, which cannot explain why one step is an outlier.
	everyStep bool
	// wholeStep marks a remedy for all that a step does, and exposesHost a fault whose
	// cost is host time that other rules claim.
	wholeStep, exposesHost bool
	// movesWork marks a remedy that has the work done elsewhere, so it is not among "all fixes".
	movesWork bool
	// inPython marks a cost that is largely Python, which recording stacks slows.
	inPython bool
	// describe words the finding.
	describe func(*job, *result) Finding
}

// A claim is a rule's explanation of some time. The zero value is none.
type claim struct {
	share float64 // of that time, which fixing the fault would remove
	Place
	// at is the node whose module and source line show where that is, or NoNode.
	at index.NodeID
}

const (
	noticeable  = 0.02
	substantial = 0.05
)

// rules are in the order in which they claim time and are judged: a cause before
// its symptoms, and the specific before the general.
var rules = []*rule{
	&compilation, &garbageCollection, &straggler, &stageImbalance, &unevenRanks,
	&unevenAllToAll, &slowCollectives, &pipelineBubble, &smallCollectives, &exposedCommunication,
	&dataLoader, &startup, &allocatorChurn, &outlierStep, &pageableCopy, &unfusedOptimizer, &recompute,
	&slowScheduler, &slowSampler, &blockingSync, &graphBreaks, &hostBound, &hostCode,
	&paddedBatch, &fp32Matmul, &gemmShape, &unquantisedMatmul, &fusibleKernels, &farFromRoof, &prefillStall,
}

// ChangesTraces reports whether the remedy of a finding is among a trace's Remedies, rather than to transfers or whole ranks.
func ChangesTraces(code string) bool {
	return slices.ContainsFunc(rules, func(r *rule) bool { return r.code == code && r.changesTraces() })
}

// Codes returns the code of every finding.
func Codes() (codes []string) {
	for _, r := range rules {
		codes = append(codes, r.code)
	}
	return append(codes, memoryGrowth.code)
}
