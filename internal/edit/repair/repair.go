// Package repair copies a trace as strict JSON that viewers accept.
package repair

import (
	"bytes"
	"context"
	"io"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
)

// Result accounts for one repair. The reader's own changes are in Meta.Damage.
type Result struct {
	edit.Written
	quotedTimes, missingPhases, unusableTimes int
}

// Write copies a trace as strict JSON. Beyond what the reader repairs, it puts
// right what is valid JSON but that viewers misread or refuse.
func Write(ctx context.Context, file source.File, out io.Writer, options event.ReadOptions) (*Result, error) {
	r := &Result{}
	var err error
	r.Written, err = edit.Rewrite(ctx, "repair", file, out, options, func(e event.Event, patch *chrome.Patch) bool {
		r.normalise(e, patch)
		return true
	}, nil)
	return r, err
}

// normalise follows Perfetto's importer, which drops a slice that has no ph or
// no sound dur, and stops reading at a dur, tts or tdur that is no number.
func (r *Result) normalise(e event.Event, patch *chrome.Patch) {
	text := e.Text()
	mayLackDuration := e.Phase() == event.Slice && e.Duration() == 0
	// Few events need the walk below, which costs as much as reading them.
	if !mayLackDuration && bytes.Contains(text, []byte(`ph"`)) && !mayBeNoNumber(text, []byte(`ts"`)) && !mayBeNoNumber(text, []byte(`dur"`)) {
		return
	}
	var hasPhase, hasDuration, quoted, unusable bool
	for keySpan, span := range jsonscan.Members(text, 0) {
		key := jsonscan.Unquote(string(keySpan.Of(text)))
		hasPhase, hasDuration = hasPhase || key == "ph", hasDuration || key == "dur"
		if key != "ts" && key != "dur" && key != "tts" && key != "tdur" {
			continue
		}
		value := event.ParseValue(span.Of(text))
		switch ns, ok := value.Nanos(); {
		case key == "dur" && mayLackDuration && (!ok || ns != 0):
			patch.SetInt(key, 0)
			patch.SetArg("original_dur", []byte(value.JSON()))
			unusable = true
		case ok && value.IsString():
			patch.SetTime(key, ns)
			quoted = true
		case !ok && key != "ts" && !startsNumber(text[span.Start]):
			patch.SetInt(key, 0)
			unusable = true
		}
	}
	if mayLackDuration && !hasDuration {
		patch.SetInt("dur", 0)
		unusable = true
	}
	if quoted {
		r.quotedTimes++
	}
	if unusable {
		r.unusableTimes++
	}
	if !hasPhase && e.Phase() != event.NoPhase {
		patch.Set("ph", []byte(`"X"`))
		r.missingPhases++
	}
}

// mayBeNoNumber reports whether a time has a value of another type. keyEnd is a
// key with its closing quote, and stands for the thread's time too: ts" for ts and tts.
func mayBeNoNumber(text, keyEnd []byte) bool {
	for {
		before, rest, found := bytes.Cut(text, keyEnd)
		if !found {
			return false
		}
		text = rest
		if !bytes.HasSuffix(before, []byte(`"`)) && !bytes.HasSuffix(before, []byte(`"t`)) {
			continue // a longer key, such as "Concrete Inputs"
		}
		if colon := jsonscan.Space(rest, 0); rest[colon] == ':' && !startsNumber(rest[min(jsonscan.Space(rest, colon+1), len(rest)-1)]) {
			return true
		}
	}
}

func startsNumber(c byte) bool { return c == '-' || '0' <= c && c <= '9' }

// Report returns the tables "changes" and "files".
func Report(repairs []*Result) *table.Report {
	r := &table.Report{}
	path, meaning := table.Path("path"), table.Prose("meaning")
	if len(repairs) == 1 {
		path = path.Hidden()
	} else {
		meaning = meaning.Hidden() // there is no room, and the warnings give it
	}
	changes := r.Add("changes", "What changed", path, table.Text("kind"), table.Count("count").Sum(),
		table.Count("first_offset").As("first at byte"), table.Bytes("skipped_bytes").As("skipped").Sum(),
		table.Text("effect"), meaning)
	files := r.Add("files", "Files", table.Path("path"), table.Path("output"), table.Count("events").Sum(),
		table.Bytes("input_bytes").Sum().Optional(), table.Bytes("output_bytes").Sum().Optional(), table.Bool("damaged"))
	files.Hidden = len(repairs) == 1
	events, worst := 0, event.Tolerated
	for _, repair := range repairs {
		meta := repair.Meta
		for _, d := range meta.Damage {
			changes.Row(meta.Path, d.Kind, d.Count, d.Offset, table.NonZero(d.Bytes), d.Effect().String(), d.Meaning())
			worst = max(worst, d.Effect())
		}
		normalised := func(kind string, count int, meaning string) {
			if count > 0 {
				changes.Row(meta.Path, kind, count, nil, nil, "normalised", meaning)
			}
		}
		normalised("quoted_time", repair.quotedTimes, "an event's ts or dur is a string; it became a number")
		normalised("unusable_duration", repair.unusableTimes, "a slice's dur is missing or impossible, or a tts or tdur is no number; it became 0")
		normalised("missing_phase", repair.missingPhases, "an event has a dur but no ph; it became a slice")
		normalised("joined_pair", repair.Joined, "a begin and an end event became one slice")
		files.Row(meta.Path, repair.Output, repair.Events, meta.Bytes, repair.Bytes, meta.Damaged())
		events += repair.Events
	}
	verdict := map[event.Effect]string{
		event.Tolerated: "Nothing was damaged.",
		event.Repaired:  "All damage was repaired, and no event was lost.",
		event.Lost:      "Some of the trace is lost: see the changes marked as lost.",
	}[worst]
	r.Headlinef("Wrote %s to %s. %s", table.Plural(events, "event"), edit.Destination(repairs), verdict)
	return r
}
