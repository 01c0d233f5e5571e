package graphs

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// NoRank is the rank of a file that states none.
const NoRank = -1

var fileName = lazy.Regexp(`(?i)^kernel_annotations.*\.(pkl|pickle|json)(\.gz|\.zst)?$`)

// IsLabelFile reports whether path has the name of an annotation file.
func IsLabelFile(path string) bool { return fileName().MatchString(filepath.Base(path)) }

// RankOf returns the rank in an annotation file's name, or NoRank.
func RankOf(path string) int {
	if rank, found := source.RankInName(filepath.Base(path)); found {
		return rank
	}
	return NoRank
}

// A LabelFinder finds the annotation files of traces, listing each folder once. Its
// zero value is ready, and safe for concurrent use.
type LabelFinder struct {
	mutex   sync.Mutex
	folders map[folderIn]map[int][]source.File // by rank
}

type folderIn struct {
	tree *source.Tree
	path string
}

// Find returns a trace's annotation files: those in the folder above it, then
// those beside it, then its Companion. Node ids repeat from rank to rank, so it
// never guesses among ranks. A trace with NoRank is taken for rank 0 only if no
// other rank has a file, and a file with no rank suits only a job of one process.
func (f *LabelFinder) Find(trace source.File, rank, worldSize int) ([]source.File, error) {
	beside := trace.Folder()
	above := filepath.Join(beside, "..")
	folders := []map[int][]source.File{f.list(trace.Tree(), above), f.list(trace.Tree(), beside)}
	distributed := rank > 0 || worldSize > 1
	for _, folder := range folders {
		for other := range folder {
			distributed = distributed || other > 0
		}
	}
	var files []source.File
	for _, folder := range folders {
		switch {
		case !distributed:
			files = slices.Concat(files, folder[NoRank], folder[0])
		case rank != NoRank:
			files = append(files, folder[rank]...)
		}
	}
	if own, ok := Companion(trace, labelsCompanion); ok {
		files = append(files, own)
	}
	if len(files) > 0 {
		return files, nil
	}
	places := strings.Join([]string{beside, above}, string(filepath.Separator)+" or ") + string(filepath.Separator)
	if rank == NoRank && distributed {
		return nil, fmt.Errorf("the trace states no rank, so none of the ranks' annotation files in %s can be chosen", places)
	}
	return nil, fmt.Errorf("found no kernel_annotations_rank%d_*.pkl (or .json) in %s", max(rank, 0), places)
}

func (f *LabelFinder) list(tree *source.Tree, folder string) map[int][]source.File {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if byRank, ok := f.folders[folderIn{tree, folder}]; ok {
		return byRank
	}
	byRank := map[int][]source.File{}
	for _, name := range tree.List(folder) {
		if !IsLabelFile(name) || IsCompanion(name) {
			continue
		}
		if file, ok := tree.Lookup(filepath.Join(folder, name)); ok {
			byRank[RankOf(name)] = append(byRank[RankOf(name)], file)
		}
	}
	if f.folders == nil {
		f.folders = map[folderIn]map[int][]source.File{}
	}
	f.folders[folderIn{tree, folder}] = byRank
	return byRank
}
