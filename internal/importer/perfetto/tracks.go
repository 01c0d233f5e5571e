package perfetto

import (
	"cmp"
	"math"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/event"
)

// A track is a row of slices. It may be described before or after its events.
type track struct {
	uuid, parent   uint64
	name           string
	pid, tid       int64
	hasPid, hasTid bool
	lane           uint32 // in the dictionary
	hasLane        bool
}

type trackID uint32

type tracks struct {
	all     []track
	ids     map[uint64]trackID
	threads map[event.Lane]trackID // of those without a uuid or without a tid
	names   map[laneName]string
	latest  trackID
}

// newTracks starts with the global track, which is that of events that name none.
func newTracks() tracks {
	return tracks{all: []track{{}}, ids: map[uint64]trackID{0: 0}, threads: map[event.Lane]trackID{}, names: map[laneName]string{}}
}

func (r *reader) trackOf(uuid uint64) trackID {
	t := &r.tracks
	if t.all[t.latest].uuid == uuid && uuid != 0 {
		return t.latest
	}
	id, isKnown := t.ids[uuid]
	if !isKnown {
		id = r.addTrack(track{uuid: uuid})
		t.ids[uuid] = id
	}
	t.latest = id
	return id
}

func (r *reader) addTrack(t track) trackID {
	r.keep(event.EntryOverhead)
	r.tracks.all = append(r.tracks.all, t)
	return trackID(len(r.tracks.all) - 1)
}

func (r *reader) describeTrack(message []byte) {
	var t track
	for f := r.fieldsOf(message); f.next(); {
		switch f.tag {
		case trackUUID:
			t.uuid = f.number
		case trackParent:
			t.parent = f.number
		case trackName, trackStaticName:
			t.name = r.stringOf(f.bytes())
		case trackProcess:
			r.describeProcess(&t, f.bytes())
		case trackThread:
			r.describeThread(&t, f.bytes())
		}
	}
	id := r.trackOf(t.uuid)
	if known := r.tracks.all[id].name; known != t.name {
		r.keep(len(t.name))
	}
	r.tracks.all[id] = t
}

// overheadPid is that of the profiler's own slices.
const overheadPid = -1

// idOf reads a pid or tid. PyTorch drops the sign bit of each.
func (r *reader) idOf(number uint64) int64 {
	if r.isPyTorch && number == math.MaxInt32 {
		return -1
	}
	return int64(number)
}

func (r *reader) describeProcess(t *track, message []byte) {
	var name, label []byte
	for f := r.fieldsOf(message); f.next(); {
		switch f.tag {
		case processPid:
			t.pid, t.hasPid = r.idOf(f.number), true
		case processName:
			name = f.bytes()
		case processLabel:
			label = f.bytes()
		}
	}
	r.nameLane(event.ProcessName, numberedLane(t.pid, 0), r.stringOf(name))
	r.nameLane(event.ProcessLabels, numberedLane(t.pid, 0), r.stringOf(label))
}

// describeThread returns the thread's reference time, which only the oldest writers give.
func (r *reader) describeThread(t *track, message []byte) (micros int64) {
	var name []byte
	for f := r.fieldsOf(message); f.next(); {
		switch f.tag {
		case threadPid:
			t.pid, t.hasPid = r.idOf(f.number), true
		case threadTid:
			t.tid, t.hasTid = r.idOf(f.number), true
		case threadName:
			name = f.bytes()
		case threadMicros:
			micros = int64(f.number)
		}
	}
	r.nameLane(event.ThreadName, numberedLane(t.pid, t.tid), r.stringOf(name))
	return micros
}

// describeSequenceThread reads how writers named a sequence's thread before there were tracks.
func (r *reader) describeSequenceThread(message []byte) {
	var t track
	s := r.sequence
	s.micros = r.describeThread(&t, message)
	lane := numberedLane(t.pid, t.tid)
	id, isKnown := r.tracks.threads[lane]
	if !isKnown {
		id = r.addTrack(t)
		r.tracks.threads[lane] = id
	}
	s.track, s.hasTrack = id, true
}

func numberedLane(pid, tid int64) event.Lane {
	return event.Lane{Pid: event.ID{Number: pid}, Tid: event.ID{Number: tid}}
}

// laneOf returns a track's lane in the dictionary. One that is no thread lies in
// the process of its nearest ancestor, under its name.
func (r *reader) laneOf(id trackID) uint32 {
	t := &r.tracks.all[id]
	if t.hasLane {
		return t.lane
	}
	const maxAncestors = 64 // a damaged file can have a cycle
	owner := t
	for depth := 0; depth < maxAncestors && !owner.hasPid && owner.parent != 0; depth++ {
		owner = &r.tracks.all[r.tracks.ids[owner.parent]]
	}
	lane := numberedLane(owner.pid, t.tid)
	if !t.hasTid {
		lane.Tid.Text = r.distinctName(owner.pid, id)
	}
	t.lane, t.hasLane = r.output.dictionary.Lane(lane), true
	return t.lane
}

// distinctName keeps apart tracks of one name, whose slices need not nest in one another.
func (r *reader) distinctName(pid int64, id trackID) string {
	t := &r.tracks.all[id]
	lane := event.Lane{Pid: event.ID{Number: pid}, Tid: event.ID{Text: t.name}}
	if first, isTaken := r.tracks.threads[lane]; t.name == "" || isTaken && first != id {
		return cmp.Or(t.name, "track") + " #" + strconv.FormatUint(t.uuid, 10)
	}
	r.tracks.threads[lane] = id
	return t.name
}

// A laneName is which of its names a lane has been given: event.ThreadName or the like.
type laneName struct {
	what string
	lane event.Lane
}

// nameLane adds a metadata event, unless it has been added. Writers repeat their descriptions.
func (r *reader) nameLane(what string, lane event.Lane, name string) {
	if name == "" || r.tracks.names[laneName{what, lane}] == name || r.err != nil {
		return
	}
	r.keep(len(name) + event.EntryOverhead)
	r.tracks.names[laneName{what, lane}] = name
	key := event.LaneName
	if what == event.ProcessLabels {
		key = event.LaneLabels
	}
	d := r.output.dictionary
	shape := r.shapeOf(r.layoutWith(r.noArgs(), key.String()), event.Metadata, noCategory)
	r.addRow(&event.Row{Name: d.Name(what), Lane: d.Lane(lane)}, shape, []event.Cell{r.cellOf(event.StringValue(name).JSON())})
}
