package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/dataset"
	"github.com/kinetrace/kinetrace/internal/out/sql"
)

const (
	sqlSchemaURI = "kinetrace://sql-schema"
	sqlRules     = "Times are integer nanoseconds. An id is unique in the job, and the same in every table. " +
		"arg(id, 'NAME') gives any arg of an event; median, percentile_cont, stddev_samp and REGEXP exist too."
)

// limitQuery has SQLite make only the rows of the page, since a result can be endless.
func (s *Server) limitQuery(r *engine.Query, p *page) {
	r.Limits.Time = s.queryTime
	r.Limits.CellBytes = max((p.width()+1)*utf8.UTFMax, 8<<10) // enough to tell long names apart
	r.Limits.Rows = maxRows + 1
	if p.Table = cmp.Or(p.Table, sql.ResultTable); p.Table == sql.ResultTable {
		r.Limits.Skip, p.isExcerpt = p.Offset, true
	}
}

// briefSQLSchema is enough to write most queries. Many clients do not show resources to the model.
func briefSQLSchema() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s For what the columns mean, set schema or read %s. Tables:", sqlRules, sqlSchemaURI)
	for _, t := range dataset.Tables() {
		var names []string
		for _, c := range t.Columns {
			names = append(names, c.Name)
		}
		fmt.Fprintf(&text, "\n%s(%s)", t.Name, strings.Join(names, ", "))
	}
	return text.String()
}

func addSQLSchema(server *sdk.Server) {
	resource := &sdk.Resource{URI: sqlSchemaURI, Name: "sql-schema", MIMEType: "text/markdown", Description: "The tables and columns that the query tool reads"}
	server.AddResource(resource, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		var text strings.Builder
		fmt.Fprintf(&text, "# Tables for the query tool\n\nThe dialect is SQLite's. %s\n", sqlRules)
		for _, t := range dataset.Tables() {
			fmt.Fprintf(&text, "\n## %s\n\n%s\n\n", t.Name, t.Doc)
			for _, c := range t.Columns {
				fmt.Fprintf(&text, "- %s (%s): %s\n", c.Name, c.Type, c.Doc)
			}
		}
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: resource.URI, MIMEType: resource.MIMEType, Text: text.String()}}}, nil
	})
}
