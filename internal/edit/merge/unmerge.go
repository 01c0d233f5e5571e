package merge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// maxRank is the highest that a file's name can spell.
const maxRank = 1_000_000

// splitOwn reads only the list of traces. The first to be opened splits the file.
func splitOwn(ctx context.Context, file source.File, temp *source.Temp) (parts []source.File, err error) {
	h, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	split := sync.OnceValues(func() ([]*restored, error) { return unmerge(ctx, file, temp, h) })
	for i, name := range partNames(h.traces) {
		parts = append(parts, file.Extracted(name, file.Size/int64(len(h.traces)), func() (*io.SectionReader, []source.Damage, error) {
			traces, err := split()
			switch {
			case err != nil:
				return nil, nil, err
			case traces[i].events == 0 && !traces[i].hasOrigin:
				return nil, nil, errNoEvents
			}
			return traces[i].text()
		}))
	}
	return parts, nil
}

// A header is what must be known of a merged file before its events.
type header struct {
	traces []listing
	base   int64
}

var errNoList = errors.New("it is a merge of ranks, but its list of them is damaged: pass the ranks' own traces")

func readHeader(file source.File) (h header, err error) {
	const most = 64 << 20
	stream, err := file.Open()
	if err != nil {
		return h, err
	}
	defer stream.Close()
	keys := json.NewDecoder(io.LimitReader(stream, most))
	for _, err = keys.Token(); err == nil; {
		var key json.Token
		if key, err = keys.Token(); key == "traceEvents" {
			break
		}
		var list struct{ Traces []listing }
		switch key {
		case event.MergedKey:
			if err = keys.Decode(&list); err == nil {
				h.traces = list.Traces
			}
		case baseKey:
			err = keys.Decode(&h.base)
		default:
			err = keys.Decode(new(json.RawMessage))
		}
	}
	if source.IsTemporary(err) {
		return h, err
	}
	if len(h.traces) > maxPieces {
		return h, errTooMany
	}
	if len(h.traces) == 0 || slices.ContainsFunc(h.traces, func(t listing) bool { return t.Rank < 0 || t.Rank >= maxRank }) {
		return h, errNoList
	}
	return h, nil
}

// A restored trace is one of a merged file's, on its way back to what it was.
type restored struct {
	*piece
	listing
	origin
	hasOrigin bool
	hasSpan   bool
	rank      *restoredRank
	pids      map[int64][]byte // the original of each that is known, as JSON
	record    index.Trim       // on the merged file's clock
}

type restoredRank struct {
	traces           []*restored
	present          int // which of them the file has reached
	firstPid, endPid int64
	lanes            [][]byte // the events that describe them, which merge writes only once
}

type unmerger struct {
	traces []*restored
	ranks  map[int]*restoredRank
	byPid  map[int64]*restoredRank
	last   *restored
	trims  []index.Trim // of the merged file as a whole
	patch  chrome.Patch
}

func unmerge(ctx context.Context, file source.File, temp *source.Temp, h header) ([]*restored, error) {
	spool, err := temp.NewSpool()
	if err != nil {
		return nil, err
	}
	u := &unmerger{ranks: map[int]*restoredRank{}, byPid: map[int64]*restoredRank{}}
	var pieces []*piece
	for _, l := range h.traces {
		if u.ranks[l.Rank] == nil {
			u.ranks[l.Rank] = &restoredRank{}
			u.ranks[l.Rank].place(l.Rank, minBlockSize)
		}
		// Without an origin, a trace stays on the merged file's base time.
		guess := origin{Shift: -l.Offset - min(h.base, 0), ZeroIsTime: h.base < 0}
		t := &restored{piece: newPiece(spool), listing: l, origin: guess, rank: u.ranks[l.Rank], pids: map[int64][]byte{}}
		u.traces, t.rank.traces, pieces = append(u.traces, t), append(t.rank.traces, t), append(pieces, t.piece)
	}
	u.last = u.traces[0]
	meta, err := scanWhole(ctx, file, u.take)
	if err != nil {
		return nil, err
	}
	shareDamage(meta, pieces, u.last.piece)
	for _, t := range u.traces {
		if err := u.finish(t, meta); err != nil {
			return nil, err
		}
	}
	return u.traces, nil
}

