package roofline

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/ini.v1"
)

// specs are the GPUs and formulas of a file. docs/roofline.md has the format.
type specs struct {
	gpus     []gpu
	formulas map[string]*written // by op
}

//go:embed formulas.ini
var builtInText string

var builtIn = sync.OnceValue(func() specs {
	s, err := parseSpecs([]byte(builtInText))
	if err != nil {
		panic("formulas.ini: " + err.Error())
	}
	return s
})

// modelOf finds an op's model. The user's formulas come first.
func (o Overrides) modelOf(name string) (model, bool) {
	if w := o.specs.formulas[name]; w != nil {
		return w.model(), true
	}
	if m, found := modelOf(name); found {
		return m, true
	}
	if strings.HasPrefix(name, "sglang_profiler::") {
		name = strings.TrimRight(name, "_0123456789") // SGLang's shape profiler numbers the functions that it wraps
	}
	// Most traces have none of these ops, and are spared reading the file.
	if strings.Contains(name, "::") && builtInWords()[name] {
		if w := builtIn().formulas[name]; w != nil {
			return w.model(), true
		}
	}
	return model{}, false
}

// builtInWords are the words of the built-in file that can be the name of an op.
var builtInWords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(builtInText) {
		if strings.Contains(word, "::") {
			words[strings.TrimRight(word, ",]")] = true
		}
	}
	return words
})

func parseSpecs(text []byte) (specs, error) {
	s := specs{formulas: map[string]*written{}}
	file, err := ini.LoadSources(ini.LoadOptions{KeyValueDelimiters: "=", AllowNonUniqueSections: true, SpaceBeforeInlineComment: true}, text)
	if err != nil {
		return s, fmt.Errorf("want sections such as [gpu NAME] or [op NAME], with lines of KEY = VALUE: %.100s", strings.TrimSpace(err.Error()))
	}
	for _, section := range file.Sections() {
		switch kind, name, _ := strings.Cut(strings.TrimSpace(section.Name()), " "); {
		case kind == ini.DefaultSection && len(section.Keys()) == 0:
		case kind == ini.DefaultSection:
			return s, fmt.Errorf("%s comes before any [gpu NAME] or [op NAME]", section.Keys()[0].Name())
		case kind == "gpu" && name != "":
			err = s.addGPU(strings.TrimSpace(name), section)
		case kind == "op" && name != "":
			err = s.addFormula(splitList(name), section)
		default:
			err = errors.New("want [gpu NAME] or [op NAME]")
		}
		if err != nil {
			return s, fmt.Errorf("[%s]: %w", section.Name(), err)
		}
	}
	return s, nil
}

func (s *specs) addGPU(name string, section *ini.Section) error {
	g := gpu{name: name, chip: name, tflops: rates{}, source: "--specs"}
	for _, key := range section.Keys() {
		rate, _ := strconv.ParseFloat(key.Value(), 64)
		switch field := key.Name(); {
		case field == "match":
			g.chip = key.Value()
		case field == "source":
			g.source = key.Value()
		case field != "gbps" && !slices.Contains(precisions, field):
			return fmt.Errorf("%s: want match, source, gbps or one of %s", field, strings.Join(precisions, ", "))
		case !isRate(rate):
			return fmt.Errorf("%s = %s: want a positive number", field, key.Value())
		case field == "gbps":
			g.gbps = rate
		default:
			g.tflops[Precision(field)] = rate
		}
	}
	if g.gbps == 0 {
		return errors.New("want gbps, the memory's bandwidth")
	}
	s.gpus = append(s.gpus, g)
	return nil
}

func (s *specs) addFormula(ops []string, section *ini.Section) error {
	var family, parameters string
	var lines []line
	for _, key := range section.Keys() {
		switch key.Name() {
		case "also":
			ops = append(ops, splitList(key.Value())...)
		case "family":
			family = key.Value()
		case "args":
			parameters = key.Value()
		default:
			lines = append(lines, line{key.Name(), key.Value()})
		}
	}
	w, err := parseFormula(Family(family), parameters, lines)
	if err != nil {
		return err
	}
	for _, op := range ops {
		if s.formulas[op] != nil {
			return fmt.Errorf("%s already has a formula", op)
		}
		s.formulas[op] = w
	}
	return nil
}
