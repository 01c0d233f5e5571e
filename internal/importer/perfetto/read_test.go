package perfetto_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/importer/perfetto/perfettotest"
)

var pytorchEvents = []string{
	`X cpu_op|aten::mm 50/51 100+100 Input Dims=[[2,3],[]]`,
	`X cpu_op|overhangs 50/51 150+110 Comms Id=18446744073709551614`,
	`s ac2g|ac2g 50/51 110+0 #9`,
	`X cuda_runtime|cudaLaunchKernel 50/51 110+10 correlation=9`,
	`X overhead|Lazy Function Loading -1/0 130+10`,
	`X cuda_sync|Context Sync 3/-1 400+50 cuda_sync_kind="Context Sync"`,
	`X kernel|gemm 3/7 300+10 device=3 stream=7 correlation=9 Process Group Name="0" Process Group Ranks="[0, 1]" grid=[4,1,1] registers per thread=32`,
	`f ac2g|ac2g 3/7 300+0 #9`,
	`X kernel|gemm 3/61 330+10 original_stream=7 graph id=2 graph node id=5 name="007" sizes=[1,2] stream=61`,
	`X gpu_memcpy|Memcpy 3/7 315+10 stream=7 graph id=2 bytes=64 graph node id=0`,
	`X gpu_memset|Memset (Device) 3/7 340+10 memory kind=3`,
	`X gpu_user_annotation|aten::mm 3/7 299+10`,
	`X graph_event_node|EventRecord 3/7 350+10`,
	`X graph_host_node|HostNode: callback 3/7 360+10 host fn="callback"`,
	`s ac2g|ac2g 3/7 325+0 #1099511627776`,
	`f ac2g|ac2g 3/61 330+0 #1099511627776`,
}

func TestPyTorchFile(t *testing.T) {
	meta := expect(t, pytorchFile, "", pytorchEvents...)
	if rank, _ := meta.Rank(); rank != 3 || meta.Host() != "node7" || meta.BaseTime() != base {
		t.Errorf("got %v", meta.Members)
	}
}

func TestOnlyTheArrowsOfLaunchesAreOmitted(t *testing.T) {
	var arrows []string
	file := source.FromBytes("t", slices.Concat(pytorchFile...))
	meta, err := importer.Scan(t.Context(), file, event.ReadOptions{Omit: event.LaunchFlows}, func(e event.Event) error {
		if e.Kind() == event.LaunchFlow {
			arrows = append(arrows, describe(e))
		}
		return nil
	})
	if want := pytorchEvents[len(pytorchEvents)-2:]; err != nil || !slices.Equal(arrows, want) {
		t.Fatalf("got %q and %v, want %q", arrows, err, want)
	}
	if whole := expect(t, pytorchFile, "", pytorchEvents...); meta.Extent != whole.Extent {
		t.Errorf("got %+v, want %+v", meta.Extent, whole.Extent)
	}
}

func TestPyTorchIsKnownByItsClocksAndInternedNames(t *testing.T) {
	expect(t, append([][]byte{packet(msg(6, clock(1, base), clock(6, base)))}, pytorchFile[1:]...), "", pytorchEvents...)
	expect(t, [][]byte{pytorchHeader, thread(1, 5, 6), begin(base+10, 1, "outer"), begin(base+20, 1, "inner"), end(base+30, 1), end(base+50, 1)},
		"", "X |outer 5/6 10+40", "X |inner 5/6 20+10")
}

func TestASnapshotAfterTheEventsIsNoBaseTime(t *testing.T) {
	meta := expect(t, [][]byte{pytorchHeader, thread(1, 5, 6), begin(base-10, 1, "early"), end(base-4, 1)}, "", fmt.Sprintf("X |early 5/6 %d+6", base-10))
	if meta.BaseTime() != 0 {
		t.Errorf("the base time is %d", meta.BaseTime())
	}
}

