package source

import (
	"strconv"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
)

var rankWord = lazy.Regexp(`(?i)(?:^|[^a-z])rank[-_]?(\d{1,6})(?:\D|$)`)

// RankInName returns the rank that the name of a file or folder spells out, as in rank3 or rank_3.
func RankInName(name string) (rank int, found bool) {
	match := rankWord().FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	rank, err := strconv.Atoi(match[1])
	return rank, err == nil
}
