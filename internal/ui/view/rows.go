package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/diff"
	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/out/render"
)

// A row is one of a table on the page, with its hidden cells too.
type row struct {
	block  string // as in "kernels.classes"
	report *table.Report
	table  *table.Table
	cells  []any
}

func (r row) cell(column string) any {
	if at := slices.IndexFunc(r.table.Columns, func(c table.Column) bool { return c.Name == column }); at >= 0 {
		return r.cells[at]
	}
	return nil
}

func (r row) text(column string) string {
	text, _ := r.cell(column).(string)
	return text
}

func (r row) number(column string) (int, bool) {
	n, has := r.cell(column).(int64)
	return int(n), has
}

// label joins the first cells that say what the row is.
func (r row) label() string {
	var words []string
	for i, c := range r.table.Columns {
		switch {
		case c.IsHidden || r.cells[i] == nil || r.cells[i] == "" || c.Name == "device":
		case c.Kind == table.KindID:
			words = append(words, c.Name+" "+c.Format(r.cells[i]))
		case c.Kind.IsText() && c.Kind != table.KindProse:
			words = append(words, render.ShortNames([]string{c.Format(r.cells[i])}, 60)[0])
		case len(words) > 0:
			return strings.Join(words, " · ")
		}
	}
	return cmp.Or(strings.Join(words, " · "), r.table.Title)
}

// ranks returns those that the row is of, or that it sets apart.
func (r row) ranks(v *engine.Viewing) (ranks []int) {
	for _, column := range []string{"rank", "last_rank", "first_rank", "max_rank", "min_rank"} {
		if rank, has := r.number(column); has {
			ranks = append(ranks, rank)
		}
	}
	if len(ranks) == 0 {
		ranks, _ = table.ParseNumbers(nil, r.text("rank_numbers"))
	}
	if stage, has := r.number("stage"); has && len(ranks) == 0 {
		for _, other := range r.siblings("stages") {
			if n, _ := other.number("stage"); n == stage {
				ranks, _ = table.ParseNumbers(nil, other.text("rank_numbers"))
			}
		}
	}
	if r.block == "diff.worst" {
		if byRank := r.siblings("ranks"); len(byRank) > 0 {
			return byRank[0].ranks(v)
		}
	}
	if path := r.text("path"); path != "" {
		if at := slices.IndexFunc(v.Traces, func(t engine.ViewedTrace) bool { return t.Meta.Path == path }); at >= 0 {
			ranks = append(ranks, v.Traces[at].Rank)
		}
	}
	var present []int
	for _, rank := range ranks {
		if len(present) < mostRanks && !slices.Contains(present, rank) && slices.ContainsFunc(v.Traces, func(t engine.ViewedTrace) bool { return t.Rank == rank }) {
			present = append(present, rank)
		}
	}
	return present
}

// siblings returns the rows of another table of the same command.
func (r row) siblings(name string) (rows []row) {
	if t := r.report.Table(name); t != nil {
		for _, cells := range t.Rows() {
			rows = append(rows, row{r.block, r.report, t, cells})
		}
	}
	return rows
}

// instances returns what the row stands for, or nil if it only leads to its rank and step.
func (r row) instances() engine.Instances {
	command, _, _ := strings.Cut(r.block, ".")
	of := map[string]func(row) engine.Instances{
		"summary": row.ofSummary, "health": row.ofHealth, "breakdown": row.ofBreakdown, "path": row.ofPath, "stragglers": row.ofStragglers,
		"collectives": row.ofCollectives, "ops": row.ofOps, "kernels": row.ofKernels, "roofline": row.ofRoofline, "memory": row.ofMemory, "diff": row.ofDiff,
		"graphs": func(row) engine.Instances { return engine.Replayed() },
	}[command]
	if of == nil {
		return nil
	}
	return of(r)
}

// withCause returns the stretches with a cause and, unless that is nil, a name. One
// trace cannot tell waiting for other ranks from the communication that it is part of.
func withCause(kind timeline.LaneKind, cause string, name *string) engine.Instances {
	return engine.Stretches(kind, func(l timeline.Label) bool {
		isCause := l.Sort == cause || cause == depgraph.RankWait.String() && depgraph.CauseNamed(l.Sort).Side() == depgraph.InCollectives
		return isCause && (name == nil || l.Name == *name)
	})
}

