package browsertests

import (
	"path/filepath"
	"strings"
	"testing"
)

const (
	canvas      = "#step canvas"
	searchField = "#step .search input"
	found       = "#step .found"
	readout     = "#step .readout"
	panel       = "#step .panel"
)

func madeUpTrace(t *testing.T, prefix string) string {
	return writeTrace(t, filepath.Join(t.TempDir(), "trace.json"), event{"traceEvents": madeUpSteps(prefix, true)})
}

// findNext searches the timeline, and goes to the first match in view or after it.
func (p tab) findNext(text string) {
	p.Helper()
	p.paste(searchField, text)
	p.press(searchField, keyEnter)
}

func TestKernelLeadsToItsOpAndBack(t *testing.T) {
	inBothForms(t, []string{madeUpTrace(t, "")}, func(p tab) {
		p.goTo("timeline")
		p.findNext("/^KERNEL1$/")
		p.expect(readout, "kernel1 · 20.0 µs at ")
		p.expect(panel+" dl", "Op\nop1\nLaunch\ncudaLaunchKernel began 7.00 µs earlier\nModule\nNet_0")
		p.expect(found, "GPU times sum to")
		p.click(panel + " dd button")
		p.expect(readout, "op1 · 20.0 µs")
		p.expect(panel+" .launched", "20.0 µs\nkernel1")
		p.press(canvas, "]..")
		p.expect(readout, "kernel3 · 40.0 µs")
		p.press(canvas, ",")
		p.expect(readout, "kernel2 · 30.0 µs")
		p.press(canvas, "f")
		// The view is then half as long again as the kernel.
		if !p.eventually(func() bool {
			return eval[int](p, `(([, from, to]) => to - from)(location.hash.match(/zoom=(\d+)_(\d+)/))`) == 45_000
		}) {
			p.Error("f did not zoom to the kernel")
		}
		p.awaitPage()
		picture := p.picture(canvas)
		p.reload("step.chosen=")
		p.expect(readout, "kernel2 · 30.0 µs")
		if !p.comesToShow(canvas, picture) {
			p.Error("a reload changed the view")
		}
		p.paste(searchField, "/(/")
		p.expect(found, "(")
		p.paste(searchField, "nothing")
		p.expect(found, "No match")
	})
}

func TestTimelineKeepsMarkupAsText(t *testing.T) {
	const markup = `<b id=loose><img src=x.png>`
	inBothForms(t, []string{madeUpTrace(t, markup)}, func(p tab) {
		p.goTo("timeline")
		p.findNext(markup + "kernel3")
		p.expect(panel, markup+"op3")
		if p.has("#loose, img") {
			p.Error("a name became an element")
		}
	})
}

func TestTimelineFindsOnlyTheNameThatATableShows(t *testing.T) {
	long := func(kernel string) string {
		return "void at::" + kernel + "<at::MulFunctor, " + strings.Repeat("std::array<int, 4>, ", 40) + "int>(int)"
	}
	events := []event{slice("kernel", long("map"), 1000, 30, event{"device": 0, "stream": 7}), slice("kernel", long("wide_map"), 1040, 20, event{"device": 0, "stream": 7})}
	inBothForms(t, []string{writeTrace(t, filepath.Join(t.TempDir(), "names.json"), event{"traceEvents": events})}, func(p tab) {
		p.goTo("kernels")
		shown := p.firstCells(kernelTable)[0]
		p.goTo("timeline")
		p.paste(searchField, shown)
		p.expect(found, "1 match · GPU times sum to 30.0 µs")
		p.paste(searchField, "map<"+strings.Repeat("array<int, 4>, ", 20)+"absent>") // would make a pattern backtrack
		p.expect(found, "No match")
	})
}

func TestABaseOfOneRankIsDrawnOnce(t *testing.T) {
	job := demoJob(t)
	inViewer(t, []string{job, "--base", firstTrace(t, job)}, func(p tab) {
		p.goTo("timeline")
		p.paste(searchField, "ProfilerStep#2")
		for ranks, want := range map[string]string{"5,0": "in 2 of 8 ranks; base: 2 matches", "5": "in 1 of 8 ranks; base: 2 matches"} {
			p.paste("#step input.ranks", ranks)
			p.press("#step input.ranks", keyEnter)
			p.expect(found, want)
		}
	})
}

