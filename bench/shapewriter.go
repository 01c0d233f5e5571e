//go:build unix

package main

import (
	"fmt"
	"io"
	"strings"
)

// A shapeWriter writes one file of a made-up job. Times are microseconds.
type shapeWriter struct {
	out      io.Writer
	layout   string
	distinct bool // no name occurs twice

	file, files int
	events      int // to write, roughly
	written     int
	links       int
	err         error
}

const (
	hostPid, mainThread = 4100, 4100
	mainStream          = 7
	period              = 20 // of launches
	indented            = "%s\n  {\n    \"ph\": \"X\", \"cat\": %q, \"name\": %q, \"pid\": %d, \"tid\": %d,\n    \"ts\": %d.125, \"dur\": %d.500,\n    \"args\": {\n      %s\n    }\n  }"
	matmulArgs          = `"Input type": ["float", "float"], "Input Dims": [[64, 128], [128, 256]]`
)

func (w *shapeWriter) onOneLine() { w.layout = strings.Join(strings.Fields(w.layout), "") }

func (w *shapeWriter) printf(format string, args ...any) {
	if w.err == nil {
		_, w.err = fmt.Fprintf(w.out, format, args...)
	}
}

func (w *shapeWriter) event(category, name string, pid, tid, ts, dur int, args string) {
	if w.distinct && category != "user_annotation" {
		name = fmt.Sprintf("%s_%d", name, w.written)
	}
	separator := ","
	if w.written == 0 {
		separator = ""
	}
	w.printf(w.layout, separator, category, name, pid, tid, 2_500_000_000_000+ts, dur, args)
	w.written++
}

func (w *shapeWriter) step(number, ts, dur int) {
	w.event("user_annotation", fmt.Sprintf("ProfilerStep#%d", number), hostPid, mainThread, ts, dur-1, "")
}

// loop calls body every period, in steps of some rounds each, until there are enough events.
func (w *shapeWriter) loop(rounds, period int, body func(i, ts int)) {
	for i := 0; w.written < w.events || i%rounds != 0; i++ {
		if i%rounds == 0 {
			w.step(i/rounds, i*period, rounds*period)
		}
		body(i, i*period)
	}
}

// call writes an API call, and returns its correlation.
func (w *shapeWriter) call(name string, tid, ts, dur int) int {
	w.links++
	w.event("cuda_runtime", name, hostPid, tid, ts, dur, fmt.Sprintf(`"correlation": %d`, w.links))
	return w.links
}

// A launch is an op with its API call and its kernel. The zero value is a short matmul of the main thread.
type launch struct {
	thread, device, stream int // counted from the main ones
	opTime, delay          int // beyond the usual
	op, opArgs             string
	kernel, kernelArgs     string
}

func (w *shapeWriter) launch(ts int, l launch) {
	if l.op == "" {
		l.op, l.opArgs, l.kernel = "aten::mm", matmulArgs+l.opArgs, "tile_gemm"
	}
	w.event("cpu_op", l.op, hostPid, mainThread+l.thread, ts+1, 10+l.opTime, l.opArgs)
	link := w.call("cudaLaunchKernel", mainThread+l.thread, ts+3, 5)
	w.event("kernel", l.kernel, l.device, mainStream+l.stream, ts+9+l.delay, 6,
		fmt.Sprintf(`"device": %d, "stream": %d, "grid": [8, 1, 1], "correlation": %d%s`, l.device, mainStream+l.stream, link, l.kernelArgs))
}

// communication is a launch on a stream of its own, in a group of all the files' ranks.
func (w *shapeWriter) communication(name, kernel string, group, elements int, more string) launch {
	args := fmt.Sprintf(`"Collective name": %q, "In msg nelems": %d, "Out msg nelems": %[2]d, "dtype": "Float", "Group size": %d, "Process Group Name": "%d"%s`,
		name, elements, w.files, group, more)
	return launch{stream: 1 + group, op: "record_param_comms", opArgs: args, kernel: kernel, kernelArgs: ", " + args}
}

func (w *shapeWriter) allReduce(group, elements int) launch {
	return w.communication("allreduce", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", group, elements, "")
}

// waitFor makes one stream wait for another. Kineto's record names that other, and the CUPTI monitor's does not.
func (w *shapeWriter) waitFor(ts, waiter, awaited int, named bool) {
	recorded, waited := w.call("cudaEventRecord", mainThread, ts, 0), w.call("cudaStreamWaitEvent", mainThread, ts+1, 0)
	on := -1
	if named {
		on = mainStream + awaited
	}
	w.event("cuda_sync", "Stream Wait Event", 0, mainStream+waiter, ts+1, 0, fmt.Sprintf(
		`"cuda_sync_kind": "Stream Wait Event", "wait_on_stream": %d, "wait_on_cuda_event_record_corr_id": %d, "stream": %d, "device": 0, "correlation": %d`,
		on, recorded, mainStream+waiter, waited))
}
