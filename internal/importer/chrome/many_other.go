//go:build !amd64 || purego

package chrome

// matchMany is match at the scanner's position. Only vector code gains by reading more.
func (s *scanner) matchMany(buf []byte, _, _ int, out *block) int {
	return s.match(buf, s.pos, &out.Page)
}

// Only the assembly keeps guesses at an edge.
type guesses struct{}

func firstGuesses() guesses { return guesses{} }
