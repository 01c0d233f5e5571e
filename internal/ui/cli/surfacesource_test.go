package cli

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/constant"
	goimporter "go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/validate"
)

// A sourcePackage is one of the program's packages, with its types worked out.
type sourcePackage struct {
	*types.Package
	dir   string // within the module
	files []*ast.File
	info  types.Info
}

var sourcePackages = sync.OnceValue(func() (packages []*sourcePackage) {
	const module = "github.com/kinetrace/kinetrace/"
	list := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,GoFiles,Export", "./internal/ui/cli", "./trace", "./validate", "./cudagraph")
	list.Dir, list.Stderr = repository, os.Stderr
	positions, compiled := token.NewFileSet(), map[string]string{}
	config := types.Config{Importer: goimporter.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })}
	for listing := json.NewDecoder(bytes.NewReader(must(list.Output()))); listing.More(); { // dependencies first
		var listed struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
		}
		must(0, listing.Decode(&listed))
		compiled[listed.ImportPath] = listed.Export
		dir, isOurs := strings.CutPrefix(listed.ImportPath, module)
		if !isOurs {
			continue
		}
		p := &sourcePackage{dir: dir, info: types.Info{Types: map[ast.Expr]types.TypeAndValue{}}}
		for _, name := range listed.GoFiles {
			p.files = append(p.files, must(parser.ParseFile(positions, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)))
		}
		p.Package = must(config.Check(listed.ImportPath, positions, p.files, &p.info))
		packages = append(packages, p)
	}
	return packages
})

func TestSurfaceOfGo(t *testing.T) {
	s := surface{}
	for _, p := range sourcePackages() {
		for _, name := range p.Scope().Names() {
			if !strings.HasPrefix(p.dir, "internal/") && token.IsExported(name) {
				s.addDeclaration(p.Name()+"."+name, p.Scope().Lookup(name))
			}
		}
	}
	for line := range s {
		if strings.Contains(line, "/internal/") {
			t.Errorf("an internal type shows: %s", line)
		}
	}
	s.check(t, "go")
}

func describeType(t types.Type) string {
	if f, ok := t.(*types.Signature); ok { // the names of parameters are no promise
		unnamed := func(list *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range list.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, func(p *types.Package) string {
		if strings.Contains(p.Path(), "/internal/") {
			return p.Path()
		}
		return p.Name()
	})
}

func (s surface) addDeclaration(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		s.addf("%s const %s = %s", name, describeType(object.Type()), object.Val().ExactString())
	case *types.TypeName:
		if fields, ok := object.Type().Underlying().(*types.Struct); ok {
			s.addf("%s type struct", name)
			for i := range fields.NumFields() {
				if field := fields.Field(i); field.Exported() {
					s.addf("%s", strings.TrimSpace(name+"."+field.Name()+" field "+describeType(field.Type())+" "+fields.Tag(i)))
				}
			}
		} else {
			s.addf("%s type %s", name, describeType(object.Type().Underlying()))
		}
		byValue := types.NewMethodSet(object.Type())
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if m := method.Obj(); m.Exported() {
				receiver := map[bool]string{false: "method", true: "pointer method"}[byValue.Lookup(m.Pkg(), m.Name()) == nil]
				s.addf("%s.%s %s %s", name, m.Name(), receiver, describeType(m.Type()))
			}
		}
	default:
		s.addf("%s %s", name, describeType(object.Type()))
	}
}

// enumerations says where the constants that appear in tables are declared: in a
// package, and with a type or, if they have none, in the same block as a constant.
var enumerations = []struct{ meaning, dir, typeOrConstant string }{
	{"graph_match matched_by", "internal/model/index", "MatchMethod"},
	{"collectives kind", "internal/model/comm", "Kind"},
	{"collectives matched_by", "internal/model/comm", "Method"},
	{"damage", "internal/codec/jsonrepair", "StrayQuote"},
	{"damage", "internal/codec/source", "FaultCut"},
	{"damage", "internal/event", "CutFile"},
	{"diff kind", "internal/analysis/diff", "Kind"},
	{"graph-events reason", "internal/edit/eventnode", "Reason"},
	{"graph-events source", "internal/edit/eventnode", "FromCUDAEvent"},
	{"info rank_from", "internal/engine/job", "RankSource"},
	{"warning", "internal/engine/job", "reason"},
	{"ops kind", "internal/analysis/ops", "Kind"},
	{"phase", "internal/event", "BatchPhase"},
	{"roofline bound", "internal/analysis/roofline", "Bound"},
	{"roofline family", "internal/analysis/roofline", "Family"},
	{"roofline reason", "internal/analysis/roofline", "Gap"},
	{"step source", "internal/model/index", "StepSource"},
	{"stragglers cause", "internal/analysis/stragglers", "Cause"},
	{"validate status", "validate", "Status"},
}