// named returns a cell for withCause. A row for all the lesser names stands for its whole cause.
func (r row) named(column string) *string {
	if name := r.text(column); name != "(others)" {
		return &name
	}
	return nil
}

func (r row) ofSummary() engine.Instances {
	switch part := r.text("part"); part {
	case "":
	case diagnosis.PartOf(depgraph.RankWait):
		return withCause(timeline.Path, depgraph.RankWait.String(), nil)
	case "GPU idle":
		return ofPart(part)
	default:
		return engine.Stretches(timeline.Path, func(l timeline.Label) bool { return diagnosis.PartOf(depgraph.CauseNamed(l.Sort)) == part })
	}
	name := r.text("name")
	if !diagnosis.ChangesTraces(r.text("code")) {
		return engine.Calls(func(p *comm.Part, _ *comm.Group) bool { return string(p.Form.Kind) == name })
	}
	return engine.FirstFound(engine.EventsNamed(name), engine.Remedied(r.text("code")))
}

func (r row) ofHealth() engine.Instances {
	if flagged, isCounted := r.number("flagged"); isCounted && flagged == 0 {
		return nil
	}
	return engine.Flagged(r.text("rule"))
}

func (r row) ofBreakdown() engine.Instances {
	switch {
	case r.table.Name == "idle" || r.table.Name == "host":
		return withCause(timeline.Idle, r.text("cause"), r.named("detail"))
	case r.text("cause") != "":
		return withCause(timeline.Idle, r.text("cause"), nil)
	case r.text("pass") != "":
		return engine.InPass(r.text("pass"))
	case r.text("direction") != "":
		return engine.Copies(r.text("direction"), r.text("memory"))
	case r.text("unit") != "":
		return engine.InUnit(r.text("unit"))
	case r.table.Name == "scheduler":
		return engine.FirstFound(engine.InServerPart(r.text("part")), steps(r.text("phase")))
	case r.table.Name == "job":
		return ofPart(r.text("part"))
	}
	return r.ofPhase()
}

// ofPart takes one of the parts of a step, as breakdown names them.
func ofPart(part string) engine.Instances {
	switch part {
	case "window":
		return engine.FirstFound(steps(""), engine.Stretches(timeline.Path, func(timeline.Label) bool { return true }))
	case "compute", "communication", "memcpy":
		return engine.WorkOfKind(part)
	case "exposed_comm":
		return ofPart("communication")
	case "exposed_memcpy":
		return ofPart("memcpy")
	case "idle", "GPU idle":
		return engine.Stretches(timeline.Idle, func(timeline.Label) bool { return true })
	}
	return withCause(timeline.Idle, part, nil)
}

func (r row) ofPhase() engine.Instances {
	phase := r.text("phase")
	if _, isOneStep := r.number("step"); phase == "" || isOneStep {
		return nil
	}
	return steps(phase)
}

// steps returns those of a phase, or all for "".
func steps(phase string) engine.Instances {
	return engine.Stretches(timeline.Steps, func(l timeline.Label) bool { return strings.Contains(l.Name, " "+phase) })
}

func (r row) ofPath() engine.Instances {
	switch class := r.text("class"); {
	case class == "":
		return nil
	case r.table.Name == "names" && class != depgraph.RankWait.String():
		return engine.FirstFound(withCause(timeline.Path, class, r.named("name")), engine.EventsNamed(r.text("name")))
	default:
		return withCause(timeline.Path, class, nil)
	}
}

func (r row) ofStragglers() engine.Instances {
	switch r.table.Name {
	case "comm_kernels", "compute_kernels":
		return engine.EventsNamed(r.text("name"))
	case "network", "pipeline":
		return r.ofCollectives()
	}
	return nil
}

