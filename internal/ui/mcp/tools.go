package mcp

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kinetrace/kinetrace/internal/engine"
)

// A tool is a kind of request, as an agent sees it.
type tool struct {
	name, description string
	newRequest        func() any  // returns a pointer to a struct, with its defaults
	parameters        []parameter // of the request, and then of the page
	required          []string
}

// commandTools returns a tool for each command that says when to use it.
func commandTools() (tools []*tool) {
	for _, command := range engine.Commands() {
		if command.When == "" {
			continue
		}
		t := &tool{name: snakeCase(command.Name), description: command.Summary + ". " + command.When, newRequest: func() any { return command.New() }}
		for _, p := range parameters() {
			if fieldOf(command.New(), p.field).IsValid() && !slices.Contains(p.except, t.name) {
				t.parameters = append(t.parameters, p)
			}
		}
		t.parameters = append(t.parameters, pageParameters(command.Tables)...)
		switch command.New().(type) {
		case *engine.Diff:
			t.required = []string{"base", "path"}
		case *engine.Query: // which, like validate, can describe itself without a path
			t.description += " " + briefSQLSchema()
		case *engine.Validate:
		default:
			t.required = []string{"path"}
		}
		tools = append(tools, t)
	}
	return tools
}

// toolFor returns the tool of a command, or nil.
func (s *Server) toolFor(command string) *tool {
	if at := slices.IndexFunc(s.tools, func(t *tool) bool { return t.name == snakeCase(command) }); at >= 0 {
		return s.tools[at]
	}
	return nil
}

func (t *tool) parameter(name string) (parameter, bool) {
	if at := slices.IndexFunc(t.parameters, func(p parameter) bool { return p.name == name }); at >= 0 {
		return t.parameters[at], true
	}
	return parameter{}, false
}

// fieldOf returns the field with a JSON key in the struct that holder points to, or the zero Value.
func fieldOf(holder any, key string) reflect.Value {
	value := reflect.ValueOf(holder).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == key {
			return value.FieldByIndex(field.Index)
		}
	}
	return reflect.Value{}
}

// definition leaves it to first, the tool that an agent starts with, to describe the
// arguments that both have. Repeated for every tool, they would be a third of the list.
func (t *tool) definition(first *tool) *sdk.Tool {
	// Unknown arguments are refused by parseCall, which can say which there are.
	input := &jsonschema.Schema{Type: "object", Required: t.required, Properties: map[string]*jsonschema.Schema{}}
	defaults := &call{request: t.newRequest()}
	for _, p := range t.parameters {
		if same, _ := first.parameter(p.name); t != first && same.doc == p.doc {
			p.doc = ""
		}
		input.Properties[p.name] = p.schema(defaults.field(p).Type())
		input.PropertyOrder = append(input.PropertyOrder, p.name)
	}
	return &sdk.Tool{
		Name: t.name, Description: t.description, InputSchema: input, OutputSchema: json.RawMessage(outputSchema),
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)},
	}
}

// schema gives each argument a single type, as some models' APIs refuse unions.
func (p parameter) schema(goType reflect.Type) *jsonschema.Schema {
	isList := goType.Kind() == reflect.Slice
	if isList || goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	types := map[reflect.Kind]string{reflect.String: "string", reflect.Int: "integer", reflect.Float64: "number", reflect.Bool: "boolean"}
	schema := &jsonschema.Schema{Type: types[goType.Kind()]}
	for _, choice := range p.choices {
		schema.Enum = append(schema.Enum, choice)
	}
	if isList && p.name != "path" { // a folder or a glob names several
		schema = &jsonschema.Schema{Type: "array", Items: schema}
	}
	schema.Description = p.doc
	return schema
}
