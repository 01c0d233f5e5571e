package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
)

// A call is a tool's arguments, understood.
type call struct {
	request any
	page    page
	// moved says where relative paths were found, if not in the current folder.
	moved []string
}

func (c *call) field(p parameter) reflect.Value {
	if field := fieldOf(&c.page, p.field); field.IsValid() {
		return field
	}
	return fieldOf(c.request, p.field)
}

func (s *Server) parseCall(t *tool, text json.RawMessage) (*call, error) {
	// Going through any also makes an integer of 10.0, as clients that know only floats write it.
	var arguments map[string]any
	if len(text) > 0 && json.Unmarshal(text, &arguments) != nil {
		return nil, errors.New(`the arguments must be an object, as in {"path":"traces"}`)
	}
	// Some models fill in every argument, and leave empty those that they do not mean.
	maps.DeleteFunc(arguments, func(_ string, value any) bool {
		return slices.Contains([]string{`null`, `""`, `[]`, `[""]`}, string(marshal(value)))
	})
	c := &call{request: t.newRequest()}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		p, ok := t.parameter(name)
		if !ok {
			var known []string
			for _, p := range t.parameters {
				known = append(known, p.name)
			}
			return nil, fmt.Errorf("%s has no argument %.40q; it takes %s", t.name, name, strings.Join(known, ", "))
		}
		if err := s.set(c, p, marshal(arguments[name])); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, name := range c.needs(t) {
		if p, _ := t.parameter(name); arguments[name] == nil {
			return nil, fmt.Errorf("%s needs the argument %s: %s", t.name, name, strings.ToLower(p.doc[:1])+p.doc[1:])
		}
	}
	return c, nil
}

// needs returns the arguments without which the call cannot go on.
func (c *call) needs(t *tool) []string {
	switch r := c.request.(type) {
	case *engine.Query:
		if !r.Schema {
			return []string{"path", "sql"}
		}
	case *engine.Validate:
		if !r.ListRules {
			return []string{"path"}
		}
	}
	return t.required
}

// set checks an argument's value, and stores it in its field.
func (s *Server) set(c *call, p parameter, value json.RawMessage) error {
	field := c.field(p)
	if !decode(field, value) {
		schema := p.schema(field.Type())
		wanted := schema.Type
		if schema.Items != nil {
			wanted += " of " + schema.Items.Type + "s"
		}
		return fmt.Errorf("got %s, but its type is %s", shorten(string(value), 60), wanted)
	}
	for _, item := range itemsOf(field) {
		switch {
		case item.CanInt() && (item.Int() < 0 || item.Int() >= 1<<31), item.CanFloat() && item.Float() < 0:
			return fmt.Errorf("%v is out of range: give a number of 0 or more", item)
		case p.choices != nil && !slices.Contains(p.choices, item.String()):
			return fmt.Errorf("%.40q is not one of %s", item, strings.Join(p.choices, ", "))
		case p.isPath:
			path, err := s.locate(item.String())
			if err != nil {
				return err
			}
			if path != item.String() {
				c.moved = append(c.moved, fmt.Sprintf("%s is taken to be %s.", item, path))
			}
			item.SetString(path)
		}
	}
	return nil
}

// decode also takes what a model plainly means: one item for a list, and "0,4-7" for ranks or steps.
func decode(field reflect.Value, value json.RawMessage) bool {
	target := field.Addr().Interface()
	var text string
	if numbers, ok := target.(*engine.Numbers); ok && json.Unmarshal(value, &text) == nil {
		var err error
		*numbers, err = table.ParseNumbers(nil, text)
		return err == nil
	}
	if field.Kind() == reflect.Slice && !bytes.HasPrefix(value, []byte("[")) {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	return json.Unmarshal(value, target) == nil
}

func itemsOf(field reflect.Value) (items []reflect.Value) {
	if field.Kind() != reflect.Slice {
		return []reflect.Value{reflect.Indirect(field)}
	}
	for i := range field.Len() {
		items = append(items, field.Index(i))
	}
	return items
}
