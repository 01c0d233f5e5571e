package browsertests

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"
)

// The protocol's codes for keys that have no character.
const (
	keyBackspace = "\uE003"
	keyEnter     = "\uE007"
	keyEscape    = "\uE00C"
	keyEnd       = "\uE010"
	keyLeft      = "\uE012"
	keyUp        = "\uE013"
	keyRight     = "\uE014"
	keyDown      = "\uE015"
)

// A tab shows one page. Its test fails on any console message, and on any request
// but for the file, or to the server that the page came from.
type tab struct {
	*testing.T
	session *session
	id      string
	address string
}

func openTab(t *testing.T, b *browser, address string) tab {
	t.Helper()
	p := tab{T: t, session: b.connection(t), address: address}
	var created struct{ Context string }
	if err := p.session.call("browsingContext.create", object{"type": "tab"}, &created); err != nil {
		t.Fatal(err)
	}
	p.id = created.Context
	t.Cleanup(func() {
		p.call("browsingContext.close", object{}, nil)
		for _, event := range p.session.takeEvents() {
			if fault := p.faultIn(event); fault != "" {
				t.Error(fault)
			}
		}
	})
	p.resize(1280, 800)
	p.call("browsingContext.navigate", object{"url": address, "wait": "complete"}, nil)
	p.awaitPage()
	return p
}

func (p tab) faultIn(event message) string {
	var e struct {
		Context, Text   string
		Source, Request struct{ Context, URL string }
	}
	if err := json.Unmarshal(event.Params, &e); err != nil {
		return err.Error()
	}
	own, _, _ := strings.Cut(p.address, "#")
	if server, err := url.Parse(own); err == nil && server.Host != "" {
		own = "http://" + server.Host + "/"
	}
	switch {
	case event.Method == "log.entryAdded" && e.Source.Context == p.id:
		return "console: " + e.Text
	case e.Context == p.id && !strings.HasPrefix(e.Request.URL, own) && !strings.HasPrefix(e.Request.URL, "data:"):
		return "request: " + e.Request.URL
	}
	return ""
}

func (p tab) call(method string, params object, result any) {
	p.Helper()
	params["context"] = p.id
	if err := p.session.call(method, params, result); err != nil {
		p.Fatal(err)
	}
}

// eval returns the value of an expression, which is awaited if it is a promise.
func eval[T any](p tab, format string, args ...any) (value T) {
	p.Helper()
	script := fmt.Sprintf(format, args...)
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err := p.session.call("script.evaluate", object{
		"expression": "(async () => JSON.stringify(await (" + script + ") ?? null))()", "target": object{"context": p.id}, "awaitPromise": true,
	}, &answer)
	if err == nil && answer.ExceptionDetails != nil {
		p.Fatalf("%s: %s", script, answer.ExceptionDetails.Text)
	} else if err == nil {
		err = json.Unmarshal([]byte(answer.Result.Value), &value)
	}
	if err != nil {
		p.Fatalf("%s: %v", script, err)
	}
	return value
}

func (p tab) awaitFrames() {
	p.Helper()
	eval[bool](p, `(async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); return true })()`)
}

