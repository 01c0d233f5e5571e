package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/diff"
	"github.com/kinetrace/kinetrace/internal/analysis/memory"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

func (s *section) rooflinePlot(m *roofline.Merged) {
	type point struct {
		Name      string          `json:"name"`
		Family    roofline.Family `json:"family"`
		Intensity float64         `json:"intensity"`
		TFLOPS    float64         `json:"tflops"`
		Time      int64           `json:"time"`
		OfRoof    any             `json:"ofRoof"`
	}
	type roof struct {
		Label  string  `json:"label"`
		TFLOPS float64 `json:"tflops"`
		GBps   float64 `json:"gbps"`
	}
	shapes := slices.DeleteFunc(slices.Clone(m.Shapes), func(s roofline.Shape) bool { return s.FLOPs <= 0 || s.Bytes <= 0 || s.Time <= 0 })
	slices.SortStableFunc(shapes, func(a, b roofline.Shape) int { return cmp.Compare(b.Time, a.Time) })
	points, roofs := []point{}, []roof{}
	for _, shape := range shapes[:min(len(shapes), s.rows/2)] {
		efficiency, known := shape.Efficiency()
		points = append(points, point{
			s.clip(fmt.Sprintf("%s %s %s", shape.Op, shape.DType, shape.Dims)), shape.Family, shape.FLOPs / shape.Bytes,
			shape.FLOPs * float64(shape.Calls) / float64(shape.Time) / 1e3, shape.Time, table.If(known, 100*efficiency),
		})
		r := roof{s.clip(shape.Roof.GPU + " " + string(shape.Roof.Precision)), shape.Roof.TFLOPS, shape.Roof.GBps}
		if r.TFLOPS > 0 && r.GBps > 0 && !slices.Contains(roofs, r) {
			roofs = append(roofs, r)
		}
	}
	if len(points) == 0 {
		return
	}
	slices.SortStableFunc(roofs, func(a, b roof) int { return cmp.Compare(b.TFLOPS, a.TFLOPS) })
	note := "Each dot is an op with one shape; larger dots take more time."
	if len(roofs) > 0 {
		note += " The lines are the GPU's peaks: the slope is memory bandwidth, and the flat part is compute."
	}
	if n := len(m.Shapes) - len(points); n > 0 {
		note += fmt.Sprintf(" Not drawn: %s with no FLOPs or very little time.", table.Plural(n, "shape"))
	}
	s.add("roofline", "roofline.plot", "Roofline", map[string]any{"points": points, "roofs": roofs}, note)
}

func (s *section) memoryCurves(m *memory.Merged) {
	type curve struct {
		Label     string  `json:"label"`
		Times     []int64 `json:"times"`
		Allocated []int64 `json:"allocated"`
		Reserved  []int64 `json:"reserved"`
	}
	const maxCurves = 8
	var curves []curve
	for _, d := range m.Devices[:min(len(m.Devices), maxCurves)] {
		c := curve{Label: d.ID.String()}
		if m.Traces > 1 {
			c.Label = fmt.Sprintf("rank %d %s", d.Rank, d.ID)
		}
		for _, p := range d.Curve {
			c.Times, c.Allocated = append(c.Times, p.Time), append(c.Allocated, p.Allocated)
			if d.PeakReserved > 0 {
				c.Reserved = append(c.Reserved, p.Reserved)
			}
		}
		if len(c.Times) > 0 {
			curves = append(curves, c)
		}
	}
	note := "To zoom, drag across the chart, pinch it, or press + and −. A double click or 0 shows it all."
	if len(m.Devices) > maxCurves {
		note += fmt.Sprintf(" These are the fullest %d of %s.", maxCurves, table.Plural(len(m.Devices), "device"))
	}
	if len(curves) > 0 {
		s.add("memory", "memory.curve", "Memory over time", curves, note)
	}
}

func (s *section) waterfall(c diff.Comparison) {
	type change struct {
		Name  any       `json:"name"`
		Kind  diff.Kind `json:"kind"`
		Delta int64     `json:"delta"`
	}
	const maxBars = 14
	moved := slices.DeleteFunc(slices.Clone(c.Ops), func(c diff.Change) bool { return c.Delta() == 0 })
	changes, rest := []change{}, c.Total.Delta()
	// All the rises and then all the falls read better than a zigzag.
	drawn := moved[:min(len(moved), maxBars)]
	slices.SortStableFunc(drawn, func(a, b diff.Change) int { return cmp.Compare(b.Delta(), 0) - cmp.Compare(a.Delta(), 0) })
	for _, op := range drawn {
		changes, rest = append(changes, change{s.names([]string{op.Title()})[0], op.Kind, op.Delta()}), rest-op.Delta()
	}
	if n := len(moved) - len(changes); n > 0 {
		changes = append(changes, change{Name: table.Plural(n, "smaller change"), Delta: rest})
	}
	s.add("waterfall", "diff.waterfall", "Change in step time, from base to new",
		map[string]any{"base": c.Total.Base.Time, "next": c.Total.New.Time, "changes": changes}, "The bars add up to the whole change. Their axis does not start at 0.")
}
