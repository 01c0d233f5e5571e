package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// settings is advice in one server's own terms.
type settings struct {
	decodeGraphs, wholeGraphs, prefillGraphs string
	overlap, captureSizes, chunks, splits    string
	// backends name the setting that chooses the kernels of a family.
	backends map[roofline.Family]string
}

var serverSettings = map[index.StepSource]*settings{
	index.FromVLLM: {
		decodeGraphs:  "Remove --enforce-eager, and check that cudagraph_capture_sizes in --compilation-config covers this batch size.",
		wholeGraphs:   `Replay decode as one graph: --compilation-config '{"cudagraph_mode": "FULL_AND_PIECEWISE"}', with an attention backend that supports it.`,
		prefillGraphs: "Remove --enforce-eager and extend cudagraph_capture_sizes to these token counts, or batch more with --max-num-batched-tokens.",
		overlap:       "Overlap the next step's preparation with GPU work, with --async-scheduling.",
		captureSizes:  "Add the usual batch sizes to cudagraph_capture_sizes in --compilation-config.",
		chunks:        "Lower --max-num-batched-tokens or set --long-prefill-token-threshold",
		splits:        "a lower --tensor-parallel-size with a higher --data-parallel-size",
		backends:      map[roofline.Family]string{roofline.Attention: "--attention-backend", roofline.MoE: "--moe-backend", roofline.GEMM: "--linear-backend"},
	},
	index.FromSGLang: {
		decodeGraphs:  "Remove --disable-cuda-graph, and raise --cuda-graph-max-bs-decode (in older releases, --cuda-graph-max-bs) to this batch size.",
		wholeGraphs:   "Replay decode as one graph, with an --attention-backend that supports full CUDA graphs.",
		prefillGraphs: "Turn on graphs for prefill with --cuda-graph-backend-prefill, where the release has it, or batch more with --chunked-prefill-size.",
		overlap:       "Overlap the next step's preparation with GPU work: remove --disable-overlap-schedule.",
		captureSizes:  "Add the usual batch sizes to --cuda-graph-bs-decode (in older releases, --cuda-graph-bs).",
		chunks:        "Lower --chunked-prefill-size and add --enable-mixed-chunk",
		splits:        "a lower --tp-size with a higher --dp-size",
		backends:      map[roofline.Family]string{roofline.Attention: "--attention-backend", roofline.MoE: "--moe-runner-backend"},
	},
	index.FromTensorRT: {
		decodeGraphs:  "Set cuda_graph_config, with batch_sizes up to this batch and enable_padding.",
		wholeGraphs:   "Replay decode as one graph, with cuda_graph_config.",
		prefillGraphs: "Set prefill_cuda_graph_backend to piecewise (in older releases, see torch_compile_config), or batch more with max_num_tokens.",
		overlap:       "Overlap the next step's preparation with GPU work: leave disable_overlap_scheduler false.",
		captureSizes:  "Add the usual batch sizes to batch_sizes in cuda_graph_config.",
		chunks:        "Set enable_chunked_prefill and lower max_num_tokens",
		splits:        "a lower tensor_parallel_size with more replicas",
		backends:      map[roofline.Family]string{roofline.Attention: "attn_backend", roofline.MoE: "backend in moe_config"},
	},
}

// anyServer is for a server whose steps the user has marked.
var anyServer = settings{
	overlap:      "Overlap the next step's preparation with GPU work.",
	captureSizes: "Capture graphs for the usual batch sizes.",
	chunks:       "Prefill in smaller chunks",
}

// server returns the settings of the server that the traces are from, or nil.
func (j *job) server() *settings { return serverSettings[j.traces[0].Value.CriticalPath.StepSource] }

func (j *job) settings() *settings { return cmp.Or(j.server(), &anyServer) }

