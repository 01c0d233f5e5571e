package annotate

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

// HasLabelledCopyIn reports whether a file holds the surveyed trace with these labels
// added and nothing else of its own, as PyTorch's script writes it. Annotating makes
// such a file again, so replacing it loses nothing.
func (s *Survey) HasLabelledCopyIn(ctx context.Context, file source.File, reading event.ReadOptions, labels *graphs.Labels) bool {
	seed := maphash.MakeSeed()
	copied, err := digestOf(ctx, file, reading, labels, seed)
	if err != nil || copied.labelArgs == 0 {
		return false
	}
	own, err := digestOf(ctx, s.file, reading, labels, seed)
	return err == nil && copied.isSound && copied.sum == own.sum && copied.labelArgs > own.labelArgs && copied.movable <= own.movable
}

// A digest sums up a trace, less what annotating changes.
type digest struct {
	sum       uint64 // over the top-level keys, and over the events' names, ends and keys
	labelArgs int
	movable   int // arrows and GPU ranges, some of which annotating removes
	isSound   bool
}

func digestOf(ctx context.Context, file source.File, reading event.ReadOptions, labels *graphs.Labels, seed maphash.Seed) (d digest, err error) {
	meta, err := importer.Scan(ctx, file, reading, func(e event.Event) error {
		switch {
		case e.Phase() == event.Metadata:
			return nil
		case e.Kind() == event.LaunchFlow || e.Kind() == event.GPUAnnotation:
			d.movable++
			return nil
		}
		label, keys := labels.Label(e.GraphNode()), uint64(0)
		for key := range e.Args() {
			switch {
			case key == event.Stream.String():
			case label != nil && slices.ContainsFunc(label.Fields, func(f graphs.Field) bool { return f.Key == key }):
				d.labelArgs++
			default:
				keys += maphash.String(seed, key)
			}
		}
		d.sum += maphash.Comparable(seed, [...]uint64{maphash.String(seed, e.Name()), uint64(e.End()), keys})
		return nil
	})
	if err != nil {
		return d, err
	}
	for _, member := range meta.Members {
		d.sum += maphash.String(seed, member.Key)
	}
	d.isSound = !meta.Damaged()
	return d, nil
}
