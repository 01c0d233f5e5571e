package index_test

import (
	"fmt"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

func frame(name string, start, end int) string {
	return it.Host("python_function", name, 1, start, end)
}

func TestUserFrames(t *testing.T) {
	const outer = "train.py(1): main"
	for name, isUsers := range map[string]bool{
		"model.py(5): forward":                                    true,
		"torchvision/models/resnet.py(89): forward":               true,
		"/usr/lib/python3/dist-packages/timm/vit.py(1): forward":  true,
		"<ipython-input-3-ab>(2): step":                           true,
		`demo\nets\utils.py(8): pad`:                              true,
		"torch/nn/modules/module.py(1501): _call_impl":            false,
		`torch\nn\modules\module.py(1501): _call_impl`:            false,
		`C:\env\Lib\site-packages\torch\_ops.py(1): __call__`:     false,
		`C:\Python312\Lib\contextlib.py(81): inner`:               false,
		"/env/lib/python3.12/site-packages/torch/_ops.py(1): run": false,
		"/usr/lib/python3.12/contextlib.py(81): inner":            false,
		"/tmp/torchinductor_me/ab/cab.py(50): call":               false,
		"<built-in method relu of type object at 0x7f>":           false,
		"<frozen runpy>(88): _run_code":                           false,
		"nn.Module: Linear_0":                                     false,
	} {
		x, want := it.Events(t, frame(outer, 1, 30), frame(name, 5, 25), it.Op("op", 10, 20)), outer
		if isUsers {
			want = name
		}
		same(t, name, x.Source(nodeNamed(t, x, "op")), want)
	}
	x := it.Events(t, it.Host("cpu_op", "outer", 1, 5, 25, `"Call stack":"torch/nn/functional.py(9): relu;net.py(3): forward;train.py(1): main"`), it.Op("op", 10, 20))
	same(t, "stack in args", x.Source(nodeNamed(t, x, "op")), "net.py(3): forward")
}

func TestModuleClass(t *testing.T) {
	for name, want := range map[string]string{"Conv2d_12": "Conv2d", "Block_1_0": "Block_1", "ResNet50": "ResNet50", "Odd_": "Odd_", "_3": "_3"} {
		same(t, name, index.ModuleClass(name), want)
	}
}

func TestBackwardLinks(t *testing.T) {
	numbered := func(name string, thread, number, start, end int) string {
		return it.Host("cpu_op", name, thread, start, end, fmt.Sprintf(`"Sequence number":%d`, number))
	}
	arrow := func(phase string, thread, at int) string {
		return fmt.Sprintf(`{"ph":%q,"cat":"fwdbwd","name":"fwdbwd","id":1,"pid":100,"tid":%d,"ts":%d,"bp":"e"}`, phase, thread, at)
	}
	backward := func(thread int, events ...string) []string {
		return append(events, numbered(event.BackwardPrefix+"MmBackward0", thread, 4, 100, 150), numbered("MmBackward0", thread, 4, 105, 145),
			it.Host("cpu_op", "gradient", thread, 110, 120))
	}
	var laterOps []string
	for i := range 300 {
		laterOps = append(laterOps, numbered("later", 1, 4, 200+10*i, 205+10*i))
	}
	for name, c := range map[string]struct {
		events []string
		want   string
	}{
		"many later ops":       {backward(2, append(laterOps, numbered("a", 1, 4, 10, 20))...), "a"},
		"an id used again":     {backward(2, it.Op("a", 10, 20), it.Op("b", 200, 210), arrow("s", 1, 10), arrow("f", 2, 105), arrow("s", 1, 200)), "a"},
		"last with the number": {backward(2, numbered("a", 1, 4, 10, 20), numbered("b", 1, 4, 30, 40), numbered("c", 1, 5, 50, 60)), "b"},
		"on one thread":        {backward(1, numbered("a", 1, 4, 10, 20)), "a"},
		"not a later op":       {backward(2, numbered("a", 1, 4, 10, 20), numbered("b", 1, 4, 200, 210)), "a"},
		"arrow before number":  {backward(2, numbered("a", 1, 4, 10, 20), numbered("b", 3, 4, 30, 40), arrow("s", 1, 10), arrow("f", 2, 105)), "a"},
		"before the trace":     {backward(2, numbered("a", 1, 9, 10, 20), arrow("f", 2, 105)), ""},
		"another process":      {backward(2, it.Slice("cpu_op", "a", 200, 1, 10, 20, `"Sequence number":4`)), ""},
		"no wrapper":           {[]string{numbered("a", 1, 4, 10, 20), numbered("MmBackward", 2, 4, 105, 145), it.Host("cpu_op", "gradient", 2, 110, 120)}, "a"},
	} {
		x := it.Events(t, c.events...)
		same(t, name, x.Name(x.Forward(nodeNamed(t, x, "gradient"))), c.want)
	}

	for want, events := range map[string][]string{
		"net.py(3): forward":  backward(2, frame("net.py(3): forward", 5, 25), numbered("a", 1, 4, 10, 20)),
		"train.py(9): step":   backward(2, frame("train.py(9): step", 90, 160), it.Op("a", 10, 20), it.Annotation("ProfilerStep#1", 1, 200)),
		"fn.py(7): backwards": backward(1, frame("net.py(3): forward", 5, 25), numbered("a", 1, 4, 10, 20), frame("fn.py(7): backwards", 107, 130)),
	} {
		x := it.Events(t, events...)
		same(t, "charged source", x.ChargedSource(nodeNamed(t, x, "gradient")), want)
	}
}

func TestHostTime(t *testing.T) {
	x := it.Events(t,
		it.Annotation("ProfilerStep#1", 10, 200), it.Kernel("k", 7, 1, 10, 200),
		frame(`torch\utils\data\dataloader.py(6): __next__`, 10, 20), it.Op("aten::stack", 12, 14),
		it.Op("aten::item", 20, 30), it.Op("aten::_local_scalar_dense", 21, 29), it.Call("cudaMemcpyAsync", 2, 22, 23),
		// This one reads a tensor on the CPU.
		it.Op("aten::item", 30, 40), it.Op("aten::_local_scalar_dense", 31, 39),
		frame("train.py(9): step", 50, 100), it.Host("cpu_op", event.BackwardPrefix+"MmBackward0", 2, 60, 90),
		it.Annotation("log", 100, 110), it.Call("cudaDeviceSynchronize", 3, 110, 130))
	got := map[string]int64{}
	for s := range x.HostTime(x.MainThread, interval.Interval{Start: 10 * micro, End: 200 * micro}) {
		cause, node := x.Explain(s)
		got[causeNames[cause]+" "+x.Name(node)] += s.Length() / micro
	}
	same(t, "causes", got, map[string]int64{
		`dataloader torch\utils\data\dataloader.py(6): __next__`: 10, "sync aten::item": 10, "op aten::item": 10, "untraced ": 80,
		"python train.py(9): step": 20, "op " + event.BackwardPrefix + "MmBackward0": 30, "annotation log": 10, "sync cudaDeviceSynchronize": 20,
	})
}

var causeNames = map[index.HostCause]string{
	index.InDataLoader: "dataloader", index.InSync: "sync", index.InOp: "op", index.InPython: "python", index.InAnnotation: "annotation", index.Untraced: "untraced",
}