// kernelAdvice is for slow kernels of some families, the costliest first.
func (s *settings) kernelAdvice(families []roofline.Family) string {
	var choices []string
	for _, family := range families {
		choice := "a newer kernel library"
		if setting := s.backends[family]; setting != "" {
			choice = "another " + setting
		}
		if !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	return "Try " + cmp.Or(strings.Join(choices, ", or "), "a newer kernel library") + "."
}

// Launches count how the work of some steps was started.
type Launches struct {
	Eager, Replayed int // pieces of work
	Graphs          int // launches
}

func (p *pass) countLaunches() (n Launches) {
	last := index.NoNode
	for i := range p.Work {
		switch w := &p.Work[i]; {
		case !p.covers(w.Step):
		case !w.Replayed:
			n.Eager++
		case w.Launch > last:
			n.Replayed, n.Graphs, last = n.Replayed+1, n.Graphs+1, w.Launch
		default:
			n.Replayed++
		}
	}
	return n
}

func (j *job) isMostlyReplayed() bool {
	return j.onMostRanks(func(s *Summary) bool { return s.Launches.Replayed > s.Launches.Eager })
}

// manyPieces is the number of graphs in a step from which it has one for each layer.
const manyPieces = 8

// describeServerLaunches words host_bound for a server. It returns no title where the general words fit better.
func (j *job) describeServerLaunches() (title, advice string) {
	server, phase := j.server(), j.phase()
	decodes := phase == event.Decode || phase == event.Speculative
	switch inPieces := j.onMostRanks(func(s *Summary) bool { return s.Launches.Graphs >= manyPieces*s.CriticalPath.Averaged }); {
	case server == nil:
	case decodes && inPieces:
		return "Decode runs as many piecewise CUDA graphs, and the GPU waits for the host between them", server.wholeGraphs
	case j.isMostlyReplayed():
		return "The GPU waits for host code between CUDA graph replays", server.overlap
	case decodes:
		return "Decode runs eagerly, and the GPU waits for kernel launches", server.decodeGraphs
	case !inPieces:
		return "Prefill runs eagerly, and the GPU waits for kernel launches", server.prefillGraphs
	}
	return "", ""
}

// claimParts claims the main thread's time in some parts of a server's step.
func claimParts(parts ...event.ServerPart) func(*pass) []hostClaim {
	return func(p *pass) (claims []hostClaim) {
		for _, span := range p.ServerSpans() {
			if slices.Contains(parts, span.Part) && p.hasDevices() {
				claims = append(claims, hostClaim{p.MainThread, span.Interval, claim{1, Place{What: string(span.Part)}, span.Node}})
			}
		}
		return claims
	}
}

const hostTimePerStep = "Host time per step"

var byPart = table.Suggestion{Command: "breakdown"}

var slowScheduler = rule{
	code: "slow_scheduler", minShare: noticeable, everyStep: true, inPython: true,
	host: claimParts(event.ReceivePart, event.SchedulePart, event.PreparePart, event.UpdatePart),
	describe: func(j *job, r *result) Finding {
		return j.finding("The GPU waits for the scheduler", quoteSites(hostTimePerStep, r, 3),
			j.settings().overlap+" If that is already on, give the process a faster, dedicated core.").also(j, byPart)
	},
}

var slowSampler = rule{
	code: "slow_sampler", minShare: noticeable, everyStep: true, inPython: true,
	host: claimParts(event.SamplePart),
	describe: func(j *job, r *result) Finding {
		return j.finding("The GPU waits for the sampler's host code", quoteSites(hostTimePerStep, r, 1),
			"Penalties, log probabilities, seeds and structured output each add host work: drop those that requests do not need. "+j.settings().overlap).also(j, byPart)
	},
}

const (
	farPadded      = 1.25 // times the batch
	shortestKernel = 2000 // ns, however little it has to do
	// ridgeTokens is about the batch from which a product is no longer bound by reading its weights.
	ridgeTokens = 256
)

var paddedBatch = rule{
	code: "padded_batch", minShare: noticeable, everyStep: true,
	device: func(p *pass, id index.WorkID) claim {
		w := &p.Work[id]
		batch := &p.Steps[w.Step].Batch
		if !w.Replayed || batch.Padded == 0 || float64(batch.Padded) < farPadded*float64(batch.GraphTokens()) {
			return claim{}
		}
		share := p.paddingIn(id, float64(batch.GraphTokens()), float64(batch.Padded))
		if share <= 0 {
			return claim{}
		}
		return claim{share, Place{What: fmt.Sprintf("batches of %d", batch.GraphTokens()), Detail: fmt.Sprintf("padded to %d", batch.Padded)}, index.NoNode}
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("Batches are padded to a much larger CUDA graph size", quoteSites("GPU time that grows with the batch, per step", r, 2), j.settings().captureSizes)
	},
}

// paddingIn returns the share of some work's time that a batch's padding takes. Attention
// knows the real lengths, and a product reads its weights however few rows it has.
func (p *pass) paddingIn(id index.WorkID, tokens, padded float64) float64 {
	switch w := &p.Work[id]; w.Class {
	case index.GEMM, index.MoE:
		if shape := p.roofline.Of(id); shape != nil {
			smaller := shape.Model
			smaller.FLOPs *= tokens / padded
			after, _ := smaller.Ideal()
			if before, bound := shape.Ideal(); bound != "" {
				return 1 - after/before
			}
		}
		if w.Class == index.GEMM {
			return 1 - max(tokens, ridgeTokens)/max(padded, ridgeTokens)
		}
	case index.Elementwise, index.Norm, index.Reduction, index.Softmax:
		return (1 - tokens/padded) * (1 - shortestKernel/float64(max(1, w.Length())))
	default:
	}
	return 0
}

// longHold is the time between two tokens, in usual decode steps, that users notice as a stall.
const longHold = 3

// The remedy runs the prefill elsewhere, so that decoding requests get their next
// token after a usual step. That saves their time, and no GPU's.
var prefillStall = rule{
	code: "prefill_stall", minShare: substantial, everyStep: true, movesWork: true,
	trace: func(p *pass, f *fix, _ []*fix) {
		usual, usualStep := p.usualDecode()
		if usual == 0 {
			return
		}
		place := Place{What: "prefill", Detail: "(" + usualStep + " takes " + table.FormatDuration(usual) + ")"}
		var held index.Held // of the next step that decodes
		for id := index.StepID(len(p.Steps)) - 1; id >= 0; id-- {
			step, without := p.Steps[id], int64(0)
			gap := held.Time + usual
			if step.Batch.Phase != event.Prefill {
				held, gap, without = step.Held, step.Window.Length(), usual
			}
			if waiting := step.Batch.Phase == event.Mixed || step.Batch.Phase == event.Prefill && held.Requests > 0; waiting && gap >= longHold*usual && p.covers(id) {
				p.shrink(f, id, without)
				f.sites.add(claim{Place: place, at: index.NoNode}, step.Window.Length()-without)
			}
			if step.FollowsGap {
				held = index.Held{}
			}
		}
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("Prefill stalls requests that are decoding", quoteSites("Delay to their next token, per step", r, 1),
			j.settings().chunks+", which evens out the wait at some cost in throughput. The saving shown assumes disaggregated prefill, on separate servers.")
	},
}

// usualDecode returns the median time of the trace's steps that only decode, or 0, and what
// to call such a step. A busy server may have none, and then the quickest mixed step stands in.
func (p *pass) usualDecode() (time int64, name string) {
	var decodes, mixed []int64
	for _, s := range p.Steps {
		switch {
		case s.Partial:
		case s.Batch.Phase == event.Decode || s.Batch.Phase == event.Speculative:
			decodes = append(decodes, s.Window.Length())
		case s.Batch.Phase == event.Mixed:
			mixed = append(mixed, s.Window.Length())
		}
	}
	if len(decodes) == 0 && len(mixed) > 0 {
		return slices.Min(mixed), "the fastest mixed step"
	}
	return stats.Median(decodes), "a decode step"
}