func TestReportNamesEveryKernel(t *testing.T) {
	const kernels = 20_000
	events := []event{slice("user_annotation", "ProfilerStep#1", 1000, 10*kernels, nil)}
	for i := range kernels {
		events = append(events, slice("cpu_op", "op", 1000+10*i, 4, nil), slice("cuda_runtime", "cudaLaunchKernel", 1001+10*i, 2, event{"correlation": i + 1}),
			slice("kernel", "tiny", 1005+10*i, 1, event{"correlation": i + 1, "device": 0, "stream": 7}))
	}
	inReport(t, []string{writeTrace(t, filepath.Join(t.TempDir(), "many.json"), event{"traceEvents": events})}, func(p tab) {
		p.goTo("timeline")
		p.paste(searchField, "tiny")
		p.expect(found, "20,000 matches · GPU times sum to 20.0 ms")
		p.expect("#step .command", "kinetrace view")
	})
}

func TestViewerBrowsesTheWholeTrace(t *testing.T) {
	inViewer(t, []string{madeUpTrace(t, ""), "--base", madeUpTrace(t, "old_")}, func(p tab) {
		p.goTo("kernels")
		p.click(`[id="kernels.kernels"] a.instances`)
		p.expect(readout, "kernel11 · 120 µs")
		p.expect(found, "2 of 3 · GPU times sum to 360 µs; base: 0 matches")
		p.press(canvas, "nn")
		p.expect(found, "1 of 3")
		p.press(canvas, "N")
		p.expect(found, "3 of 3")
		p.expect(panel+" .args", "correlation\n36")

		eval[any](p, `[1, 2, 3].map(() => document.dispatchEvent(new KeyboardEvent("keydown", {key: "N", repeat: true})))`)
		p.expect(found, "2 of 3") // a key that is held does not run ahead of the server

		p.press(canvas, "m")
		p.expect(panel+` [data-table="work"]`, "kernel11\t1\t120 µs")
		p.press(canvas, keyEscape+"0")
		p.drag(canvas, 0.3, 0.9)
		p.expect(panel, "Why the GPU was idle")

		p.click(`[data-panel="gaps"]`)
		p.expect(panel+" tbody tr:first-child", "340 µs") // from the last kernel of a step to the first of the next

		p.findNext("old_kernel0")
		p.expect(readout, "base run")
		p.back()
		p.expect(`[id="kernels.kernels"]`, "kernel11")
	})
}

func TestViewerStacksRanksAndPredicts(t *testing.T) {
	job := demoJob(t)
	sentence, _, _ := strings.Cut(execute(t, "what-if", job, "--scale", "dataloader=0"), ".\n")
	sentence, _, _ = strings.Cut(sentence, ": ")
	inViewer(t, []string{job}, func(p tab) {
		p.click(".finding a.instances")
		p.expect("#step .chip", "5")
		p.expect(readout, " ms at ") // the stall or the wait for it, and no speck before them

		p.paste("#step input.ranks", "0, 5-6")
		p.press("#step input.ranks", keyEnter)
		p.reload("step.ranks=0_5_6")
		p.findNext("ncclDevKernel")
		p.expect(panel+" .peers", "Matched with")
		rank := p.texts(panel + " .peers button")[0]
		p.click(panel + " .peers button")
		p.expect(readout, rank)
		p.paste("#step input.ranks", "9")
		p.press("#step input.ranks", keyEnter)
		p.expect("#step .message", "no trace of rank 9")

		p.click(`[data-panel="whatif"]`)
		p.expect(panel+" .levers", "dataloader")
		p.paste(panel+" .lever", "dataloader")
		p.paste(panel+" .factor", "0")
		p.press(panel+" .factor", keyEnter)
		p.expect(panel+" .outcome", sentence)
		p.reload("step.change=dataloader")
		p.expect(panel+" .outcome", sentence)
		p.save("prediction.png")
	})
}