// eventually reports whether the condition comes to hold. Once the test has failed, it no longer waits.
func (p tab) eventually(holds func() bool) bool {
	p.Helper()
	for deadline := time.Now().Add(patience); !holds(); p.awaitFrames() {
		if p.Failed() || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// awaitPage waits for the sections, which the viewer has to fetch.
func (p tab) awaitPage() {
	p.Helper()
	if !p.eventually(func() bool {
		return eval[bool](p, `!!document.querySelector("main .block") && !document.querySelector(".is-pending, [aria-busy=true]")`)
	}) {
		p.Fatalf("the page has only %q", p.text("body"))
	}
	p.awaitFrames()
}

func (p tab) resize(width, height int) {
	p.Helper()
	p.call("browsingContext.setViewport", object{"viewport": object{"width": width, "height": height}}, nil)
}

// act plays the actions of some input devices, and lets the page draw what follows from them.
func (p tab) act(devices ...object) {
	p.Helper()
	p.call("input.performActions", object{"actions": devices}, nil)
	p.awaitFrames()
}

// A point is a place in the window.
type point struct{ X, Y int }

// pointIn returns the point at some shares of an element's width and height,
// after moving the element clear of the sticky bars.
func (p tab) pointIn(selector string, x, y float64) point {
	p.Helper()
	return eval[point](p, `((e) => {
		e.scrollIntoView({block: "center", inline: "center"});
		const r = e.getBoundingClientRect();
		return {x: Math.round(r.x + r.width * %v), y: Math.round(r.y + r.height * %v)};
	})(document.querySelector(%q))`, x, y, selector)
}

// stroke has a "mouse" or a "touch" go down at the first point, and come up at the last.
func stroke(kind string, finger int, first point, others ...point) object {
	actions := []object{{"type": "pointerMove", "x": first.X, "y": first.Y}, {"type": "pointerDown", "button": 0}}
	for _, at := range others {
		actions = append(actions, object{"type": "pointerMove", "x": at.X, "y": at.Y})
	}
	actions = append(actions, object{"type": "pointerUp", "button": 0})
	return object{"type": "pointer", "id": fmt.Sprint(kind, finger), "parameters": object{"pointerType": kind}, "actions": actions}
}

func (p tab) click(selector string) {
	p.Helper()
	p.act(stroke("mouse", 0, p.pointIn(selector, 0.5, 0.5)))
}

// drag moves the mouse, with its button down, from one share of an element's width to another.
func (p tab) drag(selector string, from, to float64) {
	p.Helper()
	p.act(stroke("mouse", 0, p.pointIn(selector, from, 0.5), p.pointIn(selector, (from+to)/2, 0.5), p.pointIn(selector, to, 0.5)))
}

// pinch moves two fingers apart, from a fifth of an element's width to four fifths.
func (p tab) pinch(selector string) {
	p.Helper()
	at := func(x float64) point { return p.pointIn(selector, x, 0.5) }
	p.act(stroke("touch", 0, at(0.4), at(0.25), at(0.1)), stroke("touch", 1, at(0.6), at(0.75), at(0.9)))
}

func (p tab) press(selector, keys string) {
	p.Helper()
	eval[any](p, `document.querySelector(%q).focus()`, selector)
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	p.act(object{"type": "key", "id": "keyboard", "actions": actions})
}

// paste replaces the text of a field.
func (p tab) paste(selector, text string) {
	p.Helper()
	eval[any](p, `((e) => { e.focus(); e.select(); document.execCommand("insertText", false, %q) })(document.querySelector(%q))`, text, selector)
}

func (p tab) goTo(section string) {
	p.Helper()
	eval[any](p, `document.querySelector('nav a[href="#%s"]').click()`, section) // the mouse takes several times as long
	p.awaitPage()
	if got := eval[string](p, `document.querySelector("main").dataset.section`); got != section {
		p.Fatalf("after a click on %s, the page shows %s", section, got)
	}
}

func (p tab) texts(selector string) []string {
	p.Helper()
	return eval[[]string](p, `[...document.querySelectorAll(%q)].map(e => e.innerText)`, selector)
}

func (p tab) has(selector string) bool { p.Helper(); return len(p.texts(selector)) > 0 }

func (p tab) text(selector string) string { p.Helper(); return strings.Join(p.texts(selector), "\n") }

func (p tab) expect(selector, want string) {
	p.Helper()
	if !p.eventually(func() bool { return strings.Contains(p.text(selector), want) }) {
		p.Errorf("%s has %q, want %q in it", selector, p.text(selector), want)
	}
}

func (p tab) picture(canvas string) string {
	p.Helper()
	return eval[string](p, `document.querySelector(%q).toDataURL()`, canvas)
}

func (p tab) comesToShow(canvas, picture string) bool {
	p.Helper()
	return p.eventually(func() bool { return p.picture(canvas) == picture })
}

// reload waits until the URL has the setting, and then loads the page afresh.
func (p tab) reload(setting string) {
	p.Helper()
	if !p.eventually(func() bool { return eval[bool](p, "location.hash.includes(%q)", setting) }) {
		p.Fatalf("the URL never got %s", setting)
	}
	// That may be an earlier value. Timers fire in order, so one of the page's savingInterval follows its pending save.
	eval[any](p, "new Promise((done) => setTimeout(done, 150))")
	p.call("browsingContext.reload", object{"wait": "complete"}, nil)
	p.awaitPage()
}

func (p tab) back() {
	p.Helper()
	eval[any](p, `new Promise((done) => { addEventListener("popstate", () => done(), {once: true}); history.back() })`)
	p.awaitFrames()
}

func TestFaultsOfAPageAreSeen(t *testing.T) {
	inReport(t, model(t), func(p tab) {
		for script, want := range map[string]string{
			`setTimeout(() => document.querySelector("absent").click())`: "null",
			`document.body.setAttribute("style", "color: red")`:          "style-src",
		} {
			eval[any](p, "%s", script)
			var faults []string
			if !p.eventually(func() bool {
				for _, event := range p.session.takeEvents() {
					faults = append(faults, p.faultIn(event))
				}
				return strings.Contains(strings.Join(faults, ""), want)
			}) {
				p.Errorf("%s gives the faults %q", script, faults)
			}
		}
	})
}
