//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A shape is a made-up job that is legal, but awkward in one way. Whatever it has
// many of grows with its events, so that a product of two counts would show.
type shape struct {
	name  string
	files func(events int) int // nil for one; they are ranks
	write func(*shapeWriter)
	// areCycles makes the files the profiling cycles of one rank.
	areCycles bool
}

const (
	stepRounds = 1000
	longPeriod = 2000 // leaves threads quiet for long enough to be waiting
)

func twoRanks(int) int { return 2 }

func smallFiles(events int) int { return max(2, events/120) }

// many is how many threads, streams or groups a shape has.
func (w *shapeWriter) many() int { return max(2, w.events/30) }

func (w *shapeWriter) matmuls(rounds int) {
	w.loop(rounds, period, func(_, ts int) { w.launch(ts, launch{}) })
}

// oneStep is loop for slices that reach over all that follow. Each round has about four events.
func (w *shapeWriter) oneStep(body func(ts, rest int)) {
	rounds := w.events / 4
	w.step(1, 0, 2*rounds*period)
	for i := range rounds {
		body(i*period, (rounds-i)*period)
	}
}

func nested(category string) func(*shapeWriter) {
	return func(w *shapeWriter) {
		w.oneStep(func(ts, rest int) {
			w.event(category, "block", hostPid, mainThread, ts, 2*rest-2, "")
			if ts%(2*period) == 0 {
				w.launch(ts, launch{})
			} else {
				w.launch(ts, w.allReduce(0, 1024))
			}
		})
	}
}

// smallTraining is one step of matmuls and all-reduces.
func (w *shapeWriter) smallTraining(step int) {
	const rounds = 20
	start := step * 10 * rounds * period
	w.step(step, start, 2*rounds*period)
	for i := range rounds {
		w.launch(start+2*i*period, launch{})
		w.launch(start+(2*i+1)*period, w.allReduce(0, 1024))
	}
}

func eventWaits(named bool) func(*shapeWriter) {
	return func(w *shapeWriter) {
		w.loop(stepRounds, period, func(i, ts int) {
			w.launch(ts, launch{stream: i % w.many()})
			w.waitFor(ts+13, (i+1)%w.many(), i%w.many(), named)
		})
	}
}

