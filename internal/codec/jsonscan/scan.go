// Package jsonscan validates JSON in place and converts its scalars exactly.
//
// Scanning functions take a buffer and a position, and return the position
// after the token, or that of the fault. They accept what json.Valid and
// utf8.Valid both accept, up to MaxDepth.
package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// MaxDepth is how deeply the arrays and objects of one value may nest.
const MaxDepth = 512

// Status says how a scan ended.
type Status uint8

// The outcomes of a scan.
const (
	OK         Status = iota
	Incomplete        // the buffer ended; more bytes could make it valid
	Invalid
	TooDeep
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// Space returns the first position from i on that is not white space.
func Space(b []byte, i int) int {
	if i < len(b) && b[i] > ' ' {
		return i
	}
	return spaceRun(b, i)
}

func spaceRun(b []byte, i int) int {
	if i+1 < len(b) && b[i] == ' ' && b[i+1] > ' ' {
		return i + 1
	}
	for i < len(b) {
		if c := b[i]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			break
		}
		i++
		// Indentation is most of a re-saved file.
		for i+8 <= len(b) {
			if other := binary.LittleEndian.Uint64(b[i:]) ^ ones*' '; other != 0 {
				i += bits.TrailingZeros64(other) >> 3
				break
			}
			i += 8
		}
	}
	return i
}

// String scans the string whose opening quote is at i.
func String(b []byte, i int) (int, Status) {
	for i++; ; {
		for i+8 <= len(b) {
			w := binary.LittleEndian.Uint64(b[i:])
			// The lowest set bit marks a quote, backslash, control or non-ASCII byte.
			special := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ') | w) & highs
			if special != 0 {
				i += bits.TrailingZeros64(special) >> 3
				break
			}
			i += 8
		}
		if i >= len(b) {
			return len(b), Incomplete
		}
		switch c := b[i]; {
		case c == '"':
			return i + 1, OK
		case c == '\\':
			end, status := Escape(b, i)
			if status != OK {
				return end, status
			}
			i = end
		case c < ' ':
			return i, Invalid
		case c < utf8.RuneSelf:
			i++
		case !utf8.FullRune(b[i:]):
			return len(b), Incomplete
		default:
			_, size := utf8.DecodeRune(b[i:])
			if size == 1 {
				return i, Invalid
			}
			i += size
		}
	}
}

// Escape scans the escape sequence whose backslash is at i.
func Escape(b []byte, i int) (int, Status) {
	if i+1 >= len(b) {
		return len(b), Incomplete
	}
	switch b[i+1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2, OK
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if j >= len(b) {
				return len(b), Incomplete
			}
			if hexDigit(b[j]) < 0 {
				return i, Invalid
			}
		}
		return i + 6, OK
	}
	return i, Invalid
}

// Number scans the number at i. One that ends with the buffer is OK, though
// further digits may follow it.
func Number(b []byte, i int) (int, Status) {
	status := OK
	if i < len(b) && b[i] == '-' {
		i++
	}
	if i < len(b) && b[i] == '0' {
		i++
	} else {
		i, status = digitRun(b, i)
	}
	if status == OK && i < len(b) && b[i] == '.' {
		i, status = digitRun(b, i+1)
	}
	if status == OK && i < len(b) && b[i]|0x20 == 'e' {
		i++
		if i < len(b) && (b[i] == '+' || b[i] == '-') {
			i++
		}
		i, status = digitRun(b, i)
	}
	return i, status
}

func digitRun(b []byte, i int) (int, Status) {
	start := i
	for i < len(b) && IsDigit(b[i]) {
		i++
	}
	if i == start {
		return Unexpected(b, i)
	}
	return i, OK
}

// IsDigit reports whether c is a decimal digit.
func IsDigit(c byte) bool { return c-'0' < 10 }

// Unexpected is the result of a scan that cannot use what is at i.
func Unexpected(b []byte, i int) (int, Status) {
	if i >= len(b) {
		return len(b), Incomplete
	}
	return i, Invalid
}

func word(b []byte, i int, want string) (int, Status) {
	for j := range len(want) {
		if i+j >= len(b) || b[i+j] != want[j] {
			return Unexpected(b, i+j)
		}
	}
	return i + len(want), OK
}

// Key scans the key at i and its colon. It returns the position after the
// closing quote and that of the value, or of the fault.
func Key(b []byte, i int) (keyEnd, value int, status Status) {
	if i >= len(b) || b[i] != '"' {
		value, status = Unexpected(b, i)
		return i, value, status
	}
	keyEnd, status = String(b, i)
	if status != OK {
		return i, keyEnd, status
	}
	i = Space(b, keyEnd)
	if i >= len(b) || b[i] != ':' {
		value, status = Unexpected(b, i)
		return keyEnd, value, status
	}
	return keyEnd, Space(b, i+1), OK
}

// Value scans the value that starts at i.
func Value(b []byte, i int) (int, Status) {
	switch {
	case i < len(b) && b[i] == '"':
		return String(b, i)
	case i < len(b) && IsDigit(b[i]):
		return Number(b, i)
	}
	return anyValue(b, i)
}

func anyValue(b []byte, i int) (int, Status) {
	var closers [MaxDepth]byte
	depth := 0
	for {
		if i >= len(b) {
			return len(b), Incomplete
		}
		status, opened := OK, false
		switch c := b[i]; c {
		case '"':
			i, status = String(b, i)
		case '[', '{':
			if depth == MaxDepth {
				return i, TooDeep
			}
			closer := c + 2 // in ASCII, for both kinds of bracket
			i = Space(b, i+1)
			if i < len(b) && b[i] == closer {
				i++
			} else {
				closers[depth], opened = closer, true
				depth++
			}
		case 't':
			i, status = word(b, i, "true")
		case 'f':
			i, status = word(b, i, "false")
		case 'n':
			i, status = word(b, i, "null")
		default:
			i, status = Number(b, i)
		}
		if status != OK {
			return i, status
		}
		for !opened {
			if depth == 0 {
				return i, OK
			}
			i = Space(b, i)
			if i < len(b) && b[i] == ',' {
				i = Space(b, i+1)
				break
			}
			if i >= len(b) || b[i] != closers[depth-1] {
				return Unexpected(b, i)
			}
			i++
			depth--
		}
		if closers[depth-1] == '}' {
			_, i, status = Key(b, i)
			if status != OK {
				return i, status
			}
		}
	}
}

// Valid reports whether b is one JSON value.
func Valid(b []byte) bool {
	end, status := Value(b, Space(b, 0))
	return status == OK && Space(b, end) == len(b)
}