func (r row) ofCollectives() engine.Instances {
	if r.table.Name == "clocks" {
		return nil
	}
	if r.table.Name == "experts" {
		return engine.ExpertWork()
	}
	group, kind, parallelism := r.text("group"), r.text("kind"), r.text("parallelism")
	start, isOne := r.cell("start_us").(int64)
	firstRank, _ := r.number("first_rank")
	isOfRow := func(p *comm.Part, g *comm.Group) bool {
		c, its := p.Collective, p.Form.Kind
		if c != nil {
			its = c.Kind
		}
		return (kind == "" || kind == string(its)) && (group == "" || g != nil && group == g.Label()) &&
			(parallelism == "" || g != nil && parallelism == g.Parallelism(its).String()) &&
			(!isOne || c != nil && c.Parts[0].Rank == firstRank && c.Parts[0].Start == start)
	}
	if r.table.Name == "held_up" {
		return engine.CallsHoldingUp(r.text("held_up"), isOfRow)
	}
	return engine.Calls(isOfRow)
}

func (r row) ofOps() engine.Instances {
	key := ops.Key{Name: r.text("name"), Dims: r.text("input_dims"), Types: r.text("input_types")}
	switch r.table.Name {
	case "modules":
		return engine.Charged(ops.ByModule, ops.Key{Name: r.text("module")})
	case ops.ModuleKernelsTable:
		return engine.Launched(ops.Launched{Module: r.text("module"), Op: r.text("op"), Name: key.Name})
	}
	if view := ops.ViewWith(r.table.Name); view != "" {
		return engine.Charged(view, key)
	}
	return nil
}

func (r row) ofKernels() engine.Instances {
	switch r.table.Name {
	case "classes":
		return engine.WorkOfClass(r.text("class"))
	case "layers":
		pattern, _ := r.number("pattern")
		return engine.Layer(r.layers(), pattern-1)
	case "sequences":
		var names []string
		for _, member := range r.siblings("sequence_kernels") {
			if member.cell("sequence") == r.cell("sequence") {
				names = append(names, member.text("name"))
			}
		}
		return engine.Sequence(names)
	}
	return engine.WorkNamed(r.text("name"))
}

// layers returns a mean repeat of each pattern in the kernels command's table.
func (r row) layers() (layers []kernels.Sequence) {
	for _, member := range r.siblings("layer_kernels") {
		if position, _ := member.number("position"); position == 1 {
			layers = append(layers, kernels.Sequence{Repeats: 1})
		}
		layer := &layers[len(layers)-1]
		mean, _ := member.cell("mean_us").(int64)
		layer.Members, layer.Total = append(layer.Members, kernels.Member{Name: member.text("name"), Total: mean}), layer.Total+mean
	}
	return layers
}

func (r row) ofRoofline() engine.Instances {
	switch r.table.Name {
	case "unmodelled":
		return engine.Unmodelled(func(u roofline.Unmodelled) bool {
			return u.Name == r.text("name") && string(u.Gap) == r.text("reason") && u.Missing == r.text("missing")
		})
	case "triton":
		return engine.WorkNamed(r.text("name"))
	}
	switch r.text("family") {
	case "unmodelled":
		return engine.Unmodelled(func(roofline.Unmodelled) bool { return true })
	case "communication":
		return engine.WorkOfKind("communication")
	case "transfers":
		return engine.Transfers()
	}
	// Each of these tables names its models by some of the same columns.
	return engine.Modelled(func(m *roofline.Model) bool {
		for column, value := range map[string]any{"op": m.Op, "shape": m.Dims, "dtype": m.DType, "family": m.Family, "precision": m.Roof.Precision} {
			if text := r.text(column); text != "" && text != fmt.Sprint(value) {
				return false
			}
		}
		bytes, hasBytes := r.number("bytes")
		return r.table.Name != "shapes" || !hasBytes || int64(bytes) == int64(m.Bytes)
	})
}

func (r row) ofMemory() engine.Instances {
	module, _, _ := strings.Cut(r.text("module"), " (")
	switch name := cmp.Or(r.text("op"), r.text("name")); {
	case name != "":
		return engine.FirstFound(engine.EventsNamed(name), engine.Allocations())
	case module != "":
		return engine.FirstFound(engine.Charged(ops.ByModule, ops.Key{Name: module}), engine.Allocations())
	}
	return engine.Allocations()
}

func (r row) ofDiff() engine.Instances {
	kind, name, shape := r.text("kind"), r.text("name"), r.text("shape")
	if kind == "" {
		return r.ofPhase()
	}
	return engine.Compared(func(k diff.Key) bool {
		return string(k.Kind) == kind && (name == "" || name == k.Title()) && (shape == "" || shape == k.Shape)
	})
}
