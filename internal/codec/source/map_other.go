//go:build !linux

package source

// A Mapper exists only on Linux, the one system on which mapping was measured to pay.
type Mapper struct{}

// Mapper returns nil.
func (*Stream) Mapper() *Mapper { return nil }

// A View shows nothing.
type View struct{}

// View returns nil.
func (*Mapper) View() *View { return nil }

// With does nothing.
func (*View) With(_, _ int64, _ func([]byte)) bool { return false }

// Close does nothing.
func (*View) Close() {}
