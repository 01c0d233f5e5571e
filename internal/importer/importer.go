// Package importer turns a file of any known format into events.
//
// A format is a package with an event.Reader, and one line in formats. If
// source.RefuseForeign names it, that line goes too.
package importer

import (
	"context"
	"errors"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer/ascend"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
	"github.com/kinetrace/kinetrace/internal/importer/nsys"
	"github.com/kinetrace/kinetrace/internal/importer/perfetto"
)

type format struct {
	name string
	// detect looks at the first kilobyte of a file, decompressed.
	detect func(head []byte) bool
	read   event.Reader
	// split, for a format that holds several processes, returns a source.File.Part for
	// each. Beside other traces, only a file that was given by name or that isNamed
	// accepts is tried.
	split   Splitter
	isNamed func(path string) bool
}

type table []format

// formats are tried in order. Chrome's JSON comes last and takes any file, since
// a damaged one can start with anything.
var formats = table{
	{name: "Perfetto protobuf", detect: source.IsPerfetto, read: perfetto.Read},
	{name: "Nsight Systems export", detect: nsys.Detect, read: nsys.Read, split: nsys.Split, isNamed: source.IsNamedLikeDatabase},
	{name: "Chrome JSON", detect: func([]byte) bool { return true }, read: chrome.Read},
}

func (t table) read(ctx context.Context, in event.Input, b *event.Builder) error {
	return t[slices.IndexFunc(t, func(f format) bool { return f.detect(in.Head) })].read(ctx, in, b)
}

// Load reads a whole trace into memory, for analysis. It refuses another tool's
// trace, in which every analysis would find nothing and call that healthy.
func Load(ctx context.Context, file source.File, options event.ReadOptions) (*event.Trace, error) {
	t, err := LoadAny(ctx, file, options)
	if err != nil {
		return nil, err
	}
	if err := t.Meta().RefuseForeign(); err != nil {
		return nil, err
	}
	return t, nil
}

// LoadAny is Load for a trace of any tool.
func LoadAny(ctx context.Context, file source.File, options event.ReadOptions) (*event.Trace, error) {
	return event.Load(ctx, file, options, formats.read, ascend.Join)
}

// Scan streams a trace of any tool in constant memory. It calls visit for each
// event in file order, on the calling goroutine, and stops at its first error.
func Scan(ctx context.Context, file source.File, options event.ReadOptions, visit func(event.Event) error) (*event.Meta, error) {
	return event.Scan(ctx, file, options, formats.read, visit)
}

// ScanPages is Scan for a page at a time.
func ScanPages(ctx context.Context, file source.File, options event.ReadOptions, visit func(*event.Page) error) (*event.Meta, error) {
	return event.ScanPages(ctx, file, options, formats.read, visit)
}

// IsNotTrace reports whether err says that a file is no trace at all, rather
// than a trace that could not be read.
func IsNotTrace(err error) bool {
	var foreign *source.ForeignError
	return errors.Is(err, event.ErrNotTrace) || errors.As(err, &foreign)
}
