package render

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
)

// ShortNames returns kernel or op names made safe and cut to width. Different
// names stay different.
func ShortNames(names []string, width int) []string {
	safe := make([]string, len(names))
	for i, name := range names {
		safe[i] = safetext.Escape(name)
	}
	return ShortenApart(safe, width, shortName)
}

// label is one distinct string on its way to being shown.
type label struct{ full, hint, shown string }

// ShortenApart cuts each string to width. Those that would then look alike get
// the words at which they differ, or failing that a number.
func ShortenApart(all []string, width int, cut func(string, int) string) []string {
	byFull := map[string]*label{}
	var labels []*label
	for _, s := range all {
		if byFull[s] == nil {
			byFull[s] = &label{full: s, shown: cut(s, width)}
			labels = append(labels, byFull[s])
		}
	}
	const rounds = 3
	for range rounds {
		for _, group := range lookalikes(labels) {
			for i, word := range differences(group) {
				l := group[i]
				if hint := strings.TrimSpace(l.hint + " " + word); l.shown != l.full && word != "" && widthOf(hint)+3 <= width/2 {
					l.hint, l.shown = hint, cut(l.full, width-widthOf(hint)-3)+" ["+hint+"]"
				}
			}
		}
	}
	number(labels, width)
	shown := make([]string, len(all))
	for i, s := range all {
		shown[i] = byFull[s].shown
	}
	return shown
}

func lookalikes(labels []*label) [][]*label {
	first := make(map[string]*label, len(labels))
	at := map[string]int{}
	var groups [][]*label
	for _, l := range labels {
		if i, ok := at[l.shown]; ok {
			groups[i] = append(groups[i], l)
		} else if other := first[l.shown]; other != nil {
			at[l.shown] = len(groups)
			groups = append(groups, []*label{other, l})
		} else {
			first[l.shown] = l
		}
	}
	return groups
}

// differences returns, for each string, the word that the fewest others share,
// or "" if they all have its every word.
func differences(group []*label) []string {
	first := compact(group[0].full)
	useCompact := slices.ContainsFunc(group[1:], func(l *label) bool { return compact(l.full) != first })
	words := make([][]string, len(group))
	holders := map[string]int{}
	for i, l := range group {
		text := l.full
		if useCompact {
			text = compact(text)
		}
		words[i] = strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		for _, w := range slices.Compact(slices.Sorted(slices.Values(words[i]))) {
			holders[w]++
		}
	}
	rarest := make([]string, len(group))
	for i := range group {
		best := 2 * len(group)
		for _, w := range words[i] {
			score := 2 * holders[w]
			if w[0] <= '9' {
				score++ // a name tells more than a number
			}
			if score < best {
				rarest[i], best = w, score
			}
		}
	}
	return rarest
}

func number(labels []*label, width int) {
	taken := make(map[string]bool, len(labels))
	for _, l := range labels {
		taken[l.shown] = true
	}
	n := 0
	for _, group := range lookalikes(labels) {
		for _, l := range group {
			for alike := l.shown; taken[l.shown] && alike != l.full; {
				n++
				suffix := " #" + strconv.Itoa(n)
				l.shown = cutRight(alike, width-len(suffix)) + suffix
			}
			taken[l.shown] = true
		}
	}
}

func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
