package chrome

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/vector"
	"github.com/kinetrace/kinetrace/internal/event"
)

// checkTwinsAgree reads any text with the assembly and without.
func checkTwinsAgree(t *testing.T, text []byte) {
	if !vector.AVX2 {
		return
	}
	var err error
	for _, omit := range []event.Omissions{event.Unanalysed, 0} {
		got, meta, gotErr := tryRead(t, text, readOptions{Jobs: 1, Omit: omit})
		want, wantMeta, wantErr := tryRead(t, text, readOptions{Jobs: 1, Omit: omit, portable: true})
		if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || !slices.Equal(got, want) || !reflect.DeepEqual(meta, wantMeta) {
			t.Fatalf("vector: %q, %v, %v\nportable: %q, %v, %v\n%q", got, meta, gotErr, want, wantMeta, wantErr, text)
		}
		err = wantErr
	}
	if err == nil && !bytes.Equal(rewrite(t, text, serial, Edits{}), rewrite(t, text, readOptions{Jobs: 1, portable: true}, Edits{})) {
		t.Fatalf("%q\nis rewritten in two ways", text)
	}
}

// randomNumber is mostly valid JSON, of every length and with every part.
func randomNumber(rng *rand.Rand) string {
	digits := func(most int) string {
		text := make([]byte, 1+rng.IntN(most))
		for i := range text {
			text[i] = "0123456789099"[rng.IntN(13)]
		}
		return string(text)
	}
	text := digits(1 << rng.IntN(6))
	if rng.IntN(3) == 0 {
		text += "." + digits(4)
	}
	if rng.IntN(5) == 0 {
		text = "-" + text
	}
	if rng.IntN(20) == 0 {
		text += []string{".", "e", "E2", "e-3", ".5.", "/", ":", " "}[rng.IntN(8)]
	}
	return text
}

func TestVectorCodeReadsValuesAsItsTwinDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(20, 0))
	for range trials(30) {
		// Texts that differ in one byte, on both sides of a vector's end.
		long := []byte(strings.Repeat("n", 1+rng.IntN(200)))
		values := []string{"1", "1", "1", "1", "1", "1", `"n"`, `"n"`}
		var events []string
		for range 200 {
			if at := rng.IntN(len(values)); at < 6 && rng.IntN(4) == 0 && len(values[at]) < 20 {
				values[at] += []string{"0", ".5", "e1"}[rng.IntN(3)] // it starts as the last did
			} else if at < 6 {
				values[at] = randomNumber(rng)
			} else {
				long[rng.IntN(len(long))] ^= 1
				values[at] = `"` + string(long[:len(long)-rng.IntN(2)]) + `"`
			}
			events = append(events, fmt.Sprintf(`{"ph":"%c","cat":"ac2g","id":%s,"pid":%s,"tid":%s,"ts":%s,"dur":%s,"args":{"Ev Idx":%s,"b":%s,"c":%s},"name":%s}`,
				"XXXf"[rng.IntN(4)], values[4], values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7]))
		}
		style := []string{"one line", "kineto"}[rng.IntN(2)]
		checkTwinsAgree(t, makeSample(events, layoutStyles[style], false).text)
	}
}
