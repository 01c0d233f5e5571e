package jsonrepair

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
)

// readBare reads a value that starts with neither a quote nor a bracket. It
// may turn out to be a string that has lost its first quote.
func (p *parser) readBare(s *state) (isString, ok bool) {
	end := p.bareEnd(*s)
	p.spend(end - s.at)
	if byteAt(p.text, end) == '"' && keyAt(p.text, end) == "" {
		// After another guess about quotes, this more likely shows that guess wrong.
		return true, !slices.ContainsFunc(p.repairs[max(0, len(p.repairs)-4):], func(r Repair) bool {
			return r.Kind == MissingQuote || r.Kind == StrayQuote || r.Kind == BrokenKey
		})
	}
	token := strings.TrimRight(string(p.text[s.at:end]), " \t\r\n")
	number, isLocal := p.locale.read(token, s.key)
	switch {
	case token == "":
		return false, false
	case isLocal && !s.inArray():
		p.note(LocaleNumber, s.at)
		p.out = append(p.out, number...)
	case jsonscan.Valid([]byte(token)):
		p.out = append(p.out, token...)
	default:
		p.note(BareValue, s.at)
		p.out = appendBare(p.out, token)
	}
	s.at += len(token)
	return false, true
}

// bareEnd finds the end of a bare value. In an object a comma ends it only if
// no digit follows, and nowhere does one inside brackets.
func (p *parser) bareEnd(s state) int {
	open := 0
	for i := s.at; i < len(p.text); i++ {
		switch c := p.text[i]; {
		case c == '"' || c == '\n':
			return i
		case c == '(' || c == '[' || c == '{':
			open++
		case open > 0 && (c == ')' || c == ']' || c == '}'):
			open--
		case c == ']' && s.inArray(), c == '}':
			return i
		case c == ',' && p.keyAfter(i) != "":
			return i
		case c == ',' && open == 0 && (s.inArray() || !jsonscan.IsDigit(byteAt(p.text, i+1))):
			return i
		}
	}
	return len(p.text)
}

// looseNumber matches what C and Python print or accept beyond JSON: 1. .5 +1 007.
var looseNumber = lazy.Regexp(`^(?:\+|(-))?0*(\d*)(?:(\.)(\d*))?([eE][-+]?\d+)?$`)

func appendBare(out []byte, token string) []byte {
	switch token {
	case "True", "False":
		return append(out, strings.ToLower(token)...)
	case "None":
		return append(out, "null"...)
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(token), "e")
	if m := looseNumber().FindStringSubmatch(token); m != nil && strings.ContainsAny(mantissa, "0123456789") {
		out = append(append(out, m[1]...), orZero(m[2])...)
		if m[3] != "" {
			out = append(append(out, '.'), orZero(m[4])...)
		}
		return append(out, m[5]...)
	}
	if inner := bytes.Trim([]byte(token), "'"); len(inner) == len(token)-2 {
		token = string(inner)
	}
	return jsonscan.AppendQuoted(out, token)
}

func orZero(digits string) string {
	if digits == "" {
		return "0"
	}
	return digits
}
