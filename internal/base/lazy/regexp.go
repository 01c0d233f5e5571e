// Package lazy keeps regular expressions out of the program's start-up.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a valid expression when it is first called.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
