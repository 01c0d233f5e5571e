package chrome

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

func TestEventsWithoutAnArray(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for name, style := range layoutStyles {
		for _, separator := range []string{"\n", "\r\n", ",\n", ",", ""} {
			var text []byte
			var want []string
			for _, event := range randomEvents(rng, 60) {
				text, want = append(text, style(event)+separator...), append(want, describeWithStandardLibrary(t, []byte(style(event))))
			}
			for _, text := range [][]byte{text, text[:len(text)-len(separator)]} {
				got, meta := mustRead(t, text, split)
				if !slices.Equal(got, want) || kindsOf(meta) != event.MissingArray || meta.Damage[0].Count != 1 {
					t.Errorf("%s, %q: %d events, %v", name, separator, len(got), meta.Damage)
				}
				var repaired []any
				if err := json.Unmarshal(rewrite(t, text, split, Edits{}), &repaired); err != nil || len(repaired) != len(want) {
					t.Errorf("%s, %q: repaired to %d events, %v", name, separator, len(repaired), err)
				}
				checkInvariants(t, text)
			}
			for range trials(10) {
				checkInvariants(t, spoil(rng, text, jsonscan.Span{End: len(text)}))
			}
		}
	}
}

func TestJSONLinesMayStartWithMuchSpaceInTheirFirstEvent(t *testing.T) {
	text := "{" + strings.Repeat(" ", 2*lookahead) + soundEvent[1:] + "\n" + soundEvent + "\n"
	if got, _ := mustRead(t, []byte(text), serial); len(got) != 2 {
		t.Errorf("got %q, want two events", got)
	}
}

func TestDamagedJSONLines(t *testing.T) {
	const line = soundEvent + "\n"
	for _, c := range []struct {
		text   string
		events int
		kinds  string
	}{
		{line + line + line[:30], 2, "cut_event cut_file missing_array"},
		{line + withArgs(`"a": inf`) + "\n" + line, 3, "bare_value missing_array"},
		{line + "a log line\n" + line, 2, "missing_array unreadable_event"},
		{line + line + "a log line\n", 2, "missing_array unreadable_event"},
		{"[" + line + line + "]", 2, "punctuation"},
		{"[" + line + "," + line, 2, "cut_file"},
		{`{"name": "run", "ph": "M", "pid": 1, ` + twoEvents + `}`, 2, ""},
	} {
		if events, meta := mustRead(t, []byte(c.text), serial); len(events) != c.events || kindsOf(meta) != c.kinds {
			t.Errorf("%q: got %d events, %q; want %d, %q", c.text, len(events), kindsOf(meta), c.events, c.kinds)
		}
		checkInvariants(t, []byte(c.text))
	}
}

func TestOtherJSONLinesAreRefused(t *testing.T) {
	for _, line := range []string{
		`{"correlation_id": 5, "cuda_event_sync_id": 1, "start_ns": 9}`,
		`{"name": "loss", "ts": 17, "pid": 4, "dur": 2}`,
		`{"ts": 17, "pid": 4, "ph": 7}`,
	} {
		if _, _, err := tryRead(t, []byte(strings.Repeat(line+"\n", 3)), serial); !errors.Is(err, event.ErrNotTrace) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
