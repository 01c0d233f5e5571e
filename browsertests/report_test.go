package browsertests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// demoJob writes eight simulated ranks, of which rank 5 has a slow data loader.
func demoJob(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "demo")
	execute(t, "demo", "--out", dir)
	return dir
}

func firstTrace(t *testing.T, dir string) string {
	files, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, files[0].Name())
}

type event = map[string]any

func slice(category, name string, start, length int, args event) event {
	lane := map[string]int{"kernel": 7}[category]
	return event{"ph": "X", "cat": category, "name": name, "pid": 100 - lane, "tid": 1 + lane, "ts": start, "dur": length, "args": args}
}

func writeTrace(t *testing.T, path string, trace event) string {
	text, err := json.Marshal(trace)
	if err == nil {
		err = os.WriteFile(path, text, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// madeUpSteps returns three steps of twelve ops, named by a prefix. Op i takes 10(i+1) µs.
func madeUpSteps(prefix string, withGPU bool) (events []event) {
	for step := range 3 {
		at := 1000 + 2000*step
		events = append(events, slice("user_annotation", fmt.Sprintf("ProfilerStep#%d", step), at, 2000, nil),
			slice("user_annotation", prefix+"range", at+1, 1900, nil), slice("python_function", "nn.Module: "+prefix+"Net_0", at+2, 1800, nil))
		for i := range 12 {
			start, id := at+10+140*i, 1+12*step+i
			events = append(events, slice("cpu_op", fmt.Sprintf("%sop%d", prefix, i), start, 10*(i+1), nil))
			if withGPU {
				events = append(events, slice("cuda_runtime", "cudaLaunchKernel", start+1, 5, event{"correlation": id}),
					slice("kernel", fmt.Sprintf("%skernel%d", prefix, i), start+8, 10*(i+1), event{"correlation": id, "device": 0, "stream": 7}))
			}
		}
	}
	return events
}

func (p tab) sections() []string {
	return eval[[]string](p, `[...document.querySelectorAll("nav a")].map(a => a.hash.slice(1))`)
}

// tour visits every section, and sorts, searches and zooms whatever it finds. It returns the kinds of block seen.
func (p tab) tour() (kinds []string) {
	for _, section := range p.sections() {
		p.goTo(section)
		// All blocks of a kind are one component, so the first stands for the rest.
		isFirst := func(selector string) bool {
			if slices.Contains(kinds, selector) || !p.has(selector) {
				return false
			}
			kinds = append(kinds, selector)
			return true
		}
		kinds = append(kinds, eval[[]string](p, `[...document.querySelectorAll(".block")].map(b => b.classList[1].slice(3))`)...)
		if isFirst("details.block") {
			p.click("details.block > summary")
		}
		if isFirst("section.is-table") {
			p.click("section.is-table th:last-child button")
			if !p.has(`th[aria-sort$="scending"]`) {
				p.Errorf("%s: a click on a heading sorted nothing", section)
			}
		}
		if isFirst("section.is-table input") {
			p.press("section.is-table input", "zzz")
			p.expect("section.is-table:has(input) [role=status]", "0 rows found")
		}
		if isFirst(".is-icicle") {
			whole := p.text(".is-icicle .readout")
			p.click(".icicle button:nth-child(2)")
			if !p.eventually(func() bool { return p.text(".is-icicle .readout") != whole }) {
				p.Errorf("%s: the icicle did not zoom", section)
			}
		}
		if isFirst(".is-timeline") {
			p.zooms(".is-timeline")
		}
		if p.has(".plot") {
			p.press(".plot", keyRight)
		}
		if text := p.text("main"); strings.Contains(text, "NaN") || strings.Contains(text, "undefined") {
			p.Errorf("%s shows a missing value:\n%s", section, text)
		}
	}
	return kinds
}

func (p tab) zooms(block string) {
	p.Helper()
	p.press(block+" canvas", "0")
	p.awaitPage()
	whole := p.picture(block + " canvas")
	p.click(block + " .zoom button")
	if !p.eventually(func() bool { return p.picture(block+" canvas") != whole }) {
		p.Errorf("%s did not zoom in", block)
	}
	p.press(block+" canvas", "0")
	if !p.comesToShow(block+" canvas", whole) {
		p.Errorf("%s did not zoom out again", block)
	}
}

func (p tab) tourHas(kinds ...string) {
	p.Helper()
	seen := p.tour()
	for _, kind := range kinds {
		if !slices.Contains(seen, kind) {
			p.Errorf("no section has a %s", kind)
		}
	}
}

func TestJob(t *testing.T) {
	inBothForms(t, []string{demoJob(t)}, func(p tab) {
		p.expect("header", "Simulated")
		p.expect(".finding h3", "5")
		for i := range p.texts(".finding a") {
			if !eval[bool](p, `((a) => (a.click(), !!document.getElementById(a.hash.match(/at=([^&]*)/)[1])))(document.querySelectorAll(".finding a")[%d])`, i) {
				p.Errorf("link %d of the findings leads nowhere", i)
			}
			p.awaitFrames()
			p.goTo("overview")
		}
		p.click(`.finding a[href="#ranks?at=heatmap"]`)
		if !p.eventually(func() bool { return eval[string](p, `document.activeElement.id`) == "heatmap" }) {
			p.Error("the link did not lead to the heat map")
		}
		p.expect(".is-heatmap .readout", "Rank 5,")
		p.press(".is-heatmap canvas", keyRight)
		p.expect(".is-heatmap .readout", "Rank 6,")
		p.tourHas("findings", "steps", "parts", "heatmap", "timeline", "icicle", "roofline", "memory")
	})
}

func TestPipelineStagesShareAClock(t *testing.T) {
	inBothForms(t, []string{filepath.Join("..", "internal", "model", "pipeline", "testdata", "schedules"), "--step", "4"}, func(p tab) {
		p.goTo("ranks")
		p.expect(`[id="stragglers.pipeline"]`, "zero-bubble V")
		p.expect("#stages .legend", "weight gradient")
		p.press("#stages canvas", keyDown+keyDown)
		p.expect("#stages .readout", "Stage 1, rank 1")
		p.zooms("#stages")
	})
}

func TestServer(t *testing.T) {
	var events []event
	at := 1000
	for i, step := range []struct{ prefill, decode, length int }{{0, 2, 100}, {0, 2, 300}, {512, 0, 400}, {0, 8, 500}} {
		name := fmt.Sprintf("execute_context_%d(%d)_generation_%d(%[3]d)", min(1, step.prefill), step.prefill, step.decode)
		events = append(events, slice("user_annotation", name, at, step.length, nil), slice("cuda_runtime", "cudaLaunchKernel", at+1, 5, event{"correlation": i + 1}),
			slice("kernel", "gemm", at+8, step.length-10, event{"correlation": i + 1, "device": 0, "stream": 7}))
		at += step.length
	}
	inBothForms(t, []string{writeTrace(t, filepath.Join(t.TempDir(), "server.json"), event{"traceEvents": events})}, func(p tab) {
		p.expect(".is-batches .readout", "2 requests: 200 µs on average over 2 steps, from 100 µs to 300 µs")
		p.press(".is-batches .plot", keyRight)
		p.expect(".is-batches .readout", "8 requests: 500 µs in one step")
		p.click(".is-batches .choice button:last-child")
		p.expect(".is-batches .readout", "512 tokens: 400 µs")
	})
}

func TestOneGPUWithBase(t *testing.T) {
	dir := t.TempDir()
	path := writeTrace(t, filepath.Join(dir, "new.json"), event{"traceEvents": madeUpSteps("", true)})
	base := writeTrace(t, filepath.Join(dir, "base.json"), event{"traceEvents": madeUpSteps("old_", true)})
	inBothForms(t, []string{path, "--base", base}, func(p tab) {
		p.goTo("kernels")
		p.expect(kernelTable+"tbody tr:first-child", "kernel11")
		p.expect(kernelTable+"tbody tr:first-child", "360 µs") // three calls of 120
		p.press(kernelTable+"input", "KERNEL1")
		p.click(kernelTable + "th button")
		p.reload("sort=name")
		if got, want := p.firstCells(kernelTable), []string{"kernel1", "kernel10", "kernel11"}; !slices.Equal(got, want) {
			p.Errorf("searched, sorted and reloaded, the rows are %q, want %q", got, want)
		}
		p.press(kernelTable+"input", keyEnd+strings.Repeat(keyBackspace, len("KERNEL1")))
		p.tourHas("waterfall", "steps", "timeline", "icicle")
	})
}

func TestCPUOnly(t *testing.T) {
	inBothForms(t, []string{writeTrace(t, filepath.Join(t.TempDir(), "cpu.json"), event{"traceEvents": madeUpSteps("", false)})}, func(p tab) {
		for section, option := range map[string]string{"kernels": "ProfilerActivity.CUDA", "roofline": "record_shapes=True", "memory": "profile_memory=True"} {
			p.goTo(section)
			p.expect(".is-missing", option)
		}
		p.tourHas("steps", "timeline", "icicle")
	})
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `</script><!--<b id=loose><img src=x.png>`
	path := writeTrace(t, filepath.Join(t.TempDir(), "<b id=loose>.json"), event{"traceEvents": madeUpSteps(markup, true)})
	inBothForms(t, []string{path}, func(p tab) {
		p.expect("h1", "<b id=loose>.json")
		for _, section := range p.sections() {
			p.goTo(section)
			if p.has("#loose, img") {
				p.Errorf("%s: a name became an element", section)
			}
		}
		p.goTo("ops")
		p.expect("td", markup+"op11")
	})
}

func TestOneLateRankAmongThousands(t *testing.T) {
	const ranks, late = 4096, 2741
	dir := t.TempDir()
	for rank := range ranks {
		var events []event
		for step := range 4 {
			at, work := 1000+10_000*step, 4000+(rank*7+step*13)%50
			if rank == late {
				work = 8000
			}
			events = append(events, slice("user_annotation", fmt.Sprintf("ProfilerStep#%d", step), at, 10_000, nil))
			for i, k := range []event{slice("kernel", "gemm", at+20, work, nil), slice("kernel", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", at+20+work, 9000-work, nil)} {
				k["args"] = event{"correlation": 1 + 2*step + i, "device": 0, "stream": 7}
				events = append(events, k, slice("cuda_runtime", "cudaLaunchKernel", at+5+5*i, 4, event{"correlation": 1 + 2*step + i}))
			}
		}
		writeTrace(t, filepath.Join(dir, strconv.Itoa(rank)+".json"), event{"distributedInfo": event{"rank": rank, "world_size": ranks}, "traceEvents": events})
	}
	inReport(t, []string{dir}, func(p tab) {
		p.goTo("ranks")
		p.save("thousands.png")
		p.expect(".is-heatmap .readout", "Rank 2741, step")
		p.press(".is-heatmap canvas", strings.Repeat(keyUp, 3))
		p.expect(".is-heatmap .readout", "Rank 2741, step 0: wait 1.00 ms · compute 8.00 ms")
		p.expect(".is-heatmap .readout", "share this cell")
		p.zooms(".is-heatmap")
		p.press(".is-heatmap canvas", "++++++"+keyRight+keyDown)
		p.expect(".is-heatmap .readout", "Rank 2742, step 1:")
	})
}
