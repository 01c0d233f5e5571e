// Package sql answers one read-only SQLite query over the tables of package
// dataset. They are virtual: no row is copied into a database.
package sql

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/regexp"
	"github.com/ncruces/go-sqlite3/ext/stats"

	"github.com/kinetrace/kinetrace/internal/base/relay"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/dataset"
)

// ResultTable names the table that Query returns.
const ResultTable = "result"

// maxMemory is all that this build of SQLite can address. It also bounds each sort.
const maxMemory = 4 << 30

var (
	errReadOnly = errors.New("the tables are read-only: give one SELECT")
	errTooLarge = errors.New("the query needs more than SQLite's 4 GiB: narrow it, or export to Parquet")
)

// Check finds the mistakes in a query that show without any trace.
func Check(ctx context.Context, query string) error {
	return withStatement(ctx, nil, query, func(*sqlite3.Stmt) error { return nil })
}

// Query runs a query over traces. When ctx is cancelled it returns at once, and
// the traces must not be used again.
func Query(ctx context.Context, traces []*dataset.Trace, query string, limits engine.QueryLimits) (*table.Table, error) {
	if limits.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limits.Time, fmt.Errorf(
			"the query was stopped after %v: join on equal columns rather than on time ranges, end any recursion, or choose ranks with --rank", limits.Time))
		defer cancel()
	}
	var result *table.Table
	// SQLite looks for an interrupt between instructions, but a whole sort is one.
	err := relay.Await(ctx, func() error {
		return withStatement(ctx, traces, query, func(stmt *sqlite3.Stmt) error {
			result = collect(stmt, limits)
			return stmt.Err()
		})
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return result, nil
}

func withStatement(ctx context.Context, traces []*dataset.Trace, query string, use func(*sqlite3.Stmt) error) (err error) {
	defer func() {
		// The library panics when SQLite's memory runs out.
		if r := recover(); r != nil {
			if !strings.Contains(fmt.Sprint(r), "out of memory") {
				panic(r)
			}
			err = errTooLarge
		}
	}()
	db, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(ctx, maxMemory), "file:tables?mode=memory&vfs="+scratchName)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetInterrupt(ctx)
	if err := configure(db, traces); err != nil {
		return err
	}
	stmt, tail, err := db.Prepare(query)
	if err != nil {
		return explain(err)
	}
	if stmt == nil {
		return errors.New("the query is empty: give one SELECT")
	}
	defer stmt.Close()
	// Preparing the tail tells a comment from a statement.
	if next, _, err := db.Prepare(tail); err != nil || next != nil {
		_ = next.Close() // it never ran
		return errors.New("the query has several statements: give one SELECT, with WITH for its steps")
	}
	switch {
	case !stmt.ReadOnly() || stmt.ColumnCount() == 0: // VACUUM asks the authorizer nothing until it runs
		return errReadOnly
	case stmt.BindCount() > 0:
		return errors.New("the query has a parameter, which nothing can fill: write the value, with text in 'single quotes'")
	}
	return explain(use(stmt))
}

func configure(db *sqlite3.Conn, traces []*dataset.Trace) error {
	db.Limit(sqlite3.LIMIT_ATTACHED, 0)
	err := errors.Join(db.Exec("PRAGMA temp_store = file; PRAGMA query_only = on"), stats.Register(db), regexp.Register(db), registerArg(db, traces))
	for _, t := range dataset.Tables() {
		err = errors.Join(err, registerTable(db, t, traces))
	}
	return errors.Join(err, db.SetAuthorizer(authorize))
}

func authorize(action sqlite3.AuthorizerActionCode, _, _, _, _ string) sqlite3.AuthorizerReturnCode {
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_READ, sqlite3.AUTH_FUNCTION, sqlite3.AUTH_RECURSIVE:
		return sqlite3.AUTH_OK
	}
	return sqlite3.AUTH_DENY
}

// explain rewords SQLite's error, and adds where it is and what to do.
func explain(err error) error {
	if err == nil {
		return nil
	}
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "sqlite3: "), "SQL logic error: ")
	if errors.Is(err, sqlite3.AUTH) || errors.Is(err, sqlite3.READONLY) || strings.HasSuffix(message, "may not be modified") {
		return errReadOnly
	}
	if errors.Is(err, sqlite3.FULL) {
		return errTooLarge
	}
	if failure, ok := errors.AsType[*sqlite3.Error](err); ok && failure.SQL() != "" {
		message += fmt.Sprintf(", at %.40q", strings.Join(strings.Fields(failure.SQL()), " "))
	}
	if strings.HasPrefix(message, "no such table") || strings.HasPrefix(message, "no such column") {
		message += "; 'kinetrace query --schema' lists the tables and columns"
	}
	return errors.New("SQL: " + message)
}

func collect(stmt *sqlite3.Stmt, limits engine.QueryLimits) *table.Table {
	result := table.New(ResultTable, "Result", resultColumns(stmt)...)
	result.Empty = "No rows."
	cut := func(cell []byte) []byte { return cell[:min(len(cell), cmp.Or(limits.CellBytes, len(cell)))] }
	for n := 0; (limits.Rows == 0 || len(result.Rows()) < limits.Rows) && stmt.Step(); n++ {
		if n < limits.Skip {
			continue
		}
		row := make([]any, len(result.Columns))
		for i := range row {
			switch stmt.ColumnType(i) {
			case sqlite3.INTEGER:
				row[i] = stmt.ColumnInt64(i)
			case sqlite3.FLOAT:
				row[i] = stmt.ColumnFloat(i)
			case sqlite3.TEXT:
				row[i] = string(cut(stmt.ColumnRawText(i)))
			case sqlite3.BLOB:
				row[i] = hex.EncodeToString(cut(stmt.ColumnRawBlob(i)))
			}
		}
		result.Row(row...)
	}
	// Text output then shortens C++ names, as it does in the other commands.
	if at := result.Index("name"); at >= 0 && !slices.ContainsFunc(result.Rows(), func(row []any) bool {
		_, isText := row[at].(string)
		return !isText && row[at] != nil
	}) {
		result.Columns[at] = table.Name("name")
	}
	return result
}

// resultColumns numbers repeated names, which a JSON object cannot hold: name, name_2.
func resultColumns(stmt *sqlite3.Stmt) []table.Column {
	names, written := make([]string, stmt.ColumnCount()), map[string]bool{}
	for i := range names {
		names[i] = strings.ToValidUTF8(stmt.ColumnName(i), "\uFFFD")
		written[names[i]] = true
	}
	columns, taken := make([]table.Column, len(names)), map[string]bool{}
	for i, name := range names {
		for n := 2; taken[name] || name != names[i] && written[name]; n++ {
			name = fmt.Sprintf("%s_%d", names[i], n)
		}
		columns[i], taken[name] = table.Any(name), true
	}
	return columns
}
