package html

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/base/version"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// page has, in place of each section's tables, a sign that they are to come if addTables has not run.
func (r *Report) page(b budget) page {
	p := page{Title: b.clip(r.title), Subject: b.clip(r.summary.Headlines[0] + r.streams.instructions()), Maker: "kinetrace " + version.String()}
	p.Partial = r.ops == nil
	add := func(id, title string, fill func(*section)) *section {
		s := &section{ID: id, Title: title, budget: b, suggest: r.job.Options.Suggest}
		if p.Partial {
			fill = r.pendingSection
		}
		fill(s)
		p.Sections = append(p.Sections, s)
		return s
	}
	overview := add("overview", "Overview", r.overviewSection)
	if r.change != nil || b.viewer != nil && b.viewer.Base != "" {
		add("change", "Change", r.changeSection)
	}
	add("ranks", "Ranks", r.ranksSection)
	add("timeline", "Timeline", r.timelineSection)
	add("ops", "Ops", r.opsSection)
	add("kernels", "Kernels", r.kernelsSection)
	add("modules", "Modules", r.modulesSection)
	add("roofline", "Roofline", r.rooflineSection)
	add("memory", "Memory", r.memorySection)
	r.addFindings(overview, p.Sections)
	return p
}

func (r *Report) pendingSection(s *section) {
	if s.ID == "timeline" {
		s.timeline(r.tracks, s.suggest)
	}
	s.add("pending", "", "", nil)
}

func (r *Report) overviewSection(s *section) {
	s.warned = r.summary.Warnings // they come with the findings
	s.stepsChart(r.accounts)
	s.batchPlot(r.accounts)
	s.introduce("Time breakdown", r.breakdown)
	s.partsBar(r.accounts)
	s.tables(r.breakdown, "job", "throughput", "phases", "scheduler", "passes", "units", "causes", "idle", "host")
	s.foldedTables(r.breakdown, "devices", "rank_passes", "steps", "host_steps", "causes", "idle", "host", "launches", "copies")
	s.introduce("Trace health", r.health)
	s.tables(r.health, "findings", "job_findings")
	if r.health.Table("rules").Hidden {
		s.foldedTables(r.health, "job_rules")
	} else {
		s.foldedTables(r.health, "rules")
	}
}

func (r *Report) changeSection(s *section) {
	s.introduce("Against "+r.diff.command.Paths[0], r.diff)
	s.waterfall(r.change.Comparison)
	s.tables(r.diff, "phases", "parts", "ops", "changes", "worst", "differences")
	s.foldedTables(r.diff, "ranks")
}

func (r *Report) ranksSection(s *section) {
	if len(r.diagnosis.Stragglers.Totals) < 2 {
		advice := "To compare ranks, run the profiler on each of them, and give kinetrace the folder of their traces."
		if all := r.job.Health.Traces; all[0].Rank != all[len(all)-1].Rank {
			advice = "To compare ranks, remove --rank, or choose several."
		}
		s.missing("This report covers one rank", advice)
		s.foldedTables(r.stragglers, "microbatches")
	} else {
		s.introduce("", r.stragglers)
		s.tables(r.stragglers, "verdict", "suspects", "network")
		s.tables(r.stragglers, "pipeline")
		s.pipeline(r.diagnosis.Stragglers.Pipeline)
		s.tables(r.stragglers, "stages")
		s.foldedTables(r.stragglers, "microbatches")
		s.heatMap(r.diagnosis.Stragglers)
		s.foldedTables(r.stragglers, "ranks", "comm_kernels", "compute_kernels")
	}
	if len(r.collectives.Table("groups").Rows()) == 0 {
		r.unrecorded(s, "There are no collectives", "To record NCCL's, profile with ProfilerActivity.CUDA; their groups and sizes need ProfilerActivity.CPU too.")
		return
	}
	s.introduce("Groups and bandwidth, over all steps together", r.collectives)
	s.tables(r.collectives, "parallelism", "groups", "held_up", "collectives", "experts")
	if len(r.diagnosis.Stragglers.Totals) > 1 {
		s.foldedTables(r.collectives, "clocks")
	}
}

func (r *Report) timelineSection(s *section) {
	s.timeline(r.tracks, r.job.Options.Suggest)
	if len(r.tracks) == 0 {
		r.unrecorded(s, "There is nothing to draw", "Profile with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA].")
	}
	s.introduce("Critical path", r.path)
	s.tables(r.path, "classes", "ranks", "names")
	s.foldedTables(r.path, "job", "windows")
}

