package source

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("a bug") }

func TestAPanicWhileReadingAheadReachesTheReader(t *testing.T) {
	ahead := NewReadAhead(io.MultiReader(strings.NewReader(strings.Repeat("x", 3*chunkAheadSize)), panickingReader{}))
	defer ahead.Close()
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "a bug") {
			t.Errorf("the panic is %s", cause)
		}
	}()
	_, _ = io.Copy(io.Discard, ahead)
}
