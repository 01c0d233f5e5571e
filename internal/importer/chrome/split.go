package chrome

import (
	"context"
	"io"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/relay"
	"github.com/kinetrace/kinetrace/internal/codec/jsonrepair"
	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// A plain file is scanned in pieces on several cores. A worker guesses where
// the first event of its piece starts, and the guess is accepted only if the
// piece before ends exactly there. Otherwise that stretch is scanned again, so
// the result is always that of a serial read.

// maxSplitWorkers is about where one core can no longer take in the results.
const maxSplitWorkers = 32

// piecesPerWorker is the least that repay a worker for learning the layouts and names.
const piecesPerWorker = 4

type plainFile struct {
	io.ReaderAt
	size   int64
	mapper *source.Mapper // or nil
}

type piece struct {
	block
	from, to   int64 // the stretch of the file
	start, end int64 // where scanning began (or -1) and ended
	err        error
	panicked   relay.Panic
	done       chan struct{}
}

// readSplit reads the events from the scanner's position on, and leaves the
// scanner after the last.
func (r *reader) readSplit(ctx context.Context, file plainFile) error {
	workers := min(r.options.Cores(), maxSplitWorkers, int(2+file.size/r.pieceSize/piecesPerWorker))
	// Cancelling stops the workers; the caller's scanner must outlive that.
	working, stop := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()

	todo := make(chan *piece, piecesPerWorker*(workers-1)+1) // so that one slow piece does not leave the others idle
	defer close(todo)
	work := func(s *scanner, p *piece) {
		p.panicked.Catch(func() { s.scanPiece(working, file, p) })
		p.done <- struct{}{}
	}
	for range workers - 1 {
		group.Go(func() {
			s := r.newScanner()
			defer s.release()
			for p := range todo {
				work(s, p)
			}
		})
	}
	// This goroutine is a worker too. It would otherwise have to be woken for each piece.
	await := func(p *piece) {
		for len(p.done) == 0 && len(todo) > 0 {
			select {
			case other := <-todo:
				work(r.scanner, other)
			default:
			}
		}
		<-p.done
		p.panicked.Resume()
	}

	var queue []*piece
	at := r.scanner.offset()
	next := at
	assign := func(p *piece) {
		if next < file.size && r.state == arrayOpen {
			p.from, p.to = next, next+r.pieceSize
			next = p.to
			queue = append(queue, p)
			todo <- p
		}
	}
	for range cap(todo) {
		assign(&piece{done: make(chan struct{}, 1)})
	}
	for len(queue) > 0 && r.state == arrayOpen {
		p := queue[0]
		queue = queue[1:]
		await(p)
		if at < p.to {
			if p.start != at {
				r.scanner.seek(ctx, file, at)
				p.err = r.scanner.scan(&p.block, p.to)
				p.end = r.scanner.offset()
			}
			if p.err != nil {
				return p.err
			}
			at = p.end
			if err := r.deliver(&p.block, at); err != nil {
				return err
			}
		}
		assign(p)
	}
	r.scanner.seek(ctx, file, at)
	return nil
}

func (s *scanner) seek(ctx context.Context, file plainFile, offset int64) {
	s.reset(ctx, io.NewSectionReader(file, offset, file.size-offset), offset)
}

func (s *scanner) scanPiece(ctx context.Context, file plainFile, p *piece) {
	if ctx.Err() != nil {
		p.start = -1
		return
	}
	// FindEvent judges a brace by the bytes before it too.
	from := max(0, p.from-jsonrepair.Lookbehind)
	scan := func() {
		p.start, p.err = -1, nil
		at, found := jsonrepair.FindEvent(s.peek(windowSize), int(p.from-from), false)
		s.pos += at
		if found && s.offset() < p.to {
			p.start = s.offset()
			p.err = s.scan(&p.block, p.to)
			p.end = s.offset()
		}
	}
	const overhang = 32 << 10 // of the last event, as a rule
	size, isMapped := p.to+overhang-from, false
	isSound := file.mapper.With(from, size, func(text []byte) {
		defer func() { s.buf, s.mapped = nil, nil }()
		size = min(size, int64(len(text)))
		s.seek(ctx, file, from+size)
		s.buf, s.mapped, s.base, isMapped = text[:size], text, from, true
		scan()
	})
	if isSound {
		return
	}
	if isMapped {
		s.predictor = nil // it may have learnt text that changed under it
	}
	s.seek(ctx, file, from)
	scan()
}
