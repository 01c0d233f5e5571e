package chrome

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Each of the thousands of tiny reads here allocates buffers sized for a real
// trace, and collecting them that often would take most of the time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(1000)
	m.Run()
}

// A layoutStyle turns a compact event into the text of one kind of writer.
type layoutStyle func(event string) string

var layoutStyles = map[string]layoutStyle{
	"one line": func(event string) string { return event },
	"kineto": func(event string) string {
		return strings.NewReplacer(`{"ph":`, "\n  {\n    \"ph\": ", `,"ts":`, ",\n    \"ts\": ", `,"args":{`, ",\n    \"args\": {\n      ",
			`,"`, `, "`, `":`, `": `, "}}", "\n    }\n  }").Replace(event)
	},
	"sorted and indented": func(event string) string {
		var members map[string]json.RawMessage
		_ = json.Unmarshal([]byte(event), &members)
		text, _ := json.MarshalIndent(members, "  ", "  ")
		return "\r\n  " + strings.ReplaceAll(string(text), "\n", "\r\n")
	},
}

// randomEvents makes compact events of the sorts that PyTorch writes. Each has
// a ts of its own.
func randomEvents(rng *rand.Rand, n int) []string {
	names := []string{
		"aten::mm", "aten::add_", `void k<float, {lambda(int)#1}>(float*, int)`, "train.py(12): step", `say \"hi\"`, "é😀", `a\\b`, "",
	}
	values := []string{
		"0", "7", "-1", "140254596038656", "18446744073709551615", "12345678901234567", "0.5", "0.53", "1e-05", "null", "true",
		`"Float"`, `"[0, 1]"`, `[[2,3],[]]`, `["float","int"]`, `{"k":[1]}`, `[{"name":"a"},{"name":"b"}]`,
	}
	events := make([]string, n)
	for i := range events {
		name, ts := names[rng.IntN(len(names))], fmt.Sprintf("%d.%03d", 1712195495519689+int64(i)*10, rng.IntN(1000))
		lane := fmt.Sprintf(`"pid":%d,"tid":%d`, 4100+rng.IntN(2), rng.IntN(3))
		args := fmt.Appendf(nil, `"External id":%d`, i)
		for _, key := range []string{"Input Dims", "bytes", "Call stack"}[:rng.IntN(4)] {
			args = fmt.Appendf(args, `,%q:%s`, key, values[rng.IntN(len(values))])
		}
		switch rng.IntN(6) {
		case 0:
			events[i] = fmt.Sprintf(`{"ph":"f","id":%d,%s,"ts":%s,"cat":"ac2g","name":"ac2g","bp":"e"}`, i, lane, ts)
		case 1:
			events[i] = fmt.Sprintf(`{"name":"thread_name","ph":"M","ts":%s,%s,"args":{"name":"%s"}}`, ts, lane, name)
		default:
			category := []string{"cpu_op", "kernel", "python_function"}[rng.IntN(3)]
			events[i] = fmt.Sprintf(`{"ph":"X","cat":%q,"name":"%s",%s,"ts":%s,"dur":%d.%d,"args":{%s}}`,
				category, name, lane, ts, rng.IntN(500), rng.IntN(100), args)
		}
	}
	return events
}

const (
	documentHead = "{\n  \"schemaVersion\": 1,\n  \"traceEvents\": ["
	documentTail = "\n  ],\n  \"distributedInfo\": {\"rank\": 3},\n  \"traceName\": \"t.json\"\n}\n"
)

// sample is a document and where each of its events lies.
type sample struct {
	text         []byte
	starts, ends []int
}

func makeSample(events []string, style layoutStyle, bare bool) sample {
	head, tail := documentHead, documentTail
	if bare {
		head, tail = "[", "]"
	}
	s := sample{text: []byte(head)}
	for i, event := range events {
		if i > 0 {
			s.text = append(s.text, ',')
		}
		text := style(event)
		s.starts = append(s.starts, len(s.text)+strings.IndexByte(text, '{'))
		s.text = append(s.text, text...)
		s.ends = append(s.ends, len(s.text))
	}
	s.text = append(s.text, tail...)
	return s
}

// forEachSample runs a test on random documents in every style.
func forEachSample(t *testing.T, events int, test func(t *testing.T, rng *rand.Rand, s sample)) {
	for name, style := range layoutStyles {
		for _, bare := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/bare=%v", name, bare), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(uint64(len(name)), uint64(events)))
				test(t, rng, makeSample(randomEvents(rng, events), style, bare))
			})
		}
	}
}

