package event

import "strings"

// A DiffusionRole is what a Python frame does in a diffusers pipeline.
type DiffusionRole uint8

// The roles.
const (
	NoDiffusionRole DiffusionRole = iota
	PipelineCall                  // makes a whole image
	EncodesText
	EncodesImage
	SchedulerStep // ends a denoising step
	DecodesImage
)

// DiffusionRoleOf reads the name of a frame. diffusers writes no annotations.
func DiffusionRoleOf(name string) DiffusionRole {
	if module, isModule := ModuleName(name); isModule {
		// A loop written by hand calls the text encoders itself.
		if hasPrefix(module, "CLIPTextModel", "T5EncoderModel", "UMT5EncoderModel") {
			return EncodesText
		}
		return NoDiffusionRole
	}
	if !strings.Contains(name, "diffusers") {
		return NoDiffusionRole
	}
	frame, _ := ParseFrame(strings.ReplaceAll(name, `\`, "/"))
	in := func(folder string) bool { return strings.Contains(frame.File, "diffusers/"+folder+"/") }
	switch function := frame.Function; {
	case in("schedulers") && function == "step":
		return SchedulerStep
	case in("models/autoencoders") && function == "decode":
		return DecodesImage
	case in("models/autoencoders") && function == "encode":
		return EncodesImage
	case in("pipelines") && (function == "encode_prompt" || function == "_encode_prompt"):
		return EncodesText
	case in("pipelines") && function == "__call__" && strings.Contains(frame.File, "/pipeline_"):
		return PipelineCall
	}
	return NoDiffusionRole
}

// Phase returns the phase of the step that a frame belongs to, or "".
func (r DiffusionRole) Phase() BatchPhase {
	return [...]BatchPhase{EncodesText: TextEncoder, EncodesImage: VAEEncoder, SchedulerStep: Denoise, DecodesImage: VAEDecoder}[r]
}

// MayDenoise reports whether any of the trace's names is a SchedulerStep.
func (t *Trace) MayDenoise() bool {
	for id := range t.NameCount() {
		name := t.Name(id)
		if strings.HasSuffix(name, "): step") && DiffusionRoleOf(name) == SchedulerStep {
			return true
		}
	}
	return false
}
