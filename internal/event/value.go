package event

import (
	"iter"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
)

// A Value is one JSON value, with its numbers exactly as written. The zero
// Value is absent. Values stay valid for good, and can be map keys.
type Value struct {
	text   string // compact JSON, unless inline
	number int64
	inline bool
}

// ParseValue returns the Value of a valid JSON text.
func ParseValue(json []byte) Value {
	return Value{text: string(jsonscan.AppendCompact(nil, json))}
}

// IntValue returns the Value of an integer.
func IntValue(n int64) Value { return Value{number: n, inline: true} }

// StringValue returns the Value of a string.
func StringValue(text string) Value { return Value{text: string(jsonscan.AppendQuoted(nil, text))} }

// Exists reports whether the value is present; a JSON null is.
func (v Value) Exists() bool { return v.inline || v.text != "" }

// IsNull reports whether the value is a JSON null.
func (v Value) IsNull() bool { return v.text == "null" }

// IsString reports whether the value is a JSON string.
func (v Value) IsString() bool { return strings.HasPrefix(v.text, `"`) }

// IsArray reports whether the value is a JSON array.
func (v Value) IsArray() bool { return strings.HasPrefix(v.text, "[") }

// IsObject reports whether the value is a JSON object.
func (v Value) IsObject() bool { return strings.HasPrefix(v.text, "{") }

// JSON returns the value as compact JSON, or "" if it is absent.
func (v Value) JSON() string {
	if v.inline {
		return strconv.FormatInt(v.number, 10)
	}
	return v.text
}

// String returns the text of a string, and the JSON of any other value.
func (v Value) String() string {
	if v.IsString() {
		return jsonscan.Unquote(v.text)
	}
	return v.JSON()
}

// Int returns a whole number, even one written as a string or as 7.0.
func (v Value) Int() (int64, bool) {
	if v.inline || v.text == "" {
		return v.number, v.inline
	}
	return jsonscan.Int(v.String())
}

// IntOr is Int with a fallback.
func (v Value) IntOr(fallback int64) int64 {
	if v.inline {
		return v.number
	}
	return v.parsedOr(fallback)
}

func (v Value) parsedOr(fallback int64) int64 {
	if n, ok := v.Int(); ok {
		return n
	}
	return fallback
}

// Uint is Int for ids that use all 64 bits.
func (v Value) Uint() (uint64, bool) {
	if n, ok := v.Int(); ok || v.text == "" {
		return uint64(max(n, 0)), ok && n >= 0
	}
	n, err := strconv.ParseUint(v.String(), 10, 64)
	if err != nil {
		return 0, false
	}
	return n, true
}

// Float returns a finite number, even one written as a string.
func (v Value) Float() (float64, bool) {
	if v.inline {
		return float64(v.number), true
	}
	text := v.String()
	if end, status := jsonscan.Number([]byte(text), 0); status != jsonscan.OK || end != len(text) {
		return 0, false
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, false
	}
	return f, true
}

// Nanos reads the value as microseconds and returns nanoseconds. Times so
// large that sums of them could overflow are refused.
func (v Value) Nanos() (int64, bool) {
	ns, ok := jsonscan.Nanos(strings.TrimSpace(v.String()))
	if !ok || ns > MaxTime || ns < -MaxTime {
		return 0, false
	}
	return ns, true
}

// Elements yields the elements of an array, and nothing for other values.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for element := range jsonscan.Elements([]byte(v.text), 0) {
			if !yield(v.part(element)) {
				return
			}
		}
	}
}

// Members yields the members of an object, and nothing for other values.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.IsObject() {
			return
		}
		for key, value := range jsonscan.Members([]byte(v.text), 0) {
			if !yield(v.part(key).String(), v.part(value)) {
				return
			}
		}
	}
}

// Get returns a member of an object; of repeated keys, the last.
func (v Value) Get(key string) (found Value) {
	for name, value := range v.Members() {
		if name == key {
			found = value
		}
	}
	return found
}

// Unwrap returns the JSON array or object that a string holds, as in Kineto's
// "[0, 1]". Any other value is returned as it is.
func (v Value) Unwrap() Value {
	if !v.IsString() {
		return v
	}
	if text := []byte(v.String()); jsonscan.Valid(text) {
		if inner := ParseValue(text); inner.IsArray() || inner.IsObject() {
			return inner
		}
	}
	return v
}

func (v Value) part(span jsonscan.Span) Value { return Value{text: v.text[span.Start:span.End]} }