func (r *restoredRank) place(rank int, blockSize int64) {
	r.firstPid, r.endPid = int64(rank)*blockSize, int64(rank+1)*blockSize
}

func (u *unmerger) rankOf(pid int64) *restoredRank {
	if r := u.byPid[pid]; r != nil {
		return r
	}
	return u.ranks[int(pid/minBlockSize)]
}

func (u *unmerger) take(e event.Event) error {
	pid := e.Lane().Pid.Number
	if e.Phase() == event.Metadata {
		switch name := e.Name(); {
		case name == originName:
			return u.takeOrigin(e)
		case name == event.TrimName && pid == 0:
			u.takeTrim(e)
			return nil
		case name == event.ProcessName:
			u.takeTitle(pid, e.Arg(event.LaneName).String())
			return nil
		case describesProcess(e) || u.rankOf(pid) == nil:
			return nil
		}
	}
	r := u.rankOf(pid)
	if r == nil {
		return fmt.Errorf("the event %q has the pid %s, which is of none of the merged ranks; pass the ranks' own traces", e.Name(), e.Lane().Pid)
	}
	t := r.traceOf(e)
	u.last = t
	t.restore(e, &u.patch)
	if e.Phase() == event.Metadata && len(r.traces) > 1 {
		r.lanes = append(r.lanes, u.patch.Apply(nil, e.Text()))
		return nil
	}
	return t.add(&u.patch, e.Text())
}

// takeTitle learns a pid's rank from a name such as "rank 05 GPU 1 on node7".
func (u *unmerger) takeTitle(pid int64, title string) {
	number, role, _ := strings.Cut(strings.TrimPrefix(title, "rank "), " ")
	rank, ok := jsonscan.Int(strings.TrimLeft(number, "0"))
	r := u.ranks[int(rank)]
	if r == nil || !ok && strings.Trim(number, "0") != "" || pid < 0 || pid > maxID {
		return
	}
	size := int64(minBlockSize)
	for pid/size > rank {
		size *= 10
	}
	u.byPid[pid] = r
	r.place(int(rank), max(size, r.endPid-r.firstPid))
	role = strings.TrimSuffix(role, " on "+r.traces[0].Host)
	if slices.Contains([]string{"Spans", "Traces", "CPU functions", "CUDA functions"}, role) { // the profiler's pids that are text
		for _, t := range r.traces {
			t.pids[pid] = jsonscan.AppendQuoted(nil, role)
		}
	}
}

func (u *unmerger) takeOrigin(e event.Event) error {
	var o origin
	if err := json.Unmarshal([]byte(e.ArgNamed(originArg).JSON()), &o); err != nil || o.Position < 0 || o.Position >= len(u.traces) {
		return errNoList
	}
	t := u.traces[o.Position]
	t.origin, t.hasOrigin, t.rank.present, u.last = o, true, slices.Index(t.rank.traces, t), t
	for pid, was := range o.Pids {
		t.pids[pid], u.byPid[pid] = was, t.rank
	}
	return nil
}

func (u *unmerger) takeTrim(e event.Event) {
	var record index.Trim
	if json.Unmarshal([]byte(e.Arg(event.TrimLacks).JSON()), &record) != nil {
		return
	}
	if record.Pids == [2]int64{} {
		u.trims = append(u.trims, record)
	} else if r := u.rankOf(record.Pids[0]); r != nil {
		r.traces[r.present].record = record
	}
}

// traceOf tells a rank's cycles apart. They follow one another, and each has its
// own range of ids and one extent of the profiler.
func (r *restoredRank) traceOf(e event.Event) *restored {
	if len(r.traces) > 1 {
		visitIDs(e, func(_ idPlace, id event.Value) {
			r.present = max(0, sort.Search(len(r.traces), func(i int) bool { return r.traces[i].FirstID > id.IntOr(0) })-1)
		})
		if t := r.traces[r.present]; e.Kind() == event.Span && t.hasSpan && !t.hasOrigin {
			r.present = min(r.present+1, len(r.traces)-1)
		}
	}
	t := r.traces[r.present]
	t.hasSpan = t.hasSpan || e.Kind() == event.Span
	return t
}

