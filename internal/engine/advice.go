package engine

import (
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/event"
)

// Analyses word their advice for torch.profiler. For another recorder's job, these
// phrases are replaced, each by the one after it; of two that match, the first wins.
var adviceFor = map[event.Recorder][]string{
	event.NsightSystems: {
		"activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]", "nsys profile --trace cuda,nvtx",
		// A roofline needs the types of the inputs too, which emit_nvtx leaves out.
		"has no shapes: profile with record_shapes=True", "has no shapes with their types: profile with " + torchShapes,
		"masks: profile with record_shapes=True", "masks: profile with " + torchShapes,
		"capture, recorded with record_shapes=True", "capture, recorded with " + torchShapes,
		"ProfilerActivity.CPU and record_shapes=True", torchShapes,
		"record_shapes=True, and ProfilerActivity.CPU among the activities", torchShapes,
		"ProfilerActivity.CPU among the activities", emitNVTX,
		"their groups and sizes need ProfilerActivity.CPU too", "their groups and sizes need --trace nvtx too",
		"Some sizes are not recorded. Profile with record_shapes=True; graph replays need --annotations or --capture.",
		"Some sizes are not recorded. They need nsys export --include-blobs true and, for gathers and scatters, a recording that includes NCCL's start or end.",
		"which record_shapes=True records", "which torch.profiler records with record_shapes=True",
		"ProfilerActivity.CPU", emitNVTX,
		"ProfilerActivity.CUDA", "nsys profile --trace cuda",
		"record_shapes=True", emitShapes,
		"with_stack=True", "torch.profiler's with_stack=True",
		"profile_memory=True", "torch.profiler's profile_memory=True",
		"torch.profiler.record_function", "torch.cuda.nvtx.range",
		"call prof.step() or pass --step-marker", "wrap each step in torch.cuda.nvtx.range and pass --step-marker",
		"schedule=torch.profiler.schedule(wait=5, warmup=2, active=5), with prof.step()", "nsys profile --capture-range cudaProfilerApi, with torch.cuda.profiler.start() after the first steps",
		`if the job's log says "Exceeded max GPU buffer count", record fewer steps`, "look for lost events in the report's diagnostics",
	},
	event.TorchNPU: {
		"ProfilerActivity.CUDA", "ProfilerActivity.NPU",
		"record NCCL's", "record HCCL's",
		"torch.profiler.schedule", "torch_npu.profiler.schedule",
		"Some sizes are not recorded. Profile with record_shapes=True; graph replays need --annotations or --capture.",
		"Some sizes are not recorded. They need ProfilerLevel.Level1 and a recent CANN.",
		"The GPU may be running another process's work.", "It may be in torch_npu's task queue, behind an operator that is slow to compile or launch.",
		`CUDA graphs (torch.compile(mode="reduce-overhead"))`, "NPU graphs (torch.npu.graph)",
	},
}

const (
	emitNVTX    = "torch.autograd.profiler.emit_nvtx()"
	torchShapes = "torch.profiler's record_shapes=True"
	emitShapes  = "emit_nvtx(record_shapes=True)"
)

// recorders notes who recorded the traces that a request has read.
type recorders struct {
	mu   sync.Mutex
	seen map[event.Recorder]bool
}

func (r *recorders) note(meta *event.Meta) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[meta.Recorder()] = true
}

// only returns the recorder of all the traces, or "" if they have several.
func (r *recorders) only() event.Recorder {
	r.mu.Lock()
	defer r.mu.Unlock()
	for recorder := range r.seen {
		if len(r.seen) == 1 {
			return recorder
		}
	}
	return ""
}

// AdviceFor returns the function that words an analysis's advice for a recorder.
func AdviceFor(recorder event.Recorder) func(string) string {
	return strings.NewReplacer(adviceFor[recorder]...).Replace
}
