package html

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

// A box is a node of an icicle chart. A list of them is in tree order, and a
// box's time includes that of the boxes beneath it.
type box struct {
	Name  any   `json:"name"`
	Depth int64 `json:"depth"`
	Time  int64 `json:"time"`

	name string
}

// icicle charts boxes of depth 1 and more. It keeps the longest, which include their own parents.
func (s *section) icicle(id, title string, boxes []box) {
	root := box{name: "all"}
	var times []int64
	for _, b := range boxes {
		times = append(times, b.Time)
		if b.Depth == 1 {
			root.Time += b.Time
		}
	}
	if root.Time == 0 {
		return
	}
	notes := []string{"Click a box to zoom in, and one above it to zoom out."}
	var tooShort int64
	if len(times) > s.rows {
		slices.Sort(times)
		tooShort = times[len(times)-1-s.rows]
	}
	if tooShort > 0 {
		notes[0] += " Those of " + table.FormatDuration(tooShort) + " or less are left blank."
	}
	boxes = slices.Insert(slices.DeleteFunc(boxes, func(b box) bool { return b.Time <= tooShort }), 0, root)
	var whole []string
	for _, b := range boxes {
		whole = append(whole, b.name)
	}
	for i, name := range s.names(whole) {
		boxes[i].Name = name
	}
	s.add("icicle", id, title, boxes, notes...)
}

func moduleBoxes(t *table.Table, timeColumn string) (boxes []box) {
	for i := range t.Rows() {
		boxes = append(boxes, box{name: t.Cell(i, "name").(string), Depth: t.Cell(i, "depth").(int64) + 1, Time: t.Cell(i, timeColumn).(int64)})
	}
	return boxes
}

func kernelBoxes(summary kernels.Summary) (boxes []box) {
	all := slices.Concat(summary.Kernels, summary.Copies)
	for _, class := range summary.Classes() {
		boxes = append(boxes, box{name: class.Class.String(), Depth: 1, Time: class.Total})
		first := len(boxes)
		for _, k := range all {
			for _, use := range k.Uses {
				if use.Class == class.Class {
					boxes = append(boxes, box{name: k.Name, Depth: 2, Time: use.Total})
				}
			}
		}
		slices.SortStableFunc(boxes[first:], func(a, b box) int { return cmp.Compare(b.Time, a.Time) })
	}
	return boxes
}
