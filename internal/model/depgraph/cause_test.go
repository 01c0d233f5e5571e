package depgraph

import "testing"

func TestEveryCauseHasANameOfItsOwn(t *testing.T) {
	for cause := NoCause + 1; cause < causeCount; cause++ {
		if got := CauseNamed(cause.String()); got != cause {
			t.Errorf("cause %d is called %q, which stands for %d", cause, cause, got)
		}
	}
}
