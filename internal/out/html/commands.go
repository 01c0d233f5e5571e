package html

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// streams are the inputs that cannot be read again by their names, such as standard
// input. The page's commands have a shell variable in the place of each.
type streams []string

func streamsAmong(paths ...string) streams {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := os.Stat(path)
		return path != "-" && path != "/dev/stdin" && !strings.HasPrefix(path, "/dev/fd/") && (err != nil || info.Mode()&os.ModeNamedPipe == 0)
	})
}

func (s streams) variable(i int) string {
	if i == 0 {
		return "TRACE"
	}
	return fmt.Sprint("TRACE", i+1)
}

// reworded returns a function like suggest, for an input with these paths, that names no stream.
func (s streams) reworded(suggest func(table.Suggestion) string, paths []string) func(table.Suggestion) string {
	if len(s) == 0 {
		return suggest
	}
	return func(next table.Suggestion) string {
		if len(next.Paths) == 0 {
			next.Paths = paths
		}
		next.Paths = slices.Clone(next.Paths)
		var requoting []string
		for i, stream := range s {
			variable := "$" + s.variable(i)
			for at, path := range next.Paths {
				if member, isIn := strings.CutPrefix(path, stream); isIn && (member == "" || member[0] == '/') {
					next.Paths[at] = variable + member
				}
			}
			quoted := table.ShellWords(variable)
			requoting = append(requoting, quoted, `"`+variable+`"`, strings.TrimSuffix(quoted, "'")+"/", `"`+variable+`"'/`)
		}
		return strings.NewReplacer(requoting...).Replace(suggest(next))
	}
}

// instructions says what to set before the page's commands are run, or is "".
func (s streams) instructions() string {
	var settings []string
	for i, stream := range s {
		if stream == "-" {
			stream = "standard input"
		}
		settings = append(settings, s.variable(i)+" to the file that came through "+stream)
	}
	if len(settings) == 0 {
		return ""
	}
	return " To run the commands on this page, set " + strings.Join(settings, ", and ") + "."
}
