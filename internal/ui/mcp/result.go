package mcp

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/out/render"
)

// A result is an excerpt of a report. Its exported fields are added to the
// command's JSON, and hold what the text and the exit status would have said.
type result struct {
	Headlines []string          `json:"headlines,omitempty"`
	Failed    bool              `json:"failed,omitempty"`
	Notes     map[string]string `json:"notes,omitempty"` // by table
	Cut       []cut             `json:"cut,omitempty"`

	report    table.Report
	size      size
	shortened int // texts
}

// A cut says what a result lacks, and which arguments to add to the call to get it.
type cut struct {
	Table          string         `json:"table,omitempty"`
	Shown          int            `json:"shown,omitempty"`
	FromEnd        int            `json:"of_those_from_the_end,omitempty"`
	Rows           int            `json:"rows,omitempty"`
	RowsAtLeast    int            `json:"rows_at_least,omitempty"`
	ShortenedTexts int            `json:"shortened_texts,omitempty"`
	RepeatWith     map[string]any `json:"repeat_with,omitempty"`
}

// outputSchema is shallow, since every tool repeats it. A result's own "columns" gives the types of its rows.
const outputSchema = `{"type":"object","required":["warnings","tables","columns"],"properties":{
"headlines":{"type":"array","items":{"type":"string"}},"failed":{"type":"boolean"},"notes":{"type":"object"},"cut":{"type":"array","items":{"type":"object"}},
"warnings":{"type":"array","items":{"type":"object"}},"tables":{"type":"object"},"columns":{"type":"object"}}}`

// encode joins the two objects as text, which keeps every digit of a time or an id.
func (r *result) encode() json.RawMessage {
	var printed, command bytes.Buffer
	err := render.Report(&printed, io.Discard, &r.report, render.Options{Format: render.JSON})
	if err == nil {
		err = json.Compact(&command, printed.Bytes())
	}
	if err != nil {
		panic(err) // a buffer takes anything, and the renderer writes JSON
	}
	for i, headline := range r.Headlines {
		r.Headlines[i] = safetext.Escape(headline)
	}
	for name, note := range r.Notes {
		r.Notes[name] = safetext.Escape(note)
	}
	added := marshal(r)
	if string(added) == "{}" {
		return command.Bytes()
	}
	return slices.Concat(added[:len(added)-1], []byte(","), command.Bytes()[1:])
}
