package diagnosis

import (
	"strings"
	"testing"
)

func TestShortenedNamesStayApart(t *testing.T) {
	long := strings.Repeat("x", longestName)
	for _, test := range [][3]string{
		{long + "_SK3_WG32", long + "_SK3_WG64", long[1:] + "… [WG32]: 0; " + long[1:] + "… [WG64]: 0."},
		{"void map<4, Add>(int)", "void map<4, Mul>(int)", "map [Add]: 0; map [Mul]: 0."},
		{"gemm", "relu", "gemm: 0; relu: 0."},
	} {
		if got := listSites([]Site{{Place: Place{What: test[0]}}, {Place: Place{What: test[1]}}}); got != test[2] {
			t.Errorf("got %q, want %q", got, test[2])
		}
	}
}
