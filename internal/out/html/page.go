package html

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/out/render"
)

// maxBytes bounds the file, so that it can be mailed and opens at once.
const maxBytes = 8_000_000

// A budget bounds everything in the page that grows with the input, but for its excerpts.
type budget struct {
	rows  int // of a table, and points of a chart
	cells int // of the heat map
	text  int // bytes of a string

	viewer *Viewer // nil for the offline report
}

var fullBudget = budget{rows: 1500, cells: 50_000, text: 2400}

func (b budget) halved() budget {
	return budget{b.rows / 2, b.cells / 2, max(b.text/2, 300), b.viewer}
}

// Write writes the page, with as much detail as fits in 8 MB.
func (r *Report) Write(w io.Writer) error {
	for b := fullBudget; b.rows > 0; b = b.halved() {
		p := r.page(b)
		data, err := json.Marshal(p)
		if err != nil {
			return err
		}
		if file := document(p.Title, data, policy()); len(file) < maxBytes {
			_, err = w.Write(file)
			return err
		}
	}
	return errors.New("the report does not fit in 8 MB: choose some ranks with --rank")
}

// A page is what web/main.js shows.
type page struct {
	Title    string     `json:"title"`
	Subject  string     `json:"subject"`
	Maker    string     `json:"maker"`
	Sections []*section `json:"sections"`
	// Partial is set on a viewer's page whose tables are still to come.
	Partial bool `json:"partial,omitempty"`
}

type section struct {
	ID     string   `json:"id"`
	Title  string   `json:"title"`
	Blocks []*block `json:"blocks"`

	budget
	suggest func(table.Suggestion) string
	warned  []table.Warning // so that none is given twice
}

// A block's Kind names the function in web/main.js that shows its Data. Its ID
// must be no section's, or the browser would scroll to it.
type block struct {
	Kind   string   `json:"kind"`
	ID     string   `json:"id"`
	Title  string   `json:"title"`
	Notes  []string `json:"notes"`
	Folded bool     `json:"folded"`
	Data   any      `json:"data"`

	table *table.Table // what a block of that kind was made from
}

func (s *section) add(kind, id, title string, data any, notes ...string) *block {
	b := &block{Kind: kind, ID: id, Title: s.clip(title), Notes: s.clipAll(notes), Data: data}
	s.Blocks = append(s.Blocks, b)
	return b
}

// find returns the block of an id, or nil.
func (s *section) find(id string) *block {
	if at := slices.IndexFunc(s.Blocks, func(b *block) bool { return b.ID == id }); at >= 0 {
		return s.Blocks[at]
	}
	return nil
}

// missing says why there is nothing to show, and what would record it.
func (s *section) missing(title string, sentences ...string) {
	s.add("missing", "", title, s.clipAll(sentences))
}

// introduce adds a result's headlines and its warnings.
func (s *section) introduce(title string, r result) {
	if len(r.Headlines) > 0 {
		s.add("headlines", r.id+".headlines", title, s.clipAll(r.Headlines))
	}
	s.warn(r.Warnings)
}

func (s *section) warn(warnings []table.Warning) {
	var messages []string
	for _, w := range warnings {
		if !slices.Contains(s.warned, w) {
			messages, s.warned = append(messages, w.Message), append(s.warned, w)
		}
	}
	if len(messages) > 0 {
		s.add("warnings", "", "", s.clipAll(messages))
	}
}

// clip returns text with its control characters spelt out, and not too long.
func (b budget) clip(text string) string {
	if len(text) > b.text {
		text = strings.ToValidUTF8(text[:b.text], "") + "…"
	}
	return safetext.Escape(text)
}

func (b budget) clipAll(texts []string) (clipped []string) {
	for i, text := range texts {
		if i == b.rows {
			return append(clipped, fmt.Sprintf("… and %s more.", table.FormatCount(len(texts)-i)))
		}
		clipped = append(clipped, b.clip(text))
	}
	return clipped
}

// names returns each name as a string or, if it is long, as its short form and the whole.
func (b budget) names(whole []string) []any {
	const width = 72
	names := make([]any, len(whole))
	for i, short := range render.ShortNames(whole, width) {
		if full := b.clip(whole[i]); full == short || len(full) <= width && !strings.HasPrefix(full, "void ") {
			names[i] = full
		} else {
			names[i] = [2]string{b.clip(short), full}
		}
	}
	return names
}

// path returns a path as a string or, if it is long, as its last parts and the whole.
func (b budget) path(whole string) any {
	const width = 40
	whole = b.clip(whole)
	short := whole
	for len(short) > width && strings.Contains(short, "/") {
		_, short, _ = strings.Cut(short, "/")
	}
	if short == whole {
		return whole
	}
	return [2]string{"…/" + short, whole}
}

// exact returns a command, or "" if it is too long or odd to be shown as it is.
func (b budget) exact(command string) string {
	if b.clip(command) != command {
		return ""
	}
	return command
}
