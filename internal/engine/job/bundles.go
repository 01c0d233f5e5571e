package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit/merge"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

// A bundle is a file that stands for several: an archive, a merge of ranks, or a
// recording of several processes. It is replaced by the files inside it when the
// job is found, so no command knows of bundles.
//
// A merge or an archive that lies beside traces is most often a copy of them, and
// is not opened. So finding an ordinary job takes a look at just one trace.

// maxNesting allows a merged file in an archive of archives.
const maxNesting = 3

// An opener opens each bundle once.
type opener struct {
	temp        *source.Temp
	wholeMerges bool

	mu     sync.Mutex
	opened map[string][]source.File // by the bundle's path
}

func newOpener(set *source.Set, options Options) *opener {
	return &opener{temp: &set.Temp, wholeMerges: options.WholeMerges, opened: map[string][]source.File{}}
}

// expand returns the files of a set, with its bundles opened and its references followed.
func (o *opener) expand(ctx context.Context, set *source.Set) ([]source.File, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, reference := range set.References {
		files, err := o.follow(ctx, reference, reference.File, 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", reference.Arg, err)
		}
		set.Add(files...)
	}
	all := source.Set{}
	all.Add(o.openAll(ctx, set.Files, 0)...)
	return all.Files, ctx.Err()
}

// follow returns what a reference names inside a bundle.
func (o *opener) follow(ctx context.Context, reference source.Reference, bundle source.File, depth int) (named []source.File, _ error) {
	bundle, text := bundle.Peek(ctx)
	split := o.splitterOf(text)
	if split == nil {
		split = merge.SplitterOf(text)
	}
	if split == nil {
		return nil, fmt.Errorf("%s is not a folder, an archive or a merge of ranks", bundle.Path)
	}
	inside, err := o.open(ctx, bundle, split, depth)
	if err != nil {
		return nil, err
	}
	for _, file := range inside {
		switch reference.Match(file) {
		case source.LeadsThrough:
			return o.follow(ctx, reference, file, depth+1)
		case source.Names:
			file.Named = true
			named = append(named, file)
		case source.Includes:
			named = append(named, file)
		}
	}
	if named == nil {
		return nil, fmt.Errorf("nothing of that name is in %s; kinetrace info lists its traces", bundle.Path)
	}
	return named, nil
}

// splitterOf returns nil for a file that is no bundle.
func (o *opener) splitterOf(text []byte) importer.Splitter {
	if source.IsArchive(source.Head(text)) {
		return source.Unarchive
	}
	if split := importer.SplitterOf(text); split != nil || o.wholeMerges {
		return split
	}
	return merge.SplitterOf(text)
}

func (o *opener) open(ctx context.Context, bundle source.File, split importer.Splitter, depth int) ([]source.File, error) {
	if inside, ok := o.opened[bundle.Path]; ok {
		return inside, nil
	}
	if depth == maxNesting {
		return nil, fmt.Errorf("%w: it lies inside %d archives; unpack them, and pass the folder", source.ErrLimit, depth)
	}
	bundle, err := o.temp.Keep(ctx, bundle)
	if err != nil {
		return nil, err
	}
	inside, err := split(ctx, bundle, o.temp)
	if err != nil {
		return nil, err
	}
	if len(inside) == 0 {
		inside = []source.File{bundle}
	}
	o.opened[bundle.Path] = inside
	return inside, nil
}

// openAll replaces the bundles among files. One that cannot be opened stays, as a file that cannot be read.
func (o *opener) openAll(ctx context.Context, files []source.File, depth int) (all []source.File) {
	files = slices.Clone(files)
	hasTrace := hasOwnTrace(ctx, files)
	for _, file := range files {
		var text []byte
		if mayBeBundle(file, hasTrace) {
			file, text = file.Peek(ctx)
		}
		split, isArchive := o.splitterOf(text), source.IsArchive(source.Head(text))
		isMerge := !isArchive && importer.SplitterOf(text) == nil
		if text == nil || split == nil || isMerge && hasTrace || isArchive && !file.Named && (hasTrace || !source.HasArchiveName(file.Path)) {
			all = append(all, file)
			continue
		}
		switch inside, err := o.open(ctx, file, split, depth); {
		case err != nil:
			all = append(all, file.Failing(withoutPath(err, file.Path)))
		case isArchive:
			all = append(all, o.openAll(ctx, inside, depth+1)...)
		default:
			all = append(all, inside...)
		}
	}
	return all
}

func mayBeBundle(file source.File, besideTraces bool) bool {
	if file.IsPart() || isAppleDouble(file) {
		return false
	}
	return !besideTraces || importer.MaySplit(file.Path) || file.Named && !isNamedJSON(file)
}

func isNamedJSON(file source.File) bool { return source.Suffix(file.Path) == ".json" }

// hasOwnTrace reports whether any of the files is a trace, and no merge or
// archive. It tries the likely ones first, and replaces those that it looks at.
func hasOwnTrace(ctx context.Context, files []source.File) bool {
	for _, likely := range []bool{true, false} {
		for i, file := range files {
			if isNamedJSON(file) != likely || isAppleDouble(file) || isSideFile(file.Path) || graphs.IsCaptureFile(file) {
				continue
			}
			if file.IsPart() {
				return true
			}
			var text []byte
			files[i], text = file.Peek(ctx)
			if !source.IsArchive(source.Head(text)) && merge.SplitterOf(text) == nil && importer.StartsTrace(text) {
				return true
			}
		}
	}
	return false
}

// withoutPath takes off the name that an importer has put on an error, since reading the file adds it.
func withoutPath(err error, path string) error {
	if cause := errors.Unwrap(err); cause != nil && err.Error() == path+": "+cause.Error() {
		return cause
	}
	return err
}

// FindMore finds side files, which can be read until the job is closed. They
// too can lie in archives.
func (j *Job) FindMore(ctx context.Context, paths []string, remote source.Remote) ([]source.File, error) {
	set, err := source.Find(ctx, paths, source.FindOptions{Remote: remote, Bounds: j.options.Bounds})
	if err != nil {
		return nil, err
	}
	return j.bundles.expand(ctx, set)
}
