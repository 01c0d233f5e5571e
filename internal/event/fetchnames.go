package event

import (
	"slices"
	"strings"
	"unicode"
)

// isFetchRange recognises an annotation around the wait for the next batch.
//
// Frameworks and users spell the same few phrases in many ways: Lightning's
// "[pl][profile][_TrainingEpochLoop].train_dataloader_next", TorchRec's
// "## next_batch ##", TorchTNT's "train.next(data_iter)", or just "Data Loading". So
// the last part of the name is reduced to its letters and compared whole. A
// name that only mentions data, such as "copy_batch_to_gpu", is not a fetch.
func isFetchRange(name string) bool {
	const longest = 200 // no such name is longer, and most long names are distinct
	if hasPrefix(name, "enumerate(DataLoader)#", "enumerate(DataPipe)#") {
		return true
	}
	if len(name) > longest || hasPrefix(name, stepPrefix) {
		return false
	}
	last := name[strings.LastIndexAny(name, "./:]")+1:]
	letters := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, last)
	if hasPrefix(name, "[pl][profile]") && slices.Contains(lightningFetches, letters) {
		return true
	}
	for _, stage := range []string{"training", "train", "validation", "val", "eval", "test"} {
		if rest, ok := strings.CutPrefix(letters, stage); ok {
			letters = rest
			break
		}
	}
	// Lightning's hook train_dataloader builds the loader; it does not wait for a batch.
	return slices.Contains(fetchPhrases, letters) && (letters != "dataloader" || !hasPrefix(name, "[pl][profile]"))
}

var lightningFetches = []string{"valnext", "testnext", "predictnext", "gettrainbatch", "fetchnexttrainbatch"}

var fetchPhrases = []string{
	"dataloader", "dataloadernext", "dataloaderiter", "dataloaderiteration", "dataloaderwait", "nextdataloader",
	"dataloading", "dataload", "loaddata", "loadingdata", "datafetch", "datafetching", "fetchdata", "datawait", "waitfordata",
	"nextbatch", "getbatch", "getnextbatch", "fetchbatch", "fetchnextbatch", "loadbatch", "batchloading", "batchfetch",
	"batchgenerator", "getbatchsamples", "nextdataiter",
}

// fetchFrames are the functions through which each library hands out its next
// batch. An empty function stands for all of that file.
var fetchFrames = []struct{ path, function string }{
	{"torch/utils/data/dataloader.py", ""},
	{"torchdata/stateful_dataloader/", "__next__"},
	{"torchdata/nodes/", "__next__"},
	{"accelerate/data_loader.py", "__iter__"},
	{"transformers/trainer.py", "get_batch_samples"},
	{"datasets/iterable_dataset.py", "__iter__"},
	{"/loops/fetchers.py", "__next__"}, // Lightning, under either package name
	{"nvidia/dali/plugin/", "__next__"},
	{"torchtitan/", "batch_generator"},
	{"megatron/core/rerun_state_machine.py", "__next__"},
	{"megatron/energon/", "__next__"},
	{"deepspeed/runtime/dataloader.py", "__next__"},
	{"webdataset/pipeline.py", "iterator"},
	{"ffcv/loader/epoch_iterator.py", "__next__"},
	{"ray/data/iterator.py", "_create_iterator"},
}

func isFetchFrame(file, function string) bool {
	for _, f := range fetchFrames {
		if (f.function == function || f.function == "") && strings.Contains(file, f.path) {
			return true
		}
	}
	return false
}
