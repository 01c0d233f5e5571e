package event

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// A Builder takes a file's events from its importer, and either keeps them or
// streams them on. A simple importer calls Add for each event. A fast one fills
// pages on several goroutines, and calls AddPage. Only Dictionary, Options and
// CountEvents may be called from those; all else is for the goroutine of the Reader.
type Builder struct {
	// Members is what the file says beside its events, under Kineto's keys.
	Members []Member
	// Damage is all that the importer has repaired or dropped.
	Damage DamageList

	options   ReadOptions
	stream    *source.Stream
	streaming bool
	visit     func(*Page) error
	visitErr  error
	extent    Extent
	offset    int64

	mu         sync.Mutex
	dictionary *Dictionary

	// While streaming: the traits of the names in the latest page's dictionary.
	traits   []atomic.Uint64
	traitsOf *Dictionary

	// The events that Add has gathered.
	pending    Page
	writer     *recordWriter
	normaliser *Normaliser
}

func newBuilder(options ReadOptions, visit func(*Page) error) *Builder {
	if options.Text {
		options.Omit = 0
	}
	return &Builder{options: options, visit: visit, dictionary: newDictionary()}
}

// Options returns what the caller asked for.
func (b *Builder) Options() ReadOptions { return b.options }

const streamingDictionarySize = 8 << 20

// Dictionary returns the one to fill the next page from. While streaming, a full
// one is replaced, which keeps memory constant.
func (b *Builder) Dictionary() *Dictionary {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.streaming && b.dictionary.Size() > streamingDictionarySize {
		b.dictionary = newDictionary()
	}
	return b.dictionary
}

// Advance notes how many bytes of the stream have been read.
func (b *Builder) Advance(offset int64) {
	b.offset = offset
	if b.options.Progress == nil {
		return
	}
	if _, _, isPlain := b.stream.Plain(); !isPlain {
		offset = b.stream.Consumed()
	}
	b.options.Progress(offset)
}

// CountEvents is source.Stream.CountEvents at an offset. AddPage calls it, and so must
// an importer for what costs it time or memory without becoming an event yet.
func (b *Builder) CountEvents(count int, offset int64) error {
	if err := b.stream.CountEvents(count); err != nil {
		return fmt.Errorf("byte %d: %w", offset, err)
	}
	return nil
}

// CountOmitted takes the place of adding some arrows, so that neither Meta nor a limit depends on Omit.
func (b *Builder) CountOmitted(arrows int) error {
	b.extent.Events += arrows
	b.extent.Known += arrows
	return b.CountEvents(arrows, b.offset)
}

// AddPage adds the events of a sealed page, which the caller may then Reset and reuse.
func (b *Builder) AddPage(p *Page) error {
	if len(p.Rows) == 0 {
		return nil
	}
	if p.dictionary.Size() > maxDictionarySize {
		return LimitError(b.offset, "distinct names and values take more than %d GiB", maxDictionarySize>>30)
	}
	if err := b.CountEvents(len(p.Rows), b.offset); err != nil {
		return err
	}
	b.extent.add(p)
	if b.options.Text && len(p.Spans) == 0 {
		p.writeText()
	}
	if b.streaming {
		if p.dictionary != b.traitsOf {
			b.traits, b.traitsOf = nil, p.dictionary
		}
		b.traits = append(b.traits, make([]atomic.Uint64, max(0, p.entries.names.count()-len(b.traits)))...)
		p.entries.traits = b.traits
	}
	b.visitErr = b.visit(p)
	return b.visitErr
}

const pendingRows = 1 << 10

// Add adds one event. Times that cannot be real are counted as damage.
func (b *Builder) Add(r Record) error {
	if r.Start > MaxTime || r.Start < -MaxTime {
		b.Damage.Add(Untimed, b.offset, 0)
		r.Phase, r.Start, r.Duration = NoPhase, 0, 0
	}
	if r.Duration < 0 || r.Duration > MaxDuration {
		b.Damage.Add(NoDuration, b.offset, 0)
		r.Duration = 0
	}
	if b.options.Omit&LaunchFlows != 0 && IsLaunchFlow(r.Phase, r.Category) && r.FlowID.IntOr(0) < FirstGraphEdgeID {
		return b.CountOmitted(1)
	}
	p := &b.pending
	if len(p.Rows) == 0 {
		if d := b.Dictionary(); b.writer == nil || b.writer.dictionary != d {
			b.writer, b.normaliser = newRecordWriter(d), NewNormaliser(d)
		}
	}
	row, shape := b.writer.write(p, r)
	p.Rows = append(p.Rows, row)
	if shape.HasQuirks {
		b.normaliser.NormaliseLast(p)
	}
	if len(p.Rows) < pendingRows {
		return nil
	}
	return b.flush()
}

func (b *Builder) flush() error {
	if len(b.pending.Rows) == 0 {
		return nil
	}
	defer b.pending.Reset()
	b.pending.Seal(b.normaliser.dictionary)
	return b.AddPage(&b.pending)
}