// device returns the rank's own number for a device of the merged file.
func (t *restored) device(n int64) (int64, bool) {
	if isPlainDevice(n - t.rank.firstPid) {
		return n - t.rank.firstPid, true
	}
	return jsonscan.Int(string(t.pids[n]))
}

// restore sets the patch that undoes mergeWriter.place.
func (t *restored) restore(e event.Event, patch *chrome.Patch) {
	patch.Reset()
	if pid := e.Lane().Pid.Number; t.pids[pid] != nil {
		patch.Set("pid", t.pids[pid])
	} else if device, ok := t.device(pid); ok {
		patch.SetInt("pid", device)
	}
	isTimed := e.Phase() != event.Metadata && e.Phase() != event.NoPhase
	if e.Start() != 0 || isTimed && t.ZeroIsTime {
		patch.SetTime("ts", e.Start()-t.Shift)
	}
	if e.Phase() == event.Metadata {
		return
	}
	if original := e.Arg(event.OriginalStart); original.Exists() {
		if start, ok := original.Nanos(); ok && (start != 0 || t.ZeroIsTime) {
			patch.SetArgTime(event.OriginalStart.String(), start-t.Shift)
		}
	}
	renumberIDs(e, patch, func(id event.Value) int64 { return id.IntOr(t.FirstID) - t.FirstID })
	renumberDevices(e, patch, t.device)
}

// finish adds what merge had taken out of the trace's events.
func (u *unmerger) finish(t *restored, meta *event.Meta) error {
	if t.events == 0 && !t.hasOrigin {
		return nil
	}
	events := slices.Concat(t.rank.lanes, t.trim(u.trims).Events())
	for _, description := range t.Processes {
		events = append(events, description)
	}
	u.patch.Reset()
	for _, text := range events {
		if err := t.add(&u.patch, text); err != nil {
			return err
		}
	}
	return t.finish(append(t.keys(meta), event.Member{Key: clockKey, Value: event.ParseValue(marshal(t.clock))}))
}

// trim returns the record of the trace's steps, and of what it lacks after the
// merged file's own trims. The steps of those mix the ranks, so only their numbers hold.
func (t *restored) trim(ofFile []index.Trim) index.Trim {
	record := t.record
	if t.Whole && ofFile == nil {
		return index.Trim{}
	}
	for _, cut := range ofFile {
		record = record.Within(cut.From, cut.To).Keeping(func(s index.KeptStep) bool {
			return cut.Steps == nil || slices.ContainsFunc(cut.Steps, func(kept index.KeptStep) bool { return kept.Number == s.Number })
		})
		record.Thinned = record.Thinned || cut.Thinned
	}
	record.Pids = [2]int64{}
	return record.Shifted(-t.Shift)
}

const olderLacks = "an earlier kinetrace merged it, and kept no process groups or world size"

func (t *restored) keys(meta *event.Meta) (members []event.Member) {
	if t.hasOrigin {
		for key, value := range event.ParseValue(t.Keys).Members() {
			members = append(members, event.Member{Key: key, Value: value})
		}
		return members
	}
	var devices []json.RawMessage
	for properties := range meta.Get(devicesKey).Elements() {
		if id := properties.Get("id").IntOr(-1); t.rank.firstPid <= id && id < t.rank.endPid {
			var patch chrome.Patch
			if device, ok := t.device(id); ok {
				patch.SetInt("id", device)
			}
			devices = append(devices, patch.Apply(nil, []byte(properties.JSON())))
		}
	}
	members = slices.DeleteFunc(sharedKeys(meta), func(m event.Member) bool { return m.Key == devicesKey })
	if devices != nil {
		members = append(members, event.Member{Key: devicesKey, Value: event.ParseValue(marshal(devices))})
	}
	if t.Host != "" {
		members = append(members, event.Member{Key: "host_name", Value: event.StringValue(t.Host)})
	}
	return append(members, lacking(olderLacks))
}
