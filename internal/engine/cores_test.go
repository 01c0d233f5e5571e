package engine

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

// The traces are large enough to be read, indexed and analysed in parts, so this
// test also shows the race detector the analyses' goroutines.
func TestTheNumberOfCoresChangesNoAnswer(t *testing.T) {
	simulated := must(simulate.Run(simulate.Config{DP: 2, Steps: 6, Model: simulate.Model{Layers: 32}, Detail: simulate.Detail{Stacks: true}}))
	folder := t.TempDir()
	if err := simulated.WriteFolder(folder); err != nil {
		t.Fatal(err)
	}
	input := must(json.Marshal(inputOf(folder)))
	session := func(cores int) *Session { return New(Config{CacheBytes: 1 << 30}).Session(Caller{Cores: cores}) }
	one, many := session(1), session(16)
	for _, command := range Commands() {
		if command.When == "" || command.Name == "diff" || command.Name == "query" { // which need more than paths
			continue
		}
		answer := func(s *Session) *table.Report {
			request := command.New()
			if err := json.Unmarshal(input, request); err != nil {
				t.Fatal(err)
			}
			return must(s.Run(t.Context(), request))
		}
		if !reflect.DeepEqual(answer(one), answer(many)) {
			t.Errorf("%s answers differently on 1 core and on 16", command.Name)
		}
	}
}
