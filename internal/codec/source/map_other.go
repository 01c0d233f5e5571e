//go:build !linux

package source

// A Mapper exists only on Linux, the one system on which mapping was measured to pay.
type Mapper struct{}

// Mapper returns nil.
func (*Stream) Mapper(int) *Mapper { return nil }

// With does nothing.
func (*Mapper) With(_, _ int64, _ func([]byte)) bool { return false }

// Close does nothing.
func (*Mapper) Close() {}
