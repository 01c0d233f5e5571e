package index

import (
	"slices"
	"strings"
)

// A nameRule gives a class to the names that contain one of its words, in any
// case. A word that begins with ^ must begin the name. The first rule wins.
type nameRule struct {
	class Class
	words []string
}

// A ruleTable tries all the words of some rules in one pass over a name, by
// looking up those that begin with each pair of its letters.
type ruleTable struct {
	rules  []nameRule
	byPair [1 << 10][]ruleWord
}

type ruleWord struct {
	text     string
	rule     int
	anchored bool
}

// pairAt numbers the two letters at a position. Other characters share their numbers.
func pairAt(text string, at int) int { return int(text[at]&31)<<5 | int(text[at+1]&31) }

func newRuleTable(rules []nameRule) *ruleTable {
	t := &ruleTable{rules: rules}
	for position, rule := range rules {
		for _, word := range rule.words {
			text, anchored := strings.CutPrefix(word, "^")
			t.byPair[pairAt(text, 0)] = append(t.byPair[pairAt(text, 0)], ruleWord{text, position, anchored})
		}
	}
	return t
}

// misleadingWords hold a rule's word by chance: a library's name, a helper type, small_reduce.
var misleadingWords = []string{"fbgemm", "deep_gemm", "reduced_divisor", "small"}

func (t *ruleTable) classOf(text string) Class {
	for _, word := range misleadingWords {
		text = strings.ReplaceAll(text, word, "")
	}
	first := len(t.rules)
	for at := range len(text) - 1 {
		for _, word := range t.byPair[pairAt(text, at)] {
			if word.rule < first && (at == 0 || !word.anchored) && strings.HasPrefix(text[at:], word.text) {
				first = word.rule
			}
		}
	}
	if first == len(t.rules) {
		return OtherCompute
	}
	return t.rules[first].class
}

func hasWord(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		if prefix, anchored := strings.CutPrefix(word, "^"); anchored {
			return strings.HasPrefix(text, prefix)
		}
		return strings.Contains(text, word)
	})
}
