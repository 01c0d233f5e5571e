package engine

import (
	"encoding/gob"
	"reflect"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Gob drops an unexported field, and turns a pointer to zero into nil, without a word.
func TestGobCarriesAllThatMapStores(t *testing.T) {
	// These hold single flagged events, which only validate lists.
	unused := []string{"Summary.events", "Summary.unlisted", "Result.flags", "Result.describe"}
	unused = append(unused, "Sequence.work") // filled only for the timeline, which has the trace
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type, string)
	visit = func(typ reflect.Type, path string) {
		encodesItself := typ.Implements(reflect.TypeFor[gob.GobEncoder]()) && typ != reflect.TypeFor[diagnosis.Summary]()
		if seen[typ] || encodesItself {
			return
		}
		seen[typ] = true
		switch typ.Kind() {
		case reflect.Struct:
			for field := range typ.Fields() {
				if slices.Contains(unused, typ.Name()+"."+field.Name) {
					continue
				}
				if !field.IsExported() {
					t.Errorf("%s.%s is not exported", path, field.Name)
				}
				visit(field.Type, path+"."+field.Name)
			}
		case reflect.Map:
			visit(typ.Key(), path)
			visit(typ.Elem(), path)
		case reflect.Pointer, reflect.Slice, reflect.Array:
			if typ.Kind() == reflect.Pointer && typ.Elem().Kind() != reflect.Struct {
				t.Errorf("%s is a %v", path, typ)
			}
			visit(typ.Elem(), path)
		case reflect.Func, reflect.Chan, reflect.Interface:
			t.Errorf("%s is a %v", path, typ)
		}
	}
	visit(reflect.TypeFor[Stored](), "Summary")
	visit(reflect.TypeFor[event.Meta](), "Meta")
}
