package breakdown

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A RankAccount is one device of one rank, over all the rank's cycles.
type RankAccount struct {
	Rank int
	Account
}

// Merge joins the cycles of each rank. The result is ordered by rank and device.
func Merge(traces []pertrace.Result[Summary]) (merged []RankAccount) {
	type key struct {
		rank   int
		device int64
	}
	places := map[key]int{}
	var charges []map[Charge]int64 // for each of merged
	for _, t := range traces {
		for _, a := range t.Value.Accounts {
			at, seen := places[key{t.Rank, a.Device}]
			if !seen {
				at, merged = len(merged), append(merged, RankAccount{t.Rank, Account{Device: a.Device}})
				places[key{t.Rank, a.Device}], charges = at, append(charges, map[Charge]int64{})
			}
			merged[at].add(a)
			addCharges(charges[at], a.Charges)
		}
	}
	for at := range merged {
		merged[at].Charges = sortedCharges(charges[at])
	}
	slices.SortFunc(merged, func(a, b RankAccount) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Device, b.Device))
	})
	return merged
}

// add takes in all but the charges.
func (a *Account) add(other Account) {
	a.Total.Add(other.Total)
	a.Between.Add(other.Between)
	a.Outside.Add(other.Outside)
	a.Steps = append(a.Steps, other.Steps...)
	for key, time := range other.Scheduler {
		if a.Scheduler == nil {
			a.Scheduler = PartTimes{}
		}
		a.Scheduler.add(key, time)
	}
	a.Launches.add(other.Launches)
	for _, c := range other.Copies {
		a.Copies = addCopies(a.Copies, c)
	}
	sortCopies(a.Copies)
}
