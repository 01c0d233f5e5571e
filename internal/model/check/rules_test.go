package check

import (
	"maps"
	"strings"
	"testing"
)

func TestCausality(t *testing.T) {
	runCases(t, kernelCausality, []ruleCase{
		{"an op's second kernel is checked", []string{launch(100, 1), kernel(110, 5, 1), launch(900, 2), kernel(200, 5, 2)}, "failed 1/2 before_launch"},
		{"an op may launch through the driver first", []string{
			slice("cuda_driver", "cuLaunchKernel", 100, 100, 100, 5, `"External id":1,"correlation":1`), kernel(110, 5, 1), launch(900, 2), kernel(910, 5, 2)}, "passed 0/2"},
		{"any launch API counts", []string{api("hipExtModuleLaunchKernel", 900, 1), kernel(100, 5, 1)}, "failed 1/1 before_launch"},
		{"legacy categories count", []string{
			slice("Runtime", "cudaLaunchKernel", 1, 1, 900, 5, `"correlation":1`), slice("Kernel", "k", 0, 7, 100, 5, `"correlation":1`)}, "failed 1/1 before_launch"},
		{"each kernel of a graph is checked", []string{api("cudaGraphLaunch", 900, 1), kernel(100, 5, 1), kernel(200, 5, 1), kernel(950, 5, 1)}, "failed 2/3 before_launch"},
		{"slight skew is a warning", []string{launch(100, 1), kernel(96.5, 5, 1)}, "warned 1/1 clock_skew"},
		{"whole microseconds may be rounded", []string{launch(100, 1), kernel(99, 5, 1)}, "passed 0/1"},
		{"work without a launch is not passed", []string{launch(900, 2), kernel(100, 5, 1)}, "not_applicable 0/0 no_launch"},
		{"External id stands in for correlation", []string{launch(200, 1), slice("kernel", "k", 0, 7, 100, 5, `"External id":1`)}, "failed 1/1 before_launch"},
		{"two processes may share an id", []string{apiOf(2, "cudaLaunchKernel", 900, 1), launch(100, 1), kernel(110, 5, 1), kernelOn(1, 7, 910, 5, 1)}, "passed 0/2"},
		{"another process's later call is not the launch", []string{
			kernel(110, 5, 1), apiOf(2, "cudaLaunchKernel", 900, 1), launch(950, 2), apiOf(2, "cudaLaunchKernel", 960, 2)}, "not_applicable 0/0 no_launch"},
		{"work before the calls of all processes is flagged", []string{kernel(110, 5, 1), apiOf(2, "cudaLaunchKernel", 900, 1), launch(950, 1)}, "failed 1/1 before_launch"},
		{"annotate's shift hides nothing", []string{launch(100, 1), slice("kernel", "k", 0, 7, 100.5, 5, `"correlation":1,"original_ts":99.7`)}, "warned 1/1 clock_skew"},
		{"a lost timestamp is not skew", []string{launch(5e9, 1), kernel(0, 0, 1)}, "not_applicable 0/0"},
	})
}

func TestWaitIDPopulated(t *testing.T) {
	runCases(t, waitIDPopulated, []ruleCase{
		{"an unset id is only a warning", []string{wait("Stream Wait Event", 10, -1), wait("Event Sync", 20, -1), wait("Event Sync", 30, 42)}, "warned 2/3 wait_id_unset"},
		{"a wait needs no category and no id", []string{`{"ph":"X","name":"w","ts":1,"dur":1,"args":{"cuda_sync_kind":"Stream Wait Event"}}`}, "warned 1/1 wait_id_unset"},
		{"no waits is not a pass", []string{launch(1, 1)}, "not_applicable 0/0"},
	})
}

