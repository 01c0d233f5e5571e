package browsertests

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var (
	screenshots = flag.String("screenshots", "", "save a picture of every section in this `folder`")
	subject     = flag.String("report", "", "the `arguments` of the report to picture (default: the demo job)")
)

// TestLaptopAndPhone checks that nothing is wider than the screen. The phone gets the other theme.
func TestLaptopAndPhone(t *testing.T) {
	args := strings.Fields(*subject)
	if len(args) == 0 {
		job := demoJob(t)
		args = []string{job, "--base", firstTrace(t, job)}
	}
	inBothForms(t, args, func(p tab) {
		backgrounds := map[string]bool{}
		for _, width := range []int{1280, 390} {
			p.resize(width, 800)
			backgrounds[eval[string](p, `getComputedStyle(document.body).backgroundColor`)] = true
			for _, section := range p.sections() {
				p.goTo(section)
				if excess := eval[int](p, `document.documentElement.scrollWidth - innerWidth`); excess > 0 {
					p.Errorf("%s is %d px too wide for %d px", section, excess, width)
				}
				cut := eval[[]string](p, `[...document.querySelectorAll("section .scroller")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.closest(".block").id)`)
				if len(cut) > 0 {
					p.Errorf("at %d px, some columns of %q are out of sight", width, cut)
				}
				p.save(fmt.Sprintf("%s-%d.png", section, width))
			}
			p.click("header button")
		}
		if len(backgrounds) != 2 {
			p.Errorf("the themes have the backgrounds %v", backgrounds)
		}
	})
}

func (p tab) save(name string) {
	if *screenshots == "" {
		return
	}
	var picture struct{ Data []byte }
	p.call("browsingContext.captureScreenshot", object{"origin": "document"}, &picture)
	formAndBrowser := strings.Split(p.Name(), "/")[1:]
	if err := os.WriteFile(filepath.Join(*screenshots, strings.Join(append(formAndBrowser, name), "-")), picture.Data, 0o644); err != nil {
		p.Fatal(err)
	}
}
