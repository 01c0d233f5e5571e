package chrome

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

func TestSoundFilesReadAsTheStandardLibraryReadsThem(t *testing.T) {
	forEachSample(t, 1500, func(t *testing.T, _ *rand.Rand, s sample) {
		want := s.want(t)
		for _, options := range []readOptions{serial, {Jobs: 3, piece: 20_000}} {
			got, meta := mustRead(t, s.text, options)
			if !slices.Equal(got, want) || len(meta.Damage) > 0 || meta.Bytes != int64(len(s.text)) {
				t.Fatalf("%d events, damage %v, %d bytes; want %d, none, %d", len(got), meta.Damage, meta.Bytes, len(want), len(s.text))
			}
			if !bytes.Equal(rewrite(t, s.text, options, Edits{}), s.text) {
				t.Fatal("rewriting changed the text")
			}
		}
	})
}

func TestAPrefixYieldsExactlyItsWholeEvents(t *testing.T) {
	forEachSample(t, 3, func(t *testing.T, _ *rand.Rand, s sample) {
		want := s.want(t)
		for cut := s.ends[0]; cut < len(bytes.TrimSpace(s.text)); cut++ {
			whole, _ := slices.BinarySearch(s.ends, cut+1)
			got, meta := mustRead(t, s.text[:cut], serial)
			if !slices.Equal(got, want[:whole]) || !meta.Damaged() {
				t.Fatalf("cut after %q: %d events, damage %v; want %d", s.text[max(0, cut-60):cut], len(got), meta.Damage, whole)
			}
			if rank, ok := meta.Rank(); ok && rank != 3 {
				t.Fatalf("cut at %d: rank %d", cut, rank)
			}
		}
	})
}

