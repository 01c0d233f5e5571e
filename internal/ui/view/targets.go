package view

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/out/html"
)

// A target is where a table's row or a finding leads on the timeline.
type target struct {
	Label string `json:"label"`
	Ranks []int  `json:"ranks"` // to stack; none keeps those that the page opens with
	Step  *int   `json:"step"`  // to show
	Finds bool   `json:"finds"` // it has instances

	instances engine.Instances
}

// targets have keys that depend only on what they are of, so a URL outlasts the server that gave it.
type targets struct {
	viewing  *engine.Viewing
	byKey    sync.Map
	remedies sync.Mutex // a diagnosis is not made for several goroutines
}

func (ts *targets) add(t target, identity ...any) string {
	t.Finds, t.Label = t.instances != nil, html.Text(t.Label)
	if !t.Finds && t.Step == nil && len(t.Ranks) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", identity))
	key := hex.EncodeToString(sum[:6])
	ts.byKey.Store(key, t)
	return key
}

func (ts *targets) addRow(block string, report *table.Report, t *table.Table, cells []any) string {
	r := row{block: block, report: report, table: t, cells: cells}
	found := target{Label: r.label(), Ranks: r.ranks(ts.viewing), instances: r.instances()}
	if step, has := r.number("step"); has {
		found.Step = &step
	}
	return ts.add(found, block, cells)
}

func (ts *targets) addFinding(found *diagnosis.Result, f diagnosis.Finding) string {
	t := target{Label: f.Title, instances: engine.Remedied(f.Code)}
	switch {
	case f.Code == "memory_growth":
		t.instances = engine.Allocations()
	case !diagnosis.ChangesTraces(f.Code):
		// What concerns transfers or whole ranks shows in the calls that its remedy shortens, or else in all.
		remedy, _ := found.Remedy(f.Code)
		t.instances = engine.Calls(func(p *comm.Part, _ *comm.Group) bool {
			ts.remedies.Lock()
			defer ts.remedies.Unlock()
			return remedy.Transfer == nil || remedy.Transfer(p) < 1
		})
		t.Ranks = stageRanks(found)
	}
	if late := found.Stragglers.Verdict; f.Code == "straggler" && len(late) > 0 {
		t.instances = withStalls(t.instances, late[0].Place)
	}
	if f.Phase != "" && len(found.Verdicts) > 1 {
		t.instances = engine.InPhase(f.Phase, t.instances)
	}
	return ts.add(t, f.Code, f.Phase, f.Title)
}

// withStalls adds the stretches of the critical path that have one of some names.
func withStalls(calls engine.Instances, names []string) engine.Instances {
	stalls := engine.Stretches(timeline.Path, func(l timeline.Label) bool { return slices.Contains(names, l.Name) })
	return func(line *engine.Timeline) timeline.Filter {
		f := calls(line)
		f.Stretch = stalls(line).Stretch
		return f
	}
}

// mostRanks is how many a target stacks.
const mostRanks = 8

// findTarget waits for the tables, if a URL from an earlier server names one of their rows.
func (s *Server) findTarget(ctx context.Context, key string) (target, error) {
	for _, page := range []*stage{&s.first, &s.whole} {
		if err := page.await(ctx); err != nil {
			return target{}, err
		}
		if t, known := s.targets.byKey.Load(key); known {
			return t.(target), nil
		}
	}
	return target{}, engine.Usagef("the link is to a row that this job's tables do not have")
}

func (s *Server) target(ctx context.Context, q *query) (any, error) {
	return s.findTarget(ctx, q.Get("target"))
}

// locate returns the first rank that has a text or a target's instances, or nothing.
func (s *Server) locate(ctx context.Context, q *query) (any, error) {
	match, err := s.matcher(ctx, q)
	if err = cmp.Or(err, s.first.await(ctx)); err != nil {
		return nil, err
	}
	ranks := []int{}
	for i := 0; i < len(s.viewing.Traces) && len(ranks) == 0 && err == nil; i++ {
		err = s.viewing.Use(ctx, i, "", func(line *engine.Timeline) error {
			matches, err := match(line)
			if matches != nil && matches.Count > 0 {
				ranks = append(ranks, s.viewing.Traces[i].Rank)
			}
			return err
		})
	}
	return ranks, err
}
