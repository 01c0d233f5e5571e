package browsertests

import "testing"

func (p tab) scrolled() int { p.Helper(); return eval[int](p, "Math.round(scrollY)") }

func (p tab) comesToScroll(want int, after string) {
	p.Helper()
	if want == 0 || !p.eventually(func() bool { return p.scrolled() == want }) {
		p.Errorf("after %s, the page is scrolled by %d, want %d (and not 0)", after, p.scrolled(), want)
	}
}

func TestReloadRestoresTheView(t *testing.T) {
	inBothForms(t, model(t), func(p tab) {
		p.click(`nav a[href="#roofline"]`)
		p.awaitPage()
		first := p.text(".is-roofline .readout")
		p.press(".is-roofline .plot", keyRight)
		p.click(shapeTable + ".table-footer button")
		p.click(`[id="roofline.peaks"] > summary`)
		p.click(`[id="roofline.peaks"] .source summary`)
		before, scrolled := p.text("main"), p.scrolled()
		if p.text(".is-roofline .readout") == first || len(p.firstCells(shapeTable)) != 26 {
			p.Fatalf("the keys or the button did nothing:\n%s", before)
		}
		p.reload("roofline.peaks.command")
		p.expect("main", before)
		p.comesToScroll(scrolled, "a reload")
	})
}

func TestBackKeepsThePlaceAndTheTheme(t *testing.T) {
	inBothForms(t, model(t), func(p tab) {
		theme := func() string { return eval[string](p, "document.documentElement.dataset.theme") }
		usual := theme()
		p.goTo("roofline")
		p.pointIn(`[id="roofline.peaks"]`, 0, 0)
		scrolled := p.scrolled()
		eval[any](p, `document.querySelector('nav a[href="#ops"]').click()`)
		p.click("header button")
		p.back()
		p.expect("[aria-current=page]", "Roofline")
		p.comesToScroll(scrolled, "Back")
		p.reload("theme=")
		if theme() == usual {
			p.Errorf("the theme is %s again", usual)
		}
	})
}

func TestMemoryCurveZoomsByKeysMouseAndTouch(t *testing.T) {
	inBothForms(t, model(t), func(p tab) {
		const plot, canvas, surface = ".is-memory .plot", ".is-memory canvas", ".is-memory .u-over"
		p.goTo("memory")
		whole := p.picture(canvas)
		for way, zoom := range map[string]func(){
			"the keyboard": func() { p.press(plot, "+") },
			"the button":   func() { p.click(".is-memory .zoom button") },
			"a drag":       func() { p.drag(surface, 0.2, 0.6) },
			"a pinch":      func() { p.pinch(surface) },
		} {
			zoom()
			if !p.eventually(func() bool { return p.picture(canvas) != whole }) {
				p.Errorf("%s did not zoom", way)
			}
			if p.press(plot, "0"); !p.comesToShow(canvas, whole) {
				p.Errorf("after %s, 0 did not show the whole curve", way)
			}
		}
		p.press(plot, "++"+keyLeft)
		zoomed, chosen := p.picture(canvas), p.text(".is-memory .readout")
		p.reload("memory.curve.0.zoom")
		p.expect(".is-memory .readout", chosen)
		if zoomed == whole || !p.comesToShow(canvas, zoomed) {
			p.Error("reloading lost the zoom")
		}
	})
}