func TestStreamSync(t *testing.T) {
	runCases(t, streamSyncOverlap, []ruleCase{
		{"waiting for a running kernel is normal", []string{launch(100, 1), kernel(110, 900, 1), streamSync(200, 820)}, "passed 0/1"},
		{"queued work that outlives the sync is flagged", []string{launch(100, 1), kernel(500, 900, 1), streamSync(200, 10)}, "failed 1/1 work_outlives_sync"},
		{"an earlier, longer kernel is found", []string{launch(100, 1), kernel(110, 900, 1), launch(120, 2), kernel(130, 5, 2), streamSync(200, 10)}, "failed 1/1 work_outlives_sync"},
		{"work launched during the sync is not waited for", []string{launch(205, 1), kernel(208, 900, 1), streamSync(200, 10)}, "passed 0/1"},
		{"other streams and devices are not waited for", []string{kernelOn(0, 8, 100, 900, 1), kernelOn(1, 7, 100, 900, 2), streamSync(200, 10)}, "passed 0/1"},
		{"a kernel's start stands in for its launch", []string{kernel(100, 200, 1), streamSync(150, 10)}, "failed 1/1 work_outlives_sync"},
		{"slight skew is a warning", []string{kernel(100, 63, 1), streamSync(150, 10)}, "warned 1/1 clock_skew"},
		{"a query does not wait", []string{kernel(100, 200, 1), api("cudaStreamQuery", 149, 90), streamSync(150, 1)}, "not_applicable 0/0"},
	})
}

func TestWaitIDInPast(t *testing.T) {
	const kind = "Stream Wait Event"
	sparse := func(ts float64) string {
		return slice("cuda_runtime", "cudaEventRecord", 1, 1, ts, 1, `"External id":5`)
	}
	runCases(t, waitIDInPast, []ruleCase{
		{"an External id does not hide a future record", []string{api("cudaEventRecord", 10, 7), api("cudaEventRecord", 900, 1), wait(kind, 100, 1)}, "failed 1/1 record_in_future"},
		{"Event Sync is checked", []string{api("cudaEventRecord", 900, 1), wait("Event Sync", 100, 1)}, "failed 1/1 record_in_future"},
		{"drivers and graphs record too", []string{api("cuEventRecord", 10, 1), api("cudaGraphLaunch", 20, 2), wait(kind, 100, 1), wait(kind, 110, 2)}, "passed 0/2"},
		{"a missing record is a warning", []string{wait(kind, 100, 1)}, "warned 1/1 record_missing"},
		{"a record during the wait is a warning", []string{api("cudaEventRecord", 101, 1), wait(kind, 100, 1)}, "warned 1/1 record_during_wait"},
		{"an unset id is another rule's", []string{wait(kind, 100, -1)}, "not_applicable 0/0"},
		{"a past record with only an External id", []string{sparse(10), wait(kind, 100, 5)}, "passed 0/1"},
		{"a future record with only an External id", []string{sparse(900), wait(kind, 100, 5)}, "failed 1/1 record_in_future"},
	})
}

func TestCollectiveFields(t *testing.T) {
	comms := func(args string) string { return slice("cpu_op", "record_param_comms", 1, 1, 10, 5, args) }
	whole := comms(`"Collective name":"allreduce","dtype":"Float","In msg nelems":8,"Out msg nelems":8,"Group size":2`)
	runCases(t, ncclMetadata, []ruleCase{
		{"an old trace gets one finding", []string{comms(""), comms(""), comms("")}, "warned 3/3 fields_never_written"},
		{"some fields are missing", []string{whole, comms(`"dtype":"Float"`), comms("")}, "warned 2/3 fields_missing"},
		{"all fields are there", []string{whole}, "passed 0/1"},
		{"null args are no args", []string{`{"ph":"X","name":"record_param_comms","ts":1,"dur":1,"args":null}`}, "warned 1/1 fields_never_written"},
	})
}

func TestBackwardSequence(t *testing.T) {
	sparse := func(op string) string {
		return `{"ph":"X","name":"` + backwardPrefix + op + `","ts":1,"dur":1,"args":{"seq_num":3}}`
	}
	runCases(t, backwardSequence, []ruleCase{
		{"number zero is checked", []string{backwardOf(1, 1, 0, "Mul"), backwardOf(1, 1, 0, "Add")}, "failed 1/2 sequence_shared"},
		{"forward threads count separately", []string{backwardOf(1, 1, 4, "Mul"), backwardOf(1, 2, 4, "Add")}, "passed 0/2"},
		{"processes count separately", []string{backwardOf(1, 1, 4, "Mul"), backwardOf(2, 1, 4, "Add")}, "passed 0/2"},
		{"an op may run twice", []string{backwardOf(1, 1, 4, "Mul"), backwardOf(1, 1, 4, "Mul")}, "passed 0/2"},
		{"no thread and no category", []string{sparse("Mul"), sparse("Add")}, "failed 1/2 sequence_shared"},
	})
}