func TestLanesAreNamedOnce(t *testing.T) {
	named := packet(msg(60, num(1, 9), msg(4, num(1, 50), num(2, 52), str(5, "pt_autograd_0"))))
	var got []string
	file := source.FromBytes("t", slices.Concat(slices.Concat(pytorchFile...), named, named))
	_, err := importer.Scan(t.Context(), file, event.ReadOptions{}, func(e event.Event) error {
		if e.Phase() == event.Metadata {
			got = append(got, describe(e))
		}
		return nil
	})
	want := []string{
		`M |process_labels 3/0 0+0 labels="GPU 3"`, `M |thread_name 3/7 0+0 name="stream 7"`,
		`M |thread_name 3/61 0+0 name="DP"`, `M |thread_name 50/52 0+0 name="pt_autograd_0"`,
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	unknown := slices.Concat(num(900, 1), str(901, "\xff"), protowire.AppendFixed32(protowire.AppendTag(nil, 902, protowire.Fixed32Type), 1),
		str(8, "a known number with another type"))
	var packets [][]byte
	for _, p := range pytorchFile {
		content, _ := protowire.ConsumeBytes(p[1:])
		packets = append(packets, packet(unknown, content, unknown), packet(msg(52, unknown)))
	}
	expect(t, append(packets, unknown), "", pytorchEvents...)
	expect(t, slices.Insert(slices.Clone(pytorchFile), 1, unknown), "", pytorchEvents...)
}

func deflated(packets ...[]byte) []byte {
	var packed bytes.Buffer
	w, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, _ = w.Write(slices.Concat(packets...))
	_ = w.Close()
	return packet(msg(50, packed.Bytes()))
}

func TestCompressedPackets(t *testing.T) {
	packer, _ := zstd.NewWriter(nil)
	rest := packet(msg(133, packer.EncodeAll(slices.Concat(pytorchFile[7:]...), nil)))
	expect(t, [][]byte{deflated(pytorchFile[:7]...), rest}, "", pytorchEvents...)
}

func interned(sequence, kind, time int64, more ...[]byte) []byte {
	return packet(num(8, time), on(sequence), needsState, msg(11, num(9, kind), slices.Concat(more...)))
}

func startSequence(sequence, track int64, text string) []byte {
	return packet(on(sequence), cleared, msg(59, msg(11, num(11, track))), msg(12, entry(2, 1, text), entry(3, 7, text), entry(29, 1, text)))
}

var internedArg = msg(4, num(1, 7), num(17, 1))

// ordinaryFiles are as writers other than PyTorch make them.
var ordinaryFiles = []struct {
	name    string
	packets [][]byte
	damage  string
	want    []string
}{
	{"an end closes the latest begin", [][]byte{
		thread(1, 5, 6), begin(10, 1, "outer", annotation("a", num(2, 1))), begin(20, 1, "inner"), end(30, 1), end(50, 1, annotation("b", num(3, 7))),
		trackEvent(3, 25, 1, str(23, "mark"), str(22, "x"), str(22, "y")),
	}, "", []string{"i x,y|mark 5/6 25+0", "X |outer 5/6 10+40 a=true b=7", "X |inner 5/6 20+10"}},
	{"packets out of order", [][]byte{
		end(50, 1), begin(20, 1, "inner"), begin(10, 1, "outer"), end(30, 1), begin(50, 1, "empty"), end(50, 1), thread(1, 5, 6),
	}, "", []string{"X |inner 5/6 20+10", "X |outer 5/6 10+40", "X |empty 5/6 50+0"}},
	{"PyTorch's start, but not its order", [][]byte{
		pytorchHeader, thread(1, 5, 6), begin(base+10, 1, "outer"), begin(base+20, 1, "a"), end(base+30, 1),
		begin(base+30, 1, "b"), end(base+45, 1), end(base+50, 1),
	}, "", []string{"X |outer 5/6 10+40", "X |a 5/6 20+10", "X |b 5/6 30+15"}},
	{"named tracks", [][]byte{
		packet(msg(60, num(1, 1), msg(3, num(1, 5)))), packet(msg(60, num(1, 2), num(5, 1), str(2, "io"))), packet(msg(60, num(1, 3), num(5, 2), str(2, "io"))),
		begin(10, 2, "a"), begin(20, 3, "b"), end(30, 2), end(40, 3),
	}, "", []string{"X |a 5/io 10+20", "X |b 5/io #3 20+20"}},
	{"each sequence has its own names and track", [][]byte{
		thread(1, 5, 6), thread(2, 5, 7), startSequence(1, 1, "a"), startSequence(2, 2, "b"),
		interned(1, 1, 10, num(10, 1), internedArg), interned(2, 1, 11, num(10, 1), internedArg), interned(1, 2, 20), interned(2, 2, 31),
		startSequence(1, 2, "c"), interned(1, 1, 40, num(10, 1), internedArg), interned(1, 2, 45),
	}, "", []string{`X |a 5/6 10+10 a="a"`, `X |b 5/7 11+20 b="b"`, `X |c 5/7 40+5 c="c"`}},
	{"lost state", [][]byte{
		thread(1, 5, 6), interned(1, 3, 5, num(10, 1)), startSequence(1, 1, "a"), packet(on(1), num(42, 1)), interned(1, 3, 10, num(10, 1)),
		startSequence(1, 1, "b"), interned(1, 3, 20, num(10, 1)),
	}, "2 orphan_packet", []string{"i |b 5/6 20+0"}},
	{"clocks", [][]byte{
		packet(on(9), msg(6, clock(6, 5000), clock(3, 1000), clock(1, base+5000))), thread(1, 5, 6),
		packet(on(1), cleared, msg(59, num(58, 64), msg(11, num(11, 1))), msg(6, clock(3, 2000), clock(64, 2, num(3, 1), num(4, 1000)))),
		interned(1, 1, 1, str(23, "outer")), interned(1, 1, 2, str(23, "inner")), interned(1, 2, 4),
		packet(on(1), num(58, 3), num(8, 20_000), msg(11, num(9, 2))),
	}, "", []string{"X |outer 5/6 7000+17000", "X |inner 5/6 9000+4000"}},
	{"a clock that no snapshot has", [][]byte{
		thread(1, 5, 6), packet(on(1), num(58, 3), num(8, 7), msg(11, num(9, 3), num(11, 1))), trackEvent(3, 9, 1, str(23, "a")),
	}, "1 untimed_event", []string{"i |a 5/6 9+0"}},
	{"halves without partners", [][]byte{thread(1, 5, 6), end(5, 1), begin(10, 1, "a")}, "2 unpaired_event", []string{"B |a 5/6 10+0"}},
	{"Chrome's own events", [][]byte{
		packet(on(9), msg(6, clock(6, 7), clock(3, 0))), packet(on(1), cleared, msg(44, num(1, 5), num(2, 6), num(6, 100))),
		packet(on(1), msg(11, num(1, 2), str(23, "a"), msg(6, num(2, 'X'), num(3, 4)))),
		packet(on(1), msg(11, num(1, 8), str(23, "b"), msg(6, num(2, 'B')))), packet(on(1), msg(11, num(16, 115), msg(6, num(2, 'E')))),
	}, "", []string{"X |a 5/6 102007+4000", "X |b 5/6 110007+5000"}},
	{"values", [][]byte{thread(1, 5, 6), trackEvent(3, 1, 1, str(23, "a\xff"),
		annotation("d", msg(11, str(10, `k"`), num(4, -3)), msg(11, str(10, "j"), str(9, `{"a": [1]}`))),
		annotation("x", double(0.5)), annotation("y", double(math.Inf(1))), annotation("p", num(7, -1)),
	)}, "1 bad_utf8", []string{"i |a\uFFFD 5/6 1+0 " + `d={"k\"":-3,"j":{"a":[1]}} x=0.5 y="+Inf" p=18446744073709551615`}},
}

func double(x float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, 5, protowire.Fixed64Type), math.Float64bits(x))
}