var junk = []string{
	`"`, `""`, `\`, `\u`, "\n", "\t", "\x00", "\xff", "\xc3", ",", ":", "{", "}", "[", "]", `", "`, `"}`, `"}}`, `"]`, `},{`, `"},`,
	"inf", "-", ".", "e", " ", `": "`, `{"a": "b", "c": 1}`, `"}]`, `", 1`,
}

// scalars returns where the strings and numbers of a valid event lie.
func scalars(text []byte, start, end int) (spans []jsonscan.Span) {
	for i := start; i < end; i++ {
		var next int
		if text[i] == '"' {
			next, _ = jsonscan.String(text, i)
		} else if jsonscan.IsDigit(text[i]) {
			next, _ = jsonscan.Number(text, i)
		} else {
			continue
		}
		spans, i = append(spans, jsonscan.Span{Start: i, End: next}), next-1
	}
	return spans
}

// spoil inserts junk into a span, or replaces or deletes some of it.
func spoil(rng *rand.Rand, text []byte, span jsonscan.Span) []byte {
	at := span.Start + rng.IntN(span.End-span.Start)
	end, insert := min(span.End, at+rng.IntN(3)), junk[rng.IntN(len(junk))]
	if end > at && rng.IntN(3) == 0 {
		insert = ""
	}
	return slices.Concat(text[:at], []byte(insert), text[end:])
}

func TestDamageToOneValueCostsAtMostItsEvent(t *testing.T) {
	forEachSample(t, 7, func(t *testing.T, rng *rand.Rand, s sample) {
		want := s.want(t)
		for range trials(200) {
			n := rng.IntN(len(want))
			spans := scalars(s.text, s.starts[n], s.ends[n])
			text := spoil(rng, s.text, spans[rng.IntN(len(spans))])
			if json.Valid(text) || startsWithWholeArray(text) {
				continue // nothing shows that it is damage, or not a second writer's leftovers
			}
			got, meta, err := tryRead(t, text, serial)
			if len(got) > len(want) && got[n+1][0] == ' ' {
				got = slices.Delete(got, n+1, n+2) // braces split off an object that is no event
			}
			after := len(want) - n - 1
			if err != nil || len(got) < len(want)-1 || len(got) > len(want) || !meta.Damaged() ||
				!slices.Equal(got[:n], want[:n]) || !slices.Equal(got[len(got)-after:], want[n+1:]) {
				t.Fatalf("event %d: %q\ngives %d events of %d, %v, %v", n, text[s.starts[n]:min(len(text), s.ends[n]+40)], len(got), len(want), meta, err)
			}
			if _, ok := meta.Rank(); !ok && text[0] == '{' {
				t.Fatalf("event %d: %q\ncosts the keys after the events", n, text[s.starts[n]:])
			}
		}
	})
}

func startsWithWholeArray(text []byte) bool {
	var first []json.RawMessage
	return json.NewDecoder(bytes.NewReader(text)).Decode(&first) == nil
}

func TestRandomDamageKeepsTheInvariants(t *testing.T) {
	forEachSample(t, 25, func(t *testing.T, rng *rand.Rand, s sample) {
		for range trials(25) {
			text := s.text
			for range 1 + rng.IntN(12) {
				text = spoil(rng, text, jsonscan.Span{Start: 0, End: len(text)})
			}
			checkInvariants(t, text)
		}
	})
}

// checkInvariants holds any text to what every read promises: split and serial
// reads agree, as do vector and portable code, invalid JSON is called damaged, and the
// rewritten file is strict JSON with the same events that needs no further repair.
func checkInvariants(t *testing.T, text []byte) {
	checkTwinsAgree(t, text)
	events, meta, err := tryRead(t, text, serial)
	splitEvents, splitMeta, splitErr := tryRead(t, text, readOptions{Jobs: 2, piece: int64(len(text)/7 + 1)})
	if fmt.Sprint(err) != fmt.Sprint(splitErr) || !slices.Equal(events, splitEvents) || !reflect.DeepEqual(meta, splitMeta) {
		t.Fatalf("serial: %#v, %v\nsplit: %#v, %v\n%q\n%q\n%q", meta, err, splitMeta, splitErr, events, splitEvents, text)
	}
	if err != nil {
		return
	}
	isPlain := meta.Bytes == int64(len(text)) && meta.Compression == ""
	if valid := json.Valid(text) && utf8.Valid(text); isPlain && !valid && !meta.Damaged() {
		t.Fatalf("%q\nis invalid, but has damage %v", text, meta.Damage)
	}
	repaired := rewrite(t, text, serial, Edits{})
	if !json.Valid(repaired) || !utf8.Valid(repaired) {
		t.Fatalf("%q\nis rewritten as invalid JSON\n%q", text, repaired)
	}
	again, againMeta, err := tryRead(t, repaired, serial)
	if errors.Is(err, event.ErrNotTrace) && repaired[jsonscan.Space(repaired, 0)] == '[' {
		return // a bare array that lost all its events
	}
	if err != nil || !slices.Equal(again, events) || againMeta.Damaged() || !slices.Equal(ownMembers(againMeta), ownMembers(meta)) {
		t.Fatalf("%q\nis rewritten as\n%q\nwhich reads differently: %v, %v", text, repaired, againMeta, err)
	}
	if twice := rewrite(t, repaired, serial, Edits{}); !bytes.Equal(twice, repaired) {
		t.Fatalf("%q\nis rewritten as\n%q\nand then as\n%q", text, repaired, twice)
	}
}

func ownMembers(meta *event.Meta) []event.Member {
	return slices.DeleteFunc(slices.Clone(meta.Members), func(m event.Member) bool { return m.Key == event.LossesKey })
}

func FuzzRead(f *testing.F) {
	rng := rand.New(rand.NewPCG(4, 4))
	for _, style := range layoutStyles {
		f.Add(makeSample(randomEvents(rng, 4), style, false).text)
		f.Add(makeSample(randomEvents(rng, 4), style, true).text)
	}
	for _, c := range repairCases {
		f.Add([]byte(documentHead + c.event + "," + soundEvent + documentTail))
	}
	for _, c := range documentCases {
		f.Add([]byte(c.text))
	}
	f.Add([]byte(pairedEvents))
	f.Add([]byte(soundEvent + "\n" + withArgs(`"a": [1]`) + "\n" + soundEvent + "\n"))
	f.Add([]byte("{" + twoDevices + ", " + twoGroups + ", " + twoEvents + "}"))
	f.Fuzz(checkInvariants)
}
