package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
)

// TraceLens's TraceFuse gives every event the arg "rank", and adds a multiple of
// the rank to its pid, its id and the arg that links launches. It keeps each
// former value in an arg named NAME_raw. It writes no top-level key.

const (
	fusedRank = "rank"
	rawSuffix = "_raw"

	fusedLacks = "TraceLens merged it, and keeps no process groups, hosts or GPU properties, and by default no Python frames"
)

var errNotFused = errors.New("not a merge by TraceLens")

// splitFused has to read the file at once, since nothing else tells its ranks.
func splitFused(ctx context.Context, file source.File, temp *source.Temp) (parts []source.File, err error) {
	spool, err := temp.NewSpool()
	if err != nil {
		return nil, err
	}
	var (
		byRank = map[int64]*piece{}
		traces []listing
		pieces []*piece
		last   *piece
		patch  chrome.Patch
	)
	meta, err := scanWhole(ctx, file, func(e event.Event) error {
		rank := e.ArgNamed(fusedRank).IntOr(-1)
		switch isRanked := rank >= 0 && rank < maxRank; {
		case e.Phase() == event.Metadata && (!isRanked || !e.ArgNamed(event.FusedPid).Exists()): // the names that later versions give to processes
			return nil
		case last == nil && (!isRanked || !e.ArgNamed(event.FusedPid).Exists()):
			return errNotFused
		case !isRanked:
			return fmt.Errorf("the event %q has no rank, though TraceLens gives one to each; pass the ranks' own traces", e.Name())
		case byRank[rank] == nil && len(pieces) == maxPieces:
			return errTooMany
		case byRank[rank] == nil:
			byRank[rank] = newPiece(spool)
			traces, pieces = append(traces, listing{Rank: int(rank)}), append(pieces, byRank[rank])
		}
		last = byRank[rank]
		unfuse(e, &patch)
		return last.add(&patch, e.Text())
	})
	switch {
	case errors.Is(err, errNotFused) || err == nil && last == nil:
		return nil, nil
	case err != nil:
		return nil, err
	}
	shareDamage(meta, pieces, last)
	for i, name := range partNames(traces) {
		if err := pieces[i].finish(append(sharedKeys(meta), lacking(fusedLacks))); err != nil {
			return nil, err
		}
		parts = append(parts, file.Extracted(name, pieces[i].size, pieces[i].text))
	}
	return parts, nil
}

// unfuse sets the patch that gives an event its own ids again.
func unfuse(e event.Event, patch *chrome.Patch) {
	patch.Reset()
	patch.RemoveArg(fusedRank)
	for key, value := range e.Args() {
		switch key {
		case event.FusedPid, "id" + rawSuffix:
			patch.Set(key[:len(key)-len(rawSuffix)], []byte(value.JSON()))
		case "correlation" + rawSuffix, "External id" + rawSuffix:
			patch.SetArg(key[:len(key)-len(rawSuffix)], []byte(value.JSON()))
		default:
			continue
		}
		patch.RemoveArg(key)
	}
}

// sharedKeys returns the top-level keys of a merged file that hold for each trace in it.
func sharedKeys(meta *event.Meta) []event.Member {
	return slices.DeleteFunc(slices.Clone(meta.Members), func(m event.Member) bool {
		return slices.Contains([]string{event.MergedKey, event.LossesKey, source.WrittenByKey, "distributedInfo"}, m.Key)
	})
}

func lacking(what string) event.Member {
	return event.Member{Key: event.LacksKey, Value: event.StringValue(what)}
}
