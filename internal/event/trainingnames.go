package event

import (
	"strings"
	"unicode"
)

// A TrainingRole is what the name of an op or annotation says of its place in a
// training step.
type TrainingRole uint8

// The roles.
const (
	NoTrainingRole TrainingRole = iota

	ModelForward    // is a parallel wrapper's forward call, or a part of it
	BackwardEnd     // is a wrapper's callback, which runs when the last backward function is done
	Checkpointed    // is the backward function of a checkpoint, which runs the forward pass again
	GradientStore   // is autograd's function that stores a parameter's gradient, or adds to it
	GradientOp      // measures, clips or applies gradients, if it follows the backward pass
	GradientUnscale // is GradScaler's check, which decides whether the optimizer runs
	GradientReset   // is zero_grad
	InputCopy       // moves or casts a tensor, if it precedes the forward pass
	PeerMessage     // is a send or receive
)

const (
	fsdp1Prefix = "FullyShardedDataParallel."
	fsdp2Prefix = "FSDP::"
)

// TrainingRoleOf returns the role of an op's or annotation's name.
func TrainingRoleOf(name string) TrainingRole {
	if op, ok := strings.CutPrefix(name, "aten::"); ok {
		switch {
		case op == "_amp_foreach_non_finite_check_and_unscale_":
			return GradientUnscale
		case op == "norm", op == "linalg_vector_norm", op == "linalg_norm", hasPrefix(op, "_foreach_", "_fused_adam", "_fused_sgd", "_fused_adagrad", "_amp_"):
			return GradientOp
		case op == "to", op == "copy_", op == "pin_memory":
			return InputCopy
		}
		return NoTrainingRole
	}
	switch function := BackwardOp(name); {
	case name == "DistributedDataParallel.forward", name == fsdp1Prefix+"forward", hasPrefix(name, fsdp2Prefix+"root_pre_forward", fsdp2Prefix+"pre_forward"):
		return ModelForward
	case name == fsdp2Prefix+"root_post_backward_callback", name == "torch.distributed.ddp.reducer::copy_bucket_to_grad":
		return BackwardEnd
	case hasPrefix(name, "Optimizer.zero_grad#"):
		return GradientReset
	case hasPrefix(name, "c10d::send", "c10d::recv"):
		return PeerMessage
	case function == "torch::autograd::AccumulateGrad":
		return GradientStore
	case strings.HasSuffix(function, "CheckpointFunctionBackward"): // PyTorch, Megatron, DeepSpeed; Transformer Engine's begins with _
		return Checkpointed
	}
	return NoTrainingRole
}

// A PassLabel is the pass that a slice's name mentions, as "forward_step" and "## backward ##" do.
type PassLabel string

// The labels.
const (
	BackwardLabel  PassLabel = "backward"
	OptimizerLabel PassLabel = "optimizer"
	ForwardLabel   PassLabel = "forward"
)

// PassLabelOf returns the one pass that a name mentions, or "".
func PassLabelOf(name string) (label PassLabel) {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		for _, mentioned := range [...]PassLabel{BackwardLabel, OptimizerLabel, ForwardLabel} {
			if mentioned == label || !strings.EqualFold(word, string(mentioned)) {
				continue
			}
			if label != "" {
				return ""
			}
			label = mentioned
		}
	}
	return label
}

// CustomFunction returns the autograd.Function that a backward function belongs to,
// which is also the name of its forward op. Built-in functions end in a digit.
func CustomFunction(backward string) (name string, isCustom bool) {
	return strings.CutSuffix(BackwardOp(backward), "Backward")
}

// IsCompiledFunction reports whether an op runs a compiled graph that has a backward pass.
func IsCompiledFunction(op string) bool { return op == "CompiledFunction" }

// AddsInPlace reports whether an op is the one with which a GradientStore adds to an earlier gradient.
func AddsInPlace(op string) bool { return op == "aten::add_" }

// IsDDP reports whether an op or annotation is DistributedDataParallel's own.
func IsDDP(name string) bool {
	return hasPrefix(name, "DistributedDataParallel.", "torch::distributed::reducer::", "torch.distributed.ddp.reducer")
}

// A ShardRole is what one of FSDP's annotations marks.
type ShardRole uint8

// The roles. FSDP1 names no unit, so its ranges say only where one begins and ends.
const (
	NoShardRole  ShardRole = iota
	UnitCall               // FSDP1: a unit's whole forward call
	UnitPrefetch           // FSDP1: gathers the next unit's parameters
	UnitBegin              // FSDP2: begins a unit's forward pass
	UnitEnd                // FSDP2: ends it
	UnitExchange           // FSDP2: gathers or frees a unit's parameters, or reduces its gradients
)

// ShardAnnotation reads one of FSDP's annotations. The unit is the module's path in
// FSDP2, and "" for the root.
func ShardAnnotation(name string) (role ShardRole, unit string) {
	if call, ok := strings.CutPrefix(name, fsdp1Prefix); ok {
		switch {
		case call == "forward":
			return UnitCall, ""
		case strings.HasSuffix(call, "_prefetch"):
			return UnitPrefetch, ""
		}
		return NoShardRole, ""
	}
	call, ok := strings.CutPrefix(name, fsdp2Prefix)
	if !ok {
		return NoShardRole, ""
	}
	call, unit, _ = strings.Cut(call, " (")
	if end := strings.LastIndexByte(unit, ')'); end >= 0 {
		unit = unit[:end]
	}
	call, _, _ = strings.Cut(call, " [") // a module can have several groups of parameters
	switch {
	case call == "pre_forward":
		return UnitBegin, unit
	case call == "post_forward":
		return UnitEnd, unit
	case hasPrefix(call, "all_gather", "pre_backward", "post_backward"):
		return UnitExchange, unit
	}
	return NoShardRole, ""
}
