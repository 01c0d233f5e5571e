package engine

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// DefaultReportName is the file that a Report goes to, unless it names another.
const DefaultReportName = "report.html"

// Report writes the HTML report.
type Report struct {
	Input
	Peaks
	Workload
	Base   string `json:"base,omitempty"` // a run to compare with
	Output string `json:"output"`         // a file, a folder, or "-"
}

func newReport() Request { return &Report{Output: DefaultReportName} }

// OutputFile returns the file that the report goes to, or "-".
func (r *Report) OutputFile() string {
	switch path := r.Output; {
	case isStdout(path):
		return "-"
	case path != "" && (isExistingFolder(path) || os.IsPathSeparator(path[len(path)-1])):
		return filepath.Join(path, DefaultReportName)
	}
	return r.Output
}

func (r *Report) run(ctx context.Context, s *Session) (*table.Report, error) {
	switch {
	case r.Base == "-" && slices.Contains(r.Paths, "-"):
		return nil, Usagef("only one of PATH and --base can be standard input")
	case r.Output == "":
		return nil, Usagef("-o is empty")
	case s.engine.config.Report == nil:
		return nil, unavailable("report")
	}
	return s.engine.config.Report(ctx, s, r)
}

// The formats that Export writes.
const (
	Parquet = "parquet"
	Pprof   = "pprof"
	Folded  = "folded"
)

// Export writes a job for other tools.
type Export struct {
	Input         // without Steps and Phases
	To     string `json:"to"`     // Parquet, Pprof or Folded
	Output string `json:"output"` // a folder for Parquet; otherwise a file or "-"
}

func (r *Export) run(ctx context.Context, s *Session) (*table.Report, error) {
	switch {
	case r.To != Parquet && r.To != Pprof && r.To != Folded:
		return nil, Usagef("--to must be parquet, pprof or folded")
	case r.Output == "":
		return nil, Usagef("missing -o OUT")
	case isStdout(r.Output) && r.To == Parquet:
		return nil, Usagef("Parquet is a folder of files: name a folder with -o")
	case r.ChoosesSteps():
		return nil, Usagef("export writes every step: trim the traces first")
	case s.engine.config.Export == nil:
		return nil, unavailable("export")
	}
	return s.engine.config.Export(ctx, s, r)
}

// Query runs one SQL SELECT over a job.
type Query struct {
	Input        // without Steps and Phases
	SQL   string `json:"sql,omitempty"`
	// Schema asks for a description of the tables instead, and needs no trace.
	Schema bool        `json:"schema,omitempty"`
	Limits QueryLimits `json:"limits,omitzero"`
}

// QueryLimits keep a query from taking a server's memory or time. A limit of 0 is none.
type QueryLimits struct {
	Skip, Rows int           // the result is the Rows rows after the first Skip
	CellBytes  int           // longer text is cut
	Time       time.Duration // for the SQL, once the traces are read
}

func (r *Query) run(ctx context.Context, s *Session) (*table.Report, error) {
	switch {
	case r.ChoosesSteps():
		return nil, Usagef("a query sees every step: choose some with WHERE")
	case s.engine.config.Query == nil:
		return nil, unavailable("query")
	}
	return s.engine.config.Query(ctx, s, r)
}
