package jsonrepair

import (
	"bytes"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
)

// A locale is what an event's "ts" shows about how its writer spells numbers.
// That settles whether a "dur" of 1,250 is more than a thousand.
type locale struct {
	groupMark, decimalMark rune
	ungrouped              bool
}

// wholeKeys never hold a fraction.
var wholeKeys = keySet{
	"pid", "tid", "id", "External id", "external id", "correlation", "stream", "device", "context",
	"bytes", "Bytes", "shared memory", "Ev Idx", "Sequence number", "Python id", "Python parent id",
	"In msg nelems", "Out msg nelems", "Group size", "Total Allocated", "Total Reserved", "Seq",
	"wait_on_cuda_event_record_corr_id", "wait_on_cuda_event_id", "rank", "world_size", "sort_index",
}

const numberMarks = ",.' \u00a0\u202f\u2019"

func localeOf(text []byte) (l locale) {
	_, rest, found := bytes.Cut(text[:min(len(text), 64<<10)], []byte(`"ts":`))
	if !found {
		return l
	}
	rest = rest[jsonscan.Space(rest, 0):]
	size := len(rest) - len(bytes.TrimLeft(rest, "0123456789"+numberMarks))
	groups, marks := splitNumber(strings.TrimRight(string(rest[:size]), numberMarks))
	switch last := len(marks) - 1; {
	case len(groups) == 0:
	case len(groups[0]) > 3:
		l.ungrouped = true
		if last == 0 {
			l.decimalMark = marks[0]
		}
	case last > 0:
		l.groupMark = marks[0]
		if marks[last] != marks[0] {
			l.decimalMark = marks[last]
		}
	}
	return l
}

// splitNumber splits digits that single marks divide. It returns nothing for
// any other text.
func splitNumber(token string) (groups []string, marks []rune) {
	start := 0
	for i, r := range token {
		if r >= '0' && r <= '9' {
			continue
		}
		if i == start || !strings.ContainsRune(numberMarks, r) {
			return nil, nil
		}
		groups, marks = append(groups, token[start:i]), append(marks, r)
		start = i + len(string(r))
	}
	if start == len(token) {
		return nil, nil
	}
	return append(groups, token[start:]), marks
}

// read returns the JSON for a number in a local spelling, if its meaning is clear.
func (l locale) read(token, key string) (number string, ok bool) {
	digits := strings.TrimPrefix(token, "-")
	groups, marks := splitNumber(digits)
	if len(marks) == 0 {
		return "", false
	}
	last := len(marks) - 1
	hasFraction := marks[last] != marks[0]
	if last == 0 {
		hasFraction, ok = l.isDecimalMark(groups, marks[0], key)
		if !ok || hasFraction && marks[0] == '.' {
			return "", false
		}
	}
	fraction := ""
	if hasFraction {
		if marks[last] != ',' && marks[last] != '.' {
			return "", false
		}
		fraction, groups, marks = "."+groups[last+1], groups[:last+1], marks[:last]
	}
	if len(marks) > 0 && !isGrouping(groups, marks) {
		return "", false
	}
	number = token[:len(token)-len(digits)] + strings.Join(groups, "") + fraction
	return number, jsonscan.Valid([]byte(number))
}

// isDecimalMark decides what the only mark in a number is, if it can.
func (l locale) isDecimalMark(groups []string, mark rune, key string) (decimal, ok bool) {
	switch {
	case !isGrouping(groups, []rune{mark}):
		return true, !wholeKeys.has(key)
	case mark == l.groupMark:
		return false, true
	case mark == '.':
		return true, true
	case mark != ',' || wholeKeys.has(key):
		return false, true
	}
	// Kineto formats times and args by different routes, so an ungrouped ts
	// speaks for dur alone.
	return true, mark == l.decimalMark || l.ungrouped && key == "dur"
}

// isGrouping accepts groups of three, and the Indian 12,34,567.
func isGrouping(groups []string, marks []rune) bool {
	if len(groups[0]) > 3 || groups[0][0] == '0' || len(groups[len(groups)-1]) != 3 {
		return false
	}
	for i, mark := range marks {
		if size := len(groups[i+1]); mark != marks[0] || size < 2 || size > 3 {
			return false
		}
	}
	return true
}

// groupedInList matches a number such as 4,096 in a list.
var groupedInList = lazy.Regexp(`\b[1-9]\d{0,2}(,\d{3})+\b`)

// readList reads a list of whole numbers, or of such lists, whose digits are
// grouped: [8, 4,096]. That takes a group that is no number by itself, or a
// grouped ts and other commas that have a space after them. size is how much of
// text was looked at.
func (l locale) readList(text []byte) (list []byte, size int, ok bool) {
	var open brackets
	hasZeroGroup := false
	for size < len(text) && strings.IndexByte("[], -0123456789", text[size]) >= 0 {
		open.count(text[size])
		hasZeroGroup = hasZeroGroup || text[size] == '0' && text[size-1] == ',' && jsonscan.IsDigit(byteAt(text, size+1))
		size++
		if open.areClosed() {
			break
		}
	}
	if !hasZeroGroup && (l.groupMark != ',' || !bytes.Contains(text[:size], []byte(", "))) {
		return nil, size, false
	}
	list = groupedInList().ReplaceAllFunc(text[:size], func(number []byte) []byte { return bytes.ReplaceAll(number, []byte(","), nil) })
	return list, size, len(list) < size && jsonscan.Valid(list)
}