func TestSurfaceOfCodes(t *testing.T) {
	s, packages := surface{}, sourcePackages()
	in := func(dir string) *sourcePackage {
		return packages[slices.IndexFunc(packages, func(p *sourcePackage) bool { return p.dir == dir })]
	}
	for _, p := range packages {
		for _, code := range p.givenTo("code") {
			if !strings.HasPrefix(code, "(") { // a rule that sets time aside, and is never shown
				s.addf("%s: %s", meaningOfCodes(p.dir), code)
			}
		}
	}
	for _, e := range enumerations {
		values := in(e.dir).constants(e.typeOrConstant)
		if len(values) == 0 {
			t.Errorf("%s has no constants of %s", e.dir, e.typeOrConstant)
		}
		for _, value := range values {
			s.addf("%s: %s", e.meaning, value)
		}
	}
	for _, kind := range in("internal/edit/repair").givenTo("kind") {
		s.addf("repair kind: %s", kind)
	}
	for _, change := range in("internal/engine").givenTo("change") {
		s.addf("annotate change: %s", change)
	}
	for _, rule := range health.RuleNames() {
		s.addf("validate rule: %s", rule)
	}
	for severity := validate.Note; severity <= validate.Error; severity++ {
		s.addf("validate severity: %s", severity)
	}
	for class := index.OtherCompute; class <= index.StreamSync; class++ {
		s.addf("kernel class: %s", class)
	}
	for cause := 1; cause < len(depgraph.CauseTimes{}); cause++ {
		s.addf("cause or critical-path class: %s", depgraph.Cause(cause))
	}
	for effect := event.Tolerated; effect <= event.Lost; effect++ {
		s.addf("damage effect: %s", effect)
	}
	s.check(t, "codes")
}

func meaningOfCodes(dir string) string {
	switch dir {
	case "internal/model/check", "internal/analysis/health":
		return "validate finding"
	case "internal/diagnosis":
		return "summary finding or warning"
	}
	return "warning"
}

func stringOf(value constant.Value) []string {
	if value == nil || value.Kind() != constant.String || constant.StringVal(value) == "" {
		return nil
	}
	return []string{constant.StringVal(value)}
}

// givenTo returns every constant that is given to a parameter or field of that name.
func (p *sourcePackage) givenTo(wanted string) (codes []string) {
	given := func(name string, value ast.Expr) {
		if strings.EqualFold(name, wanted) {
			codes = append(codes, stringOf(p.info.Types[value].Value)...)
		}
	}
	for expr, typed := range p.info.Types {
		switch expr := expr.(type) {
		case *ast.CallExpr:
			if f, ok := p.info.Types[expr.Fun].Type.(*types.Signature); ok {
				for i := range min(f.Params().Len(), len(expr.Args)) {
					given(f.Params().At(i).Name(), expr.Args[i])
				}
			}
		case *ast.CompositeLit:
			literal := typed.Type.Underlying()
			if pointer, ok := literal.(*types.Pointer); ok {
				literal = pointer.Elem().Underlying()
			}
			if fields, ok := literal.(*types.Struct); ok {
				for i, element := range expr.Elts {
					if keyed, ok := element.(*ast.KeyValueExpr); ok {
						given(keyed.Key.(*ast.Ident).Name, keyed.Value)
					} else {
						given(fields.Field(i).Name(), element)
					}
				}
			}
		}
	}
	return codes
}

func (p *sourcePackage) constants(typeOrConstant string) (values []string) {
	named := p.Scope().Lookup(typeOrConstant)
	if named == nil {
		return nil
	}
	belongs := func(c *types.Const) bool { return c.Type() == named.Type() }
	for _, file := range p.files {
		for _, block := range file.Decls {
			holds := func(o types.Object) bool { return block.Pos() <= o.Pos() && o.Pos() < block.End() }
			if _, isConstant := named.(*types.Const); isConstant && holds(named) {
				belongs = func(c *types.Const) bool { return holds(c) }
			}
		}
	}
	for _, name := range p.Scope().Names() {
		if c, ok := p.Scope().Lookup(name).(*types.Const); ok && belongs(c) {
			values = append(values, stringOf(c.Val())...)
		}
	}
	return values
}