func TestZeroTimestamps(t *testing.T) {
	runCases(t, zeroTimestamps, []ruleCase{
		{"zero among real times", []string{launch(5e9, 1), kernel(0, 0, 1)}, "warned 1/2 zero_timestamps"},
		{"a trace that starts at zero", []string{launch(0, 1), kernel(10, 5, 1)}, "passed 0/2"},
	})
}

func TestOverrun(t *testing.T) {
	hip := func(id, handle string) string {
		return slice("cuda_runtime", "hipLaunchKernel", 1, 1, 10, 1, `"correlation":`+id+`,"stream":"`+handle+`"`)
	}
	runCases(t, kernelOverrun, []ruleCase{
		{"only the long kernel is flagged", []string{kernel(100, 9000, 1), kernel(200, 10, 2), kernel(300, 10, 3)}, "warned 1/3 overrun"},
		{"a dependent launch may start early", []string{kernel(100, 9000, 1), kernel(110, 9100, 2)}, "passed 0/2"},
		{"a short kernel may end first", []string{kernel(100, 50, 1), kernel(120, 10, 2)}, "passed 0/2"},
		{"a graph's kernels run side by side", []string{kernel(100, 9000, 1), kernel(200, 10, 1)}, "passed 0/2"},
		{"a graph's kernel overruns the next launch", []string{kernel(100, 9000, 1), kernel(200, 10, 1), kernel(300, 10, 2)}, "warned 1/3 overrun"},
		{"devices are independent", []string{kernel(100, 9000, 1), kernelOn(1, 7, 200, 10, 2)}, "passed 0/2"},
		{"ROCm streams share a lane", []string{hip("1", "0xa"), hip("2", "0xb"), kernel(100, 9000, 1), kernel(200, 10, 2)}, "passed 0/2"},
		{"annotate's lanes are not streams", []string{kernel(100, 9000, 1),
			slice("kernel", "k", 0, 7, 200, 10, `"device":0,"stream":7,"original_stream":8,"correlation":2`)}, "passed 0/2"},
	})
}

func TestLaunchWithoutKernel(t *testing.T) {
	later := launch(9000, 9) + "," + kernel(9010, 5, 9)
	begin, end := api("cudaStreamBeginCapture", 50, 7), api("cudaStreamEndCapture", 200, 8)
	runCases(t, launchWithoutKernel, []ruleCase{
		{"a lost kernel is a warning", []string{launch(100, 1), later}, "warned 1/2 work_missing"},
		{"a backlog at the end is a note", []string{launch(100, 1), kernel(9000, 500, 1), launch(200, 2), launch(9400, 3)}, "passed 2/3 work_after_end"},
		{"launches long after the last device event are a note", []string{launch(100, 1), kernel(110, 5, 1), launch(50_000, 2), launch(900_000, 3)}, "passed 2/3 work_after_end"},
		{"work may name its launch by External id", []string{launch(100, 1), slice("kernel", "k", 0, 7, 110, 5, `"External id":1`), launch(9000, 9)}, "passed 0/2"},
		{"a driver call may have the work of its runtime call", []string{
			launch(100, 1), slice("cuda_driver", "cuLaunchKernel", 100, 100, 101, 3, `"correlation":2`), kernel(110, 5, 2), later}, "passed 0/3"},
		{"captured launches run nothing", []string{begin, launch(100, 1), end, launch(300, 2), later}, "warned 1/2 work_missing"},
		{"a capture may begin before the trace", []string{launch(100, 1), end, later}, "passed 0/1"},
		{"a capture may outlast the trace", []string{begin, launch(100, 1)}, "not_applicable 0/0"},
		{"another process's capture excuses nothing", []string{begin, apiOf(2, "cudaLaunchKernel", 100, 1), end, later}, "warned 1/2 work_missing"},
		{"host functions are not kernels", []string{api("cudaLaunchHostFunc", 100, 1), later}, "passed 0/1"},
		{"no device work at all", []string{launch(100, 1)}, "warned 1/1 no_device_work"},
		{"a kernel without a time still answers", []string{launch(5e9, 1), kernel(0, 0, 1)}, "passed 0/1"},
	})
}

