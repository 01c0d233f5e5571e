package diagnosis

import (
	"slices"
	"testing"
)

func TestStepTimesAddUpInAnyOrder(t *testing.T) {
	var times StepTimes
	for _, step := range []StepTime{{7, 1}, {7, 2}, {3, 10}, {9, 100}, {7, 4}, {3, 20}} {
		times.add(step.Number, step.Time)
	}
	times.settle()
	if want := (StepTimes{{3, 30}, {7, 7}, {9, 100}}); !slices.Equal(times, want) || times.of(7) != 7 || times.of(8) != 0 {
		t.Errorf("got %v, want %v", times, want)
	}
}
