package mcp

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/event"
)

// suggest words a follow-up as a tool's name and its arguments. Of the input's
// options, it gives those that the tool takes.
func (s *Server) suggest(input engine.Input, peaks engine.Peaks, next table.Suggestion) string {
	t := s.toolFor(next.Command)
	if t == nil {
		return "kinetrace " + next.Command
	}
	if len(next.Paths) > 0 {
		input.Paths = next.Paths
	}
	if len(next.Ranks) > 0 {
		input.Ranks = next.Ranks
	}
	if len(next.Steps) > 0 {
		input.Steps, input.Phases = next.Steps, nil
	}
	if next.Phase != "" {
		input.Phases = engine.Phases{event.BatchPhase(next.Phase)}
	}
	options := &struct {
		engine.Input
		engine.Peaks
		By    string   `json:"by"`
		Fixes []string `json:"fixes"`
	}{Input: input, Peaks: peaks, By: next.By}
	if next.Fix != "" {
		options.Fixes = []string{next.Fix}
	}
	c := &call{request: options, page: page{Table: next.Table, Top: min(next.Top, maxRows)}}
	if next.Top == table.All {
		c.page.Top = maxRows
	}
	arguments := map[string]any{}
	for _, p := range t.parameters {
		if field := c.field(p); field.IsValid() && !field.IsZero() && (field.Kind() != reflect.Slice || field.Len() > 0) {
			arguments[p.name] = field.Interface()
		}
	}
	if len(input.Paths) == 1 {
		arguments["path"] = input.Paths[0]
	}
	return t.name + " " + string(marshal(arguments))
}

// marshal encodes plain data, and leaves the < and > of C++ names readable.
func marshal(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(text.Bytes())
}

// A string in double quotes is matched so as to be passed over: it is a name, a path or a suggested argument.
var commandLineWords = sync.OnceValue(func() *regexp.Regexp {
	const word, quote = `([a-z]+(?:-[a-z]+)*)`, "['`]"
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + quote + `kinetrace ` + word + `( --schema)?` + quote + `|(^|[ (])(?:kinetrace ` + word + `|--` + word + `)\b`)
})

// reword turns the commands and flags that a message names into tools and
// arguments. Those that have none, such as vLLM's flags, stay.
func (s *Server) reword(message string) string {
	return commandLineWords().ReplaceAllStringFunc(message, func(words string) string {
		parts := commandLineWords().FindStringSubmatch(words)
		command, asksForSchema, before, argument := parts[1]+parts[4], parts[2] != "", parts[3], snakeCase(parts[5])
		switch {
		case asksForSchema:
			return `query {"schema":true}`
		case s.toolFor(command) != nil:
			return before + "the `" + snakeCase(command) + "` tool"
		case slices.ContainsFunc(s.tools, func(t *tool) bool { _, ok := t.parameter(argument); return ok }):
			return before + "`" + argument + "`"
		}
		return words
	})
}
