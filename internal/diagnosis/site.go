package diagnosis

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Place is what the segments of one site have in common.
type Place struct {
	What   string         // an op, kernel, frame or kind of collective; "" for unrecorded host code
	Detail string         // a shape, a size or a source line, if the rule has one
	Group  string         // of a collective
	Cause  depgraph.Cause // set if What is the name that the critical path gives the segments
}

func (p Place) name() string { return cmp.Or(p.What, "unrecorded host code") }

func (p Place) detail() string {
	if p.Group == "" {
		return p.Detail
	}
	return strings.TrimSpace(p.Detail + " in group " + p.Group)
}

func (p Place) title() string { return strings.TrimSpace(brief(p.name()) + " " + p.detail()) }

// A Site is an op, kernel or piece of code where a rule found its fault.
type Site struct {
	Place
	// Module and Source are those of the longest occurrence, if recorded.
	Module, Source string
	Time           int64 // of which the remedy may remove only a part
	Longest        int64 // of its segments
}

// titleAmong adds a word of the whole name, if another site's is shortened to the same title.
func (s Site) titleAmong(sites []Site) string {
	wordsOf := func(name string) []string {
		return strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	words, isAmbiguous := wordsOf(s.What), false
	for _, other := range sites {
		if other.What != s.What && other.title() == s.title() {
			theirs := wordsOf(other.What)
			words, isAmbiguous = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(theirs, word) }), true
		}
	}
	if !isAmbiguous || len(words) == 0 {
		return s.title()
	}
	return s.title() + " [" + brief(words[0]) + "]"
}

// location words the module and source line, unless the title has them.
func (s Site) location() string {
	where := slices.DeleteFunc([]string{s.Module, brief(s.Source)}, func(p string) bool { return strings.Contains(s.title(), p) })
	if len(where) == 0 {
		return ""
	}
	return " (longest in " + strings.Join(where, ", ") + ")"
}

// Sites are where one rule found its fault in one trace.
type Sites struct {
	Longest []Site // the few that take the most time
	Time    int64  // of all
	OnPath  bool   // they were counted on the critical path
	// Removed is the time that the remedy takes away.
	Removed StepTimes
}

const (
	keptSites   = 6 // for each rule and trace
	longestName = 56
)

type siteTally struct {
	time, longest int64
	at            index.NodeID // of the longest
}

func (t *siteTally) add(at index.NodeID, time int64) {
	t.time += time
	if time > t.longest {
		t.longest, t.at = time, at
	}
}

// A siteCounter adds up one rule's sites in one trace. The zero value is empty.
type siteCounter struct {
	tallies  list.Tally[Place, siteTally]
	last     int          // a position in tallies: claims come in long runs of one site
	lastNode index.NodeID // of the last segment
}

func (c *siteCounter) add(found claim, time int64) {
	c.tallies.PositionNear(&c.last, found.Place, siteTally{at: found.at})
	c.tallies.Rows[c.last].add(found.at, time)
}

// addSegment counts some of a host segment under the name that the critical path gives it.
func (c *siteCounter) addSegment(x *index.Index, s *depgraph.Segment, detail string, time int64) {
	at := s.Node
	if s.Cause == depgraph.InPython {
		at = s.Frame
	}
	if keys := c.tallies.Keys; len(keys) == 0 || s.Node != c.lastNode || s.Cause != keys[c.last].Cause || detail != keys[c.last].Detail {
		c.last = c.tallies.PositionBy(x.NameID(s.Node), Place{What: x.Name(s.Node), Detail: detail, Cause: s.Cause}, siteTally{at: at})
		c.lastNode = s.Node
	}
	c.tallies.Rows[c.last].add(at, time)
}

// site returns the one at a position, without its module and source.
func (c *siteCounter) site(position int) Site {
	return Site{Place: c.tallies.Keys[position], Time: c.tallies.Rows[position].time, Longest: c.tallies.Rows[position].longest}
}

// longest copies the names, so that a summary does not keep its trace in memory.
func (c *siteCounter) longest(x *index.Index, removed StepTimes) Sites {
	all := c.tallies.Rows
	kept := Sites{Time: stats.Sum(stats.Of(all, func(s siteTally) int64 { return s.time })), Removed: removed}
	for _, position := range list.TopOf(len(all), keptSites, func(a, b *int) int { return compareSites(c.site(*a), c.site(*b)) }) {
		s := c.site(position)
		module, source := locate(x, all[position].at)
		s.What, s.Detail, s.Module, s.Source = strings.Clone(s.What), strings.Clone(s.Detail), strings.Clone(module), strings.Clone(source)
		kept.Longest = append(kept.Longest, s)
	}
	return kept
}

// locate returns the module and the user's frame of a node, or of its forward op.
func locate(x *index.Index, id index.NodeID) (module, source string) {
	if id == index.NoNode {
		return "", ""
	}
	if forward := x.Forward(id); forward != index.NoNode {
		id = forward
	}
	if modules := x.Modules(x.Nodes[id].Thread, x.Nodes[id].Start); len(modules) > 0 {
		module, _ = x.ModuleName(modules[len(modules)-1])
	}
	return module, x.Source(id)
}

func compareSites(a, b Site) int {
	if a.Time != b.Time {
		return cmp.Compare(b.Time, a.Time)
	}
	return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.Group, b.Group), a.Cause.Compare(b.Cause))
}

// siteSums adds up sites over a job.
type siteSums map[Place]Site

func (sums siteSums) add(s Site) {
	old := sums[s.Place]
	if old.Longest > s.Longest {
		old, s = s, old
	}
	s.Time += old.Time
	sums[s.Place] = s
}

// perStep returns the sites, longest first, with their times divided among so many steps.
func (sums siteSums) perStep(steps int) []Site {
	sites := slices.SortedFunc(maps.Values(sums), compareSites)
	for i := range sites {
		sites[i].Time /= int64(max(1, steps))
	}
	return sites
}

// brief shortens a name: a frame to its file's base name, a kernel to its function.
func brief(name string) string {
	if file, _, isFrame := strings.Cut(name, "): "); isFrame {
		name = name[strings.LastIndexByte(file, '/')+1:]
	} else if strings.HasPrefix(name, "void ") {
		name = event.KernelTitle(name)
	}
	name = event.WithoutEnumerate(event.BackwardOp(name))
	if letters := []rune(name); len(letters) > longestName {
		return string(letters[:longestName-1]) + "…"
	}
	return name
}