var shapes = []shape{
	{name: "200 interleaved threads", write: func(w *shapeWriter) {
		w.loop(stepRounds, period, func(i, ts int) { w.launch(ts, launch{thread: i % 200}) })
	}},
	{name: "many threads", write: func(w *shapeWriter) {
		w.loop(stepRounds, period, func(i, ts int) { w.launch(ts, launch{thread: 1 + i%w.many()}) })
	}},
	{name: "many workers that take turns", write: func(w *shapeWriter) {
		w.loop(10, longPeriod, func(i, ts int) {
			w.launch(ts, launch{})
			w.launch(ts+period, launch{thread: 1 + i%w.many(), opTime: longPeriod - 3*period})
			w.event("overhead", "Activity Buffer Request", -1, 0, ts+4, 2, "")
		})
	}},
	{name: "many autograd threads", write: func(w *shapeWriter) {
		w.loop(stepRounds, period, func(i, ts int) {
			w.launch(ts, launch{thread: 1 + i%w.many(), op: "autograd::engine::evaluate_function: MmBackward0", kernel: "tile_gemm"})
		})
	}},
	{name: "stacks 1,000 deep", write: func(w *shapeWriter) {
		w.loop(stepRounds, period, func(i, ts int) {
			for level := 0; i%stepRounds == 0 && level < 1000; level++ {
				w.event("python_function", fmt.Sprintf("nn.Module: Block_%d", level), hostPid, mainThread, ts, stepRounds*period-1, "")
				w.event("cpu_op", fmt.Sprintf("wrapper::level_%d", level), hostPid, mainThread, ts, stepRounds*period-1, "")
			}
			w.launch(ts, launch{})
		})
	}},
	{name: "ever deeper ops", write: nested("cpu_op")},
	{name: "ever deeper annotations", write: nested("user_annotation")},
	{name: "ever deeper frames", write: nested("python_function")},
	{name: "ever deeper ops of distinct names", write: func(w *shapeWriter) {
		w.distinct = true
		nested("cpu_op")(w)
	}},
	{name: "staggered ops", write: func(w *shapeWriter) {
		w.oneStep(func(ts, rest int) { w.launch(ts, launch{opTime: ts + rest - period}) })
	}},
	{name: "ops at one instant", write: func(w *shapeWriter) { w.oneStep(func(int, int) { w.launch(0, launch{}) }) }},
	{name: "one line", write: func(w *shapeWriter) {
		w.onOneLine()
		w.matmuls(stepRounds)
	}},
	{name: "all names distinct", write: func(w *shapeWriter) {
		w.distinct = true
		w.matmuls(stepRounds)
	}},
	{name: "huge args", write: func(w *shapeWriter) {
		huge := fmt.Sprintf(`, "Concrete Inputs": [%s""]`, strings.Repeat(`"1", `, w.events))
		w.loop(stepRounds, period, func(i, ts int) {
			if i < 10 {
				w.launch(ts, launch{opArgs: huge})
			} else {
				w.launch(ts, launch{})
			}
		})
	}},
	{name: "a step for each kernel", write: func(w *shapeWriter) { w.matmuls(1) }},
	{name: "many streams with device syncs", write: func(w *shapeWriter) {
		w.loop(stepRounds, period, func(i, ts int) {
			w.launch(ts, launch{stream: i % w.many()})
			if i%4 == 0 {
				w.call("cudaDeviceSynchronize", mainThread, ts+12, 5)
			}
		})
	}},
	{name: "many streams in short steps", write: func(w *shapeWriter) {
		w.loop(10, longPeriod, func(i, ts int) { w.launch(ts, launch{stream: i % w.many()}) })
	}},
	{name: "many events waited on", write: eventWaits(true)},
	{name: "many events of unnamed streams", write: eventWaits(false)},
	{name: "16 devices", write: func(w *shapeWriter) {
		w.loop(stepRounds, period, func(i, ts int) { w.launch(ts, launch{device: i % 16}) })
	}},
	{name: "many process groups", files: twoRanks, write: func(w *shapeWriter) {
		w.loop(stepRounds, 2*period, func(i, ts int) {
			w.launch(ts, launch{})
			w.launch(ts+period, w.allReduce(i%w.many(), 1024))
		})
	}},
	{name: "collectives of distinct sizes", files: twoRanks, write: func(w *shapeWriter) {
		w.loop(10, 2*period, func(i, ts int) {
			w.launch(ts, launch{})
			w.launch(ts+period, w.allReduce(0, 1024+i))
		})
	}},
	{name: "many messages", files: twoRanks, write: func(w *shapeWriter) {
		w.loop(stepRounds, 2*period, func(i, ts int) {
			name, peer := "send", "Dst Rank"
			if (i+w.file)%2 == 1 {
				name, peer = "recv", "Src Rank"
			}
			w.launch(ts, launch{})
			w.launch(ts+period, w.communication(name, "ncclDevKernel_SendRecv", 0, 1024, fmt.Sprintf(`, %q: %d`, peer, 1-w.file)))
		})
	}},
	{name: "many collectives on the host", files: twoRanks, write: func(w *shapeWriter) {
		w.loop(10, longPeriod, func(i, ts int) {
			w.event("cpu_op", "aten::mm", hostPid, mainThread, ts+1, 10, matmulArgs)
			w.event("cpu_op", "c10d::allreduce_", hostPid, mainThread, ts+period, 10, "")
			w.event("user_annotation", "gloo:all_reduce", hostPid, mainThread+1+i%2, ts+2*period, longPeriod-3*period, `"Input type": ["float"], "Input Dims": [[1024]]`)
		})
	}},
	{name: "messages that are all open at once", files: twoRanks, write: func(w *shapeWriter) {
		w.oneStep(func(ts, rest int) {
			name := [...]string{"send", "recv"}[w.file]
			w.event("cpu_op", "aten::mm", hostPid, mainThread, ts+1, 4, matmulArgs)
			w.event("cpu_op", "c10d::"+name, hostPid, mainThread, ts+6, 4, "")
			w.event("user_annotation", "gloo:"+name, hostPid, mainThread, ts+8, ts+rest, `"Input type": ["float"], "Input Dims": [[1024]]`)
		})
	}},
	{name: "ever deeper collective ops", files: twoRanks, write: func(w *shapeWriter) {
		w.oneStep(func(ts, rest int) {
			name := [...]string{"alltoall_base_", "send", "allreduce_"}[ts/period%3]
			w.event("cpu_op", "c10d::"+name, hostPid, mainThread, ts, 2*rest-2, "")
			w.launch(ts, w.communication([...]string{"all_to_all", "send", "allreduce"}[ts/period%3], "ncclDevKernel_SendRecv", 0, 1024, ""))
		})
	}},
	{name: "collectives that are all pending at once", files: twoRanks, write: func(w *shapeWriter) {
		w.oneStep(func(ts, rest int) {
			w.event("cpu_op", "aten::mm", hostPid, mainThread, ts+1, 4, matmulArgs)
			w.event("cpu_op", "c10d::allreduce_", hostPid, mainThread, ts+6, 4, "")
			w.event("user_annotation", "gloo:all_reduce", hostPid, mainThread+1+ts, ts+8, ts+rest, `"Input type": ["float"], "Input Dims": [[1024]]`)
		})
	}},
	{name: "a deep backlog on many streams", write: func(w *shapeWriter) {
		w.loop(10, longPeriod, func(i, ts int) { w.launch(ts, launch{stream: i % w.many(), delay: w.events * longPeriod / 6}) })
	}},
	{name: "many ranks", files: smallFiles, write: func(w *shapeWriter) { w.smallTraining(1) }},
	{name: "many profiling cycles", files: smallFiles, areCycles: true, write: func(w *shapeWriter) { w.smallTraining(w.file) }},
}

// writeShape writes about so many events to a folder.
func writeShape(folder, name string, events int) error {
	s, files := shapes[slices.IndexFunc(shapes, func(s shape) bool { return s.name == name })], 1
	if s.files != nil {
		files = s.files(events)
	}
	check(os.MkdirAll(folder, 0o777))
	for file := range files {
		rank, world := file, files
		if s.areCycles {
			rank, world = 0, 2
		}
		check(create(filepath.Join(folder, fmt.Sprintf("host_%d.%d.pt.trace.json", rank, 1e15+file)), func(out io.Writer) error {
			w := shapeWriter{out: out, layout: indented, file: file, files: world, events: events / files}
			w.printf(`{"distributedInfo": {"backend": "nccl", "rank": %d, "world_size": %d}, "traceEvents": [`, rank, world)
			s.write(&w)
			w.printf("]}")
			return w.err
		}))
	}
	return nil
}
