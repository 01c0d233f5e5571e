package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = must(filepath.Abs("../../.."))

	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	invoked     = regexp.MustCompile(`(?m)(?:^ *(?:\$ )?|[|;] |&& |\bdo )kinetrace (.*)$`)
	shellWord   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	quoted      = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	variable    = regexp.MustCompile(`\$\w+|\$\{\w+\}`)

	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlugs = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func manualPages() []string {
	return slices.Concat(must(filepath.Glob(filepath.Join(repository, "*.md"))), must(filepath.Glob(filepath.Join(repository, "*", "*.md"))),
		must(filepath.Glob(filepath.Join(repository, "skills", "*", "SKILL.md"))))
}

// commandLines returns the arguments of each use of kinetrace in a shell script. Variables are 0.
func commandLines(script string) (lines [][]string) {
	for _, match := range invoked.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		var args []string
		for _, word := range shellWord.FindAllString(match[1], -1) {
			if strings.ContainsAny(word[:1], "#|<>&") {
				break
			}
			args = append(args, variable.ReplaceAllString(quoted.ReplaceAllString(strings.TrimSuffix(word, ";"), "$1$2"), "0"))
			if strings.HasSuffix(word, ";") {
				break
			}
		}
		lines = append(lines, args)
	}
	return lines
}

// checkUsage does all that comes before a command's own work.
func checkUsage(args []string) error {
	root := newRoot(groups())
	cmd, rest, err := root.Find(withDefaultCommand(root, args))
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestExamplesRun(t *testing.T) {
	examples := map[string][][]string{}
	for _, page := range manualPages() {
		name := must(filepath.Rel(repository, page))
		for _, block := range fencedBlock.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			if block[1] == "sh" || block[1] == "" { // other blocks hold code, or transcripts of real traces
				examples[name] = append(examples[name], commandLines(block[2])...)
			}
		}
	}
	if len(examples["README.md"]) == 0 {
		t.Error("found no command in README.md")
	}
	for _, cmd := range newRoot(groups()).Commands() {
		lines := commandLines(cmd.Example)
		examples["help of "+cmd.Name()] = lines
		if !slices.ContainsFunc(lines, func(args []string) bool { return args[0] == cmd.Name() }) {
			t.Errorf("the help of %s has no example", cmd.Name())
		}
	}

	folder, tried := newExampleFolder(t), map[string]bool{}
	for origin, lines := range examples {
		for _, args := range lines {
			if line := strings.Join(args, " "); !tried[line] {
				tried[line] = true
				t.Run(origin, func(t *testing.T) { tryExample(t, folder, args) })
			}
		}
	}
}

// tryExample reaches no bucket, scheduler or browser.
func tryExample(t *testing.T, folder exampleFolder, args []string) {
	folder.enter(t)
	if err := checkUsage(args); err != nil {
		t.Fatalf("kinetrace %s: %v", strings.Join(args, " "), err)
	}
	if args[0] == "view" { // it runs until it is interrupted, and has its own tests
		return
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "://") }) {
		return
	}
	if slices.Contains(args, "--slurm") {
		args = append(args, "--dry-run")
	}
	runHere(t, slices.DeleteFunc(args, func(arg string) bool { return arg == "--open" }))
}

func TestHelpStartsWithSummary(t *testing.T) {
	var help strings.Builder
	Run(t.Context(), []string{"--help"}, nil, &help, &help)
	if !strings.Contains(help.String(), "Why is my step slow?\n  summary ") {
		t.Error(&help)
	}
}

func TestLinksResolve(t *testing.T) {
	prose := func(path string) string { return fencedBlock.ReplaceAllString(string(must(os.ReadFile(path))), "") }
	for _, page := range manualPages() {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(page), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target, anchor, _ := strings.Cut(match[1], "#")
			path := page
			if target != "" {
				path = filepath.Join(filepath.Dir(page), target)
			}
			isAnchor := func(title []string) bool {
				return anchor == strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %s: no such file", page, match[1])
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(path), -1), isAnchor) {
				t.Errorf("%s: %s: no such heading", page, match[1])
			}
		}
	}
}