func TestOrdinaryFiles(t *testing.T) {
	for _, c := range ordinaryFiles {
		t.Run(c.name, func(t *testing.T) {
			if meta := expect(t, c.packets, c.damage, c.want...); c.name == "clocks" && meta.BaseTime() != base {
				t.Errorf("the base time is %d", meta.BaseTime())
			}
		})
	}
}

func TestPerfettoReadsOrdinaryFilesAlike(t *testing.T) {
	dir := t.TempDir()
	paths := make([]string, len(ordinaryFiles))
	for i, c := range ordinaryFiles {
		paths[i] = filepath.Join(dir, fmt.Sprint(i))
		if err := os.WriteFile(paths[i], slices.Concat(c.packets...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for i, verdict := range perfettotest.Judge(t, paths...) {
		var count int
		var total time.Duration
		_, err := importer.Scan(t.Context(), source.Local(paths[i]), event.ReadOptions{}, func(e event.Event) error {
			if e.Phase() != event.Metadata {
				count, total = count+1, total+time.Duration(e.Duration())
			}
			return nil
		})
		c := ordinaryFiles[i]
		if err != nil || count != verdict.Slices || total != verdict.Duration || c.damage == "" && len(verdict.Errors) > 0 {
			t.Errorf("%s: %d slices of %v (%v), but Perfetto finds %+v", c.name, count, total, err, verdict)
		}
	}
}

// An arg is guessed from that of the event before, which must never show.
func TestArgsThatNearlyRepeat(t *testing.T) {
	packets := [][]byte{pytorchFile[0], pytorchFile[4]}
	var want []string
	for i, c := range [][2]string{
		{"1", "1"}, {"12", "12"}, {"012", `"012"`}, {"", `""`}, {"7", "7"}, {"-4", "-4"}, {"1.50", "1.50"}, {"true", "true"},
		{"5", "5"}, {"18446744073709551615", "18446744073709551615"}, {`"q"`, `"\"q\""`}, {"1 ", `"1 "`}, {"0", "0"},
	} {
		packets = append(packets, stage(1, int64(i), 2, 100, nil, "v", c[0], "Process Group Name", fmt.Sprint(i)))
		want = append(want, fmt.Sprintf(`X gpu_memcpy|Memcpy 3/7 %d+10 v=%s Process Group Name="%d"`, i, c[1], i))
	}
	for _, n := range []int64{1, 300, -1, 0, 1 << 62, 1<<59 - 1, 1 << 59} {
		packets = append(packets, trackEvent(3, base, 0, annotation("v", num(4, n))))
		want = append(want, fmt.Sprint("i | 0/track #0 0+0 v=", n))
	}
	expect(t, packets, "", want...)
}
