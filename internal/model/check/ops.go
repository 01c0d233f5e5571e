package check

import (
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

var ncclMetadata = Rule{
	Name:    "nccl_metadata",
	Summary: "Each collective states its name, type, sizes and group size.",
	Doc: "A record_param_comms op that lacks Collective name, dtype, In msg nelems, Out msg nelems or Group size is a warning. " +
		"Older PyTorch wrote none of them; such a trace gets one finding that says so.",
	check: checkCollectiveFields,
}

var (
	fieldsMissing = fault{"fields_missing", Warning, "collective records lack some of their metadata",
		"Times are correct. The message size and bandwidth of these collectives may be unknown."}
	fieldsNeverWritten = fault{"fields_never_written", Warning, "collective records have none of their metadata, as in traces of older PyTorch",
		"Times are correct, but message sizes and bandwidths may be unknown. A current PyTorch records them."}
)

// collectiveFields are in the order in which PyTorch's validator lists them.
var collectiveFields = []event.Key{event.CollectiveName, event.GroupSize, event.InElements, event.OutElements, event.ElementType}

func missingFields(e event.Event) (names []string) {
	for _, key := range collectiveFields {
		if !e.Arg(key).Exists() {
			names = append(names, key.String())
		}
	}
	return names
}

func checkCollectiveFields(p *pass) {
	if p.trace.Meta().Recorder() != "" { // only Kineto writes these args
		return
	}
	p.checked = len(p.collectives)
	kind := &fieldsNeverWritten
	if slices.ContainsFunc(p.collectives, func(position int32) bool { return len(missingFields(p.at(position))) < len(collectiveFields) }) {
		kind = &fieldsMissing
	}
	for _, position := range p.collectives {
		if len(missingFields(p.at(position))) > 0 {
			p.flag(kind, position, noEvent, 0)
		}
	}
	p.describe = func(f flag) string {
		e := p.at(f.event)
		return fmt.Sprintf("'record_param_comms' at ts=%sus missing metadata: %s", micros(e.Start()), pythonList(missingFields(e)))
	}
}

var backwardSequence = Rule{
	Name:    "backward_seq_id_uniqueness",
	Summary: "A sequence number belongs to one backward op.",
	Doc: "Numbers are compared within one process and one forward thread, as each thread counts from 0. " +
		"The same op may run again with its number. Each further op that uses the number is an error.",
	check: checkSequenceNumbers,
}

var sequenceShared = fault{"sequence_shared", Error, "backward ops reuse the sequence number of a different op",
	"Times are correct, but backward work may be attributed to the wrong forward op or module."}

// A sequence names one node of an autograd graph.
type sequence struct {
	counter
	number int64
}

// A counter gives out sequence numbers.
type counter struct {
	pid    event.ID
	thread int64
}

func sequenceOf(e event.Event) (sequence, bool) {
	number, ok := e.Arg(event.SequenceNumber).Int()
	return sequence{counter{e.Lane().Pid, e.Arg(event.ForwardThread).IntOr(-1)}, number}, ok && number >= 0
}

func backwardOp(e event.Event) string { return event.BackwardOp(e.Name()) }

func checkSequenceNumbers(p *pass) {
	type use struct {
		sequence
		op string
	}
	var counters list.Tally[counter, map[int64]int32] // the first user of each number
	last := 0
	seen, sharers := map[use]bool{}, map[sequence][]string{}
	for _, position := range p.backwards {
		e := p.at(position)
		key, ok := sequenceOf(e)
		if !ok {
			continue
		}
		p.checked++
		at := counters.PositionNear(&last, key.counter, nil)
		if counters.Rows[at] == nil {
			counters.Rows[at] = map[int64]int32{}
		}
		if owner, taken := counters.Rows[at][key.number]; !taken {
			counters.Rows[at][key.number] = position
		} else if op := backwardOp(e); op != backwardOp(p.at(owner)) {
			p.flag(&sequenceShared, position, owner, 0)
			if !seen[use{key, op}] {
				seen[use{key, op}], sharers[key] = true, append(sharers[key], op)
			}
		}
	}
	p.describe = func(f flag) string {
		const mostListed = 20
		key, _ := sequenceOf(p.at(f.event))
		others := sharers[key]
		listed := append([]string{backwardOp(p.at(f.other))}, others[:min(len(others), mostListed-1)]...)
		return fmt.Sprintf("Sequence number %d shared by %d backward ops: %s", key.number, len(others)+1, pythonList(listed))
	}
}
