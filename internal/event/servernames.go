package event

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
)

// A ServerRole is the part that an annotation plays in a server's step.
type ServerRole uint8

// The roles.
const (
	NoServerRole ServerRole = iota
	VLLMPass                // one pass of vLLM's scheduler, which may be empty
	TensorRTPass            // one forward step of TensorRT-LLM's executor
	SGLangPass              // one forward pass of a model
	SGLangBatch             // the scheduler's range around all the passes of a step
	Draft                   // speculative decoding's proposal, before the pass that verifies it
	DraftExtend             // the draft model catching up, after that pass
)

var (
	// As in execute_context_1(888)_generation_4(4).
	vLLMByPhase = lazy.Regexp(`^execute_(?:\d+_)?context_(\d+)\(([^)]*)\)_generation_(\d+)\(([^)]*)`)
	// What is in those brackets: 888, 888_788544 or sq888sk900sqsq788544sqsk799200.
	vLLMSubBatch = lazy.Regexp(`^(?:sq)?(\d*)(?:_(\d+)$|sk(\d+)(?:sqsq(\d+)sqsk(\d+))?)?`)
	// As in execute_new_1_cached_4, from releases that count requests but not tokens.
	vLLMByAge = lazy.Regexp(`^execute_new_(\d+)_cached_(\d+)`)
	// As in step[EXTEND bs=2 toks=64]. Detailed forms add fields such as c_sk=64.
	sgLangMode = lazy.Regexp(`^step\[(\w+)( bs=\d[^\]]*)`)
	// As in [Executor] _forward_step 65: 1 ctx reqs, 512 ctx tokens, 32 gen reqs.
	tensorRTStep = lazy.Regexp(`^\[Executor\] _forward_step(?: \d+)?: (\d+) ctx reqs,(?: (\d+) ctx tokens,)? (\d+) gen reqs`)
)

// ServerAnnotation reads the name of an annotation that vLLM, SGLang or
// TensorRT-LLM writes. Only a pass has a batch.
func ServerAnnotation(name string) (ServerRole, Batch) {
	switch {
	case strings.HasPrefix(name, "execute_"):
		return vLLMAnnotation(name)
	case name == "scheduler.run_batch":
		return SGLangBatch, Batch{}
	case name == "draft":
		return Draft, Batch{}
	case strings.HasPrefix(name, "draft_extend"), strings.HasPrefix(name, "step[DRAFT_EXTEND"):
		return DraftExtend, Batch{}
	case strings.HasPrefix(name, "step["):
		return sgLangAnnotation(name)
	case strings.HasPrefix(name, "[Executor]"):
		if m := tensorRTStep().FindStringSubmatch(name); m != nil {
			return TensorRTPass, NewBatch(SubBatch{Requests: countOf(m[1]), Tokens: countOf(m[2])}, SubBatch{Requests: countOf(m[3])})
		}
	}
	return NoServerRole, Batch{}
}

func vLLMAnnotation(name string) (ServerRole, Batch) {
	if m := vLLMByPhase().FindStringSubmatch(name); m != nil {
		return VLLMPass, NewBatch(readVLLMSubBatch(m[1], m[2]), readVLLMSubBatch(m[3], m[4]))
	}
	if m := vLLMByAge().FindStringSubmatch(name); m != nil {
		return VLLMPass, NewBatch(SubBatch{Requests: countOf(m[1])}, SubBatch{Requests: countOf(m[2])})
	}
	return NoServerRole, Batch{}
}

func readVLLMSubBatch(requests, figures string) SubBatch {
	m := vLLMSubBatch().FindStringSubmatch(figures) // the pattern matches any text
	return SubBatch{
		Requests: countOf(requests), Tokens: countOf(m[1]),
		Context: sumOf(m[3]), QuerySquares: sumOf(cmp.Or(m[2], m[4])), QueryContext: sumOf(m[5]),
	}
}

func sgLangAnnotation(name string) (ServerRole, Batch) {
	m := sgLangMode().FindStringSubmatch(name)
	if m == nil {
		return NoServerRole, Batch{}
	}
	fields := map[string]string{}
	for field := range strings.FieldsSeq(m[2]) {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	sub := func(prefix string, requests, tokens int) SubBatch {
		return SubBatch{
			Requests: requests, Tokens: cmp.Or(countOf(fields[prefix+"sq"]), tokens),
			Context: sumOf(fields[prefix+"sk"]), QuerySquares: sumOf(fields[prefix+"sqsq"]), QueryContext: sumOf(fields[prefix+"sqsk"]),
		}
	}
	requests, tokens := countOf(fields["bs"]), countOf(fields["toks"])
	batch := Batch{Phase: BatchPhase(strings.ToLower(m[1])), Requests: requests, Tokens: tokens}
	switch batch.Phase {
	case "extend":
		batch = NewBatch(sub("c_", requests, tokens), SubBatch{})
		batch.Phase = Prefill // even without requests
	case "decode":
		batch = NewBatch(SubBatch{}, sub("g_", requests, cmp.Or(tokens, requests)))
	case "target_verify":
		batch = NewBatch(SubBatch{}, sub("g_", requests, tokens))
		batch.Phase = Speculative
	case "mixed":
		if fields["c"] != "" {
			batch = NewBatch(sub("c_", countOf(fields["c"]), 0), sub("g_", countOf(fields["g"]), 0))
		}
	}
	return SGLangPass, batch
}

// countOf returns 0 for text that is no count.
func countOf(digits string) int { return int(parseCount(digits, 30)) }

// sumOf is countOf for the larger figures. The limits keep totals from overflowing.
func sumOf(digits string) int64 { return parseCount(digits, 52) }

func parseCount(digits string, bits int) int64 {
	n, err := strconv.ParseUint(digits, 10, bits)
	if err != nil {
		return 0
	}
	return int64(n)
}

// IndexedRows reports whether e indexes a tensor with others, and returns the
// tensor's rows if it is a matrix whose shape was recorded.
func (e Event) IndexedRows() (rows int, isIndexing bool) {
	if e.Name() != "aten::index" {
		return 0, false
	}
	for input := range e.Arg(InputDims).Elements() {
		if dims := slices.Collect(input.Elements()); len(dims) == 2 {
			rows = countOf(dims[0].JSON())
		}
		break
	}
	return rows, true
}

// PassesToStage reports whether an op is one with which a server's pipeline stages exchange activations.
func PassesToStage(op string) bool { return op == "c10d::send" || op == "c10d::recv_" }