// lacks reports whether the trace has nothing for a view, as the last of its warnings then says.
func lacks(view result) bool {
	return slices.ContainsFunc(view.Warnings, func(w table.Warning) bool {
		return slices.Contains([]string{"no_ops", "no_shapes", "no_modules", "no_layers", "no_annotations", "no_stacks"}, w.Code)
	})
}

func (r *Report) opsSection(s *section) {
	byName := r.ops[ops.ByName]
	s.introduce("", byName)
	s.introduce("", r.graphs)
	s.tables(byName, "ops")
	for _, view := range []ops.View{ops.ByShape, ops.ByAnnotation, ops.BySource} {
		if v := r.ops[view]; lacks(v) {
			s.missing(v.Tables[0].Title, "Nothing is listed, because "+v.Warnings[len(v.Warnings)-1].Message+".")
		} else {
			s.tables(v, v.Tables[0].Name)
		}
	}
}

func (r *Report) kernelsSection(s *section) {
	if !r.hasGPU() {
		s.missing("There is no GPU work", r.reword("Nothing is listed, because "+index.WhyNoDeviceWork(r.job.Traces[0].Meta)+"."))
		return
	}
	s.introduce("", r.kernels)
	s.icicle("kernels.icicle", "GPU time by class and kernel", kernelBoxes(r.kernelTimes))
	s.tables(r.kernels, "kernels", "classes", "copies", "sequences", "layers")
	s.foldedTables(r.kernels, "sequence_kernels", "layer_kernels")
	s.drill("kernels.sequences", "kernels.sequence_kernels", "sequence")
	s.drill("kernels.layers", "kernels.layer_kernels", "pattern")
	s.foldedTables(r.graphs, "graph_match", "graphs")
}

func (r *Report) modulesSection(s *section) {
	r.moduleTree(s)
	if layers := r.ops[ops.ByLayer]; !lacks(layers) {
		s.tables(layers, "layers")
	}
	s.foldedTables(r.graphs, "graph_match")
}

func (r *Report) moduleTree(s *section) {
	view := r.ops[ops.ByModule]
	if lacks(view) {
		r.unrecorded(s, "There are no nn.Module calls", "Profile with with_stack=True. Inside CUDA graphs, modules need --capture or --annotations too.")
		return
	}
	s.introduce("", view)
	s.introduce("", r.graphs)
	if modules := view.Table("modules"); r.hasGPU() {
		s.icicle("ops.icicle", "GPU time by module", moduleBoxes(modules, "gpu_total_us"))
	} else {
		s.icicle("ops.icicle", "CPU time by module", moduleBoxes(modules, "cpu_total_us"))
	}
	s.tables(view, "modules")
	s.shownTables(view, ops.ModuleKernelsTable)
	s.drill("ops.modules", "ops."+ops.ModuleKernelsTable, "module")
}

func (r *Report) rooflineSection(s *section) {
	if len(r.shapes.Shapes) == 0 {
		r.unrecorded(s, "No op has an estimate of its FLOPs and bytes", "Profile with record_shapes=True, and ProfilerActivity.CPU among the activities. Inside CUDA graphs, shapes need --capture too.")
	} else {
		s.introduce("", r.roofline)
	}
	s.rooflinePlot(r.shapes)
	s.tables(r.roofline, "shapes", "families", "unmodelled", "triton")
	s.foldedTables(r.roofline, "ops", "peaks")
}

func (r *Report) memorySection(s *section) {
	if len(r.allocators.Devices) == 0 {
		r.unrecorded(s, "There are no allocations", "Profile with profile_memory=True. Add with_stack=True to see which modules hold the memory.")
	} else {
		s.introduce("", r.memory)
	}
	s.memoryCurves(r.allocators)
	s.tables(r.memory, "devices", "out_of_memory", "peak_ops", "peak_modules", "retained", "allocator_calls")
	s.foldedTables(r.memory, "steps", "retained")
}

// unrecorded says that a section is empty, and how to record its data. A cut or
// trimmed file may have had that data, so it does not show how the job was profiled.
func (r *Report) unrecorded(s *section, title, howToRecord string) {
	howToRecord = r.reword(howToRecord)
	sentences := []string{howToRecord}
	for _, trace := range r.job.Traces {
		if index.IsCutShort(trace.Meta) || index.HasLostEvents(trace.Meta) || trace.Meta.Trims > 0 {
			sentences = []string{trace.Meta.Path + " is truncated, damaged or trimmed, so this may have been in the missing part.", howToRecord}
			break
		}
	}
	s.missing(title, sentences...)
}

func (r *Report) hasGPU() bool { return len(r.kernelTimes.Kernels)+len(r.kernelTimes.Copies) > 0 }
