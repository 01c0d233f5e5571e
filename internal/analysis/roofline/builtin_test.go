package roofline

import (
	"testing"
)

func TestBuiltInOpsAreKnownWithoutParsing(t *testing.T) {
	for name := range builtIn().formulas {
		if !builtInWords()[name] {
			t.Errorf("%s would not be looked up", name)
		}
	}
}