func describe(e event.Event) string {
	var args []string
	for key := range e.Args() {
		args = append(args, key+"="+e.ArgNamed(key).JSON())
	}
	slices.Sort(args)
	return fmt.Sprintf("%c|%s|%s|%v:%v|%d+%d|%s", max(e.Phase(), ' '), e.Category(), e.Name(), e.Lane().Pid, e.Lane().Tid,
		e.Start(), e.Duration(), strings.Join(slices.Compact(args), " "))
}

// describeWithStandardLibrary is describe by way of encoding/json and math/big.
func describeWithStandardLibrary(t *testing.T, event []byte) string {
	var e struct {
		Ph, Cat, Name     string
		Pid, Tid, Ts, Dur json.Number
		Args              map[string]json.RawMessage
	}
	if err := json.Unmarshal(event, &e); err != nil {
		t.Fatal(err)
	}
	nanos := func(micros json.Number) string {
		exact, ok := new(big.Rat).SetString(string(micros))
		if !ok {
			return "0"
		}
		return exact.Mul(exact, big.NewRat(1000, 1)).FloatString(0)
	}
	var args []string
	for key, value := range e.Args {
		var compact bytes.Buffer
		_ = json.Compact(&compact, value)
		args = append(args, key+"="+compact.String())
	}
	slices.Sort(args)
	return fmt.Sprintf("%s|%s|%s|%s:%s|%s+%s|%s", e.Ph, e.Cat, e.Name, e.Pid, e.Tid, nanos(e.Ts), nanos(e.Dur), strings.Join(args, " "))
}

func (s sample) want(t *testing.T) []string {
	want := make([]string, len(s.starts))
	for i := range want {
		want[i] = describeWithStandardLibrary(t, s.text[s.starts[i]:s.ends[i]])
	}
	return want
}

// readOptions can split even a small file.
type readOptions struct {
	Jobs     int
	Omit     event.Omissions
	piece    int64
	portable bool
}

func (o readOptions) reader() (*reader, event.ReadOptions) {
	r := newReader()
	r.pieceSize = cmp.Or(o.piece, r.pieceSize)
	r.vectorised = r.vectorised && !o.portable
	return r, event.ReadOptions{Jobs: o.Jobs, Omit: o.Omit}
}

func (o readOptions) load(ctx context.Context, file source.File) (*event.Trace, error) {
	r, options := o.reader()
	return event.Load(ctx, file, options, r.read)
}

func (o readOptions) scan(ctx context.Context, text []byte, visit func(event.Event) error) (*event.Meta, error) {
	r, options := o.reader()
	return event.Scan(ctx, source.FromBytes("t", text), options, r.read, visit)
}

var (
	serial = readOptions{Jobs: 1}
	split  = readOptions{Jobs: 3, piece: 700}
)

func tryRead(tb testing.TB, text []byte, options readOptions) ([]string, *event.Meta, error) {
	loaded, err := options.load(tb.Context(), source.FromBytes("t.json", text))
	if err != nil {
		return nil, nil, err
	}
	var events []string
	for _, e := range loaded.Events() {
		events = append(events, describe(e))
	}
	return events, loaded.Meta(), nil
}

func mustRead(tb testing.TB, text []byte, options readOptions) ([]string, *event.Meta) {
	tb.Helper()
	events, meta, err := tryRead(tb, text, options)
	if err != nil {
		tb.Fatalf("%v\nin %q", err, text[:min(len(text), 2000)])
	}
	return events, meta
}

func rewrite(tb testing.TB, text []byte, options readOptions, edits Edits) []byte {
	tb.Helper()
	var out bytes.Buffer
	r, readOptions := options.reader()
	if _, err := r.rewrite(tb.Context(), source.FromBytes("t.json", text), nil, &out, readOptions, edits); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes()
}

func kindsOf(meta *event.Meta) string {
	var kinds []string
	for _, d := range meta.Damage {
		kinds = append(kinds, d.Kind)
	}
	slices.Sort(kinds)
	return strings.Join(kinds, " ")
}

var effort = flag.Int("effort", 1, "multiplies the number of random trials")

func trials(n int) int { return n * *effort }
