package stragglers

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func TestSkippingPlainHostWorkChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 4))
	for range 20 {
		c := randomJob(random)
		var text bytes.Buffer
		if err := run(t, c).WriteRank(&text, 1); err != nil {
			t.Fatal(err)
		}
		trace, err := importer.Load(t.Context(), source.FromBytes("rank.json", text.Bytes()), event.ReadOptions{Jobs: 1})
		if err != nil {
			t.Fatal(err)
		}
		x := index.Build(trace, index.Options{})
		skipping, thorough := newAccountant(x, newPlaceCounter(x)), newAccountant(x, newPlaceCounter(x))
		thorough.eventful = interval.Set{x.Extent}
		got, want := blankSteps(x.Steps), blankSteps(x.Steps)
		skipping.account(x.Steps, got)
		thorough.account(x.Steps, want)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", describe(c), got, want)
		}
	}
}
