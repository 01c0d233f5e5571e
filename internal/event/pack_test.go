package event

import (
	"context"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
)

func loadRecords(t *testing.T, records []Record, jobs int, amendments ...Amendment) *Trace {
	read := func(_ context.Context, _ Input, b *Builder) error {
		for _, r := range records {
			if err := b.Add(r); err != nil {
				return err
			}
		}
		return nil
	}
	// The bytes account for so many events.
	trace, err := Load(t.Context(), source.FromBytes("t", make([]byte, len(records))), ReadOptions{Jobs: jobs}, read, amendments...)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

// randomRecord has args that vary in no bits, in low ones, in high ones or in all.
func randomRecord(rng *rand.Rand, index int) Record {
	anyWidth := func(most int64) int64 { return rng.Int64N(most) >> rng.IntN(63) }
	r := Record{
		Phase: Slice, Category: []string{"cpu_op", "kernel"}[rng.IntN(2)], Name: strconv.Itoa(rng.IntN(50)),
		Lane:  Lane{Pid: ID{Number: 1}, Tid: ID{Number: rng.Int64N(3)}},
		Start: anyWidth(MaxTime) * int64(1-2*rng.IntN(2)), Duration: anyWidth(MaxDuration),
	}
	args := []Member{
		{"constant", IntValue(7)}, {"correlation", IntValue(int64(index))}, {"address", IntValue(1<<46 + rng.Int64N(1<<20)<<9)},
		{"wide", IntValue(anyWidth(1 << 62))}, {"text", StringValue(r.Name)}, {"also wide", IntValue(rng.Int64N(1 << 62))},
		{"either", []Value{IntValue(1), StringValue("a")}[rng.IntN(2)]},
	}
	r.Args = append(r.Args, args[rng.IntN(len(args)+1):]...)
	return r
}

func TestAPackedTraceGivesBackEveryRecord(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, count := range []int{1, pageRows, 3*pageRows + 1} {
		records := make([]Record, count)
		for i := range records {
			records[i] = randomRecord(rng, i)
		}
		trace := loadRecords(t, records, 1+count%7, func(_ *Trace, replace func(int, Record)) {
			for i := count / 2; i < count; i += 1 + rng.IntN(2) {
				records[i] = randomRecord(rng, i)
				replace(i, records[i])
			}
		})
		for i, want := range records {
			e := trace.At(i)
			if got := e.Record(); !reflect.DeepEqual(got, want) || e.Arg(Correlation).IntOr(int64(i)) != int64(i) {
				t.Fatalf("event %d of %d is %v, not %v", i, count, got, want)
			}
		}
	}
}

func TestWhatEventsShareIsStoredOnce(t *testing.T) {
	records := make([]Record, 2*pageRows)
	for i := range records {
		records[i] = Record{Phase: Slice, Category: "kernel", Name: "k", Start: 1e18 + int64(i)*1e5, Duration: 5e4, Args: []Member{
			{"device", IntValue(0)}, {"stream", IntValue(7)}, {"correlation", IntValue(1e9 + int64(i))}, {"grid", ParseValue([]byte("[8,1,1]"))},
		}}
	}
	if size := loadRecords(t, records, 1).Bytes() / int64(len(records)); size > 19 {
		t.Errorf("an event takes %d bytes", size)
	}
}

func TestArgIDsAreEqualOnlyForEqualValues(t *testing.T) {
	values := []Value{{}, IntValue(0), IntValue(1), IntValue(-1), IntValue(1 << 62), StringValue("1"), ParseValue([]byte("[1]"))}
	records := make([]Record, 2*len(values))
	for i := range records {
		if records[i] = (Record{Phase: Slice, Category: "cpu_op"}); i%len(values) > 0 {
			records[i].Args = []Member{{InputDims.String(), values[i%len(values)]}}
		}
	}
	trace := loadRecords(t, records, 1)
	for i, a := range trace.Events() {
		for j, b := range trace.Events() {
			if isEqual := a.ArgID(InputDims) == b.ArgID(InputDims); isEqual != (i%len(values) == j%len(values)) {
				t.Errorf("%v and %v have the ids %d and %d", a.Arg(InputDims), b.Arg(InputDims), a.ArgID(InputDims), b.ArgID(InputDims))
			}
		}
	}
}