func TestACutFileIsNotBlamedOnTheProfiler(t *testing.T) {
	for _, events := range []string{launch(100, 1), launch(100, 1) + "," + kernel(110, 5, 1) + "," + launch(9000, 2)} {
		findings := apply(launchWithoutKernel, loadText(t, `{"traceEvents":[`+events+`,{"ph":`)).Findings
		if len(findings) != 1 || !strings.Contains(findings[0].Impact, "that is lost") || strings.Contains(findings[0].Impact, "profiler") {
			t.Errorf("got %+v", findings)
		}
	}
}

func TestHiddenSlices(t *testing.T) {
	op := func(ts, dur float64) string { return slice("cpu_op", "op", 1, 1, ts, dur, "") }
	frame := func(ts, dur float64) string { return slice("python_function", "f", 1, 1, ts, dur, "") }
	runCases(t, hiddenSlices, []ruleCase{
		{"nested and adjacent slices, in any order", []string{op(20, 10), op(10, 10), op(10, 20), op(30, 5)}, "passed 0/4"},
		{"a child outlives its parent", []string{op(15, 10), op(10, 10)}, "passed 1/2 hidden_slice"},
		{"an annotation straddles the frames that open and close it", []string{frame(10, 5), slice("user_annotation", "step", 1, 1, 12, 20, ""), frame(30, 5)}, "passed 0/3"},
		{"a frame outlives its caller", []string{frame(10, 10), frame(15, 10)}, "passed 1/2 hidden_slice"},
		{"frames are out of order", []string{frame(30, 10), frame(35, 10), frame(15, 10), frame(10, 10), frame(12, 2)}, "passed 2/5 hidden_slice"},
		{"kernels overlap", []string{kernel(10, 10, 1), kernel(19.6, 10, 1), kernelOn(1, 7, 15, 10, 2)}, "passed 1/3 hidden_device_work"},
	})
}

func TestDamage(t *testing.T) {
	whole := launch(1, 1)
	for text, want := range map[string]string{
		"[" + whole + "]":   "passed 0/1",
		"[" + whole + ",":   "failed 1/1 cut_file",
		"[" + whole + ",7]": "passed 1/1 not_an_event",
		`[{"ph":"X","cat":"cpu_op","name":"a","ts":1,"dur":-1}]`:            "warned 1/1 no_duration",
		"[" + strings.Replace(whole, `"External id":1`, `"x":inf`, 1) + "]": "failed 1/1 bare_value",
	} {
		if got := outcome(apply(fileDamage, loadText(t, text))); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestOneCutIsOneError(t *testing.T) {
	severities := map[string]Severity{}
	for _, f := range apply(fileDamage, loadText(t, "["+launch(1, 1)+`,{"ph":"X","na`)).Findings {
		severities[f.Code] = f.Severity
	}
	if want := map[string]Severity{"cut_file": Error, "cut_event": Note}; !maps.Equal(severities, want) {
		t.Errorf("got %v, want %v", severities, want)
	}
}

func TestACriticalPathsLaneHoldsNoCollectives(t *testing.T) {
	runCases(t, ncclMetadata, []ruleCase{{"named after the op", []string{slice("critical_path", "record_param_comms", 9, 0, 10, 5, "")}, "not_applicable 0/0"}})
}

func TestRecordingStopped(t *testing.T) {
	// Thirty like ops, of which the first few have their launch and kernel.
	recorded := func(count int, more ...string) []string {
		for i := range 30 {
			at := float64(100 + 20*i)
			more = append(more, slice("cpu_op", "aten::mm", 100, 100, at, 10, ""))
			if i < count {
				more = append(more, launch(at+1, i+1), kernel(at+8, 5, i+1))
			}
		}
		return more
	}
	runCases(t, recordingStopped, []ruleCase{
		{"all is recorded", recorded(30), "passed 0/30"},
		{"the device's records end early", recorded(5), "warned 25/30 device_not_recorded"},
		{"a later call shows that recording went on", recorded(5, api("cudaDeviceSynchronize", 900, 99)), "passed 0/30"},
		{"a trace without a device", recorded(0), "not_applicable 0/0"},
	})
}

func TestEpochTimesAreWrittenExactly(t *testing.T) {
	if got := micros(1682725898094192_000); got != "1682725898094192.0" {
		t.Errorf("got %s", got)
	}
}
