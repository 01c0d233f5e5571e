package job

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

const memoryTestEvents = 60_000

// traceNeed is a little more than one of packedRanks needs.
const traceNeed = memoryTestEvents * (analysisBytes + 70)

// packedRanks are traces whose size on disk is far below what they need.
func packedRanks(count int) (files []source.File) {
	events := strings.Repeat(`{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":5,"dur":1},`, memoryTestEvents)
	for rank := range count {
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		fmt.Fprintf(w, `{"distributedInfo":{"rank":%d,"world_size":%d},"traceEvents":[%s]}`, rank, count, events[:len(events)-1])
		_ = w.Close()
		files = append(files, source.FromBytes(fmt.Sprintf("rank%d.json.gz", rank), packed.Bytes()))
	}
	return files
}

// memoryOf has room for all the workers' buffers, and then for limit bytes beside the heap.
func memoryOf(limit int64, heap *atomic.Int64, reclaim func() bool) *Memory {
	m := NewMemory(limit, reclaim)
	var started atomic.Bool
	m.heap = func() int64 {
		if !started.Swap(true) {
			return -1 << 40
		}
		return heap.Load()
	}
	return m
}

func TestOnlyAsManyTracesAreHeldAsFit(t *testing.T) {
	files := packedRanks(5)
	for limit, want := range map[int64]int{1: 1, traceNeed * 3 / 2: 1, traceNeed * 2: 2, traceNeed * 100: 5} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var held, most int
			hold := func(change int) {
				mu.Lock()
				defer mu.Unlock()
				held += change
				most = max(most, held)
			}
			j := FromFiles(files, Options{Jobs: 5, Memory: memoryOf(limit, new(atomic.Int64), nil)})
			result, err := Load(t.Context(), j, func(trace *event.Trace) (int, error) {
				hold(1)
				time.Sleep(time.Second) // until every other worker has paused
				hold(-1)
				return trace.Len(), nil
			})
			if err != nil || len(result.Ranks) != len(files) || most != want {
				t.Errorf("in %d bytes, %d traces were held at once, want %d; error %v", limit, most, want, err)
			}
		})
	}
}

func TestKeptTracesGiveWay(t *testing.T) {
	var heap atomic.Int64
	heap.Store(3 * traceNeed)
	m := memoryOf(3*traceNeed, &heap, func() bool { return heap.Add(-traceNeed) >= 0 })
	if _, err := Load(t.Context(), FromFiles(packedRanks(1), Options{Memory: m}), count); err != nil || heap.Load() != 2*traceNeed {
		t.Errorf("%d of 3 kept traces are left, want 2; error %v", heap.Load()/traceNeed, err)
	}
}

func TestAJobThatKeepsItsTracesIsRefusedWhenTheyDoNotFit(t *testing.T) {
	for _, c := range []struct {
		ranks   int
		limit   int64
		refused bool
	}{{1, 1, false}, {2, 2 * traceNeed, false}, {3, 2 * traceNeed, true}} {
		var heap atomic.Int64
		j := FromFiles(packedRanks(c.ranks), Options{Jobs: 1, KeepsTraces: true, Memory: memoryOf(c.limit, &heap, nil)})
		_, err := Load(t.Context(), j, func(*event.Trace) (int64, error) { return heap.Add(traceNeed), nil })
		if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "rank2.json.gz does not fit") {
			t.Errorf("%d ranks in %d bytes: error %v", c.ranks, c.limit, err)
		}
	}
}

func TestADenseStartIsNoReasonToRefuse(t *testing.T) {
	const op = `{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":5,"dur":1}`
	text := `{"distributedInfo":{"rank":1},"traceEvents":[` + strings.Repeat(op+",", memoryTestEvents/2) + strings.Repeat(" ", 20<<20) + op + "]}"
	files := append(packedRanks(1), source.FromBytes("rank1.json", []byte(text)))
	j := FromFiles(files, Options{Jobs: 1, KeepsTraces: true, Memory: memoryOf(traceNeed, new(atomic.Int64), nil)})
	if _, err := Load(t.Context(), j, count); err != nil {
		t.Error(err)
	}
}

func TestAPausedWorkerCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(1, nil)
		if _, err := m.revise(t.Context(), new(claim), 10); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := m.revise(ctx, new(claim), 10); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the second claim gave %v", err)
		}
	})
}

func TestAWorkersPanicReachesTheCallerAndFreesItsClaim(t *testing.T) {
	m := NewMemory(1, nil)
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "a bug") || len(m.claims) > 0 {
			t.Errorf("the caller got %q, and %d claims are left", cause, len(m.claims))
		}
	}()
	_, _ = Load(t.Context(), FromFiles(packedRanks(2), Options{Memory: m}), func(*event.Trace) (int, error) { panic("a bug") })
}
