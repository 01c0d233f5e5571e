package job

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

const annotatedMark = ".annotated"

// AnnotatedPath returns the default name of a trace's annotated copy.
func AnnotatedPath(path string) string { return WithInfix(JSONPath(path), annotatedMark) }

// JSONPath returns the name for a trace's copy, which is Chrome JSON whatever the
// trace is. The old suffix stays, so that no two traces of a folder share a name.
func JSONPath(path string) string {
	stem := path
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".gz" || ext == ".zst" {
		stem = path[:len(path)-len(ext)]
	}
	switch strings.ToLower(filepath.Ext(stem)) {
	case ".pftrace", ".perfetto-trace", ".pb", ".sqlite", ".sqlite3", ".db":
		return stem + ".json" + path[len(stem):]
	}
	return path
}

// WithInfix returns a trace's path with text added before its suffix.
func WithInfix(path, infix string) string {
	lower := strings.ToLower(path)
	for _, suffix := range []string{".json.gz", ".json.zst", ".json"} {
		if strings.HasSuffix(lower, suffix) {
			stem := len(path) - len(suffix)
			return path[:stem] + infix + path[stem:]
		}
	}
	return path + infix
}

func byPath(files []source.File) map[string]source.File {
	found := make(map[string]source.File, len(files))
	for _, file := range files {
		found[file.Path] = file
	}
	return found
}

// annotatedCopies pairs the traces that were not given by name with the files
// that are named like their annotated copies.
func annotatedCopies(files []source.File) map[string]source.File {
	present, copies := byPath(files), map[string]source.File{}
	for _, file := range files {
		if copied, ok := present[AnnotatedPath(file.Path)]; ok && !file.Named {
			copies[file.Path] = copied
		}
	}
	return copies
}

// worthReading drops side files, the unfinished NAME.tmp beside a NAME and, if
// originals is set, annotated copies beside their traces. A file given by name is
// always kept.
func worthReading(files []source.File, originals bool) []source.File {
	superseded := map[string]bool{}
	for _, file := range files {
		superseded[file.Path+".tmp"] = true
		superseded[AnnotatedPath(file.Path)] = originals
	}
	return slices.DeleteFunc(slices.Clone(files), func(file source.File) bool { return !file.Named && (superseded[file.Path] || isSideFile(file.Path)) })
}

// withoutCaptures drops the captures that lie in a folder beside traces. They
// explain those traces, and are no ranks or steps of the job.
func withoutCaptures(files []source.File) []source.File {
	hasTraces := map[string]bool{}
	for _, file := range files {
		if file.IsPart() || strings.Contains(filepath.Base(JSONPath(file.Path)), ".json") {
			hasTraces[file.Folder()] = true
		}
	}
	return slices.DeleteFunc(files, func(file source.File) bool {
		return !file.Named && hasTraces[filepath.Dir(filepath.Dir(file.Path))] && graphs.IsCaptureFile(file)
	})
}

// withoutAppleDoubles drops the ._NAME files in which macOS keeps a file's
// attributes in archives and on foreign disks, unless there is nothing else.
func withoutAppleDoubles(files []source.File) []source.File {
	rest := slices.DeleteFunc(slices.Clone(files), isAppleDouble)
	if len(rest) == 0 {
		return files
	}
	return rest
}

func isAppleDouble(file source.File) bool { return strings.HasPrefix(filepath.Base(file.Path), "._") }

// isSideFile recognises what annotate, the Python package and SQLite keep beside traces.
func isSideFile(path string) bool {
	if database := strings.TrimSuffix(strings.TrimSuffix(path, "-wal"), "-shm"); database != path && source.IsNamedLikeDatabase(database) {
		return true
	}
	described, _ := filepath.Match(graphs.GraphsCompanion, filepath.Base(path))
	records, _ := filepath.Match(graphs.RecordsCompanion, filepath.Base(path))
	return (described || records || graphs.IsLabelFile(path)) && !IsNamedLikeTrace(path)
}

// IsNamedLikeTrace tells a rank's ruined file from the config.json beside it.
func IsNamedLikeTrace(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	_, hasRank := source.RankInName(name)
	return strings.Contains(name, "trace.json") || strings.Contains(name, ".pftrace") || strings.HasPrefix(name, "rank") && hasRank && strings.Contains(name, ".json")
}

var (
	workerWord    = lazy.Regexp(`(?i)^worker[-_]?(\d{1,4})(?:[._-]|$)`)
	leadingNumber = lazy.Regexp(`^(\d{1,6})\.`)
)

func numberIn(name string, pattern *regexp.Regexp) (int, bool) {
	match := pattern.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	number, err := strconv.Atoi(match[1])
	return number, err == nil
}

// spelledRank returns the rank that a path gives in words: rank3 or worker3 in
// the file's name, or a folder called rank3.
func spelledRank(path string) (int, bool) {
	name, folder := filepath.Base(path), filepath.Base(filepath.Dir(path))
	if rank, ok := source.RankInName(name); ok {
		return rank, true
	}
	if rank, ok := numberIn(name, workerWord()); ok || !strings.HasPrefix(strings.ToLower(folder), "rank") {
		return rank, ok
	}
	return source.RankInName(folder)
}

// RankInPath returns the rank that a path spells out, or else the number that
// starts the file's name, as in 000003.json, which may be a step's.
func RankInPath(path string) (int, bool) {
	if rank, ok := spelledRank(path); ok {
		return rank, true
	}
	return numberIn(filepath.Base(path), leadingNumber())
}
