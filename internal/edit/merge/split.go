package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
)

// A merged file is split in one pass, into the text of each trace as it was
// before the merge. All those lie in one temporary file.

var (
	ownKey   = lazy.Regexp(`[{,]\s*"` + event.MergedKey + `"\s*:\s*`)
	fusedArg = lazy.Regexp(`[{,]\s*"` + event.FusedPid + `"\s*:`)
)

// SplitterOf returns the Splitter of a merged file that starts with text, or nil for any other.
func SplitterOf(text []byte) importer.Splitter {
	switch {
	case bytes.Contains(text, []byte(event.MergedKey)) && ownKey().Match(text):
		return splitOwn
	case bytes.Contains(text, []byte(event.FusedPid)) && fusedArg().Match(text):
		return splitFused
	}
	return nil
}

// maxPieces bounds the memory of their buffers.
const maxPieces = 1 << 14

var errTooMany = fmt.Errorf("%w: it merges more than %d traces; pass the ranks' own", source.ErrLimit, maxPieces)

// A piece is the text of one trace, in chunks of a spool.
type piece struct {
	spool  *source.Spool
	buf    []byte
	chunks []chunk
	size   int64
	events int
	damage []source.Damage
	lost   []string
}

type chunk struct{ end, endInSpool int64 }

func newPiece(spool *source.Spool) *piece {
	return &piece{spool: spool, buf: []byte("{\n  \"traceEvents\": [")}
}

func (p *piece) add(patch *chrome.Patch, text []byte) error {
	const chunkSize = 128 << 10
	p.buf = patch.Apply(appendSeparator(p.buf, p.events), text)
	p.events++
	if len(p.buf) < chunkSize {
		return nil
	}
	return p.flush()
}

func (p *piece) flush() error {
	_, err := p.spool.Write(p.buf)
	p.size += int64(len(p.buf))
	p.chunks, p.buf = append(p.chunks, chunk{p.size, p.spool.Size()}), p.buf[:0]
	return err
}

// finish ends the trace with its top-level keys, of which there is at least one.
func (p *piece) finish(members []event.Member) error {
	p.buf = append(appendMembers(append(p.buf, "\n  ],"...), p.withLosses(members)), "\n}\n"...)
	err := p.flush()
	p.buf = nil
	return err
}

// ReadAt implements io.ReaderAt.
func (p *piece) ReadAt(b []byte, offset int64) (n int, err error) {
	for i := sort.Search(len(p.chunks), func(i int) bool { return p.chunks[i].end > offset }); n < len(b); i++ {
		if i == len(p.chunks) {
			return n, io.EOF
		}
		left := p.chunks[i].end - offset - int64(n)
		read, err := p.spool.ReadAt(b[n:n+int(min(left, int64(len(b)-n)))], p.chunks[i].endInSpool-left)
		n += read
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

func (p *piece) text() (*io.SectionReader, []source.Damage, error) {
	return io.NewSectionReader(p, 0, p.size), p.damage, nil
}

// scanWhole visits the events with their text. Begin and end events come as whole slices.
func scanWhole(ctx context.Context, file source.File, visit func(event.Event) error) (*event.Meta, error) {
	return importer.Scan(ctx, file, edit.Streaming(event.ReadOptions{Text: true}), func(e event.Event) error {
		if e.Phase() == event.Begin || e.Phase() == event.End {
			return nil
		}
		return visit(e)
	})
}

// shareDamage passes the merged file's faults on, since its pieces are sound JSON.
// A cut is the fault of the piece that it hit. Any piece may have had a lost event.
func shareDamage(meta *event.Meta, pieces []*piece, last *piece) {
	for _, d := range meta.Damage {
		affected := pieces
		switch {
		case d.Kind == event.Untimed || d.Kind == event.NoDuration: // which are met again
			continue
		case d.Effect() != event.Lost || slices.Contains(cuts, d.Kind):
			affected = []*piece{last}
		}
		for _, p := range affected {
			p.damage = append(p.damage, source.Damage(d))
		}
	}
	// A repaired copy says only that it was cut.
	for _, kind := range meta.InheritedLosses() {
		affected := pieces
		if slices.Contains(cuts, kind) {
			affected = []*piece{last}
		}
		for _, p := range affected {
			p.lost = append(p.lost, kind)
		}
	}
}

var cuts = []string{event.CutFile, event.CutEvent, source.FaultCut}

// withLosses adds to a piece's keys the losses that it has from a repaired merged file.
func (p *piece) withLosses(members []event.Member) []event.Member {
	if p.lost == nil {
		return members
	}
	own := (&event.Meta{Members: members}).InheritedLosses()
	return append(members, event.Member{Key: event.LossesKey, Value: event.ParseValue(marshal(slices.Concat(own, p.lost)))})
}

var errNoEvents = errors.New("the merged file has no event of this trace; if the file is cut short, copy it again")
