package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/testenv"
)

var changedLine = regexp.MustCompile(`^-(.*\n)\+(.*\n)$`)

// TestTutorial does what the page says, block by block, with real PyTorch. A busy machine stretches
// every time by any factor, so it relies only on the script's sleeps, which are lower bounds.
func TestTutorial(t *testing.T) {
	const script, sleepsUS = "train.py", 64 * 1000.0
	page := string(must(os.ReadFile(filepath.Join(repository, "docs", "tutorial.md"))))
	t.Chdir(t.TempDir())
	results := map[string]map[string][]map[string]any{} // by command
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; language {
		case "python":
			must(0, os.WriteFile(script, []byte(text), 0o644))
		case "diff":
			change, source := changedLine.FindStringSubmatch(text), string(must(os.ReadFile(script)))
			if change == nil || strings.Count(source, change[1]) != 1 {
				t.Fatalf("this does not change one line of the script:\n%s", text)
			}
			must(0, os.WriteFile(script, []byte(strings.Replace(source, change[1], change[2], 1)), 0o644))
		case "sh":
			words := strings.Fields(text)
			if words[0] != "python3" {
				t.Fatalf("cannot run %s", text)
			}
			testenv.RunPyTorch(t, words[1], words[2:]...)
		case "console":
			args := commandLines(text)[0]
			results[args[0]] = tablesOf(t, args...)
		default:
			t.Fatalf("cannot follow a block of %q", language)
		}
	}

	cost := cell(results["summary"]["findings"], "code", "dataloader", "cost_us_per_step")
	if !(cost >= sleepsUS) {
		t.Errorf("the loader sleeps for %v µs a step, but the findings are %v", sleepsUS, results["summary"]["findings"])
	}
	if gain := cell(results["what-if"]["changes"], "change", "dataloader", "gain_us"); gain != cost {
		t.Errorf("the fix gains %v µs, but the finding costs %v", gain, cost)
	}
	rows := results["diff"]["ops"]
	if before, after := cell(rows, "name", "dataloader", "base_us"), cell(rows, "name", "dataloader", "new_us"); !(before >= sleepsUS && after < before) {
		t.Errorf("the loader took %v µs a step before the fix and %v after", before, after)
	}
}
