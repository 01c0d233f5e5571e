package mcp

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/importer"
)

// The one tool that is no command: at a shell, ls does its job.
const listingName = "list_traces"

type listRequest struct {
	Paths []string `json:"paths"`
}

func listingTool() *tool {
	return &tool{
		name:        listingName,
		description: "List the traces that can be read, and their folders, newest first. Use it when you do not know a path, or to find a new recording.",
		newRequest:  func() any { return &listRequest{} },
		parameters: append([]parameter{{name: "path", field: "paths", isPath: true, doc: "Only beneath this folder (default: all of the server's)"}},
			pageParameters([]string{"folders", "traces", "archives"})...),
	}
}

// A holding is a trace, or the traces of a folder.
type holding struct {
	traces   int
	bytes    int64
	modified time.Time
}

func (h holding) with(file source.File) holding {
	return holding{h.traces + 1, h.bytes + file.Size, slices.MaxFunc([]time.Time{h.modified, file.ModTime()}, time.Time.Compare)}
}

func (s *Server) listTraces(ctx context.Context, r *listRequest) (*table.Report, error) {
	report := &table.Report{Command: listingName}
	folders, traces, archives := map[string]holding{}, map[string]holding{}, map[string]holding{}
	paths := r.Paths
	if len(paths) == 0 {
		paths = s.bounds.Folders()
	}
	for _, path := range paths {
		set, err := source.Find(ctx, []string{path}, source.FindOptions{Bounds: s.bounds}) // without Reread, it has nothing to close
		if err != nil {
			report.Warnf("not_listed", "%v", err)
			continue
		}
		for _, file := range set.Files {
			switch _, seen := traces[file.Path]; {
			case seen || file.Size == 0 || ctx.Err() != nil:
			case source.HasArchiveName(file.Path):
				archives[file.Path] = holding{}.with(file)
			case seemsATrace(ctx, file):
				traces[file.Path], folders[file.Folder()] = holding{}.with(file), folders[file.Folder()].with(file)
			}
		}
	}
	report.Headlinef("%s in %s. Give a tool one trace, or a folder that holds the ranks of one run.",
		table.Plural(len(traces), "trace"), table.Plural(len(folders), "folder"))
	t := report.Add("folders", "", table.Path("path"), table.Count("traces"), table.Bytes("bytes"), table.Text("modified"))
	for _, path := range newestFirst(folders) {
		t.Row(path, folders[path].traces, folders[path].bytes, folders[path].modified.Format(time.RFC3339))
	}
	addFiles(report, "traces", "", traces)
	addFiles(report, "archives", "These were not opened. If one holds traces, give it as a path", archives)
	return report, ctx.Err()
}

func addFiles(report *table.Report, name, title string, files map[string]holding) {
	t := report.Add(name, title, table.Path("path"), table.Bytes("bytes"), table.Text("modified"))
	for _, path := range newestFirst(files) {
		t.Row(path, files[path].bytes, files[path].modified.Format(time.RFC3339))
	}
}

// seemsATrace looks inside a file only if its name leaves that open.
func seemsATrace(ctx context.Context, file source.File) bool {
	switch {
	case job.IsNamedLikeTrace(file.Path):
		return true
	case source.Suffix(file.Path) != ".json" && !source.IsNamedLikeDatabase(filepath.Base(file.Path)):
		return false
	}
	_, text := file.Peek(ctx)
	return importer.StartsTrace(text)
}

func newestFirst(holdings map[string]holding) []string {
	return slices.SortedFunc(maps.Keys(holdings), func(a, b string) int {
		return cmp.Or(holdings[b].modified.Compare(holdings[a].modified), cmp.Compare(a, b))
	})
}
