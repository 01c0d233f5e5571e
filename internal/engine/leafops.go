package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/leafops"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
)

// LeafOps exports the innermost ops of each trace as CSV.
type LeafOps struct {
	Paths []string `json:"paths"`
	// ModelName, Task and IsTraining fill the columns of those names.
	ModelName  string `json:"model_name"`
	Task       string `json:"ml_task"`
	IsTraining string `json:"is_training"`
	OutputDir  string `json:"output_dir,omitempty"`
	// Blacklist and Whitelist are files with a name on each line.
	Blacklist    string `json:"blacklist,omitempty"`
	Whitelist    string `json:"whitelist,omitempty"`
	Leaves       string `json:"leaves"` // "strict" or "work"
	WithDuration bool   `json:"with_duration,omitempty"`
}

func newLeafOps() Request { return &LeafOps{Leaves: "strict"} }

// leafOpsRun is a request with its lists read.
type leafOpsRun struct {
	*LeafOps
	options leafops.Options
	lists   []source.File
}

func (r *LeafOps) run(ctx context.Context, s *Session) (*table.Report, error) {
	run := leafOpsRun{LeafOps: r, options: leafops.Options{ModelName: r.ModelName, Task: r.Task, IsTraining: r.IsTraining, WithDuration: r.WithDuration}}
	if err := run.readOptions(s); err != nil {
		return nil, err
	}
	return run.exportAll(ctx, s)
}

func (r *leafOpsRun) exportAll(ctx context.Context, s *Session) (*table.Report, error) {
	j, err := s.findFiles(ctx, r.Paths, job.Options{Originals: true, Omit: event.Unanalysed})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	names, inputs := leafops.OutputNames(j.Inputs()), append(r.lists, j.Inputs()...)
	folder := r.OutputDir // not cleaned, since the summary shows it as given
	if folder != "" && !os.IsPathSeparator(folder[len(folder)-1]) {
		folder += string(os.PathSeparator)
	}
	existed := map[string]bool{}
	for _, name := range names {
		_, err := os.Stat(folder + name)
		existed[folder+name] = err == nil
	}
	result, err := job.Load(ctx, j, func(t *event.Trace) (*leafops.Summary, error) {
		return r.export(ctx, t, folder+names[t.Meta().Path], inputs)
	})
	if err != nil {
		return nil, err
	}
	var summaries []*leafops.Summary
	var texts, replaced []string
	for _, file := range result.Files {
		summaries, texts = append(summaries, file.Value), append(texts, file.Value.Text(r.options))
		if existed[file.Value.Output] {
			replaced = append(replaced, file.Value.Output)
		}
	}
	report := leafops.Report(summaries, r.options)
	report.Plain = strings.Join(texts, "\n")
	report.Warnings = append(result.Warnings, report.Warnings...)
	if len(replaced) > 0 {
		report.Warnf("replaced_output", "replaced %s from an earlier run, starting with %s", table.Plural(len(replaced), "file"), replaced[0])
	}
	return report, nil
}

func (r *leafOpsRun) readOptions(s *Session) (err error) {
	r.options.Work = r.Leaves == "work"
	if !r.options.Work && r.Leaves != "strict" {
		return Usagef("--leaves is %q: choose strict or work", r.Leaves)
	}
	fromStdin := 0
	for _, path := range append([]string{r.Blacklist, r.Whitelist}, r.Paths...) {
		if path == "-" {
			fromStdin++
		}
	}
	if fromStdin > 1 {
		return Usagef("only one input can come from standard input")
	}
	r.options.Blacklist, err = r.readList("--blacklist", r.Blacklist, s.Stdin)
	if err != nil {
		return err
	}
	r.options.Whitelist, err = r.readList("--whitelist", r.Whitelist, s.Stdin)
	return err
}

func (r *leafOpsRun) readList(flag, path string, stdin io.Reader) (leafops.List, error) {
	if path == "" {
		return nil, nil
	}
	file := source.Local(path)
	if path == "-" {
		file = source.FromReader(path, stdin)
	}
	r.lists = append(r.lists, file)
	list, err := leafops.ReadList(file)
	if err != nil {
		return nil, fmt.Errorf("%s %w", flag, err)
	}
	return list, nil
}

func (r *leafOpsRun) export(ctx context.Context, t *event.Trace, path string, inputs []source.File) (*leafops.Summary, error) {
	if err := os.MkdirAll(cmp.Or(r.OutputDir, "."), 0o777); err != nil {
		return nil, fmt.Errorf("--output-dir: %w", err)
	}
	out, err := source.Create(ctx, path, source.CreateOptions{Inputs: inputs})
	if err != nil {
		return nil, err
	}
	defer out.Abort()
	summary, err := leafops.Export(out, t, r.options)
	if err != nil {
		return nil, err
	}
	summary.Output = path
	return summary, out.Commit()
}
