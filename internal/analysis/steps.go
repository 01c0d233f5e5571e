package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// DescribeSteps returns two sentences: how long steps take, and how they were found.
func DescribeSteps(sources []index.StepSource, mean int64, partial int) string {
	if slices.Equal(sources, []index.StepSource{index.WholeTrace}) {
		return fmt.Sprintf("There are no step markers, so the whole trace (%s) counts as one step; --step-marker REGEX can split it.", table.FormatDuration(mean))
	}
	leftOut := ""
	if partial > 0 {
		leftOut = ", excluding " + table.Plural(partial, "partial step")
	}
	var ways []string
	for _, source := range sources {
		switch {
		case source.IsMarked():
			ways = append(ways, "marked by "+source.Evidence())
		case source.IsInferred():
			ways = append(ways, "inferred from "+source.Evidence())
		}
	}
	return fmt.Sprintf("A step takes %s on average%s. Steps are %s.", table.FormatDuration(mean), leftOut, strings.Join(ways, " and "))
}
